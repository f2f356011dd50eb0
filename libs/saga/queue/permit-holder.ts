import type { SourceQueue } from './source-queue.ts';
import type { TaskMessage } from './job-format.ts';

/**
 * Holds the permits of a chain of tasks: a permit of the source queue and, in a shared queue, a permit of the origin.
 */
export class PermitHolder {
  private queue?: SourceQueue;
  private origin?: string;

  get isAcquired(): boolean {
    return this.queue !== undefined;
  }

  /**
   * Waits for the permits that a task from the queue needs. Returns `closed` when the node stops first, and `dropped`
   * when the task is a duplicate or its origin has too many waiting tasks.
   */
  async acquire(
    queue: SourceQueue,
    message: TaskMessage,
    readySince: number,
  ): Promise<'acquired' | 'closed' | 'dropped'> {
    const { origin } = message;
    if (queue.waitingTasks.hasTask(message)) return 'dropped';
    if (origin !== undefined && !queue.originPermits.tryAcquire(origin)) {
      const stopWaiting = queue.waitingTasks.add(origin, message, readySince);
      if (!stopWaiting) return 'dropped';
      const isAcquired = await queue.originPermits.acquire(origin, readySince);
      stopWaiting();
      if (!isAcquired) return 'closed';
    }
    if (!(await queue.permits.acquire(readySince))) {
      if (origin !== undefined) queue.originPermits.release(origin);
      return 'closed';
    }
    this.queue = queue;
    this.origin = origin;
    return 'acquired';
  }

  /**
   * Returns whether the next task has permits for `queue` and `origin` without waiting. Permits for another queue or
   * origin are released in either case.
   */
  transferPermit(queue: SourceQueue, origin?: string): boolean {
    if (queue === this.queue && origin === this.origin) return !queue.permits.isClosed;
    this.releasePermit();
    if (!queue.permits.tryAcquire()) return false;
    this.queue = queue;
    if (origin === undefined || queue.originPermits.tryAcquire(origin)) this.origin = origin;
    else this.releasePermit();
    return this.isAcquired;
  }

  /** Releases the permits, if any are held. */
  releasePermit(): void {
    if (this.origin !== undefined) this.queue!.originPermits.release(this.origin);
    this.queue?.permits.release();
    this.queue = this.origin = undefined;
  }
}
