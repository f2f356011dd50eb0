import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { createThrottledErrorLogger, Logger } from '#runtime';
import { isPolling, type TaskRef } from '../core/index.ts';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import { type PollKey, PollRepository } from '../store/poll.repository.ts';
import { DeferredSagas } from '../worker/deferred-sagas.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';

const PAGE_SIZE = 500;
/** Bounds the sagas that one run holds in memory. */
const MAX_OPEN_SAGAS = 100;

/** Queues a job for each poll that is due, and deletes the timers of steps that no longer poll. */
@Injectable()
export class PollScheduler {
  private readonly limit = pLimit(MAX_OPEN_SAGAS);
  private readonly deferred: DeferredSagas;

  constructor(
    private readonly polls: PollRepository,
    private readonly sagas: SagaInstanceCache,
    private readonly queues: SourceQueueRegistry,
    logger: Logger,
  ) {
    this.deferred = new DeferredSagas(createThrottledErrorLogger('Queueing the polls of a large saga', logger));
  }

  async enqueueDuePolls(signal: AbortSignal): Promise<void> {
    while (!signal.aborted && (await this.polls.hasDuePolls())) {
      const duePolls = await this.polls.takeDuePolls(await this.queues.measureLags(), PAGE_SIZE);
      await this.limit.map(
        Map.groupBy(duePolls, ({ saga }) => saga),
        ([id, keys]) => this.deferred.runOrDefer(id, (onMemoryWait) => this.enqueueSagaPolls(id, keys, onMemoryWait)),
      );
      if (duePolls.length < PAGE_SIZE) return;
    }
  }

  private async enqueueSagaPolls(id: string, keys: readonly PollKey[], onMemoryWait: () => void): Promise<void> {
    const staleKeys = await this.sagas.withInstance(
      id,
      ({ saga, state, stored }) => {
        const tasks = keys.map((key) => ({ ...key, phase: 'action' }) satisfies TaskRef);
        this.queues.enqueueTasks(
          saga,
          stored.version,
          tasks.filter((task) => isPolling(state, task)),
        );
        return Promise.resolve(tasks.filter((task) => !isPolling(state, task)));
      },
      onMemoryWait,
    );
    for (const key of staleKeys ?? keys) await this.polls.deletePoll(key);
  }
}
