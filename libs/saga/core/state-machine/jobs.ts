import type { JobCheckMode } from '#connector';
import { getStep } from '../model/saga.ts';
import { isAwaitingJob, type OpenJob, type Phase, type Task, type TaskName } from '../model/state.ts';
import { getOperation } from '../operations/operations.ts';
import { type AttemptResult, withFailedAttempt } from './attempt.ts';
import { scheduleRetry, UNDO_RETRY } from './retry.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';

// An attempt of a `job` step lasts from the claim that adds its job until that job has an outcome. Meanwhile the task has
// an `OpenJob`, and is `running` without a node. Any further claim only checks the job, at its timeout, at an abort, or
// when it is unknown whether the job was added.

interface AwaitingTask {
  readonly name: TaskName & { readonly phase: Phase };
  readonly task: Task;
}

/**
 * Records a `result` that leaves the task's job open, and returns undefined. Otherwise returns the result with which the
 * attempt ends.
 */
export function trackJob(
  machine: SagaStateMachine,
  name: TaskName,
  result: AttemptResult,
  jitter: number,
): AttemptResult | undefined {
  if (name.phase === 'webhook') return result;
  const { saga, now } = machine;
  const step = getStep(saga, name.stepIndex);
  const timeoutMs = getOperation(step).getJobTimeoutMs?.(step);
  if (timeoutMs === undefined) return result;
  const task = machine.getTask(name)!;
  const job: OpenJob = task.job ?? {
    run: task.fencingToken,
    endsAt: now + timeoutMs,
    priorInDoubtState: task.inDoubtState,
    priorRetryingSince: task.retryingSince,
  };
  if (result.kind === 'applied') {
    if (!result.isQueued) return result;
    const clearedFields = { node: undefined, error: undefined, unreachableTarget: undefined };
    machine.setTask(name, { ...task, ...clearedFields, job, retryingSince: job.priorRetryingSince });
    if (name.phase === 'action' && machine.isAborted(name.stepIndex)) cancelJob(machine, name.stepIndex);
    return undefined;
  }
  if (result.kind === 'not_applied' && result.isUnsent)
    return { kind: 'interrupted', message: result.message, isUnsent: true };
  const needsCheck =
    result.kind === 'interrupted'
      ? task.job !== undefined || !result.isUnsent
      : result.kind === 'unknown' && result.transient;
  if (!needsCheck) return result;
  const { source } = saga.plan[name.stepIndex]!;
  const check = scheduleRetry(
    { ...withFailedAttempt(task, result, now), job, inDoubtState: 'in_flight', interruption: undefined },
    result,
    { policy: undefined, defaults: UNDO_RETRY, isExtended: true, source, now, jitter },
  );
  if (!check) return { kind: 'unknown', message: result.message, isFinal: true };
  machine.setTask(name, check);
  return undefined;
}

/**
 * Queues the check that removes the job of an aborted action, unless it has started. The repeat of an action in doubt is
 * left to run, since its result can avoid a gap.
 */
export function cancelJob(machine: SagaStateMachine, stepIndex: number): void {
  const { action } = machine.state.steps[stepIndex]!;
  if (!isAwaitingJob(action) || action.job!.isCancelled || action.inDoubtState) return;
  queueJobCheck(machine, { stepIndex, phase: 'action' }, { ...action, job: { ...action.job!, isCancelled: true } });
}

/** Queues a check for each job that has reached its timeout. */
export function expireJobs(machine: SagaStateMachine): void {
  for (const { name, task } of listAwaitingTasks(machine))
    if (machine.now >= task.job!.endsAt) queueJobCheck(machine, name, task);
}

/** Returns the earliest timeout of the jobs that the saga waits for, or Infinity. */
export function getNextJobTimeout(machine: SagaStateMachine): number {
  return listAwaitingTasks(machine).reduce((time, { task }) => Math.min(time, task.job!.endsAt), Infinity);
}

export function getJobCheckMode({ endsAt, isCancelled }: OpenJob, now: number): JobCheckMode {
  return now >= endsAt ? 'expire' : isCancelled ? 'cancel' : 'inspect';
}

function listAwaitingTasks({ awaitingJobSteps = new Set(), state }: SagaStateMachine): AwaitingTask[] {
  return Array.from(awaitingJobSteps, (stepIndex): AwaitingTask => {
    const { action, undo } = state.steps[stepIndex]!;
    return isAwaitingJob(action)
      ? { name: { stepIndex, phase: 'action' }, task: action }
      : { name: { stepIndex, phase: 'undo' }, task: undo! };
  });
}

function queueJobCheck(machine: SagaStateMachine, name: TaskName, task: Task): void {
  machine.setTask(name, { ...task, status: 'pending', inDoubtState: 'in_flight', notBefore: machine.now });
}
