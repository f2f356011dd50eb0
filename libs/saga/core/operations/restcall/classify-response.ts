import { type AttemptOutcome, pickResponseConditions, type ResponseConditions } from '#connector';
import { compileExpression } from '#expression';
import type { JsonObject } from '#json';
import type { HttpStep } from '../../model/request.ts';
import type { PlannedStep } from '../../model/saga.ts';
import type { Phase } from '../../model/state.ts';
import type { ReferenceResolver } from '../../references/resolver.ts';
import { type ConditionFailure, evaluateResponseCondition } from '../../references/response-condition.ts';
import { hasRejectedFlag } from './rejected-compensation.ts';

export interface ClassificationContext {
  readonly conditions: ResponseConditions;
  readonly phase: Phase;
  readonly resolver: ReferenceResolver;
  /** The request's name for messages. */
  readonly label: string;
  readonly retryAfterMs?: number;
  /** For a compensation: the output of its action, if that has succeeded. */
  readonly actionOutput?: JsonObject;
}

/**
 * Returns the step's conditions and, for a call to its source's own origin, that source's defaults for the others.
 * Returns undefined if there are none.
 */
export function getResponseConditions(
  step: HttpStep,
  { defaultConditions }: PlannedStep,
  isSourceOrigin: boolean,
): ResponseConditions | undefined {
  return pickResponseConditions(defaultConditions && isSourceOrigin ? { ...defaultConditions, ...step } : step);
}

/**
 * Returns the outcome of an attempt that got the response `output`. `statusOutcome` is what its status alone means.
 * A rejection by a condition has no `hasResponse`, because it says nothing about an earlier attempt that is in flight.
 */
export function classifyResponse(
  output: JsonObject,
  statusOutcome: AttemptOutcome,
  { conditions, phase, resolver, label, retryAfterMs, actionOutput }: ClassificationContext,
): AttemptOutcome {
  const isUndo = phase === 'undo';
  const successField = isUndo ? 'compensationSuccessWhen' : 'successWhen';
  const evaluateField = (field: keyof ResponseConditions): boolean | ConditionFailure | undefined => {
    const text = conditions[field];
    return text === undefined ? undefined : evaluateResponseCondition(resolver, text, `/${field}`, output);
  };
  const describeConditionResult = (field: string, conditionResult: boolean | ConditionFailure): string => {
    const suffix =
      typeof conditionResult === 'boolean'
        ? `is ${conditionResult}.`
        : `cannot be evaluated: ${conditionResult.message}`;
    return `${label} returned status ${output.status as number}, and "${field}" ${suffix}`;
  };

  const isRetryOverridden = isUndo && overridesRetryWhen(conditions.compensationSuccessWhen, statusOutcome);
  const shouldRetry = isRetryOverridden ? undefined : evaluateField('retryWhen');
  if (shouldRetry === true) {
    const message = describeConditionResult('retryWhen', true);
    return { kind: 'not_applied', message, retryAfterMs, transient: 'busy', output };
  }
  const isSuccess = evaluateField(successField);
  if (statusOutcome.kind !== 'applied') {
    if (isSuccess === true) return isUndo ? { kind: 'applied', output } : toNoOpOutcome(output, statusOutcome);
    return typeof isSuccess === 'object'
      ? { ...statusOutcome, message: describeConditionResult(successField, isSuccess) }
      : statusOutcome;
  }
  if (isSuccess === false)
    return { kind: isUndo ? 'not_applied' : 'failed', message: describeConditionResult(successField, false), output };
  if (typeof isSuccess === 'object')
    return { kind: 'unknown', message: describeConditionResult(successField, isSuccess), hasResponse: true, output };
  const { successWhen } = conditions;
  if (
    isUndo &&
    isSuccess === undefined &&
    successWhen &&
    hasRejectedFlag(resolver, successWhen, output, actionOutput)
  ) {
    // The rejection is only inferred, so the request is not repeated.
    const message = `${describeConditionResult('successWhen', false)} Set "compensationSuccessWhen" if this response means success.`;
    return { kind: 'failed', message, output };
  }
  // A `retryWhen` that reads an error member fails on most successful responses, which lack that member.
  return typeof shouldRetry === 'object' && shouldRetry.isResponseUnreadable
    ? { kind: 'unknown', message: describeConditionResult('retryWhen', shouldRetry), hasResponse: true, output }
    : statusOutcome;
}

/** A 3xx or 5xx may follow the effect, as "303 See Other" does, so accepting one leaves the attempt in doubt. */
function toNoOpOutcome(output: JsonObject, statusOutcome: AttemptOutcome): AttemptOutcome {
  const unknownOutcome = statusOutcome.kind === 'unknown' ? statusOutcome : undefined;
  return { kind: 'applied', output, isNoOp: true, unknownOutcome };
}

/** A condition that reads only the status would accept a 2xx in which `retryWhen` finds a rejection. */
function overridesRetryWhen(compensationSuccessWhen: string | undefined, statusOutcome: AttemptOutcome): boolean {
  if (compensationSuccessWhen === undefined) return false;
  if (statusOutcome.kind !== 'applied') return true;
  return compileExpression(compensationSuccessWhen).variableUses.some(
    ({ name, path }) => name === 'response' && path[0] !== 'status',
  );
}
