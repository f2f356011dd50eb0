import { Injectable } from '@nestjs/common';
import { createThrottledErrorLogger, databaseClock, Logger } from '#runtime';
import { recoverSaga } from '../core/index.ts';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import { type DueSaga, DueSagaRepository } from '../store/due-saga.repository.ts';
import { Membership } from '../store/membership.ts';
import { PollRepository } from '../store/poll.repository.ts';
import { DeferredSagas } from '../worker/deferred-sagas.ts';
import { LockAcquirer } from '../worker/lock-acquirer.ts';
import type { SagaInstance } from '../worker/saga-instance.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { BacklogTracker } from './backlog-tracker.ts';

const PAGE_SIZE = 500;
/** Bounds one sweep, so that dead nodes are still detected promptly when many sagas are due. */
const MAX_PAGES_PER_SWEEP = 10;
/** How long a task message may take to reach its queue, or to get from the queue to a claim. */
const MAX_TRANSIT_MS = 500;

/** Advances the sagas that no job will advance: their node died, their job was lost, or one of their timers is due. */
@Injectable()
export class RecoverySweeper {
  private readonly deferredSagas: DeferredSagas;
  private readonly backlogTracker = new BacklogTracker();

  constructor(
    private readonly repository: DueSagaRepository,
    private readonly membership: Membership,
    private readonly sagas: SagaInstanceCache,
    private readonly queues: SourceQueueRegistry,
    private readonly polls: PollRepository,
    private readonly lockAcquirer: LockAcquirer,
    private readonly logger: Logger,
  ) {
    this.deferredSagas = new DeferredSagas(createThrottledErrorLogger('Recovering a large saga', logger));
  }

  async sweep(): Promise<void> {
    const deadNodeIds = await this.membership.markDeadNodes();
    if (deadNodeIds.length > 0) {
      this.logger.info({ nodes: deadNodeIds }, 'Taking over from nodes that have stopped');
      await this.repository.markOrphaned(deadNodeIds);
      await this.polls.expireLeases(deadNodeIds);
    }
    for (let page = 0; page < MAX_PAGES_PER_SWEEP && (await this.repository.hasDueSagas()); page++) {
      const measuredAt = databaseClock.now();
      const lags = await this.queues.measureLags();
      const dueSagas = await this.repository.takeDueSagas(this.backlogTracker.recordLags(lags, measuredAt), PAGE_SIZE);
      // A queue is first in, first out, so a ready task that is older than all the jobs in its queue has lost its job.
      const getLostJobCutoffTime = (source?: string): number => measuredAt - (lags.get(source) ?? 0) - MAX_TRANSIT_MS;
      await this.recoverSagas(
        dueSagas.filter((saga) => !this.isWaiting(saga)),
        getLostJobCutoffTime,
      );
      if (dueSagas.length < PAGE_SIZE) return;
    }
  }

  private isWaiting({ id, isQueued, isOrphaned, isWoken }: DueSaga): boolean {
    if (isQueued || this.deferredSagas.ids.has(id)) return true;
    return !isOrphaned && !isWoken && this.queues.listQueues().some(({ waitingTasks }) => waitingTasks.hasSaga(id));
  }

  private async recoverSagas(
    dueSagas: readonly DueSaga[],
    getLostJobCutoffTime: (source?: string) => number,
  ): Promise<void> {
    if (dueSagas.length === 0) return;
    const isDead = await this.membership.loadNodeLiveness();
    const recoverInstance = async (instance: SagaInstance, isOrphaned: boolean): Promise<void> => {
      await this.lockAcquirer.acquireBeforeTimeout(instance);
      await instance.applyTransition((machine) =>
        recoverSaga(machine, isDead, isOrphaned ? () => Infinity : getLostJobCutoffTime),
      );
    };
    await Promise.all(
      dueSagas.map(({ id, isOrphaned }) =>
        this.deferredSagas.runOrDefer(id, (onMemoryWait) =>
          this.sagas.withInstance(id, (instance) => recoverInstance(instance, isOrphaned), onMemoryWait),
        ),
      ),
    );
  }
}
