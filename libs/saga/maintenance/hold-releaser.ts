import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import pLimit from 'p-limit';
import { Catalog, type RateLimiter } from '#catalog';
import { createThrottledErrorLogger, Logger } from '#runtime';
import { releaseHold } from '../core/index.ts';
import { type HeldTask, HeldTaskRepository } from '../store/held-task.repository.ts';
import { DeferredSagas } from '../worker/deferred-sagas.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { getReservationKey } from '../worker/source-admission.ts';

const PAGE_SIZE = 500;
/** Bounds the sagas that one run holds in memory. */
const MAX_OPEN_SAGAS = 100;
const MIN_DELAY_MS = 5;

/** Queues the tasks on hold again, as their sources resume and as their rate limits allow. */
@Injectable()
export class HoldReleaser {
  readonly intervalMs = 100;
  private readonly limit = pLimit(MAX_OPEN_SAGAS);
  private readonly deferredSagas: DeferredSagas;

  constructor(
    private readonly heldTasks: HeldTaskRepository,
    private readonly sagas: SagaInstanceCache,
    private readonly catalog: Catalog,
    logger: Logger,
  ) {
    this.deferredSagas = new DeferredSagas(createThrottledErrorLogger('Releasing the holds of a large saga', logger));
  }

  /** Returns when no task is on hold. */
  async releaseHolds(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const sourceNames = await this.heldTasks.listSources();
      if (sourceNames.length === 0) return;
      // The node that began a hold may have a later catalog, or know of a backoff.
      await Promise.all([this.catalog.refresh(), this.catalog.backoffs.refresh()]);
      const delays = await Promise.all(sourceNames.map((name) => this.releasePage(name)));
      await sleep(Math.max(MIN_DELAY_MS, Math.min(2 * this.intervalMs, ...delays)));
    }
  }

  /** Returns the time after which the source may admit further tasks. */
  private async releasePage(sourceName: string): Promise<number> {
    const source = this.catalog.current.findSource(sourceName);
    if (source?.row.isPaused) return Infinity;
    const { backoffMs = 0, limiter } = source?.throttle ?? {};
    if (backoffMs > 0) return backoffMs;
    if (limiter) return this.releaseWithinLimit(sourceName, limiter);
    const tasks = await this.heldTasks.leaseTasks(sourceName, PAGE_SIZE);
    await this.releaseTasks(tasks);
    return tasks.length === PAGE_SIZE ? 0 : Infinity;
  }

  /** Reserves a permit for each task that it releases, so that the task is not put on hold again. */
  private async releaseWithinLimit(sourceName: string, limiter: RateLimiter): Promise<number> {
    const waitMs = await limiter.getWaitMs();
    if (waitMs > 0) return waitMs;
    const { undoCount, actionCount } = await this.heldTasks.countTasks(sourceName, PAGE_SIZE);
    const permits = [
      ...(await limiter.takeAvailable(undoCount, false)),
      ...(await limiter.takeAvailable(actionCount, true)),
    ];
    if (permits.length === 0) return 4 * MIN_DELAY_MS;
    const tasks = await this.heldTasks.leaseTasks(sourceName, permits.length);
    for (const permit of permits.slice(tasks.length)) permit.cancel();
    await Promise.all(tasks.map((task, index) => permits[index]!.reserveFor(getReservationKey(task.saga, task))));
    const staleTasks = await this.releaseTasks(tasks);
    if (staleTasks.length > 0) {
      const stalePermits = await limiter.takeReserved(staleTasks.map((task) => getReservationKey(task.saga, task)));
      stalePermits.forEach((permit) => permit.cancel());
    }
    return 0;
  }

  /** Returns the tasks that need no job, for example because their saga was cancelled. */
  private async releaseTasks(tasks: readonly HeldTask[]): Promise<HeldTask[]> {
    const releasedTasks: HeldTask[] = [];
    const staleTasks: HeldTask[] = [];
    const releaseSagaTasks = async (id: string, sagaTasks: HeldTask[], onMemoryWait: () => void): Promise<void> => {
      const notReadyTasks = await this.sagas.withInstance(
        id,
        (instance) => instance.applyTransition((machine) => sagaTasks.filter((task) => !releaseHold(machine, task))),
        onMemoryWait,
      );
      releasedTasks.push(...sagaTasks);
      staleTasks.push(...(notReadyTasks ?? sagaTasks));
    };
    await this.limit.map(
      Map.groupBy(tasks, ({ saga }) => saga),
      ([id, sagaTasks]) =>
        this.deferredSagas.runOrDefer(id, (onMemoryWait) => releaseSagaTasks(id, sagaTasks, onMemoryWait)),
    );
    // The rows of a saga that waits for memory remain, and are leased again.
    if (releasedTasks.length > 0) await this.heldTasks.deleteTasks(releasedTasks);
    return staleTasks;
  }
}
