import type { BullMQAdapter } from '@bull-board/api/bullMQAdapter';
import { Injectable } from '@nestjs/common';
import { Catalog, type CatalogSnapshot } from '#catalog';
import { DatabaseAddress, databaseClock, Logger, Settings } from '#runtime';
import {
  type ReadyTask,
  type PlannedSaga,
  getQueueKey,
  formatTaskId,
  type TaskName,
  WEBHOOK_QUEUE_KEY,
} from '../core/index.ts';
import { SourceQueue, type TaskStarter } from './source-queue.ts';
import { CONCURRENCY_PER_ORIGIN } from './origin-permits.ts';
import { QueueBackend } from './step-queue.ts';
import { getSharedQueueOrigin } from './task-origin.ts';

/** The BullMQ names of the queues that belong to no source, by queue key. */
const SHARED_QUEUE_NAMES = new Map([
  [undefined, 'other-urls'],
  [WEBHOOK_QUEUE_KEY, 'webhooks'],
]);
const SHARED_QUEUE_CONCURRENCY = 5 * CONCURRENCY_PER_ORIGIN;

/**
 * Keeps a queue for each source in the catalog, one for webhooks, and one for unregistered URLs and the starts of
 * `wait` steps.
 */
@Injectable()
export class SourceQueueRegistry {
  private readonly backend: QueueBackend;
  private readonly queuesBySource = new Map<string | undefined, SourceQueue>();
  private startTasks?: TaskStarter;
  private boardListener?: (queues: BullMQAdapter[]) => void;

  constructor(
    settings: Settings,
    database: DatabaseAddress,
    private readonly catalog: Catalog,
    logger: Logger,
  ) {
    this.backend = new QueueBackend(settings.redisUrl, database, logger);
  }

  /** Connects and creates the queues. Without `startTasks`, the node enqueues jobs but does not run any. */
  async open(startTasks?: TaskStarter): Promise<void> {
    this.startTasks = startTasks;
    await this.backend.connect();
    for (const source of SHARED_QUEUE_NAMES.keys())
      await this.addQueue(source, SHARED_QUEUE_CONCURRENCY).jobs.waitUntilReady();
    this.catalog.watch((snapshot) => this.syncWithCatalog(snapshot));
  }

  /** Returns the queue of `source`, or the `other-urls` queue if this node's catalog has no such source. */
  getQueue(source: string | undefined): SourceQueue {
    return this.queuesBySource.get(source) ?? this.queuesBySource.get(undefined)!;
  }

  listQueues(): SourceQueue[] {
    return [...this.queuesBySource.values()];
  }

  /** Enqueues `tasks`, which became ready at log `version` of `saga`. */
  enqueueTasks(saga: PlannedSaga, version: number, tasks: readonly ReadyTask[]): void {
    const readyAt = databaseClock.now();
    for (const task of tasks) {
      const { stepIndex, phase, fencingToken, notBefore = readyAt } = task;
      this.getQueue(getQueueKey(saga, task)).enqueue(
        { saga: saga.id, version, stepIndex, phase, fencingToken, origin: getSharedQueueOrigin(saga, task) },
        formatTaskLabel(saga, task),
        readyAt,
        Math.max(0, notBefore - readyAt),
      );
    }
  }

  /** Returns the lag in milliseconds of each queue that has a backlog, by queue key. */
  async measureLags(): Promise<Map<string | undefined, number>> {
    const lags = await Promise.all(
      [...this.queuesBySource].map(async ([source, queue]) => [source, await queue.measureLagMs()] as const),
    );
    return new Map(lags.filter(([, lagMs]) => lagMs > 0));
  }

  /** Deletes the completed and failed jobs that are older than `retentionMs`. */
  async removeFinishedJobs(retentionMs: number): Promise<void> {
    for (const { jobs } of this.listQueues()) await jobs.removeFinishedJobs(retentionMs);
  }

  /** Deletes the failed jobs that report a failure of saga `id`, because their errors can quote its values. */
  async removeFailedJobs(id: string): Promise<void> {
    if (!this.isReachable()) return;
    await Promise.all(this.listQueues().map(({ jobs }) => jobs.removeFailedJobs(id)));
  }

  isReachable(): boolean {
    return this.backend.isReachable();
  }

  /** Calls `listener` with the Bull Board adapters of all queues, now and whenever the catalog changes. */
  onQueuesChange(listener: (queues: BullMQAdapter[]) => void): void {
    this.boardListener = listener;
    this.updateBoard();
  }

  /** Requeues the tasks that have not started, and waits for the running tasks. */
  async stopWorking(): Promise<void> {
    this.startTasks = undefined;
    await Promise.all(this.listQueues().map((queue) => queue.stopWorking()));
  }

  async close(): Promise<void> {
    await Promise.all(this.listQueues().map((queue) => queue.close()));
    await this.backend.close();
  }

  private syncWithCatalog({ sources }: CatalogSnapshot): void {
    const callableSources = sources.filter(({ connector }) => connector.writer ?? connector.service);
    for (const { name, concurrency, connector } of callableSources) {
      const permitCount = connector.writer?.maxConcurrentAttempts ?? concurrency;
      (this.queuesBySource.get(name) ?? this.addQueue(name, permitCount)).permits.resize(permitCount);
    }
    for (const [source, queue] of this.queuesBySource) {
      if (SHARED_QUEUE_NAMES.has(source) || callableSources.some(({ name }) => name === source)) continue;
      this.queuesBySource.delete(source);
      queue
        .stopWorking()
        .then(() => queue.jobs.removeFinishedJobs(0).finally(() => queue.close()))
        .catch(this.backend.logError);
    }
    this.updateBoard();
  }

  private addQueue(source: string | undefined, concurrency: number): SourceQueue {
    const queue = new SourceQueue(
      source,
      SHARED_QUEUE_NAMES.get(source) ?? `source-${source}`,
      concurrency,
      this.backend,
    );
    if (this.startTasks) queue.startWorker(this.startTasks);
    this.queuesBySource.set(source, queue);
    return queue;
  }

  private updateBoard(): void {
    this.boardListener?.(this.listQueues().map(({ jobs }) => jobs.createBoardAdapter()));
  }
}

/** Returns the name of `task` in job names and job reports. */
export function formatTaskLabel(saga: PlannedSaga, task: TaskName): string {
  return `${saga.sagaId}/${formatTaskId(saga, task)}`;
}
