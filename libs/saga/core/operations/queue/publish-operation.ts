import { MASK, type OutgoingMessage } from '#connector';
import { appendPointer } from '#errors';
import { ExactNumber, isJsonObject, type Json, type JsonObject, stringifyJson } from '#json';
import type { PublishStep } from '../../model/request.ts';
import type { Phase } from '../../model/state.ts';
import { type ReferenceResolver, UNRESOLVED } from '../../references/resolver.ts';
import type { StepOperation } from '../step-operation.ts';
import { describeQueueGap } from './queue-gap.ts';
import { findQueueSource } from './queue-source.ts';

/** The limit of AMQP for a routing key and for the name of a header. */
const MAX_NAME_BYTES = 255;

/** Publishes a message, and is undone by a second message. */
export const publishOperation: StepOperation<PublishStep> = {
  actionFields: ['queue', 'exchange', 'routingKey', 'data', 'headers'],
  compensationFields: ['compensationData'],
  secretFields: ['headers'],
  outputFields: ['messageId'],

  planStep(step, context) {
    const { resolver } = context;
    buildMessage(resolver, step, 'action');
    resolver.fork().resolve(step.compensationData ?? null, '/compensationData');
    if ((step.queue === undefined) === (step.exchange === undefined))
      resolver.addIssue('INVALID_FIELD', '/queue', 'A "publish" step needs exactly one of "queue" and "exchange".');
    else if (step.routingKey !== undefined && step.exchange === undefined)
      resolver.addIssue('INVALID_FIELD', '/routingKey', '"routingKey" needs "exchange".');
    const source = findQueueSource(step, context);
    if (!source) return undefined;
    if (step.exchange !== undefined && !source.broker.supportsExchanges)
      resolver.addIssue('INVALID_FIELD', '/exchange', `Source "${source.name}" has no exchanges.`, 'Specify "queue".');
    return {
      source: source.name,
      guarantee: step.idempotent === false ? 'at_most_once' : 'idempotent',
      compensation: step.compensationData === undefined ? 'none' : 'publish',
    };
  },

  validateUndo: (step, _plannedStep, resolver) => void buildMessage(resolver, step, 'undo'),
  describeTarget: ({ queue, exchange }, { source }) => `${source}: ${queue ?? exchange}`,
  describeGap: (step, gap, context) =>
    describeQueueGap(gap, context, (resolver, phase, messageId): JsonObject => {
      const { queue, exchange, routingKey, data } = buildMessage(resolver, step, phase);
      return {
        ...(queue === undefined ? { exchange: exchange!, routingKey: routingKey! } : { queue }),
        messageId,
        data,
      };
    }),
  truncateOutput: (output) => output,
};

/** Returns the message of `phase`. `resolver` receives every issue. */
export function buildMessage(
  resolver: ReferenceResolver,
  step: PublishStep,
  phase: Phase,
): Omit<OutgoingMessage, 'messageId'> {
  const { queue, exchange, routingKey = '', headers, data = {}, compensationData = {} } = step;
  return {
    queue,
    exchange,
    routingKey: exchange === undefined ? undefined : resolveRoutingKey(resolver, routingKey),
    headers: headers && resolveHeaders(resolver, headers),
    data:
      phase === 'action' ? resolver.resolve(data, '/data') : resolver.resolve(compensationData, '/compensationData'),
  };
}

function isShortName(name: string): boolean {
  return new TextEncoder().encode(name).length <= MAX_NAME_BYTES;
}

function resolveRoutingKey(resolver: ReferenceResolver, template: Json): string {
  const routingKey = resolver.resolve(template, '/routingKey');
  if (typeof routingKey === 'string' && isShortName(routingKey)) return routingKey;
  if (routingKey !== UNRESOLVED)
    resolver.addIssue('INVALID_FIELD', '/routingKey', `"routingKey" must be text of up to ${MAX_NAME_BYTES} bytes.`);
  return '';
}

/** A number that a double cannot hold exactly becomes text. */
function resolveHeaders(resolver: ReferenceResolver, template: JsonObject): JsonObject {
  const headers = resolver.resolve(template, '/headers');
  if (headers === UNRESOLVED) return {};
  if (!isJsonObject(headers)) {
    resolver.addIssue('INVALID_FIELD', '/headers', 'Expected an object that maps each header to its value.');
    return {};
  }
  const entries = Object.entries(headers).map(([name, value]): [string, Json] => {
    if (value === UNRESOLVED) return [name, value];
    if (value instanceof ExactNumber) return [name, stringifyJson(value)];
    const reportIssue = (problem: string): void =>
      resolver.addIssue('INVALID_FIELD', appendPointer('/headers', name), `The header "${name}" ${problem}.`);
    if (!isShortName(name)) reportIssue(`has a name of more than ${MAX_NAME_BYTES} bytes`);
    else if (template[name] === MASK) reportIssue('is masked');
    else if (typeof value === 'object') reportIssue('must be text, a number or a boolean');
    return [name, value];
  });
  return Object.fromEntries(entries);
}
