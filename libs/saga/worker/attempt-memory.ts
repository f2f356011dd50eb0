import { measureJson } from '#json';
import { ByteBudget, HEAP_BUDGET_BYTES, MAX_UNRESERVED_BYTES, type Reservation } from '#runtime/memory';
import type { BodyReserver } from './executors/attempt.ts';
import type { SagaInstance } from './saga-instance.ts';
import { isResponseOverBudget } from './output-budget.ts';
import type { SagaMemory } from './saga-memory.ts';
import type { RequestBodySize } from './executors/step-executor.ts';

const MAX_BYTES_PER_ORIGIN = Math.min(HEAP_BUDGET_BYTES / 2, 64 * 1024 * 1024);

/** A budget for each origin and direction that has bodies in flight, so that a slow origin delays only itself. */
const budgetsByKey = new Map<string, ByteBudget>();
/** The heap of responses that are parsed and not yet committed. */
const uncommittedBytesBySaga = new WeakMap<SagaInstance, number>();

/** The memory that one attempt holds for large HTTP bodies, until its outcome is committed. */
export class AttemptMemory implements BodyReserver {
  private reservations?: Map<string, Reservation>;
  private uncommittedBytes = 0;

  constructor(
    private readonly instance: SagaInstance,
    private readonly sagaMemory: SagaMemory,
    private readonly maxSagaOutputBytes: number,
    private readonly confirmClaim: () => Promise<boolean>,
  ) {}

  /** Reserves a request body before its task is claimed, so that the attempt's `reserveRequest` does not wait. */
  reserveBeforeClaim({ origin, byteCount }: RequestBodySize): Promise<void> {
    return this.reserve(`request ${origin}`, byteCount);
  }

  async reserveRequest(origin: string, byteCount: number): Promise<boolean> {
    const key = `request ${origin}`;
    if (!this.reservations?.has(key)) await this.reserve(key, byteCount);
    return this.confirmClaim();
  }

  async reserveResponse(origin: string, byteCount: number): Promise<void> {
    const { id } = this.instance.saga;
    const key = `response ${origin}`;
    // A saga that may not grow must not hold the origin's budget, which the saga that may grow needs.
    do {
      this.releaseKey(key);
      while (!this.sagaMemory.tryGrow(id)) await this.sagaMemory.waitForGrowth(id);
      await this.reserve(key, byteCount);
    } while (!this.sagaMemory.tryGrow(id));
  }

  exceedsOutputBudget(byteCount: number): boolean {
    return isResponseOverBudget(byteCount, this.instance, this.maxSagaOutputBytes);
  }

  async reserveParsedResponse(body: Buffer): Promise<void> {
    const { id } = this.instance.saga;
    const { heapBytes } = measureJson(body.toString('latin1'));
    while (!this.sagaMemory.tryGrow(id)) {
      // The saga that may grow needs the origin's budget. `body` is outside the heap until it is parsed.
      this.releaseBodies();
      await this.sagaMemory.waitForGrowth(id);
    }
    this.setUncommittedBytes(heapBytes);
  }

  /** Releases the attempt's reservations, and charges the saga for what it has committed. The object can be reused. */
  release(): void {
    if (this.uncommittedBytes > 0 || this.instance.stored.heapBytes > MAX_UNRESERVED_BYTES) this.setUncommittedBytes(0);
    this.releaseBodies();
  }

  private releaseBodies(): void {
    if (this.reservations) for (const key of this.reservations.keys()) this.releaseKey(key);
  }

  private setUncommittedBytes(byteCount: number): void {
    const { instance } = this;
    const totalBytes = (uncommittedBytesBySaga.get(instance) ?? 0) + byteCount - this.uncommittedBytes;
    uncommittedBytesBySaga.set(instance, totalBytes);
    this.uncommittedBytes = byteCount;
    this.sagaMemory.resize(instance.saga.id, instance.stored.heapBytes + totalBytes);
  }

  private async reserve(key: string, byteCount: number): Promise<void> {
    this.releaseKey(key);
    const budget = budgetsByKey.getOrInsertComputed(key, () => new ByteBudget(MAX_BYTES_PER_ORIGIN));
    const reservation = await budget.reserve(byteCount);
    (this.reservations ??= new Map()).set(key, reservation);
  }

  private releaseKey(key: string): void {
    const reservation = this.reservations?.get(key);
    if (!reservation) return;
    this.reservations!.delete(key);
    reservation.release();
    if (reservation.budget.reservedBytes === 0) budgetsByKey.delete(key);
  }
}
