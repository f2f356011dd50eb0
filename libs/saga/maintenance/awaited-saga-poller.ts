import { Injectable } from '@nestjs/common';
import { databaseClock } from '#runtime';
import { SagaSummaryRepository } from '../store/saga-summary.repository.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';

/**
 * Wakes the callers that wait on this node for a saga which became inactive on another node. Polling is needed because
 * a notification is sent only for the node that accepted the saga, and is lost while that node is disconnected.
 */
@Injectable()
export class AwaitedSagaPoller {
  readonly intervalMs = 250;

  constructor(
    private readonly sagas: SagaInstanceCache,
    private readonly summaries: SagaSummaryRepository,
  ) {}

  async poll(): Promise<void> {
    const createdBefore = databaseClock.now() - this.intervalMs;
    const ids = this.sagas.listAwaited().flatMap(({ saga }) => (saga.createdAt < createdBefore ? [saga.id] : []));
    ids.push(...this.sagas.evictedWaiters.listSagaIds());
    if (ids.length === 0) return;
    for (const id of await this.summaries.filterInactive(ids)) {
      this.sagas.refreshIfAwaited(id);
      this.sagas.evictedWaiters.wake(id);
    }
  }
}
