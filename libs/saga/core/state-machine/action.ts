import { flagMaskedOutput } from '../model/callbacks.ts';
import { getStep, getStepId, isCompensationIdempotent } from '../model/saga.ts';
import { isDependencySatisfied, type Repair, type Task } from '../model/state.ts';
import { listContainedSteps, listDescendantSteps } from '../model/step-tree.ts';
import { getOperation } from '../operations/operations.ts';
import { withFailedAttempt, withSuccessfulAttempt, type AttemptResult, type FailedAttempt } from './attempt.ts';
import { cancelJob } from './jobs.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { ACTION_RETRY, scheduleRetry, UNDO_RETRY } from './retry.ts';
import { createUnknownOutcomeGap } from './undo.ts';

/** Closes the gap of a step at which the saga paused. */
const FAILED_STEP_REPAIR: Repair = {
  action: 'not_applied',
  by: 'recovery',
  note: 'The saga is being undone, and this step had no effect.',
};

/** Records the result of an attempt of a step's action. */
export function applyActionResult(
  machine: SagaStateMachine,
  stepIndex: number,
  result: AttemptResult,
  jitter: number,
): void {
  const { action } = machine.state.steps[stepIndex]!;
  const nextTask =
    result.kind === 'applied'
      ? withSuccessfulAttempt(action, result, machine.now)
      : (action.isResolvingInDoubt ? handleFailedResolution : handleFailedAction)(machine, stepIndex, result, jitter);
  setAction(machine, stepIndex, nextTask);
}

/**
 * Records an action's new state. Unless the step is optional, a failed or unknown action aborts the innermost optional
 * subsaga that contains it. Outside one it aborts the saga, unless `opensGapOnFailure`.
 */
export function setAction(machine: SagaStateMachine, stepIndex: number, action: Task): void {
  if (machine.saga.callbacks && action.output) action = { ...action, output: flagMaskedOutput(action.output) };
  machine.setTask({ stepIndex, phase: 'action' }, action);
  if (action.status !== 'failed' && action.status !== 'unknown') return;
  const { saga, state, isPastPivot } = machine;
  const { optional } = getStep(saga, stepIndex);
  const { isFailureIgnored } = state.steps[stepIndex]!;
  const { scopeIndex } = saga.plan[stepIndex]!;
  if (!isFailureIgnored && machine.isAborted(stepIndex)) return;
  if (!isFailureIgnored && !optional && (scopeIndex !== undefined || !opensGapOnFailure(machine))) {
    const description = action.status === 'failed' ? 'failed' : 'has an unknown outcome';
    const reason = `Step "${getStepId(saga, stepIndex)}" ${description}: ${action.error}`;
    return scopeIndex === undefined ? abortSaga(machine, reason) : abortSubsaga(machine, scopeIndex, reason);
  }
  if (action.status === 'unknown' && saga.plan[stepIndex]!.compensation !== 'not_needed') {
    const cause = isPastPivot ? 'The pivot has succeeded' : '"onFailure" is "pause"';
    const consequence = optional ? 'The step is optional, so the saga continued.' : `${cause}, so nothing is undone.`;
    machine.recordChange({ kind: 'gap', stepIndex, gap: createUnknownOutcomeGap(action, consequence) });
  } else if (!optional) {
    const message = `The step failed${isPastPivot ? ' after the pivot' : ', and "onFailure" is "pause"'}: ${action.error}`;
    machine.recordChange({ kind: 'gap', stepIndex, gap: { reason: 'step_failed', message } });
  }
  if (optional && !isFailureIgnored) machine.recordChange({ kind: 'failure_ignored', stepIndex });
}

/** Whether a failed step waits for an operator, instead of aborting the saga. */
export function opensGapOnFailure({ saga, isPastPivot }: SagaStateMachine): boolean {
  return isPastPivot || saga.request.onFailure === 'pause';
}

/** Stops the saga from starting steps or retries, and ends every wait. Does nothing if it is already aborted. */
export function abortSaga(machine: SagaStateMachine, reason: string): void {
  if (machine.state.abortReason !== undefined) return;
  machine.recordChange({ kind: 'abort', reason });
  for (const [stepIndex, { gap }] of machine.state.steps.entries()) {
    stopAction(machine, stepIndex);
    if (gap?.reason === 'step_failed' && !gap.accepted)
      machine.recordChange({ kind: 'repair', stepIndex, repair: FAILED_STEP_REPAIR });
  }
}

/** Like `abortSaga`, for the steps of the optional subsaga at `scopeIndex`. It also cancels those that have not started. */
export function abortSubsaga(machine: SagaStateMachine, scopeIndex: number, reason: string): void {
  const { saga, state, now } = machine;
  const abortedTask: Task = { ...state.steps[scopeIndex]!.action, isAborted: true, error: reason };
  machine.setTask({ stepIndex: scopeIndex, phase: 'action' }, abortedTask);
  for (const stepIndex of listDescendantSteps(saga, scopeIndex)) {
    stopAction(machine, stepIndex);
    const { action } = state.steps[stepIndex]!;
    if (action.status === 'pending' && !action.inDoubtState)
      machine.setTask({ stepIndex, phase: 'action' }, { ...action, status: 'cancelled', endedAt: now });
  }
}

/** Ends the wait or the retries of an aborted action. Must be called for a step before those that it contains. */
function stopAction(machine: SagaStateMachine, stepIndex: number): void {
  const { saga, state, now } = machine;
  const { action } = state.steps[stepIndex]!;
  if (action.job) {
    cancelJob(machine, stepIndex);
  } else if (action.status === 'waiting') {
    const failedIndex = findFailedDescendant(machine, stepIndex);
    const kind = saga.plan[failedIndex ?? stepIndex]!.item ? 'item' : 'step';
    const update: Partial<Task> = action.isAborted
      ? { status: 'failed' }
      : failedIndex === undefined
        ? { status: 'cancelled' }
        : { status: 'failed', error: `The ${kind} "${getStepId(saga, failedIndex)}" did not succeed.` };
    machine.setTask({ stepIndex, phase: 'action' }, { ...action, ...update, waitEndsAt: undefined, endedAt: now });
  } else if (
    action.status === 'pending' &&
    action.notBefore !== undefined &&
    !action.isResolvingInDoubt &&
    mustStopRetrying(machine, stepIndex, action)
  ) {
    machine.setTask({ stepIndex, phase: 'action' }, stopRetrying(machine, stepIndex, action));
  }
}

/** Returns a step in `parentIndex`, at any depth, whose failure fails that parent. */
function findFailedDescendant(machine: SagaStateMachine, parentIndex: number): number | undefined {
  for (const stepIndex of listContainedSteps(machine.saga, parentIndex)) {
    const stepState = machine.state.steps[stepIndex]!;
    const { status, isAborted } = stepState.action;
    if (isAborted || isDependencySatisfied(stepState)) continue;
    const failedIndex =
      status === 'failed' || status === 'unknown' ? stepIndex : findFailedDescendant(machine, stepIndex);
    if (failedIndex !== undefined) return failedIndex;
  }
  return undefined;
}

/**
 * Whether the action gets no further attempt. An aborted saga still repeats an idempotent action in doubt if the step
 * is the pivot, or if a repeat can avoid a gap.
 */
function mustStopRetrying(machine: SagaStateMachine, stepIndex: number, task: Task): boolean {
  const { saga, state } = machine;
  if (state.steps[stepIndex]!.isFailureIgnored) return true;
  if (!machine.isAborted(stepIndex)) return false;
  const { pivot, compensation } = saga.plan[stepIndex]!;
  const mayRepeat = pivot ?? (compensation !== 'none' && !getStep(saga, stepIndex).retry);
  return !(mayRepeat && needsRepeatToAvoidGap(machine, stepIndex, task));
}

/** Whether the action is idempotent, in doubt, and gets an `outcome_unknown` gap unless a repeat succeeds. */
function needsRepeatToAvoidGap({ saga }: SagaStateMachine, stepIndex: number, { inDoubtState }: Task): boolean {
  const { guarantee, pivot, compensation, undoNeedsOutput, rejectsLateRequests } = saga.plan[stepIndex]!;
  if (!inDoubtState || guarantee !== 'idempotent') return false;
  if (pivot) return true;
  if (compensation === 'not_needed') return false;
  if (getStep(saga, stepIndex).optional || !isCompensationIdempotent(saga.plan[stepIndex]!) || undoNeedsOutput)
    return true;
  return inDoubtState === 'in_flight' && !rejectsLateRequests;
}

/** Returns the action's next state after an attempt that did not succeed. */
function handleFailedAction(machine: SagaStateMachine, stepIndex: number, result: FailedAttempt, jitter: number): Task {
  const { saga, state, now, isPastPivot } = machine;
  const step = getStep(saga, stepIndex);
  const failedTask = withFailedAttempt(state.steps[stepIndex]!.action, result, now);
  const task = getOperation(step).isReadOnly ? { ...failedTask, inDoubtState: undefined } : failedTask;
  const { guarantee, source, scopeIndex } = saga.plan[stepIndex]!;
  const isStopping = mustStopRetrying(machine, stepIndex, task);
  const isFinal = result.kind === 'unknown' && result.isFinal;
  if (isFinal || (task.inDoubtState && guarantee === 'at_most_once')) return stopRetrying(machine, stepIndex, task);
  if (result.kind === 'interrupted') {
    // Even in an aborted saga, a repeat is the only way to learn the outcome of an HTTP call.
    if (isStopping && (!task.inDoubtState || guarantee === 'exactly_once'))
      return stopRetrying(machine, stepIndex, task);
    // A later abort stops only a retry that has `notBefore`.
    return { ...task, status: 'pending', notBefore: task.inDoubtState ? undefined : now };
  }
  if (isStopping) return stopRetrying(machine, stepIndex, task);
  const { retry: policy, optional } = step;
  const isExtended =
    (isPastPivot && !optional && scopeIndex === undefined) || needsRepeatToAvoidGap(machine, stepIndex, task);
  const options = { policy, defaults: ACTION_RETRY, isExtended, source, now, jitter };
  return scheduleRetry(task, result, options) ?? stopRetrying(machine, stepIndex, task);
}

/** Returns the action as failed, as unknown or, if its source has receipts, as pending a receipt check. */
function stopRetrying(machine: SagaStateMachine, stepIndex: number, task: Task): Task {
  const stoppedTask = { ...task, notBefore: undefined, retryingSince: undefined, unreachableTarget: undefined };
  if (!task.inDoubtState) return { ...stoppedTask, status: 'failed' };
  if (machine.saga.plan[stepIndex]!.guarantee !== 'exactly_once') return { ...stoppedTask, status: 'unknown' };
  // The new fencing token invalidates a job that was already queued for a retry.
  return {
    ...stoppedTask,
    status: 'pending',
    isResolvingInDoubt: true,
    retryBudgetUsed: 0,
    fencingToken: task.fencingToken + 1,
  };
}

/** Returns the action's next state after a receipt check that did not find it applied. */
function handleFailedResolution(
  { saga, state, now }: SagaStateMachine,
  stepIndex: number,
  result: FailedAttempt,
  jitter: number,
): Task {
  const { action } = state.steps[stepIndex]!;
  // The error that put the action in doubt is more informative than the error of the receipt check.
  const task = { ...withFailedAttempt(action, result, now), error: action.error };
  if (result.kind === 'failed') return { ...task, status: 'failed', inDoubtState: undefined };
  const policy = getStep(saga, stepIndex).compensationRetry;
  const options = { policy, defaults: UNDO_RETRY, isExtended: true, source: saga.plan[stepIndex]!.source, now, jitter };
  const retry = scheduleRetry(task, result, options);
  return retry
    ? { ...retry, resolutionError: result.message }
    : { ...task, status: 'unknown', retryingSince: undefined };
}
