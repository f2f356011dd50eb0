import { getStep, INJECTED_FAILURE_MESSAGE } from '../model/saga.ts';
import type { Task } from '../model/state.ts';
import { flattenPlan } from '../model/step-tree.ts';
import { getOperation } from '../operations/operations.ts';
import { evaluateCondition } from '../references/condition.ts';
import { resolveItems } from '../references/items.ts';
import { createRuntimeResolver } from '../references/runtime-resolver.ts';
import { setAction } from './action.ts';
import type { ParameterCheck } from './parameter-check.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';

/**
 * Does the part of an action that sends no request: skips the step, fans it out, starts a subsaga, begins to poll, or
 * runs a local operation or a test's override. Returns false if the action needs an executor.
 */
export function runLocally(
  machine: SagaStateMachine,
  stepIndex: number,
  maxSteps: number,
  parameterCheck?: ParameterCheck,
): boolean {
  const { saga, state } = machine;
  const now = parameterCheck?.checkedAt ?? machine.now;
  const step = getStep(saga, stepIndex);
  const operation = getOperation(step);
  const { item, whenReadsItem, childPlan, children, testOverride } = saga.plan[stepIndex]!;
  const { action } = state.steps[stepIndex]!;
  const when = Boolean(item) === Boolean(whenReadsItem) ? step.when : undefined;
  const forEach = item ? undefined : step.forEach;
  const poll = operation.getPollPolicy?.(step);
  const mayRunLocally =
    when !== undefined || forEach !== undefined || poll || testOverride || 'runLocally' in operation;
  if (action.inDoubtState || !mayRunLocally) return false;

  const startedTask: Task = {
    status: 'waiting',
    fencingToken: action.fencingToken + 1,
    attempts: action.attempts + 1,
    startedAt: now,
  };
  const recordAction = (update: Partial<Task>): true => {
    setAction(machine, stepIndex, { ...startedTask, ...update });
    return true;
  };

  // A subsaga whose `output` failed after the pivot is retried without its steps.
  if (children) return recordAction({ startedAt: action.startedAt });
  if (testOverride === 'fail') return recordAction({ status: 'failed', endedAt: now, error: INJECTED_FAILURE_MESSAGE });
  if (when) {
    const resolver = createRuntimeResolver(saga, state, stepIndex, { readsFailures: true, now });
    if (!evaluateCondition(resolver, when))
      return recordAction({ status: 'skipped', attempts: action.attempts, endedAt: now });
    const error = resolver.formatFirstIssue();
    if (error) return recordAction({ status: 'failed', endedAt: now, error });
  }
  if (forEach !== undefined) {
    const resolver = createRuntimeResolver(saga, state, stepIndex, { now });
    const items = resolveItems(resolver, forEach, { stepCount: saga.plan.length, maxSteps });
    const error = resolver.formatFirstIssue();
    if (error) return recordAction({ status: 'failed', endedAt: now, error });
    const overflow =
      childPlan && checkStepLimit(machine, items!.length * (1 + flattenPlan(childPlan).length), maxSteps);
    if (overflow) return recordAction(overflow);
    machine.recordChange({ kind: 'fan_out', parentIndex: stepIndex, itemCount: items!.length });
    // The items are evaluated again after a restart, with `startedAt` as `now`.
    const startedAt = action.startedAt ?? now;
    return recordAction(items!.length === 0 ? { status: 'succeeded', endedAt: now } : { startedAt });
  }
  if (testOverride) return recordAction({ status: 'succeeded', endedAt: now, output: testOverride.output });
  if (childPlan) {
    if (parameterCheck?.error) return recordAction({ status: 'failed', endedAt: now, error: parameterCheck.error });
    const update =
      checkStepLimit(machine, flattenPlan(childPlan).length, maxSteps) ??
      operation.runLocally!(step, { saga, state, stepIndex }, now);
    if (update.status) return recordAction(update);
    machine.recordChange({ kind: 'expand', parentIndex: stepIndex });
    // Its parameters are evaluated again for each of its steps, with `startedAt` as `now`.
    return recordAction({ startedAt: action.startedAt ?? now });
  }
  if (poll) return recordAction({ waitEndsAt: now + poll.timeoutMs, recordedPollCount: 0 });
  return operation.runLocally ? recordAction(operation.runLocally(step, { saga, state, stepIndex }, now)) : false;
}

/** Returns the failure of a subsaga whose `addedCount` steps would make the saga larger than `maxSteps`. */
function checkStepLimit(
  { saga, now }: SagaStateMachine,
  addedCount: number,
  maxSteps: number,
): Partial<Task> | undefined {
  if (saga.plan.length + addedCount <= maxSteps) return undefined;
  const error = `The subsaga would add ${addedCount} steps, and exceed KIWI_MAX_STEPS (${maxSteps}).`;
  return { status: 'failed', endedAt: now, error };
}
