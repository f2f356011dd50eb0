import Queue from 'yocto-queue';

interface Waiter {
  /** When the waiter's task became ready, in epoch milliseconds. */
  readonly readySince: number;
  readonly resolve: (isAcquired: boolean) => void;
}

/** A counting semaphore whose limit can change. Waiters get permits in order of arrival. */
export class Semaphore {
  isClosed = false;
  acquiredCount = 0;
  private readonly waitQueue = new Queue<Waiter>();

  constructor(
    private limit: number,
    private readonly onWaiterCountChange: (waiterCount: number) => void,
  ) {}

  get waiterCount(): number {
    return this.waitQueue.size;
  }

  get oldestReadySince(): number | undefined {
    return this.waitQueue.peek()?.readySince;
  }

  get isAvailable(): boolean {
    return !this.isClosed && this.acquiredCount < this.limit;
  }

  tryAcquire(): boolean {
    if (!this.isAvailable) return false;
    this.acquiredCount++;
    return true;
  }

  /**
   * Waits for a permit, and returns false if the semaphore is closed first. Creates no promise when it need not wait.
   */
  acquire(readySince: number): boolean | Promise<boolean> {
    if (this.tryAcquire()) return true;
    if (this.isClosed) return false;
    return new Promise((resolve) => {
      this.waitQueue.enqueue({ readySince, resolve });
      this.onWaiterCountChange(this.waitQueue.size);
    });
  }

  release(): void {
    this.acquiredCount--;
    this.grantPermits();
  }

  resize(limit: number): void {
    this.limit = limit;
    this.grantPermits();
  }

  close(): void {
    this.isClosed = true;
    for (const waiter of this.waitQueue.drain()) waiter.resolve(false);
  }

  private grantPermits(): void {
    while (this.waitQueue.size > 0 && this.tryAcquire()) {
      this.waitQueue.dequeue()!.resolve(true);
      this.onWaiterCountChange(this.waitQueue.size);
    }
  }
}
