import pLimit from 'p-limit';
import type { ScanPlan } from '#connector';
import { FabricError } from '#errors';
import { type KeyRequest, type KeyList, planKeyRequests } from '../core/key-requests.ts';
import type { Fetch } from '../core/plan.ts';
import { NEGLIGIBLE_KEY_COUNT, exceedsKeyLimit, type ScheduledFetch, type FilterDependency } from '../core/schedule.ts';
import type { QueryProfile } from '../query-profile.ts';
import type { Estimator, ScheduledPlan } from './estimates.ts';
import { extractKeysFromCsv, queryDistinctKeys } from './filter-keys.ts';
import { canBeNonFinite } from './non-finite.ts';
import { MAX_INLINE_ROWS, Spool } from './spool.ts';
import type { FetchPart, StagingArea } from './staging.ts';
import type { QueryWorkspace } from './workspace.ts';

const MAX_CONCURRENT_REQUESTS = 4;
/** Up to this row count, it hardly matters which side of a join is hashed. */
const MAX_ROWS_FOR_EITHER_BUILD_SIDE = 50_000;
/** Up to this total row count, a wrong size estimate for one table rarely costs as much as an additional statement. */
const MAX_ROWS_FOR_ANY_JOIN_ORDER = 10_000;
/** Up to this total row count, DuckDB splits an input text faster than it plans a statement and reads a file. */
const MAX_INPUT_ROWS = 20_000;

interface FetchResult {
  readonly parts: readonly FetchPart[];
  /** The rows as CSV, if they are canonical and small enough to search in JavaScript. */
  readonly csv?: Buffer;
  /** Whether this fetch finished last, so that its staging cannot overlap with another fetch. */
  readonly isLast: boolean;
  staged?: Promise<void>;
}

/**
 * Runs a query's fetches concurrently. A fetch with a dynamic filter first waits for the fetch that provides its keys.
 */
export class FetchCoordinator {
  private readonly resultsByFetch = new Map<Fetch, Promise<FetchResult>>();
  private completedCount = 0;

  constructor(
    private readonly workspace: QueryWorkspace,
    private readonly stagingArea: StagingArea,
    private readonly profile: QueryProfile,
    private readonly estimator: Estimator,
    /** The number of scans of fetched rows in the query; `Infinity` for a recursive query. */
    private readonly scanCount: number,
  ) {}

  start({ fetches, scheduledFetches }: ScheduledPlan): void {
    for (const scheduledFetch of scheduledFetches) {
      const result = this.runFetch(scheduledFetch, fetches.indexOf(scheduledFetch.fetch));
      // The failure is reported to the code that awaits the rows.
      result.catch(() => undefined);
      this.resultsByFetch.set(scheduledFetch.fetch, result);
    }
  }

  /**
   * Returns the rows of every fetch as canonical CSV, if they are so few that DuckDB needs no statistics. Resolves to
   * undefined as soon as one fetch rules that out.
   */
  getSmallCsvs(fetches: readonly Fetch[]): Promise<Buffer[] | undefined> {
    const maxRowCount = this.scanCount <= 2 ? MAX_INPUT_ROWS : MAX_ROWS_FOR_ANY_JOIN_ORDER;
    const tooLarge = Promise.withResolvers<undefined>();
    const csvs = fetches.map(async (fetch) => {
      const { csv } = await this.resultsByFetch.get(fetch)!;
      if (!csv || this.profile.rowsFetched > maxRowCount) tooLarge.resolve(undefined);
      return csv;
    });
    return Promise.race([tooLarge.promise, Promise.all(csvs) as Promise<Buffer[]>]);
  }

  /** Resolves when DuckDB can read the fetch's rows. */
  async ensureStaged(fetch: Fetch): Promise<void> {
    const result = await this.resultsByFetch.get(fetch)!;
    return (result.staged ??= this.stagingArea.stage(fetch, result.parts, this.needsTable(fetch, result)));
  }

  /**
   * Whether to load the rows into a table. DuckDB estimates every CSV file at a few dozen rows; a table has accurate
   * statistics, but costs a statement.
   */
  private needsTable({ scanIds }: Fetch, { parts, isLast }: FetchResult): boolean {
    const totalRowCount = parts.reduce((sum, { rowCount }) => sum + rowCount, 0);
    if (this.scanCount === 1 || this.scanCount === Infinity) return this.scanCount > 1;
    const isFetchingDone = this.completedCount === this.resultsByFetch.size;
    if (isFetchingDone && this.scanCount === 2) return totalRowCount > MAX_ROWS_FOR_EITHER_BUILD_SIDE;
    const toleratesWrongEstimate =
      isLast && scanIds.length === 1 && this.profile.rowsFetched <= MAX_ROWS_FOR_ANY_JOIN_ORDER;
    return totalRowCount > MAX_INLINE_ROWS && !toleratesWrongEstimate;
  }

  private async runFetch(scheduledFetch: ScheduledFetch, position: number): Promise<FetchResult> {
    const keySets = await Promise.all(
      scheduledFetch.dependencies.map((dependency) => this.collectKeys(scheduledFetch, dependency)),
    );
    const keys = keySets.filter((keySet) => keySet !== undefined);
    const parts =
      (await this.fetchByKeys(scheduledFetch.fetch, keys, position)) ??
      (await this.fetchWithoutKeys(scheduledFetch.fetch, position));
    const [part, secondPart] = parts;
    if (part) this.estimator.cache.recordRowCount(scheduledFetch.fetch, part.rowCount);
    const isLast = ++this.completedCount === this.resultsByFetch.size;
    if (!part) return { parts, isLast, csv: Buffer.alloc(0) };
    return { parts, isLast, csv: secondPart || part.relation !== undefined ? undefined : part.spool.getCanonicalCsv() };
  }

  private async collectKeys(
    scheduledFetch: ScheduledFetch,
    dependency: FilterDependency,
  ): Promise<KeyList | undefined> {
    const { dynamicFilter, sourceFetch, expectedKeyCount } = dependency;
    // A filter cannot express NaN or infinity as a key.
    if (this.stagingArea.allowsNonFinite && canBeNonFinite(dynamicFilter.column)) return undefined;
    const getKeyLimit = (): Promise<number> => this.estimator.estimateKeyLimit(scheduledFetch, dependency);
    const keyLimit = expectedKeyCount > NEGLIGIBLE_KEY_COUNT ? await getKeyLimit() : undefined;
    if (keyLimit !== undefined && exceedsKeyLimit(dependency, keyLimit)) return undefined;
    const csv = sourceFetch && (await this.resultsByFetch.get(sourceFetch)!).csv;
    let values = csv && extractKeysFromCsv(csv, sourceFetch, dynamicFilter);
    if (!values) {
      if (sourceFetch) await this.ensureStaged(sourceFetch);
      values = await queryDistinctKeys(
        this.workspace,
        this.stagingArea,
        dynamicFilter,
        keyLimit ?? dynamicFilter.maxKeys,
      );
    }
    if (!values || values.length > dynamicFilter.maxKeys) return undefined;
    return values.length <= NEGLIGIBLE_KEY_COUNT || values.length <= (keyLimit ?? (await getKeyLimit()))
      ? { dependency, values }
      : undefined;
  }

  private async fetchWithoutKeys(fetch: Fetch, position: number): Promise<FetchPart[]> {
    return this.profile.measureFetch({ fetch, position, plan: fetch.plan, dependencies: [] }, async () => [
      await this.fetchPart(fetch, fetch.plan),
    ]);
  }

  /** Fetches only the rows that match `keys`. Returns undefined if the source cannot filter by them. */
  private async fetchByKeys(
    fetch: Fetch,
    keys: readonly KeyList[],
    position: number,
  ): Promise<FetchPart[] | undefined> {
    const keyRequests = planKeyRequests(fetch, keys);
    if (!keyRequests) return undefined;
    const { dependencies, requests } = keyRequests;
    const concurrencyLimit = pLimit(MAX_CONCURRENT_REQUESTS);
    const sendKeyRequest = async ({ plan, chunk }: KeyRequest): Promise<FetchPart> => ({
      ...(await this.fetchPart(fetch, plan)),
      only: chunk,
    });
    const sendAllRequests = async (): Promise<FetchPart[]> => {
      if (requests[0]?.chunk?.keys.length !== 1) return concurrencyLimit.map(requests, sendKeyRequest);
      // A service that ignores the parameter would send all its rows for each key.
      const firstResult = await sendKeyRequest(requests[0]);
      const isFilterApplied = await this.stagingArea.hasOnlyRequestedKeys(fetch, firstResult);
      return [firstResult, ...(isFilterApplied ? await concurrencyLimit.map(requests.slice(1), sendKeyRequest) : [])];
    };
    try {
      const parts = await this.profile.measureFetch(
        { fetch, position, plan: requests[0]?.plan, dependencies },
        sendAllRequests,
      );
      return parts.length === requests.length ? parts : undefined;
    } catch (error) {
      concurrencyLimit.clearQueue();
      // A key may have a character that the source's encoding lacks.
      if (error instanceof FabricError && error.code === 'QUERY_FAILED') return undefined;
      throw error;
    }
  }

  private async fetchPart({ request }: Fetch, plan: ScanPlan): Promise<FetchPart> {
    const { signal, deadline } = this.workspace;
    const spool = new Spool(this.workspace, request.columns);
    const { writeRows, writeCsv } = spool;
    return { spool, ...(await this.workspace.runTask(() => plan.fetch({ signal, deadline, writeRows, writeCsv }))) };
  }
}
