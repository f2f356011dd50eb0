import { Semaphore } from './semaphore.ts';

/** How many calls to one unregistered origin, or webhooks to one receiver, a node runs at once. */
export const CONCURRENCY_PER_ORIGIN = 1000;

/** A semaphore for each origin that has calls in flight, so that a slow origin cannot take all permits of a shared queue. */
export class OriginPermits {
  private readonly semaphoresByOrigin = new Map<string, Semaphore>();

  tryAcquire(origin: string): boolean {
    return this.getSemaphore(origin).tryAcquire();
  }

  /** Resolves to false if `close` is called first. */
  async acquire(origin: string, readySince: number): Promise<boolean> {
    return this.getSemaphore(origin).acquire(readySince);
  }

  release(origin: string): void {
    const semaphore = this.semaphoresByOrigin.get(origin)!;
    semaphore.release();
    if (semaphore.acquiredCount === 0) this.semaphoresByOrigin.delete(origin);
  }

  close(): void {
    for (const semaphore of this.semaphoresByOrigin.values()) semaphore.close();
  }

  private getSemaphore(origin: string): Semaphore {
    return this.semaphoresByOrigin.getOrInsertComputed(origin, () => new Semaphore(CONCURRENCY_PER_ORIGIN, () => {}));
  }
}
