import { HTTP_OUTPUT_FIELDS, MASK, pickResponseConditions, RESPONSE_CONDITION_FIELDS } from '#connector';
import { appendPointer } from '#errors';
import { findSourceByOrigin, type Source } from '../../model/catalog-view.ts';
import type { HttpStep } from '../../model/request.ts';
import type { ConditionField } from '../../references/list-references.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { findSource, findTable } from '../catalog-lookup.ts';
import { checkPoll, checkResponseConditions, listPollConditions } from '../conditions.ts';
import type { PlanContext, StepPlan } from '../step-operation.ts';
import { buildCall, isReadOnlyMethod } from './call.ts';

export const HEADER_FIELDS = ['actionHeaders', 'compensationHeaders'] as const;

export function planHttpStep(step: HttpStep, context: PlanContext): StepPlan | undefined {
  const { resolver, catalog } = context;
  if (step.actionBody !== undefined && step.payload !== undefined) {
    resolver.addIssue('INVALID_FIELD', '/payload', '"payload" is an alias of "actionBody". Specify only one of them.');
  }
  reportMaskedHeaders(step, resolver);
  checkConditions(step, resolver);
  const namedSource = findHttpSource(step, context);
  const service = namedSource?.connector.service;
  if (!service && (step.dataSource ?? step.table) !== undefined) return undefined;
  const findCalledSource = (origin: string, pointer: string): Source | undefined => {
    if (origin === service?.origin) return namedSource;
    const source = findSourceByOrigin(catalog, origin);
    if (!source) context.onUnregisteredOrigin(origin, pointer);
    return source;
  };

  const action = buildCall(resolver, step, 'action', service);
  const undo = step.compensationUrl === undefined ? undefined : buildCall(resolver.fork(), step, 'undo', service);
  const unregisteredUndoOrigin = undo && !findCalledSource(undo.origin, '/compensationUrl') ? undo.origin : undefined;
  if (!action) return undefined;
  const calledSource = findCalledSource(action.origin, '/actionUrl');

  // A source's `idempotent` and `rejectsLateRequests` apply only to its own origin.
  const defaults = calledSource === namedSource ? service : undefined;
  const { method } = action;
  const isIdempotent =
    step.idempotent ?? (defaults?.idempotent || isReadOnlyMethod(method) || method === 'PUT' || method === 'DELETE');
  const source = (namedSource ?? calledSource)?.name;
  const callsUnregisteredOrigin = source !== undefined && (!calledSource || unregisteredUndoOrigin !== undefined);
  return {
    source,
    unregisteredOrigins: callsUnregisteredOrigin
      ? { action: calledSource ? undefined : action.origin, undo: unregisteredUndoOrigin }
      : undefined,
    guarantee: isIdempotent ? 'idempotent' : 'at_most_once',
    compensation: undo ? 'restcall' : isReadOnlyMethod(method) ? 'not_needed' : 'none',
    rejectsLateRequests: (step.rejectsLateRequests ?? defaults?.rejectsLateRequests) || undefined,
    defaultConditions: service?.conditions,
  };
}

/** Returns undefined for a step that has no conditions. */
export function listHttpConditions(step: HttpStep): ConditionField[] | undefined {
  if (!step.poll && !pickResponseConditions(step)) return undefined;
  const fields = RESPONSE_CONDITION_FIELDS.filter((field) => step[field] !== undefined);
  return [...fields.map((field) => ({ location: [field], text: step[field]! })), ...listPollConditions(step)];
}

function checkConditions(step: HttpStep, resolver: ReferenceResolver): void {
  const conditions = listHttpConditions(step);
  if (!conditions) return;
  checkResponseConditions(resolver, conditions, HTTP_OUTPUT_FIELDS);
  checkPoll(resolver, step);
  if (!step.poll) return;
  if (step.actionMethod !== 'GET') {
    const hint = 'Set "actionMethod": "GET". Send a request that has an effect in an earlier step.';
    resolver.addIssue('INVALID_FIELD', '/poll', 'Only a GET can poll.', hint);
  } else if (step.compensationUrl !== undefined) {
    const hint = 'Put the compensation on the step that starts the work.';
    resolver.addIssue('INVALID_FIELD', '/compensationUrl', 'A step with "poll" has no effect to compensate.', hint);
  }
}

function findHttpSource(step: HttpStep, context: PlanContext): Source | undefined {
  const table = findTable(context, step.table, '/table');
  const source = findSource(context) ?? table?.source;
  if (source && !source.connector.service) {
    const pointer = step.dataSource ? '/dataSource' : '/table';
    context.resolver.addIssue('INVALID_FIELD', pointer, `Source "${source.name}" is not an HTTP service.`);
  }
  return source;
}

/** A mask that was copied from a response would be sent as a wrong credential. */
function reportMaskedHeaders(step: HttpStep, resolver: ReferenceResolver): void {
  for (const field of HEADER_FIELDS) {
    for (const [name, value] of Object.entries(step[field] ?? {})) {
      if (value !== MASK) continue;
      const hint = 'Specify the value. A mask resolves to the stored value only when a definition is saved again.';
      resolver.addIssue('INVALID_FIELD', appendPointer(`/${field}`, name), `The header "${name}" is masked.`, hint);
    }
  }
}
