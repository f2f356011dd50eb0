import { type JsonObject, stringifyJson } from '#json';
import { MAX_OUTPUT_ROWS } from './limits.ts';

/** The rows of one table in a gap. Each row has `key`, and images under `before`, `written` and `current`. */
export interface TableRows {
  readonly table: string;
  readonly rows: readonly JsonObject[];
  /** The total number of rows, if `rows` is truncated. */
  readonly rowCount?: number;
}

/** The details are stored in the saga's log, and are part of each of its results. */
const MAX_DETAILS_LENGTH = 2 * 1024 * 1024;

/**
 * Builds the details of a gap. The first table is at the top level, and the others are under `otherTables`. `rowCount`
 * includes omitted rows.
 */
export function buildGapDetails(tables: readonly TableRows[]): JsonObject {
  let length = 0;
  const fitsLimit = (row: JsonObject): boolean => (length += stringifyJson(row).length) <= MAX_DETAILS_LENGTH;
  const [firstTable, ...otherTables] = tables.map(({ table, rows, rowCount = rows.length }) => ({
    table,
    rowCount,
    rows: rows.slice(0, MAX_OUTPUT_ROWS).filter(fitsLimit),
  }));
  return { ...firstTable, ...(otherTables.length > 0 && { otherTables }) };
}

/** Combines the details of two gaps. Each is a result of `buildGapDetails`, and may list table names under `tables`. */
export function mergeGapDetails(...details: JsonObject[]): JsonObject {
  const tableRows = details
    .flatMap((first) => [first, ...((first.otherTables ?? []) as JsonObject[])])
    .filter(({ table }) => table !== undefined);
  const tables = [...new Set(details.flatMap((entry) => (entry.tables ?? []) as string[]))];
  return { ...buildGapDetails(tableRows as unknown as TableRows[]), ...(tables.length > 0 && { tables }) };
}
