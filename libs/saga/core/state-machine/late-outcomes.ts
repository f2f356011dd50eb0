import { mayHaveEffect, type RepairAction, type TaskName } from '../model/state.ts';
import type { AttemptResult } from './attempt.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { repeatUndo } from './undo.ts';

// A node that was declared dead may be alive, and report an outcome after its attempt was recorded as interrupted.

/** Whether the task's latest attempt is recorded as interrupted, and no operator has acted on its gap since. */
export function acceptsLateOutcome(machine: SagaStateMachine, name: TaskName): boolean {
  const { interruption, status } = machine.getTask(name)!;
  if (!interruption || (status !== 'pending' && status !== 'unknown')) return false;
  return name.phase === 'webhook' || !machine.state.steps[name.stepIndex]!.gap?.accepted;
}

/**
 * Returns the late `result` to record. Once the step's undo has begun, a no-op success counts as a rejection, so that the
 * compensation is not repeated, or as its `unknownOutcome`.
 */
export function toLateResult(
  machine: SagaStateMachine,
  { stepIndex, phase }: TaskName,
  result: AttemptResult,
): AttemptResult {
  if (result.kind !== 'applied' || !result.isNoOp || phase !== 'action' || !machine.state.steps[stepIndex]!.undo)
    return result;
  if (result.unknownOutcome) return { ...result.unknownOutcome, output: result.output };
  const message = 'The response, which shows that the attempt made nothing, arrived after the undo had begun.';
  return { kind: 'failed', message, output: result.output };
}

/** Closes the gap that the interruption opened, calls `recordOutcome`, and corrects an undo that began meanwhile. */
export function recordLateOutcome(
  machine: SagaStateMachine,
  { stepIndex, phase }: TaskName,
  result: AttemptResult,
  recordOutcome: () => void,
): void {
  const isStillInFlight = result.kind === 'unknown' && !result.hasResponse;
  if (phase === 'webhook' || isStillInFlight) return recordOutcome();
  if (machine.state.steps[stepIndex]!.gap) {
    const note = `The node that was declared dead reported the outcome of the ${phase}.`;
    machine.recordChange({
      kind: 'repair',
      stepIndex,
      repair: { action: toRepairAction(result), by: 'recovery', note },
    });
  }
  recordOutcome();
  if (phase === 'action') correctUndo(machine, stepIndex);
}

function toRepairAction({ kind }: AttemptResult): RepairAction {
  return kind === 'applied' ? 'applied' : kind === 'unknown' ? 'retry' : 'not_applied';
}

/**
 * Repeats or cancels an undo that began before the action's outcome was known, because the compensation may have
 * arrived before the action.
 */
function correctUndo(machine: SagaStateMachine, stepIndex: number): void {
  const stepState = machine.state.steps[stepIndex]!;
  const { undo } = stepState;
  const name: TaskName = { stepIndex, phase: 'undo' };
  if (!undo) return;
  if (undo.status === 'running') {
    machine.setTask(name, { ...undo, isSuperseded: true });
  } else if (mayHaveEffect(stepState)) {
    if (undo.attempts > 0) repeatUndo(machine, stepIndex);
  } else if (undo.status === 'pending') {
    machine.setTask(name, { ...undo, status: 'cancelled', endedAt: machine.now });
  }
}
