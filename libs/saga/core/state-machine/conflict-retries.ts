import { getDatabaseKey, isCompensatedByService } from '../model/saga.ts';
import type { StateChange } from '../model/state.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { queueUndo } from './undo.ts';

// An undo that ended in a conflict is retried when another saga may have removed the cause. The gap stays open during
// the retry, so a retry that conflicts again changes neither the saga's status nor its webhook deliveries.

/** A step whose undo or accepted gap may remove the conflicts of other sagas on `database`. */
export interface ReleasedWrite {
  readonly step: number;
  readonly database: string;
}

/** Queues the undo of a step with an open conflict. Returns false if there is neither a conflict nor a running undo. */
export function retryConflict(machine: SagaStateMachine, stepIndex: number): boolean {
  const { gap, undo } = machine.state.steps[stepIndex]!;
  if (gap?.reason !== 'conflict' || gap.accepted) return undo?.status === 'running';
  if (undo!.status === 'failed') queueUndo(machine, stepIndex, { error: undo!.error });
  return true;
}

export function isConflictRetryRunning({ state }: SagaStateMachine, stepIndex: number): boolean {
  const { gap, undo } = state.steps[stepIndex]!;
  return gap?.reason === 'conflict' && undo?.status === 'running';
}

export function listReleasedWrites(
  { saga, state, undoCount }: SagaStateMachine,
  changes: readonly StateChange[],
): ReleasedWrite[] {
  if (state.abortReason === undefined && undoCount === 0) return [];
  return changes.flatMap((change) => {
    if (change.kind !== 'undo_finished') return [];
    const { stepIndex } = change;
    const { undo, gap } = state.steps[stepIndex]!;
    const database = getDatabaseKey(saga.plan[stepIndex]!);
    const mayHaveChangedRows = (undo ?? gap?.accepted) && !isCompensatedByService(saga.plan[stepIndex]!);
    return mayHaveChangedRows && database !== undefined ? [{ step: stepIndex, database }] : [];
  });
}
