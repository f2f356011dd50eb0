import {
  type Column,
  type FetchContext,
  type FetchSummary,
  isEquality,
  type Paging,
  type Predicate,
  type ScanRequest,
} from '#connector';
import type { Json } from '#json';
import { toReadError } from '../base/read-errors.ts';
import { createMatcher, listColumnTests, parseLiterals, type RowAccessor } from './matching.ts';
import { splitIntoBatches } from './store.ts';
import { type Comparable, compareValues, toComparable } from './values.ts';

const SORTABLE_TYPES = ['string', 'int', 'long', 'decimal', 'double', 'bool', 'DateTime', 'Date'];
const NO_CODES = { rejected: /(?!)/, missingObject: /(?!)/ };
export const BATCH_ROWS = 1000;

/** The part of a scan request that the driver evaluates exactly. */
export interface Scan {
  readonly columns: readonly Column[];
  readonly filters: readonly Predicate[];
  readonly paging?: Paging;
  /** The columns to return, filter on or sort by. */
  readonly requiredColumns: readonly Column[];
}

export interface ScannedRow {
  readonly id?: string;
  readonly row: RowAccessor;
}

/** Returns the columns that `filters` test. */
export function listFilterColumns(filters: readonly Predicate[]): Column[] {
  return listColumnTests(filters).map(({ column }) => column);
}

/** What a store evaluates itself. The engine evaluates the rest, so that a query's pushdown summary is accurate. */
export interface PushdownSupport {
  readonly canFilter: (filter: Predicate) => boolean;
  readonly canPage: (order: Paging['order'], filters: readonly Predicate[]) => boolean;
}

/** Describes a store that can only look up `keyFilter`. It supports an unordered page, by ending the scan early. */
export function createKeyLookupSupport(keyFilter: Predicate | undefined): PushdownSupport {
  return { canFilter: (filter) => filter === keyFilter, canPage: (order) => order.length === 0 };
}

export function planFullScan(columns: readonly Column[]): Scan {
  return planScan({ columns, filters: [] }, createKeyLookupSupport(undefined));
}

export function planScan(
  { columns, ...request }: Pick<ScanRequest, 'columns' | 'filters' | 'paging'>,
  { canFilter, canPage }: PushdownSupport,
): Scan {
  const filters = request.filters.filter((filter) => isTestable(filter) && canFilter(filter));
  const isExact = filters.length === request.filters.length;
  const order = request.paging?.order ?? [];
  const mayPage =
    isExact && order.every(({ column }) => SORTABLE_TYPES.includes(column.type)) && canPage(order, filters);
  const paging = mayPage ? request.paging : undefined;
  const usedColumns = [...columns, ...listFilterColumns(filters), ...(paging?.order ?? []).map(({ column }) => column)];
  return {
    columns,
    filters,
    paging,
    requiredColumns: [...new Map(usedColumns.map((column) => [column.name, column])).values()],
  };
}

function isTestable(filter: Predicate): boolean {
  return listColumnTests([filter]).every((test) => {
    const { type } = test.column;
    if (test.kind === 'null') return true;
    if (test.kind === 'like') return type === 'string';
    return (
      (SORTABLE_TYPES.includes(type) || (type === 'Guid' && isEquality(test))) &&
      !parseLiterals(test).includes(undefined)
    );
  });
}

/**
 * Writes the matching rows of `batches`. Reports a store error with `sourceName`, and rethrows a cancellation
 * unchanged.
 */
export function runScan(
  sourceName: string,
  scan: Scan,
  batches: AsyncIterable<readonly ScannedRow[]>,
  context: FetchContext,
): Promise<FetchSummary> {
  return awaitRead(sourceName, writeMatchingRows(scan, batches, context), context.signal);
}

/** Waits for `read`, and converts a store error to the error that the API reports. */
export async function awaitRead<Result>(
  sourceName: string,
  read: Promise<Result>,
  signal: AbortSignal,
): Promise<Result> {
  try {
    return await read;
  } catch (error) {
    signal.throwIfAborted();
    throw toReadError(sourceName, error, NO_CODES);
  }
}

/**
 * Writes the rows of `batches` that the scan selects. A row with a type mismatch is always written, so that the engine
 * reports it.
 */
async function writeMatchingRows(
  { columns, filters, paging }: Scan,
  batches: AsyncIterable<readonly ScannedRow[]>,
  { signal, writeRows }: FetchContext,
): Promise<FetchSummary> {
  const matches = createMatcher(filters);
  const page = paging && new TopNBuffer(paging);
  let rowCount = 0;
  const writeBatch = (rows: readonly Json[][]): Promise<void> => ((rowCount += rows.length), writeRows(rows));
  for await (const batch of batches) {
    signal.throwIfAborted();
    const unbufferedRows: Json[][] = [];
    for (const { row } of batch) {
      const isMatch = matches(row);
      if (isMatch === false) continue;
      const values = columns.map(row);
      if (!isMatch || !page?.addRow(row, values)) unbufferedRows.push(values);
    }
    await writeBatch(unbufferedRows);
    if (page?.isComplete) break;
  }
  for (const rows of splitIntoBatches(page?.getPageRows() ?? [], BATCH_ROWS)) await writeBatch(rows);
  return { rowCount };
}

/** Yields the ids of the rows of `batches` that match `filters`. */
export async function* filterIds(
  filters: readonly Predicate[],
  batches: AsyncIterable<readonly Required<ScannedRow>[]>,
): AsyncGenerator<string[]> {
  const matches = createMatcher(filters);
  for await (const batch of batches) yield batch.flatMap(({ id, row }) => (matches(row) ? [id] : []));
}

/** Retains the first `offset + limit` rows of a sort order, in bounded memory. */
class TopNBuffer {
  private entries: { keys: (Comparable | null)[]; values: Json[] }[] = [];
  private readonly end: number;

  constructor(private readonly paging: Paging) {
    this.end = paging.offset + paging.limit;
  }

  get isComplete(): boolean {
    return this.paging.order.length === 0 && this.entries.length >= this.end;
  }

  /** Adds a row. Returns false, without adding it, if a sort key does not fit its column's type. */
  addRow(row: RowAccessor, values: Json[]): boolean {
    const keys = this.paging.order.map(({ column }) =>
      row(column) === null ? null : toComparable(row(column), column),
    );
    if (keys.includes(undefined)) return false;
    if (this.entries.push({ keys: keys as (Comparable | null)[], values }) > 2 * this.end + BATCH_ROWS) this.trim();
    return true;
  }

  getPageRows(): Json[][] {
    this.trim();
    return this.entries.slice(this.paging.offset).map(({ values }) => values);
  }

  private trim(): void {
    this.entries.sort((left, right) => {
      for (const [index, { descending }] of this.paging.order.entries()) {
        const [a, b] = [left.keys[index] ?? null, right.keys[index] ?? null];
        const sign = a === null || b === null ? Number(a !== null) - Number(b !== null) : compareValues(a, b);
        if (sign !== 0) return descending ? -sign : sign;
      }
      return 0;
    });
    this.entries = this.entries.slice(0, this.end);
  }
}
