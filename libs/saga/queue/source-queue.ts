import { Batcher, databaseClock } from '#runtime';
import { ActiveJob } from './active-job.ts';
import { OriginPermits } from './origin-permits.ts';
import { Semaphore } from './semaphore.ts';
import type { TaskMessage } from './job-format.ts';
import { groupMessagesIntoJobs, type PendingTaskMessage } from './job-grouping.ts';
import { type QueueBackend, StepQueue } from './step-queue.ts';
import { WaitingTasks } from './waiting-tasks.ts';

/** Starts the tasks of `messages` as chains of `job`. */
export type TaskStarter = (
  queue: SourceQueue,
  job: ActiveJob,
  messages: readonly TaskMessage[],
  readySince: number,
) => void;

/** If jobs follow each other within this time, a job without tasks waits as long for a new saga to join it. */
const JOB_IDLE_TIMEOUT_MS = 20;
/**
 * Tasks that wait for a permit stay in memory, so at this many the worker pauses and leaves further jobs in the queue.
 */
const MAX_WAITING_TASKS = 200;

/**
 * The BullMQ queue of one source and this node's permits for that source. A slow source therefore delays no other
 * source.
 */
export class SourceQueue {
  readonly jobs: StepQueue;
  readonly permits: Semaphore;
  readonly originPermits = new OriginPermits();
  readonly waitingTasks = new WaitingTasks();
  private readonly enqueueBatcher = new Batcher(
    (pendingMessages: PendingTaskMessage[]) => this.addJobs(pendingMessages),
    {
      maxItems: 1000,
      gatherMs: 10,
    },
  );
  private latestJob?: ActiveJob;
  /** When a job last ran out of tasks, by `performance.now()`. */
  private lastIdleAt = -Infinity;

  constructor(
    readonly source: string | undefined,
    queueName: string,
    concurrency: number,
    private readonly backend: QueueBackend,
  ) {
    this.jobs = new StepQueue(queueName, backend);
    this.permits = new Semaphore(concurrency, (waiterCount) => {
      if (waiterCount === MAX_WAITING_TASKS) this.jobs.pauseWorker();
      else if (waiterCount === MAX_WAITING_TASKS / 2) this.jobs.resumeWorker();
    });
  }

  startWorker(startTasks: TaskStarter): void {
    this.jobs.startWorker((messages, readySince) => {
      const idleTimeoutMs = performance.now() - this.lastIdleAt < JOB_IDLE_TIMEOUT_MS ? JOB_IDLE_TIMEOUT_MS : 0;
      const job = new ActiveJob(this.jobs.name, databaseClock.now() - readySince, idleTimeoutMs, () => {
        this.lastIdleAt = performance.now();
      });
      this.latestJob = job;
      job.retain();
      startTasks(this, job, messages, readySince);
      job.release();
      return job.waitUntilComplete();
    });
  }

  /** Returns the latest job if a new saga may join it. The caller must release the job. */
  tryJoinJob(): ActiveJob | undefined {
    return this.permits.isAvailable && this.latestJob?.tryJoin() ? this.latestJob : undefined;
  }

  /**
   * Adds `message` to a job in the background. An error is only logged, because the sweeper enqueues a lost task again.
   */
  enqueue(message: TaskMessage, label: string, readyAt: number, delayMs = 0): void {
    void this.enqueueBatcher.add({ message, label, readyAt, delayMs });
  }

  /** Returns how long the oldest waiting task has been ready. */
  async measureLagMs(): Promise<number> {
    // BullMQ misses a resume that comes just as its paused worker runs out of jobs.
    if (this.permits.waiterCount === 0) this.jobs.resumeWorker();
    // A task passes from the batcher to BullMQ to the semaphore. Reading them in that order cannot miss a task that
    // advances meanwhile.
    const batchedSince = this.enqueueBatcher.oldest?.readyAt;
    const queuedSince = await this.jobs.getOldestReadySince();
    const now = databaseClock.now();
    return now - Math.min(now, batchedSince ?? now, queuedSince ?? now, this.permits.oldestReadySince ?? now);
  }

  async stopWorking(): Promise<void> {
    this.permits.close();
    this.originPermits.close();
    await this.jobs.stopWorking();
  }

  async close(): Promise<void> {
    await this.enqueueBatcher.waitUntilIdle();
    await this.jobs.close();
  }

  private async addJobs(pendingMessages: PendingTaskMessage[]): Promise<never[]> {
    await this.jobs.addJobs(groupMessagesIntoJobs(pendingMessages)).catch(this.backend.logError);
    return [];
  }
}
