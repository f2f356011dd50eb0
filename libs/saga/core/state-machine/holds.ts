import { isSuspended, type Phase, type SourceWait, type StateChange, type TaskName } from '../model/state.ts';
import { resumeSuspendedTasks } from './extended-retries.ts';
import type { SagaStateMachine, TaskRef } from './saga-state-machine.ts';

// A ready task whose source is paused, or is at its rate limit, is put on hold: it has no job and uses no attempt. The
// store indexes holds by source, and a worker releases them when the source admits requests again.

/** A hold that a log entry begins. */
export interface StartedHold {
  readonly stepIndex: number;
  readonly phase: Phase;
  readonly source: string;
}

/** Puts a ready action or undo on hold. Does nothing if `ref` is stale. */
export function holdTask(machine: SagaStateMachine, ref: TaskRef, waitingFor: SourceWait): void {
  const { stepIndex, phase } = ref;
  if (phase === 'webhook' || !machine.isReady(ref)) return;
  const task = machine.getTask(ref)!;
  // A probe that cannot be sent becomes an ordinary retry, so that no task is both suspended and on hold.
  if (isSuspended(task)) resumeSuspendedTasks(machine, (candidate) => candidate === task);
  machine.recordChange({ kind: 'hold', stepIndex, hold: { phase, waitingFor } });
}

/** Ends the hold of a task, if it has one. Returns whether the task is ready as a result. */
export function releaseHold(machine: SagaStateMachine, { stepIndex, phase }: TaskName): boolean {
  if (machine.state.steps[stepIndex]!.hold?.phase !== phase) return false;
  machine.recordChange({ kind: 'hold', stepIndex, hold: undefined });
  const ref = { stepIndex, phase, fencingToken: machine.getTask({ stepIndex, phase })!.fencingToken };
  machine.markTaskReady(ref);
  return machine.isReady(ref);
}

export function listStartedHolds(changes: readonly StateChange[]): StartedHold[] {
  return changes.flatMap((change) =>
    change.kind === 'hold' && change.hold
      ? [{ stepIndex: change.stepIndex, phase: change.hold.phase, source: change.hold.waitingFor.name }]
      : [],
  );
}
