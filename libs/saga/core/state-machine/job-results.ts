import type { AttemptOutcome, JobRef } from '#connector';
import type { ReplayedSaga } from '../model/apply.ts';
import type { Phase, TaskName } from '../model/state.ts';
import { buildIdempotencyKey } from '../operations/restcall/call.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { completeAttempt, enforceDeadline } from './transitions.ts';

/** Returns the internal id of the saga that added the job `jobId`. */
export function getJobSagaId(jobId: string): string {
  return jobId.split('.', 1)[0]!;
}

/** Returns the task whose attempt is this run of a job, unless that attempt has ended. */
export function findJobTask(
  { saga, state }: ReplayedSaga,
  { jobId, run }: JobRef,
): (TaskName & { readonly phase: Phase }) | undefined {
  const stepIndex = Number(jobId.split('.')[1]);
  const phase = jobId.includes('.undo') ? 'undo' : 'action';
  const task = state.steps[stepIndex]?.[phase];
  if (!task || jobId !== buildIdempotencyKey(saga.id, stepIndex, phase, task.idempotencyKeyVersion)) return undefined;
  // A job can finish before the node that added it has recorded that.
  const openRun = task.job?.run ?? (task.status === 'running' ? task.fencingToken : undefined);
  return openRun === run ? { stepIndex, phase } : undefined;
}

/** Records the `outcome` of a finished job, unless its attempt has ended. It needs no claim. */
export function completeJob(machine: SagaStateMachine, job: JobRef, outcome: AttemptOutcome, jitter: number): void {
  enforceDeadline(machine);
  const name = findJobTask(machine, job);
  if (!name) return;
  const task = machine.getTask(name)!;
  let { fencingToken } = task;
  if (task.status === 'pending') {
    // The new fencing token invalidates the queued check.
    const inDoubtState = task.job!.priorInDoubtState;
    machine.setTask(name, { ...task, status: 'running', fencingToken: ++fencingToken, inDoubtState });
  }
  completeAttempt(machine, { ...name, fencingToken }, outcome, jitter);
}
