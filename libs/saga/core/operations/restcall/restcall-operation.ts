import { HTTP_OUTPUT_FIELDS, MASK } from '#connector';
import type { JsonObject } from '#json';
import type { HttpStep } from '../../model/request.ts';
import type { Phase } from '../../model/state.ts';
import { createRuntimeResolver } from '../../references/runtime-resolver.ts';
import type { StepContext, StepOperation } from '../step-operation.ts';
import { buildCall, buildIdempotencyKey, EMPTY_BASE_URL, formatCallLabel, getCallTemplate } from './call.ts';
import { HEADER_FIELDS, listHttpConditions, planHttpStep } from './plan-http-step.ts';
import { getTemplateOrigin, listPlaceholderNames } from './url.ts';

/** Sends an HTTP request, and is undone by a second request. */
export const restcallOperation: StepOperation<HttpStep> = {
  actionFields: [
    'actionUrl',
    'actionMethod',
    'actionHeaders',
    'actionBody',
    'payload',
    'successWhen',
    'retryWhen',
    'poll',
  ],
  compensationFields: [
    'compensationUrl',
    'compensationMethod',
    'compensationHeaders',
    'compensationBody',
    'compensationSuccessWhen',
  ],
  secretFields: HEADER_FIELDS,
  outputFields: HTTP_OUTPUT_FIELDS,

  planStep: planHttpStep,
  listConditionFields: listHttpConditions,
  getPollPolicy: ({ poll }) => poll,
  listParameterNames: (step, phase) =>
    listPlaceholderNames(phase === 'action' ? step.actionUrl : (step.compensationUrl ?? '')),
  validateUndo: (step, _plannedStep, resolver) => void buildCall(resolver, step, 'undo', EMPTY_BASE_URL),
  getOrigin: (step, phase) =>
    getTemplateOrigin(phase === 'undo' ? (step.compensationUrl ?? step.actionUrl) : step.actionUrl),
  describeTarget: (step) => formatCallLabel(step, 'action'),

  describeGap(step, gap, context) {
    const action = describeRequest(step, 'action', context);
    // The top level describes the request that an operator has to check.
    if (gap.reason === 'compensation_failed') return { ...describeRequest(step, 'undo', context), action };
    const { undo } = context.state.steps[context.stepIndex]!;
    return undo ? { ...action, compensation: describeRequest(step, 'undo', context) } : action;
  },

  truncateOutput: ({ status, headers }) => ({ status: status!, headers: headers!, truncated: true }),
};

/** Returns the request of `phase` with its headers masked. Falls back to the template if it cannot be resolved. */
function describeRequest(step: HttpStep, phase: Phase, { saga, state, stepIndex }: StepContext): JsonObject {
  const resolver = createRuntimeResolver(saga, state, stepIndex);
  const call = buildCall(resolver, step, phase, EMPTY_BASE_URL)!;
  const template = getCallTemplate(step, phase);
  const isResolved = resolver.issues.length === 0;
  return {
    request: {
      method: call.method,
      url: isResolved ? call.origin + call.path : template.url,
      headers: Object.fromEntries(Object.keys(call.headers).map((name) => [name, MASK])),
      body: (isResolved ? call.body : template.body) ?? null,
    },
    idempotencyKey:
      'idempotency-key' in call.headers
        ? MASK
        : buildIdempotencyKey(saga.id, stepIndex, phase, state.steps[stepIndex]![phase]?.idempotencyKeyVersion),
  };
}
