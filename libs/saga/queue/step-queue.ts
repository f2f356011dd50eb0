import type { EventEmitter } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { BullMQAdapter } from '@bull-board/api/bullMQAdapter';
import {
  type BackendFactory,
  createRedisBackend,
  type Job,
  PostgresConnection,
  PostgresQueueBackend,
  Queue,
  Worker,
} from 'bullmq';
import type { Redis } from 'ioredis';
import pLimit from 'p-limit';
import { createThrottledErrorLogger, type DatabaseAddress, type Logger } from '#runtime';
import { decodeTaskMessages, encodeJobData, type StoredJobData, type TaskMessage } from './job-format.ts';
import { type JobReport, listFailedSagaIds } from './job-report.ts';
import { RedisConnections } from './redis-connections.ts';

export interface NewJob {
  readonly name: string;
  readonly messages: readonly TaskMessage[];
  /** When the job's tasks became ready, which may be long before the job is added. */
  readonly readyAt: number;
  readonly delayMs: number;
}

export type JobHandler = (messages: readonly TaskMessage[], readySince: number) => Promise<JobReport>;

const MAX_RETAINED_JOBS = 1000;
const REPORT_SEPARATOR = ' • ';
const RETRY_DELAY_MS = 250;
/** How long a stopping worker may take to report its last jobs. */
const FINAL_REPORT_TIMEOUT_MS = 1000;

/**
 * One pool and one LISTEN client for all queues. BullMQ would open both for each queue, and twenty sources would
 * exhaust a server's connections. Each queue is told that it owns the connection, because only an owner listens again
 * after a reconnect; `close` therefore does nothing, and `end` closes the connection.
 */
class SharedConnection extends PostgresConnection {
  private configuredClient?: object;

  constructor({ poolOptions }: DatabaseAddress) {
    super({ ...(poolOptions as object), migrate: true, max: 4 });
    // BullMQ creates its LISTEN client outside the pool, and would ignore the pool's `Client` class.
    if (poolOptions.Client) Object.assign(this, { pgModule: { Client: poolOptions.Client } });
  }

  override async getListenClient(): ReturnType<PostgresConnection['getListenClient']> {
    const client = await super.getListenClient();
    if (client === this.configuredClient) return client;
    this.configuredClient = client;
    (client as unknown as EventEmitter).setMaxListeners(0);
    // All queues start to listen at once, and `pg` warns of queries that overlap on one connection.
    const serialize = pLimit(1);
    const query = client.query.bind(client);
    client.query = (...args) => serialize(() => query(...args));
    return client;
  }

  override async close(): Promise<void> {}

  end(): Promise<void> {
    return super.close();
  }
}

/** The connections to BullMQ's storage: Redis if `redisUrl` is set, otherwise the node's own PostgreSQL. */
export class QueueBackend {
  /** Typed as BullMQ's Redis backend. The PostgreSQL backend has all the members that this file uses. */
  readonly factory: BackendFactory;
  readonly forQueues: Redis;
  readonly forWorkers: Redis;
  readonly logError: (error: unknown) => void;
  private readonly sharedConnection?: SharedConnection;
  private readonly redis?: RedisConnections;

  constructor(redisUrl: string | undefined, database: DatabaseAddress, logger: Logger) {
    this.logError = createThrottledErrorLogger('The job queue', logger);
    if (redisUrl === undefined) {
      const sharedConnection = new SharedConnection(database).setMaxListeners(0);
      this.sharedConnection = sharedConnection;
      this.factory = ((name: string, options: never) =>
        new PostgresQueueBackend(sharedConnection, name, options)) as unknown as BackendFactory;
      this.forQueues = this.forWorkers = sharedConnection as unknown as Redis;
    } else {
      this.redis = new RedisConnections(redisUrl, this.logError);
      this.factory = createRedisBackend as BackendFactory;
      this.forQueues = this.redis.forQueues;
      this.forWorkers = this.redis.forWorkers;
    }
  }

  async connect(): Promise<void> {
    await this.redis?.verifyServer();
  }

  isReachable(): boolean {
    return this.redis?.isReachable() ?? true;
  }

  async close(): Promise<void> {
    this.redis?.close();
    await this.sharedConnection?.end().catch(this.logError);
  }
}

/** One BullMQ queue of steps, and this node's worker on it. */
export class StepQueue {
  private readonly queue: Queue<StoredJobData>;
  private worker?: Worker<StoredJobData, string[]>;
  private activeJobCount = 0;

  constructor(
    readonly name: string,
    private readonly backend: QueueBackend,
  ) {
    this.queue = new Queue(
      name,
      {
        connection: backend.forQueues,
        defaultJobOptions: { removeOnComplete: MAX_RETAINED_JOBS, removeOnFail: MAX_RETAINED_JOBS, stackTraceLimit: 0 },
        // Nothing subscribes to BullMQ's events.
        streams: { events: { maxLen: 10 } },
      },
      backend.factory as never,
    );
    this.queue.on('error', backend.logError);
  }

  waitUntilReady(): Promise<void> {
    return this.queue.waitUntilReady();
  }

  /**
   * The adapter is read-only: a job only announces that tasks are ready, so retrying or editing it would not retry or
   * edit a step.
   */
  createBoardAdapter(): BullMQAdapter {
    return new BullMQAdapter(this.queue, { readOnlyMode: true, allowRetries: false });
  }

  async addJobs(jobs: readonly NewJob[]): Promise<void> {
    const bulk = jobs.map(({ name, messages, readyAt, delayMs }) => ({
      name,
      // BullMQ compares `timestamp + delay` with a worker's system clock. Only a job that is promoted early is corrected.
      data: encodeJobData(messages, delayMs > 0 ? readyAt + delayMs : undefined),
      opts: { timestamp: delayMs > 0 ? Math.min(readyAt, Date.now()) : readyAt, delay: delayMs },
    }));
    if (bulk.length === 1) await this.queue.add(bulk[0]!.name, bulk[0]!.data, bulk[0]!.opts);
    else await this.queue.addBulk(bulk);
  }

  /** Returns when the oldest waiting job became ready. */
  async getOldestReadySince(): Promise<number | undefined> {
    const [oldestJob] = await this.queue.getJobs(['wait'], 0, 0, true);
    return oldestJob && getReadySince(oldestJob);
  }

  countWaitingJobs(): Promise<number> {
    return this.queue.getWaitingCount();
  }

  /**
   * Deletes finished jobs older than `retentionMs`. BullMQ's own age limit takes effect only when another job finishes.
   */
  async removeFinishedJobs(retentionMs: number): Promise<void> {
    for (const state of ['completed', 'failed'] as const) await this.queue.clean(retentionMs, MAX_RETAINED_JOBS, state);
  }

  /** Deletes the jobs that report a failure of the saga with the internal id `id`. */
  async removeFailedJobs(id: string): Promise<void> {
    for (const job of await this.queue.getFailed()) {
      if (!job) continue;
      const reportedIds = listFailedSagaIds(job.failedReason ?? '');
      // An error that names no saga may be about any of the job's tasks.
      const ids = reportedIds.length > 0 ? reportedIds : decodeTaskMessages(job.data).map(({ saga }) => saga);
      if (ids.includes(id)) await this.queue.remove(job.id!);
    }
  }

  startWorker(handler: JobHandler): void {
    // `SourceQueue` limits concurrency by task, so the worker always has capacity for one more job. It gets no more
    // than that, because BullMQ fetches jobs up to its concurrency before it starts any of them.
    const adjustActiveJobCount = (delta: number): void => {
      worker.concurrency = (this.activeJobCount += delta) + 1;
    };
    const processJob = async (job: Job<StoredJobData>): Promise<string[]> => {
      adjustActiveJobCount(1);
      const { lines, failures } = await handler(decodeTaskMessages(job.data), getReadySince(job)).finally(() =>
        adjustActiveJobCount(-1),
      );
      // Bull Board shows a reason as one paragraph.
      if (failures.length > 0) throw new Error([...failures, ...lines].join(REPORT_SEPARATOR));
      return lines;
    };
    const options = { connection: this.backend.forWorkers, runRetryDelay: RETRY_DELAY_MS };
    const worker = new Worker<StoredJobData, string[]>(this.name, processJob, options, this.backend.factory as never);
    worker.on('error', this.backend.logError);
    this.worker = worker;
  }

  pauseWorker(): void {
    if (this.worker && !this.worker.closing) this.worker.pause(true).catch(this.backend.logError);
  }

  resumeWorker(): void {
    if (!this.worker || this.worker.closing) return;
    if (this.worker.isPaused() || !this.worker.isRunning()) void this.worker.resume();
  }

  /**
   * Stops fetching jobs, and waits for the active jobs. The timeout is needed because BullMQ would also wait for an
   * unavailable Redis.
   */
  async stopWorking(): Promise<void> {
    const waitForShutdownTimeout = async (): Promise<void> => {
      do await sleep(FINAL_REPORT_TIMEOUT_MS, undefined, { ref: false });
      while (this.activeJobCount > 0);
      await sleep(FINAL_REPORT_TIMEOUT_MS, undefined, { ref: false });
    };
    await Promise.race([this.worker?.close(), waitForShutdownTimeout()]);
  }

  async close(): Promise<void> {
    await this.queue.close();
  }
}

function getReadySince(job: Job<StoredJobData>): number {
  return job.data.dueAt ?? job.timestamp + (job.opts.delay ?? 0);
}
