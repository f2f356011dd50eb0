import { type Column, type ScanPlan, toCollationKey } from '#connector';
import { getDigitCounts, isExact, toSqlType } from '#tsql';
import { deriveCondition, isComplete } from './conditions.ts';
import { buildKeyPredicate, type DynamicFilter, planWithExtraFilters } from './dynamic-filters.ts';
import type { Fetch } from './plan.ts';
import { isUnsized } from './planned-table.ts';
import type { FilterDependency } from './schedule.ts';

const MAX_KEY_LENGTH = 200;
/** Matches a value that every integer column can hold without normalization. */
const SHORT_INTEGER = /^\d{1,9}$/;

export interface KeyList {
  readonly dependency: FilterDependency;
  /** The distinct keys, as text. */
  readonly values: readonly string[];
}

export interface KeyRequest {
  readonly plan: ScanPlan;
  /** The keys that this request covers. Set only if the keys are divided among several requests. */
  readonly chunk?: Pick<DynamicFilter, 'column' | 'collation'> & { readonly keys: readonly string[] };
}

/**
 * Returns the column of `sourceFetch` that supplies a dynamic filter's keys, if the source applied every predicate that
 * restricts those keys.
 */
export function findStoredKeyColumn(
  { source: { leaf, conjuncts, value } }: DynamicFilter,
  sourceFetch: Fetch,
): Column | undefined {
  if (leaf.kind !== 'scan' || value.kind !== 'column') return undefined;
  const wereFiltersOffered =
    sourceFetch.tables[0]!.predicateCapabilities === 'Full' && sourceFetch.scanIds.length === 1;
  const wereFiltersApplied =
    wereFiltersOffered && sourceFetch.plan.filters.length === sourceFetch.request.filters.length;
  if (!conjuncts.every((conjunct) => wereFiltersApplied && isComplete(deriveCondition(conjunct, () => ''))))
    return undefined;
  return sourceFetch.columns[leaf.columns.findIndex(({ column }) => column.id === value.id)];
}

/**
 * Plans the requests that fetch only the rows matching `keyLists`, and returns the dependencies that they use. The
 * shortest list is split into chunks; the other lists are sent in full with every chunk, or not at all. Returns
 * undefined if the source accepts none of the lists.
 */
export function planKeyRequests(
  fetch: Fetch,
  keyLists: readonly KeyList[],
): { dependencies: FilterDependency[]; requests: KeyRequest[] } | undefined {
  const lists = keyLists
    .filter(({ values }) => values.every(({ length }) => length <= MAX_KEY_LENGTH))
    .flatMap(({ dependency, values }): KeyList | [] => {
      const representableKeys = filterRepresentableKeys(dependency.dynamicFilter.column, values);
      // A decimal column without a declared size may hold values outside its assumed type.
      return representableKeys.length < values.length && isUnsized(dependency.dynamicFilter.column)
        ? []
        : { dependency, values: dropEqualKeys(dependency.dynamicFilter, representableKeys) };
    })
    .sort((left, right) => left.values.length - right.values.length);
  for (const [index, { dependency, values }] of lists.entries()) {
    const { column, collation, keysPerRequest } = dependency.dynamicFilter;
    const otherLists = lists
      .slice(index + 1)
      .filter((other) => other.values.length <= other.dependency.dynamicFilter.keysPerRequest);
    const chunks = Array.from({ length: Math.ceil(values.length / keysPerRequest) }, (_, chunkIndex) =>
      values.slice(chunkIndex * keysPerRequest, (chunkIndex + 1) * keysPerRequest),
    );
    for (const extraLists of otherLists.length > 0 ? [otherLists, []] : [[]]) {
      const filters = extraLists.map((other) => buildKeyPredicate(other.dependency.dynamicFilter, other.values));
      const requests = chunks.flatMap((keys): KeyRequest | [] => {
        const plan = planWithExtraFilters(fetch, [buildKeyPredicate(dependency.dynamicFilter, keys), ...filters]);
        return plan ? { plan, chunk: chunks.length > 1 ? { column, collation, keys } : undefined } : [];
      });
      if (requests.length === chunks.length)
        return { dependencies: [dependency, ...extraLists.map((other) => other.dependency)], requests };
    }
  }
  return undefined;
}

/** Removes keys that are equal under the filter's collation, which would fetch the same rows in two chunks. */
function dropEqualKeys({ collation }: DynamicFilter, values: readonly string[]): readonly string[] {
  return collation ? [...new Map(values.map((value) => [toCollationKey(value, collation), value])).values()] : values;
}

/**
 * Drops the numbers that the type of `column` cannot hold, and strips trailing fractional zeros, which would prevent
 * the use of an integer index.
 */
function filterRepresentableKeys(column: Column, values: readonly string[]): readonly string[] {
  const type = toSqlType(column);
  if (!isExact(type)) return values;
  const magnitudeLimit =
    { int: 2n ** 31n, long: 2n ** 63n }[column.type as string] ?? 10n ** BigInt(getDigitCounts(type).integerDigits);
  if (column.type !== 'decimal' && values.every((value) => SHORT_INTEGER.test(value))) return values;
  return values.flatMap((value) => {
    const [, sign, integerDigits, fraction = ''] = /^(-?)(\d*)(?:\.(\d*[1-9])?0*)?$/.exec(value)!;
    const integer = BigInt(`${sign}0${integerDigits}`);
    const isInRange =
      integer < magnitudeLimit && (column.type === 'decimal' ? integer > -magnitudeLimit : integer >= -magnitudeLimit);
    return isInRange && fraction.length <= getDigitCounts(type).scale
      ? `${sign}${integerDigits || 0}${fraction && `.${fraction}`}`
      : [];
  });
}
