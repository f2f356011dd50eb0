import type { FinishedJob, JobClient, JobRef } from '#connector';

const MAX_BATCH_SIZE = 200;
/** Bound the results that wait for their commit. */
const MAX_PENDING_COUNT = 1000;
const MAX_PENDING_LENGTH = 8 * 1024 * 1024;
/** The delay between reads is a tenth of the time since the last job was added or had a result, within these limits. */
const MIN_DELAY_MS = 2;
const MAX_DELAY_MS = 250;
const ERROR_DELAY_MS = 1000;

/** Reads the job results of one source, and acknowledges each once `recordResult` has resolved. */
export class JobInboxReader {
  private readonly pendingRecords = new Set<Promise<void>>();
  private readonly recordedJobs: JobRef[] = [];
  private readonly loop: Promise<void>;
  private pendingLength = 0;
  private lastActivityTime = -Infinity;
  private isStopped = false;
  private interruptDelay?: () => void;

  constructor(
    private readonly client: JobClient,
    private readonly recordResult: (job: FinishedJob) => Promise<void>,
    private readonly onError: (error: unknown) => void,
  ) {
    this.loop = this.readUntilStopped();
  }

  recordActivity(): void {
    const wasIdle = this.getDelayMs() > MIN_DELAY_MS;
    this.lastActivityTime = performance.now();
    if (wasIdle) this.interruptDelay?.();
  }

  /** A result that is not acknowledged yet is read again when its lease expires. */
  async stop(): Promise<void> {
    this.isStopped = true;
    this.interruptDelay?.();
    await this.loop;
    await Promise.all(this.pendingRecords);
  }

  private async readUntilStopped(): Promise<void> {
    while (!this.isStopped) {
      const delayMs = await this.readBatch().catch((error: unknown) => {
        this.onError(error);
        return ERROR_DELAY_MS;
      });
      if (delayMs === 0 || this.isStopped) continue;
      await new Promise<void>((resolve) => {
        const timer = setTimeout(resolve, delayMs);
        this.interruptDelay = () => {
          clearTimeout(timer);
          resolve();
        };
      });
    }
  }

  /** Returns the delay before the next read. */
  private async readBatch(): Promise<number> {
    const freeCount = this.pendingLength > MAX_PENDING_LENGTH ? 0 : MAX_PENDING_COUNT - this.pendingRecords.size;
    const limit = Math.min(freeCount, MAX_BATCH_SIZE);
    const jobs = await this.client.takeFinishedJobs(limit, this.recordedJobs.splice(0));
    for (const job of jobs) this.startRecording(job);
    if (jobs.length > 0) this.lastActivityTime = performance.now();
    return jobs.length === MAX_BATCH_SIZE ? 0 : this.getDelayMs();
  }

  private startRecording(job: FinishedJob): void {
    const length = job.result.text?.length ?? 0;
    const record = this.recordResult(job)
      .then(() => void this.recordedJobs.push({ queue: job.queue, jobId: job.jobId, run: job.run }), this.onError)
      .finally(() => {
        this.pendingRecords.delete(record);
        this.pendingLength -= length;
      });
    this.pendingRecords.add(record);
    this.pendingLength += length;
  }

  private getDelayMs(): number {
    return Math.min(Math.max((performance.now() - this.lastActivityTime) / 10, MIN_DELAY_MS), MAX_DELAY_MS);
  }
}
