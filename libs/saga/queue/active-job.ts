import { JobReport } from './job-report.ts';

/** A job that was queued for longer than this shows a backlog, which a new task must not overtake. */
const MAX_QUEUE_WAIT_MS = 250;
/** Bounds how long a job accepts tasks, so that its report appears in Bull Board soon. */
const MAX_OPEN_MS = 1000;
/** Bounds the size of a job's report. */
const MAX_CHAIN_COUNT = 200;
/** The task that finds this many chains is queued, so that the next job is active before this one is full. */
const RENEWAL_CHAIN_COUNT = MAX_CHAIN_COUNT / 2;

/**
 * A BullMQ job that this node is processing. It completes when all its chains of tasks have ended. While it is open,
 * a new saga may join it, which saves the round trips of a job of its own.
 */
export class ActiveJob {
  readonly report = new JobReport();
  private readonly completion = Promise.withResolvers<JobReport>();
  private referenceCount = 0;
  private chainCount = 0;
  private isRenewed = false;
  /** By `performance.now()`. */
  private closesAt: number;
  private idleTimer?: NodeJS.Timeout;

  /** The job stays active for `idleTimeoutMs` after its last chain, in case another saga joins it. */
  constructor(
    readonly queueName: string,
    queueWaitMs: number,
    private readonly idleTimeoutMs: number,
    private readonly onIdle: () => void,
  ) {
    this.closesAt = queueWaitMs > MAX_QUEUE_WAIT_MS ? 0 : performance.now() + MAX_OPEN_MS;
  }

  waitUntilComplete(): Promise<JobReport> {
    return this.completion.promise;
  }

  /** If the job is open, keeps it active until `release` and returns true. */
  tryJoin(): boolean {
    if (!this.isOpen) return false;
    if (this.chainCount >= RENEWAL_CHAIN_COUNT && !this.isRenewed) {
      this.isRenewed = true;
      return false;
    }
    this.retain();
    return true;
  }

  /** Counts a chain, and keeps the job active until `release`. */
  addChain(): void {
    this.chainCount++;
    this.retain();
  }

  retain(): void {
    clearTimeout(this.idleTimer);
    this.referenceCount++;
  }

  release(): void {
    if (--this.referenceCount > 0) return;
    this.onIdle();
    if (this.idleTimeoutMs > 0 && this.isOpen) this.idleTimer = setTimeout(() => this.complete(), this.idleTimeoutMs);
    else this.complete();
  }

  private get isOpen(): boolean {
    return this.chainCount < MAX_CHAIN_COUNT && performance.now() < this.closesAt;
  }

  private complete(): void {
    this.closesAt = 0;
    this.completion.resolve(this.report);
  }
}
