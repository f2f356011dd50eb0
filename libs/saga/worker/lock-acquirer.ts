import { Injectable } from '@nestjs/common';
import { createThrottledErrorLogger, databaseClock, Logger } from '#runtime';
import { acquireLocks, getLockDeadline, hasDelayedStart, isAwaitingLocks } from '../core/index.ts';
import { LockRepository } from '../store/lock.repository.ts';
import { SagaNotifications } from '../store/saga-notifications.ts';
import { DeferredSagas } from './deferred-sagas.ts';
import { DrainState } from './drain-state.ts';
import type { SagaInstance } from './saga-instance.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';

const PAGE_SIZE = 500;

/** Starts the sagas whose locks the store has granted. */
@Injectable()
export class LockAcquirer {
  private readonly deferredSagas: DeferredSagas;

  constructor(
    private readonly locks: LockRepository,
    private readonly sagas: SagaInstanceCache,
    drainState: DrainState,
    notifications: SagaNotifications,
    logger: Logger,
  ) {
    const logError = createThrottledErrorLogger('Starting a saga that was granted its locks', logger);
    this.deferredSagas = new DeferredSagas(logError);
    notifications.on('locksGranted', (ids) => {
      // A saga that the granting commit created is cached by then, and need not be read.
      if (!drainState.isDraining) setImmediate(() => void this.startSagas(ids).catch(logError));
    });
  }

  /** Starts the sagas whose grant was lost, because the node that committed it stopped or got no response. */
  async startOverdueSagas(): Promise<void> {
    await this.startSagas(await this.locks.listOverdueGrants(PAGE_SIZE));
  }

  /** Acquires the locks of a saga past its `lockTimeoutMs` if they are free, so that only contention times it out. */
  async acquireBeforeTimeout(instance: SagaInstance): Promise<void> {
    const { saga, state } = instance;
    if (!isAwaitingLocks(saga, state) || databaseClock.now() < getLockDeadline(saga)) return;
    if ((await this.locks.findBlockingLock(saga.id)) === undefined) await instance.applyTransition(acquireLocks);
  }

  private async startSagas(ids: readonly string[]): Promise<void> {
    await Promise.all(
      ids.map((id) => this.deferredSagas.runOrDefer(id, (onMemoryWait) => this.startSaga(id, onMemoryWait))),
    );
  }

  private async startSaga(id: string, onMemoryWait: () => void): Promise<void> {
    const instance = await this.sagas.acquire(id, 0, onMemoryWait);
    if (!instance) return;
    try {
      // Any other outdated state still awaits the locks, so its commit conflicts and is repeated on the latest state.
      if (hasDelayedStart(instance.saga)) await instance.refresh();
      await instance.applyTransition(acquireLocks);
    } finally {
      this.sagas.release(instance);
    }
  }
}
