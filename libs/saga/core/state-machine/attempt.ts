import type { AttemptOutcome } from '#connector';
import type { Task } from '../model/state.ts';

/** An outcome, or the loss of the attempt's claim. With `isUnsent`, the node reports that it sent nothing. */
export type AttemptResult =
  AttemptOutcome | { readonly kind: 'interrupted'; readonly message: string; readonly isUnsent?: true };

export type FailedAttempt = Exclude<AttemptResult, { kind: 'applied' }>;

/** Returns the task as claimed by `node`. A check of a receipt or of a job does not count as an attempt. */
export function withStartedAttempt(task: Task, node: number, now: number): Task {
  const {
    fencingToken,
    attempts,
    retryBudgetUsed,
    startedAt = now,
    error,
    inDoubtState,
    isResolvingInDoubt,
    undoIndex,
    isForced,
    isOutOfOrder,
    idempotencyKeyVersion,
    job,
  } = task;
  const attemptIncrement = isResolvingInDoubt || job ? 0 : 1;
  return {
    status: 'running',
    fencingToken: fencingToken + 1,
    attempts: attempts + attemptIncrement,
    node,
    startedAt,
    retryBudgetUsed,
    error,
    inDoubtState: job ? job.priorInDoubtState : inDoubtState,
    isResolvingInDoubt,
    undoIndex,
    isForced,
    confirmedConflicts: task.confirmedConflicts,
    isOutOfOrder,
    idempotencyKeyVersion,
    job,
    retryingSince: task.retryingSince,
    unreachableTarget: task.unreachableTarget,
  };
}

/** Returns the task after an attempt that did not succeed. The caller sets its next `status`. */
export function withFailedAttempt(task: Task, result: FailedAttempt, now: number): Task {
  const priorInDoubtState = getPriorInDoubtState(task);
  return {
    ...task,
    node: undefined,
    notBefore: undefined,
    unreachableTarget: undefined,
    isSuperseded: undefined,
    job: undefined,
    interruption: result.kind === 'interrupted' && !result.isUnsent ? { priorInDoubtState } : undefined,
    endedAt: now,
    error: result.message,
    output: 'output' in result ? result.output : undefined,
    retryBudgetUsed: (task.retryBudgetUsed ?? 0) + (result.kind === 'interrupted' ? 0 : 1),
    inDoubtState: computeInDoubtState(priorInDoubtState, result),
  };
}

export function withSuccessfulAttempt(
  task: Task,
  outcome: Extract<AttemptOutcome, { kind: 'applied' }>,
  now: number,
): Task {
  const { fencingToken, attempts, startedAt, undoIndex, idempotencyKeyVersion } = task;
  const { output, order: commitOrder, undoData, isReadOnly } = outcome;
  const succeeded: Task = {
    status: 'succeeded',
    fencingToken,
    attempts,
    startedAt,
    endedAt: now,
    output,
    commitOrder,
    undoData,
    isReadOnly,
    undoIndex,
    idempotencyKeyVersion,
  };
  if (!outcome.isNoOp) return succeeded;
  const inDoubtState = computeInDoubtState(getPriorInDoubtState(task), outcome.unknownOutcome ?? outcome);
  return { ...succeeded, isNoOp: true, inDoubtState };
}

/** Returns the doubt that the attempts before the latest one left. A late outcome replaces what its interruption added. */
function getPriorInDoubtState({ interruption, inDoubtState }: Task): Task['inDoubtState'] {
  return interruption ? interruption.priorInDoubtState : inDoubtState;
}

/** A task stays in doubt after a later rejection, which does not prove that an earlier attempt had no effect. */
function computeInDoubtState(inDoubtState: Task['inDoubtState'], result: AttemptResult): Task['inDoubtState'] {
  if (result.kind === 'interrupted') return result.isUnsent ? inDoubtState : 'in_flight';
  if (result.kind === 'unknown')
    return result.hasResponse && inDoubtState !== 'in_flight' ? 'response_received' : 'in_flight';
  // A final response to the same idempotency key does prove that the earlier attempt can no longer commit.
  return inDoubtState && result.kind === 'failed' && result.hasResponse ? 'response_received' : inDoubtState;
}
