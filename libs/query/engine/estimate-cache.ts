import { LRUCache } from 'lru-cache';
import type { Estimate, ScanPlan } from '#connector';
import type { Fetch } from '../core/plan.ts';

const MAX_CACHE_CHARACTERS = 2 * 1024 * 1024;
const MAX_ENTRY_CHARACTERS = 16_000;
const ENTRY_OVERHEAD_CHARACTERS = 100;
const TTL_MS = 5 * 60_000;
/** An estimate is discarded when its fetch returns this many times more rows, and more than `MIN_STALE_ROWS`. */
const STALE_FACTOR = 10;
const MIN_STALE_ROWS = 10_000;

/** Holds the sources' recent size estimates, by statement. An estimate affects a query's speed, and never its rows. */
export class EstimateCache {
  private readonly estimates = new LRUCache<string, Estimate>({
    ttl: TTL_MS,
    maxSize: MAX_CACHE_CHARACTERS,
    maxEntrySize: MAX_ENTRY_CHARACTERS,
    sizeCalculation: (_, key) => key.length + ENTRY_OVERHEAD_CHARACTERS,
  });

  /** Returns the cached estimate of `plan`, a request to the source of `fetch`, or else calls `requestEstimate`. */
  async getEstimate(
    fetch: Fetch,
    plan: ScanPlan,
    requestEstimate: () => Promise<Estimate | undefined>,
  ): Promise<Estimate | undefined> {
    const key = buildKey(fetch, plan);
    const cachedEstimate = this.estimates.get(key);
    if (cachedEstimate) return cachedEstimate;
    const estimate = await requestEstimate();
    if (estimate) this.estimates.set(key, estimate);
    return estimate;
  }

  /** Discards the estimate of `fetch` if `rowCount`, the rows that it returned, shows that its table has grown. */
  recordRowCount(fetch: Fetch, rowCount: number): void {
    if (rowCount <= MIN_STALE_ROWS) return;
    const key = buildKey(fetch, fetch.plan);
    const estimate = this.estimates.peek(key);
    if (estimate && !estimate.isReadInPlace && rowCount > estimate.rowCount * STALE_FACTOR) this.estimates.delete(key);
  }
}

function buildKey({ tables }: Fetch, { statement }: ScanPlan): string {
  return `${tables[0]!.dataSourceName}\0${statement}`;
}
