import type { Column, ColumnType, Predicate, ScanPlan, ScanRequest, SourceCollation } from '#connector';
import type { Scan } from '#tsql';
import type { Condition } from './conditions.ts';
import type { KeySource } from './key-sources.ts';
import type { PlannedTable } from './planned-table.ts';

const KEYS_PER_LIST = 10_000;
const MAX_KEY_LISTS = 5;
const MAX_DYNAMIC_FILTERS = 8;
const MAX_SINGLE_KEY_REQUESTS = 20;
/** A sample key of each type, to probe whether a source can filter by a column before the real keys are known. */
const SAMPLE_KEYS: Partial<Record<ColumnType, string>> = {
  int: '1',
  long: '1',
  decimal: '1',
  string: 'a',
  Guid: '00000000-0000-0000-0000-000000000000',
  Date: '2000-01-01',
  DateTime: '2000-01-01 00:00:00',
};

/**
 * A filter whose keys are known only at run time: a fetch needs only the rows whose `column` has a value of `source`.
 */
export interface DynamicFilter {
  readonly column: Column;
  readonly source: KeySource;
  /** The collation under which `column` is compared with a key. */
  readonly collation?: SourceCollation;
  /** Is 1 for a source that supports `=` but not `IN`. */
  readonly keysPerRequest: number;
  readonly maxKeys: number;
}

interface PlannedRequest {
  readonly tables: readonly PlannedTable[];
  readonly request: ScanRequest;
  readonly plan: ScanPlan;
}

/** Returns the dynamic filters among `conditions` that the source of `scan` can apply. */
export function findDynamicFilters(
  scan: Scan,
  conditions: readonly Condition[],
  plannedRequest: PlannedRequest,
): DynamicFilter[] {
  if (plannedRequest.tables[0]!.predicateCapabilities === 'None' || plannedRequest.plan.isPaged) return [];
  const dynamicFilters: DynamicFilter[] = [];
  for (const test of conditions) {
    if (dynamicFilters.length === MAX_DYNAMIC_FILTERS) break;
    if (test.kind !== 'keys' || (test.source.leaf.kind === 'scan' && test.source.leaf.id === scan.id)) continue;
    const { source, collation } = test;
    const column = scan.columns.find((scanColumn) => scanColumn.column.id === test.column)!.source;
    const sample = SAMPLE_KEYS[column.type];
    const { pushdownQuery } = plannedRequest.request;
    if (sample === undefined || pushdownQuery?.outputs.get(column)?.kind === 'aggregate') continue;
    if (
      dynamicFilters.some(
        (existingFilter) => existingFilter.column === column && existingFilter.source.leaf === source.leaf,
      )
    )
      continue;
    if (planWithExtraFilters(plannedRequest, [buildKeyPredicate({ column, collation }, [sample, sample])])) {
      dynamicFilters.push({
        column,
        source,
        collation,
        keysPerRequest: KEYS_PER_LIST,
        maxKeys: KEYS_PER_LIST * MAX_KEY_LISTS,
      });
    } else if (planWithExtraFilters(plannedRequest, [buildKeyPredicate({ column, collation }, [sample])])) {
      dynamicFilters.push({ column, source, collation, keysPerRequest: 1, maxKeys: MAX_SINGLE_KEY_REQUESTS });
    }
  }
  return dynamicFilters;
}

export function buildKeyPredicate(
  { column, collation }: Pick<DynamicFilter, 'column' | 'collation'>,
  values: readonly string[],
): Predicate {
  return values.length === 1
    ? { kind: 'compare', column, collation, operator: '=', value: values[0]! }
    : { kind: 'in', column, collation, isNegated: false, values };
}

/** Plans the request with `extraFilters` added. Returns undefined unless the source accepts all of them. */
export function planWithExtraFilters(
  plannedRequest: PlannedRequest,
  extraFilters: readonly Predicate[],
): ScanPlan | undefined {
  const request = {
    ...plannedRequest.request,
    filters: [...plannedRequest.request.filters, ...extraFilters],
    paging: undefined,
  };
  const plan = plannedRequest.tables[0]!.reader.planScan(request);
  return plan.filters.length === plannedRequest.plan.filters.length + extraFilters.length ? plan : undefined;
}

/** Plans a request for the distinct values of `column` in its table. Returns undefined if the source cannot group. */
export function planDistinctValues({ tables, request }: PlannedRequest, column: Column): ScanPlan | undefined {
  const output = request.pushdownQuery?.outputs.get(column);
  const field = output?.kind === 'field' ? output : ({ kind: 'field', table: 0, column } as const);
  const table = request.pushdownQuery?.tables.find(({ id }) => id === field.table)?.table ?? request.table;
  const pushdownQuery = {
    tables: [{ id: field.table, table, isLeftJoined: false, on: [] }],
    where: [],
    groupBy: [field],
    outputs: new Map([[column, field]]),
  };
  const { reader } = tables[0]!;
  if (!reader.canPushDown?.(pushdownQuery)) return undefined;
  return reader.planScan({
    ...request,
    table,
    pushdownQuery,
    columns: [column],
    filters: [],
    paging: undefined,
  });
}
