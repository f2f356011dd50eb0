import type { Estimate, Predicate } from '#connector';
import type { DynamicFilter } from './dynamic-filters.ts';
import type { Fetch } from './plan.ts';

/** Waiting for the keys of a dynamic filter takes about as long as fetching this many rows. */
const SMALL_FETCH_ROWS = 1000;
/** Sending this many keys costs almost nothing, even if they filter out no rows. */
export const NEGLIGIBLE_KEY_COUNT = 200;
/** Sending a row costs a source about this many times as much as processing a row. */
const TRANSFER_COST_RATIO = 10;
const LARGE_GROUP_COUNT = 200_000;
const SMALL_GROUP_ROWS = 8;
/** Defaults for cardinality estimation, used when a source gives no estimate. */
const DEFAULT_TABLE_ROWS = 100_000;
const DEFAULT_FILTER_SELECTIVITY = 0.1;
const DEFAULT_ROWS_PER_KEY = 10;
const UNCERTAINTY_PENALTY = 10_000;
const OVERESTIMATE_FACTOR = 4;

/** A fetch, and the dynamic filters whose keys it waits for. */
export interface ScheduledFetch {
  readonly fetch: Fetch;
  readonly estimate: Estimate;
  /** The estimate once its selective dynamic filters apply. */
  readonly expected: Estimate;
  readonly dependencies: readonly FilterDependency[];
}

export interface FilterDependency {
  readonly dynamicFilter: DynamicFilter;
  /** The fetch that supplies the keys. Absent when the keys are written in the query. */
  readonly sourceFetch?: Fetch;
  readonly expectedKeyCount: number;
  /** Whether the keys come from a filtered subset of a table's rows. */
  readonly isSelective: boolean;
}

/** A fetch that is not yet scheduled. `expected` is its estimate once its selective dynamic filters apply. */
interface PendingFetch {
  readonly fetch: Fetch;
  readonly estimate: Estimate;
  expected: Estimate;
  readonly dependencies: FilterDependency[];
}

/**
 * Returns the cardinality of a fetch whose request bounds it, by a page limit or by equality filters on the table's
 * key.
 */
export function deriveCardinality({ request, plan }: Fetch): Estimate | undefined {
  const rowCount =
    plan.isPaged && !request.pushdownQuery ? request.paging!.limit : countRowsByKey(request, plan.filters);
  return rowCount === undefined ? undefined : { rowCount: rowCount, processedRowCount: rowCount };
}

export function guessCardinality({ request, plan }: Fetch): Estimate {
  const rowCount =
    DEFAULT_TABLE_ROWS *
    DEFAULT_FILTER_SELECTIVITY ** (plan.filters.length + (request.pushdownQuery?.where.length ?? 0));
  return { rowCount: rowCount, processedRowCount: rowCount };
}

export function findKeySourceFetch({ source: { leaf } }: DynamicFilter, fetches: readonly Fetch[]): Fetch | undefined {
  return leaf.kind === 'scan' ? fetches.find(({ scanIds }) => scanIds.includes(leaf.id)) : undefined;
}

/**
 * Orders the fetches greedily. The cheapest goes first, and much more expensive fetches wait for its keys, which may
 * make one of them the next cheapest.
 */
export function scheduleFetches(estimates: ReadonlyMap<Fetch, Estimate>): ScheduledFetch[] {
  const fetches = [...estimates.keys()];
  const pendingFetches = [...estimates].map(([fetch, estimate]): PendingFetch => ({
    fetch,
    estimate,
    expected: estimate,
    dependencies: [],
  }));
  const offerKeys = (sourceFetch: Fetch | undefined, sourceEstimate: Estimate, isNarrowed: boolean): void => {
    for (const candidate of pendingFetches.filter(
      ({ estimate }) =>
        !estimate.isReadInPlace && computeCost(estimate) > Math.max(SMALL_FETCH_ROWS, 2 * computeCost(sourceEstimate)),
    )) {
      for (const dynamicFilter of candidate.fetch.dynamicFilters.filter(
        (filter) => findKeySourceFetch(filter, fetches) === sourceFetch,
      )) {
        const isSelective = isNarrowed || dynamicFilter.source.conjuncts.length > 0;
        if (
          sourceEstimate.rowCount >
          Math.max(dynamicFilter.maxKeys * OVERESTIMATE_FACTOR, isSelective ? SMALL_FETCH_ROWS : 0)
        )
          continue;
        candidate.dependencies.push({
          dynamicFilter,
          sourceFetch,
          expectedKeyCount: sourceEstimate.rowCount,
          isSelective,
        });
        if (isSelective)
          candidate.expected = capEstimate(candidate.expected, sourceEstimate.rowCount * DEFAULT_ROWS_PER_KEY);
      }
    }
  };
  offerKeys(undefined, { rowCount: 1, processedRowCount: 1 }, true);
  const scheduledFetches: ScheduledFetch[] = [];
  while (pendingFetches.length > 0) {
    const nextFetch = pendingFetches.sort((left, right) => getSortKey(left) - getSortKey(right)).shift()!;
    scheduledFetches.push(nextFetch);
    offerKeys(
      nextFetch.fetch,
      nextFetch.expected,
      isFiltered(nextFetch.fetch) || nextFetch.dependencies.some(({ isSelective }) => isSelective),
    );
  }
  return scheduledFetches;
}

/**
 * Returns the maximum number of keys worth sending. `distinctCount` is the number of distinct values in the filtered
 * column.
 */
export function computeKeyLimit(estimate: Estimate, distinctCount = estimate.processedRowCount): number {
  return Math.max(NEGLIGIBLE_KEY_COUNT, Math.floor(Math.min(distinctCount, computeCost(estimate)) / 2));
}

/**
 * Returns whether the keys are those of an unfiltered table, and the source's own estimate of them exceeds `keyLimit`.
 */
export function exceedsKeyLimit(
  { sourceFetch, isSelective, expectedKeyCount }: FilterDependency,
  keyLimit: number,
): boolean {
  return sourceFetch?.plan.estimate !== undefined && !isSelective && expectedKeyCount > keyLimit;
}

/**
 * Returns whether a partial aggregation makes so many small groups that the source would send the ungrouped rows
 * faster.
 */
export function isIneffectiveGrouping({
  fetch,
  estimate: { rowCount, processedRowCount },
  dependencies,
}: ScheduledFetch): boolean {
  const isNarrowed = dependencies.some(({ isSelective }) => isSelective);
  return (
    fetch.isPartial && !isNarrowed && rowCount > LARGE_GROUP_COUNT && rowCount * SMALL_GROUP_ROWS > processedRowCount
  );
}

/** Returns whether the fetches of `speculative` are expected to cost no more than those of `alternative`. */
export function isSpeculationCheaper(
  speculative: readonly ScheduledFetch[],
  alternative: readonly ScheduledFetch[],
): boolean {
  const sumCosts = (fetches: readonly ScheduledFetch[]): number =>
    fetches.reduce((sum, { expected }) => sum + computeCost(expected) + SMALL_FETCH_ROWS, 0);
  return sumCosts(speculative) <= sumCosts(alternative);
}

/**
 * Returns the fetch's sort key. `expected` assumes that a dynamic filter applies, so `UNCERTAINTY_PENALTY` is added to
 * its cost.
 */
function getSortKey({ estimate, expected }: PendingFetch): number {
  return Math.min(computeCost(estimate), computeCost(expected) + UNCERTAINTY_PENALTY);
}

function computeCost({ rowCount, processedRowCount }: Estimate): number {
  return rowCount + processedRowCount / TRANSFER_COST_RATIO;
}

function capEstimate({ rowCount, processedRowCount }: Estimate, maxRows: number): Estimate {
  return { rowCount: Math.min(rowCount, maxRows), processedRowCount: Math.min(processedRowCount, maxRows) };
}

function isFiltered({ request, plan }: Fetch): boolean {
  const { where = [], having = [] } = request.pushdownQuery ?? {};
  return plan.isPaged || plan.filters.length + where.length + having.length > 0;
}

function countRowsByKey(
  { table: { key }, pushdownQuery }: Fetch['request'],
  filters: readonly Predicate[],
): number | undefined {
  const counts = key.map((name) => {
    const tests = filters.filter((filter) => 'column' in filter && filter.column.name === name);
    if (tests.some((test) => test.kind === 'compare' && test.operator === '=')) return 1;
    return tests.flatMap((test) => (test.kind === 'in' && !test.isNegated ? test.values.length : []))[0] ?? NaN;
  });
  const rowCount = counts.reduce((product, count) => product * count, 1);
  return pushdownQuery || key.length === 0 || Number.isNaN(rowCount) ? undefined : rowCount;
}
