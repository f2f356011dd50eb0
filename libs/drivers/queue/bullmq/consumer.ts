import { setMaxListeners } from 'node:events';
import { type Job, type JobJson, UnrecoverableError, WaitingError, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import pTimeout from 'p-timeout';
import type { RedisConfig } from '#connections';
import type { Consumer, ConsumerOptions, MessageDisposition } from '#connector';
import { formatErrorSentence } from '../../base/errors.ts';

const RETRY_DELAY_MS = 500;
/** Exceeds the 10 s for which a worker's command may block. */
const SOCKET_TIMEOUT_MS = 12_000;
/** BullMQ would wait for an unavailable Redis to record the last results. */
const CLOSE_TIMEOUT_MS = 1000;
/** A redelivery starts no second saga, so a dead node's jobs are redelivered soon, and any number of times. */
const STALL_OPTIONS = { lockDuration: 5000, stalledInterval: 1000, maxStalledCount: 2 ** 31 - 1 };

const dataTextByJob = new WeakMap<Job, string>();

/** Keeps the text of each job's data, since `JSON.parse` rounds long numbers. */
class TextPreservingWorker extends Worker {
  protected override createJob(json: JobJson, jobId: string): Job {
    let job: Job;
    try {
      job = super.createJob(json, jobId);
    } catch {
      // The data is not JSON. The job must still reach the handler, which rejects it.
      job = super.createJob({ ...json, data: '{}' }, jobId);
    }
    dataTextByJob.set(job, json.data || '{}');
    return job;
  }
}

/** Consumes one queue with a BullMQ worker. An accepted job returns `{ sagaId }`, and a rejected one fails. */
export class BullMqConsumer implements Consumer {
  private readonly redis: Redis;
  private readonly worker: Worker;
  private readonly closeController = new AbortController();
  private readonly handlers = new Set<Promise<MessageDisposition>>();

  constructor(
    redisConfig: RedisConfig,
    prefix: string,
    queue: string,
    private readonly options: ConsumerOptions,
  ) {
    setMaxListeners(0, this.closeController.signal);
    this.redis = new Redis({
      ...redisConfig,
      maxRetriesPerRequest: null,
      retryStrategy: () => RETRY_DELAY_MS,
      socketTimeout: SOCKET_TIMEOUT_MS,
      // After a failover, a new connection reaches the new primary.
      reconnectOnError: ({ message }) => message.includes('READONLY'),
    });
    this.worker = new TextPreservingWorker(queue, (job, token) => this.processJob(job, token!), {
      ...STALL_OPTIONS,
      connection: this.redis,
      prefix,
      concurrency: options.concurrency,
      runRetryDelay: RETRY_DELAY_MS,
    });
    const reportError = (error: Error): void => options.onStatus(`Redis failed: ${formatErrorSentence(error)}`);
    const clearError = (): void => options.onStatus(undefined);
    this.redis.on('error', reportError).on('ready', clearError);
    this.worker.on('active', clearError).on('drained', clearError);
    // The worker's other errors are connection errors, or lost locks, whose jobs are redelivered.
    this.worker.on('error', (error) => error.name === 'ReplyError' && reportError(error));
  }

  async close(): Promise<void> {
    const workerClosed = this.worker.close();
    this.closeController.abort();
    await Promise.allSettled(this.handlers);
    await pTimeout(workerClosed, { milliseconds: CLOSE_TIMEOUT_MS }).catch(() => {});
    this.redis.disconnect();
  }

  private async processJob(job: Job, token: string): Promise<{ sagaId: string }> {
    // Generated job ids restart at 1 when Redis is flushed.
    const message = { id: `${job.id}:${job.timestamp}`, body: Buffer.from(dataTextByJob.get(job)!) };
    const handler = this.options.handleMessage(message, this.closeController.signal);
    this.handlers.add(handler);
    const disposition = await handler.catch(() => undefined);
    this.handlers.delete(handler);
    if (disposition?.kind === 'accepted') return { sagaId: disposition.sagaId };
    if (disposition) {
      // The sender's `removeOnFail` would delete the only copy of this message, or of those rejected before it.
      job.opts.removeOnFail = false;
      throw new UnrecoverableError(disposition.reason);
    }
    // If this fails, the job stalls, which also returns it to the queue.
    await job.moveToWait(token).catch(() => {});
    throw new WaitingError();
  }
}
