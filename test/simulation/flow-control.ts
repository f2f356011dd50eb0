import assert from 'node:assert/strict';
import {
  acquireLocks,
  getLockUpdate,
  hasDelayedStart,
  holdTask,
  listStartedHolds,
  type LogEntry,
  type PlannedSaga,
  releaseHold,
  type SagaStateMachine,
  type SagaStatus,
  type StartedHold,
  type TaskRef,
} from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';

type Commit = (transition: (machine: SagaStateMachine) => void) => void;

/** Returns `saga`, at random with a lock and a `lockTimeoutMs`. */
export function addLocks(saga: PlannedSaga, random: SeededRandom): PlannedSaga {
  if (!random.nextBoolean(0.25)) return saga;
  const lockTimeoutMs = random.nextBoolean(0.3) ? random.nextInt(10) : undefined;
  return { ...saga, request: { ...saga.request, lockTimeoutMs }, lockNames: ['lock'] };
}

/** Models a saga's rows in the lock queues and in the index of holds, which only commits and their readers change. */
export class FlowControl {
  private lockState: 'none' | 'requested' | 'acquired' | 'released';
  private readonly holds: StartedHold[] = [];
  private readonly holdRate;

  constructor(
    private readonly saga: PlannedSaga,
    private readonly random: SeededRandom,
  ) {
    this.lockState = saga.lockNames && !hasDelayedStart(saga) ? 'requested' : 'none';
    this.holdRate = random.pickItem([0, 0, 0.3]);
  }

  /** Grants the lock or releases a hold, at random. Returns whether it did. */
  advance(commit: Commit): boolean {
    const { random, holds, lockState } = this;
    // A grant can arrive twice, or after the saga has ended.
    if (lockState !== 'none' && random.nextBoolean(lockState === 'requested' ? 0.2 : 0.02)) {
      commit(acquireLocks);
      return true;
    }
    if (holds.length === 0 || !random.nextBoolean(0.2)) return false;
    const hold = random.pickItem(holds);
    let wasHeld = false;
    commit((machine) => {
      wasHeld = machine.state.steps[hold.stepIndex]!.hold !== undefined;
      releaseHold(machine, hold);
    });
    // The row outlives a commit that a crash interrupts, so it is deleted only once the hold is known to have ended.
    if (!wasHeld) holds.splice(holds.indexOf(hold), 1);
    return true;
  }

  /** Puts the task of a job on hold, at random. Returns whether it did. */
  tryHold(machine: SagaStateMachine, task: TaskRef): boolean {
    if (task.phase === 'webhook' || !this.random.nextBoolean(this.holdRate)) return false;
    holdTask(machine, task, { kind: 'source', name: 'service' });
    return true;
  }

  applyEntry({ changes }: LogEntry): void {
    this.holds.push(...listStartedHolds(changes));
    if (!this.saga.lockNames) return;
    if (changes.some(({ kind }) => kind === 'action' || kind === 'undo'))
      assert.ok(['acquired', 'released'].includes(this.lockState), 'a step changed before the lock was acquired');
    const { action } = getLockUpdate(this.saga, changes) ?? {};
    if (action === 'request') assert.equal(this.lockState, 'none', 'the lock was requested twice');
    if (action === 'acquire') assert.equal(this.lockState, 'requested', 'the lock was acquired without a request');
    if (action) this.lockState = ({ request: 'requested', acquire: 'acquired', release: 'released' } as const)[action];
  }

  /** Asserts that a saga holds its lock until it first ends, and no longer. */
  checkLockRelease(log: readonly LogEntry[]): void {
    if (!this.saga.lockNames) return;
    const endStatuses: SagaStatus[] = ['succeeded', 'compensated', 'compensated_with_gaps'];
    const hasEnded = log.some(({ changes }) =>
      changes.some((change) => change.kind === 'status' && endStatuses.includes(change.status)),
    );
    assert.equal(this.lockState, hasEnded ? 'released' : 'acquired');
  }
}
