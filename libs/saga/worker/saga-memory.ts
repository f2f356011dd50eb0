import { HEAP_BUDGET_BYTES, Reservation, TieredByteBudget } from '#runtime/memory';

/** How long one saga may grow past the budget after its last response, before the next waiting saga may. */
const OVERDRAFT_TIMEOUT_MS = 2000;
/** Above this many bytes in other sagas, only the largest saga may get the overdraft. */
const MAX_OVERDRAWN_BYTES = 4 * HEAP_BUDGET_BYTES;

/**
 * Accounts for the heap of the large sagas on this node, by internal id. A saga waits for a reservation before it is
 * loaded. While the budget is exceeded, only one saga at a time may grow: it finishes and frees its memory, whereas
 * sagas that grow together would all hold theirs.
 */
export class SagaMemory {
  private readonly budget = new TieredByteBudget();
  private readonly reservations = new Map<string, Reservation>();
  private readonly growthWaiters = new Map<string, PromiseWithResolvers<void>>();
  private overdraft?: { readonly id: string; readonly timer: NodeJS.Timeout };

  /** `evictIdleSagas` must release the reservations of cached sagas that nothing uses, and may release others later. */
  constructor(private readonly evictIdleSagas: () => void) {}

  get reservedBytes(): number {
    return this.budget.reservedBytes;
  }

  get hasWaiters(): boolean {
    return this.budget.waiterCount > 0 || this.growthWaiters.size > 0;
  }

  /** Returns the internal ids of the sagas that have a reservation. */
  listSagaIds(): string[] {
    return [...this.reservations.keys()];
  }

  has(id: string): boolean {
    return this.reservations.has(id);
  }

  /** Replaces the saga's reservation if `byteCount` bytes are available now. Otherwise the saga is left with none. */
  tryReserve(id: string, byteCount: number): boolean {
    this.release(id);
    const reservation = this.budget.select(byteCount).tryReserve(byteCount);
    if (reservation) this.reservations.set(id, reservation);
    return reservation !== undefined;
  }

  /** Calls `onWait` if the bytes are not available at once. */
  async reserve(id: string, byteCount: number, onWait: () => void): Promise<void> {
    if (this.tryReserve(id, byteCount)) return;
    this.evictIdleSagas();
    if (this.tryReserve(id, byteCount)) return;
    onWait();
    const reservation = await this.budget.reserve(byteCount);
    // A running step may have made the saga grow meanwhile.
    if (this.reservations.has(id)) reservation.release();
    else this.reservations.set(id, reservation);
  }

  /** Accounts for memory that is already allocated, so it never waits. */
  resize(id: string, byteCount: number): void {
    const previousReservation = this.reservations.get(id);
    const budget = this.budget.select(byteCount);
    if (previousReservation?.budget === budget) return previousReservation.resize(byteCount);
    this.reservations.set(id, new Reservation(budget, byteCount));
    previousReservation?.release();
  }

  release(id: string): void {
    const reservation = this.reservations.get(id);
    if (!reservation && this.overdraft?.id !== id) return;
    this.reservations.delete(id);
    reservation?.release();
    if (this.overdraft?.id === id) this.endOverdraft();
    else if (this.growthWaiters.size > 0) this.wakeGrowthWaiters();
  }

  /** Whether saga `id` may receive a large response now. May grant the saga the overdraft, which is the sole right to exceed the budget. */
  tryGrow(id: string): boolean {
    if (this.overdraft?.id === id) {
      this.overdraft.timer.refresh();
      return true;
    }
    if (this.isWithinBudget(id)) return true;
    this.evictIdleSagas();
    if (this.isWithinBudget(id)) return true;
    if (!this.overdraft) {
      if (this.mayOverdraw(id)) this.startOverdraft(id);
      // The largest saga may be a waiter that was not the largest when it was last checked.
      else this.wakeGrowthWaiters();
    }
    return this.overdraft?.id === id;
  }

  /** Resolves when `tryGrow` is worth calling again. */
  waitForGrowth(id: string): Promise<void> {
    return this.growthWaiters.getOrInsertComputed(id, () => Promise.withResolvers()).promise;
  }

  /** A saga's own bytes do not count, so that one saga alone is never delayed. */
  private isWithinBudget(id: string): boolean {
    return this.reservedBytes - this.getByteCount(id) <= 2 * HEAP_BUDGET_BYTES;
  }

  /**
   * A saga keeps its memory when its overdraft times out. Without this limit, each saga in sequence could grow to its
   * maximum size. The largest saga is exempt, so that one saga can always finish.
   */
  private mayOverdraw(id: string): boolean {
    const ownBytes = this.getByteCount(id);
    return (
      this.reservedBytes - ownBytes <= MAX_OVERDRAWN_BYTES ||
      this.reservations.values().every(({ byteCount }) => byteCount <= ownBytes)
    );
  }

  private getByteCount(id: string): number {
    return this.reservations.get(id)?.byteCount ?? 0;
  }

  private startOverdraft(id: string): void {
    this.overdraft = { id, timer: setTimeout(() => this.endOverdraft(), OVERDRAFT_TIMEOUT_MS) };
  }

  private endOverdraft(): void {
    clearTimeout(this.overdraft?.timer);
    this.overdraft = undefined;
    this.wakeGrowthWaiters();
  }

  private wakeGrowthWaiters(): void {
    for (const [id, { resolve }] of this.growthWaiters) {
      if (!this.isWithinBudget(id)) {
        if (this.overdraft) return;
        if (!this.mayOverdraw(id)) continue;
        this.startOverdraft(id);
      }
      this.growthWaiters.delete(id);
      resolve();
    }
  }
}
