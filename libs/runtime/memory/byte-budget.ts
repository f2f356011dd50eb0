import { getHeapStatistics } from 'node:v8';

/** The capacity of each heap budget. `--max-old-space-size` therefore scales all of them. */
export const HEAP_BUDGET_BYTES = Math.floor(getHeapStatistics().heap_size_limit / 16);

/** Data up to this size reserves nothing, because the limits on task counts already bound it. */
export const MAX_UNRESERVED_BYTES = 32 * 1024;

interface Waiter {
  readonly byteCount: number;
  readonly resolve: (reservation: Reservation) => void;
}

/** A FIFO semaphore that counts bytes. A request for more than `capacity` is granted when nothing else is reserved. */
export class ByteBudget {
  reservedBytes = 0;
  private readonly waiters = new Set<Waiter>();

  constructor(readonly capacity: number) {}

  get waiterCount(): number {
    return this.waiters.size;
  }

  tryReserve(byteCount: number): Reservation | undefined {
    return this.waiters.size === 0 && this.hasCapacity(byteCount) ? new Reservation(this, byteCount) : undefined;
  }

  /** Rejects with `signal.reason` if `signal` aborts before the bytes are available. */
  async reserve(byteCount: number, signal?: AbortSignal): Promise<Reservation> {
    signal?.throwIfAborted();
    const reservation = this.tryReserve(byteCount);
    if (reservation) return reservation;
    const { promise, resolve, reject } = Promise.withResolvers<Reservation>();
    const waiter = { byteCount, resolve };
    const onAbort = (): void => {
      this.waiters.delete(waiter);
      reject(signal!.reason);
      this.adjustReservedBytes(0);
    };
    this.waiters.add(waiter);
    signal?.addEventListener('abort', onAbort);
    return promise.finally(() => signal?.removeEventListener('abort', onAbort));
  }

  /** Changes `reservedBytes`, and grants the waiting requests that then fit. Only `Reservation` needs it. */
  adjustReservedBytes(byteCount: number): void {
    this.reservedBytes += byteCount;
    if (byteCount > 0) return;
    for (const waiter of this.waiters) {
      if (!this.hasCapacity(waiter.byteCount)) return;
      this.waiters.delete(waiter);
      waiter.resolve(new Reservation(this, waiter.byteCount));
    }
  }

  private hasCapacity(byteCount: number): boolean {
    return this.reservedBytes === 0 || this.reservedBytes + byteCount <= this.capacity;
  }
}

export class Reservation {
  /** Change it through `resize`. */
  byteCount = 0;

  /** Never waits, so constructing one directly accounts for memory that is already allocated. */
  constructor(
    readonly budget: ByteBudget,
    byteCount: number,
  ) {
    this.resize(byteCount);
  }

  /** Never waits, and may take the budget past its capacity. */
  resize(byteCount: number): void {
    const difference = byteCount - this.byteCount;
    this.byteCount = byteCount;
    if (difference !== 0) this.budget.adjustReservedBytes(difference);
  }

  /** Idempotent. */
  release(): void {
    this.resize(0);
  }
}

/** Two budgets selected by size, so that data of moderate size never waits behind data that fills a budget alone. */
export class TieredByteBudget {
  private readonly mediumBudget: ByteBudget;
  private readonly largeBudget: ByteBudget;

  constructor(private readonly capacity = HEAP_BUDGET_BYTES) {
    this.mediumBudget = new ByteBudget(capacity);
    this.largeBudget = new ByteBudget(capacity);
  }

  get reservedBytes(): number {
    return this.mediumBudget.reservedBytes + this.largeBudget.reservedBytes;
  }

  get waiterCount(): number {
    return this.mediumBudget.waiterCount + this.largeBudget.waiterCount;
  }

  select(byteCount: number): ByteBudget {
    return byteCount <= this.capacity / 16 ? this.mediumBudget : this.largeBudget;
  }

  reserve(byteCount: number, signal?: AbortSignal): Promise<Reservation> {
    return this.select(byteCount).reserve(byteCount, signal);
  }
}
