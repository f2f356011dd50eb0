import { getLockDeadline, type PlannedSaga } from '../model/saga.ts';
import { hasSagaEnded, type StateChange } from '../model/state.ts';
import { abortSaga } from './action.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { listRootTasks } from './transitions.ts';

// The store keeps a first-in, first-out queue for each lock name, and grants a saga its locks when it is first in all its
// queues. The log records only that the saga has acquired them.

/** What a commit does to a saga's entries in the lock queues. */
export type LockUpdate =
  { readonly action: 'request'; readonly names: readonly string[] } | { readonly action: 'acquire' | 'release' };

/** Starts a saga whose locks the store has granted. Does nothing if the saga is not waiting for them. */
export function acquireLocks(machine: SagaStateMachine): void {
  if (!machine.isAwaitingLocks) return;
  machine.recordChange({ kind: 'locks_acquired' });
  for (const task of listRootTasks(machine.saga)) machine.markTaskReady(task);
}

/** Aborts a saga that has waited for its locks for `lockTimeoutMs`. The caller must advance the saga. */
export function enforceLockTimeout(machine: SagaStateMachine): void {
  const { saga, now } = machine;
  if (machine.isAwaitingLocks && now >= getLockDeadline(saga))
    abortSaga(machine, `The saga did not acquire its locks within lockTimeoutMs (${saga.request.lockTimeoutMs}).`);
}

/** Returns the update that must commit together with `changes`. A delayed saga requests its locks when it starts. */
export function getLockUpdate({ lockNames }: PlannedSaga, changes: readonly StateChange[]): LockUpdate | undefined {
  if (!lockNames) return undefined;
  if (changes.some((change) => change.kind === 'status' && hasSagaEnded(change.status))) return { action: 'release' };
  if (changes.some(({ kind }) => kind === 'locks_acquired')) return { action: 'acquire' };
  return changes.some(({ kind }) => kind === 'start') ? { action: 'request', names: lockNames } : undefined;
}
