import { isAwaitingLocks, type PlannedSaga } from '../model/saga.ts';
import { isSagaInactive, type SagaState, type WaitingFor } from '../model/state.ts';

/** Returns what blocks the saga, or one of its tasks. The log does not show which lock is taken, so it names the first. */
export function findWaitingFor(saga: PlannedSaga, state: SagaState): WaitingFor | undefined {
  if (isSagaInactive(state.status)) return undefined;
  if (isAwaitingLocks(saga, state)) return { kind: 'lock', name: saga.lockNames![0]! };
  const isAborted = state.abortReason !== undefined;
  return state.steps.find(({ hold, action }) => hold && (!isAborted || hold.phase === 'undo' || action.inDoubtState))
    ?.hold!.waitingFor;
}
