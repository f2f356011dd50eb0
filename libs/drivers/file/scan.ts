import { type FetchSummary, quoteName, type ScanPlan, type ScanRequest } from '#connector';
import { FabricError } from '#errors';
import { quoteExcerpt } from './errors.ts';
import { buildReadParquetSql } from './sql.ts';
import type { TypedColumn, TypedTable, WithPath } from './tables.ts';
import { awaitWithSignal } from './await-with-signal.ts';

/** DuckDB scans about this many rows of a Parquet file in the time that a database takes to process one. */
const SCAN_SPEED_RATIO = 4;

/**
 * Plans a scan in which DuckDB reads the table's Parquet file directly and pushes the query's filters into the read.
 * Only if `isLocal` does an estimate load the table for its size.
 */
export function planFileScan(
  request: ScanRequest,
  loadTable: (signal: AbortSignal) => Promise<WithPath<TypedTable>>,
  { isLocal = false } = {},
): ScanPlan {
  const names = request.columns.map(({ name }) => quoteName(name));
  return {
    statement: `SELECT ${names.join(', ') || 'COUNT(*)'} FROM ${quoteName(request.table.sourceName)}`,
    isReadByEngine: true,
    filters: request.filters,
    isProjected: true,
    isPaged: false,
    async estimate({ signal }) {
      const tableRowCount = isLocal ? (await awaitWithSignal(loadTable(signal), signal)).rowCount : 0;
      // No rows are transferred. The cost is that of scanning the file for the keys of another fetch.
      return { rowCount: 0, processedRowCount: tableRowCount / SCAN_SPEED_RATIO, isReadInPlace: true };
    },
    fetch: async ({ signal }) => buildFetchResult(request, await awaitWithSignal(loadTable(signal), signal)),
  };
}

function buildFetchResult(request: ScanRequest, { path, columns, rowCount }: WithPath<TypedTable>): FetchSummary {
  const columnsByName = new Map(columns.map((column) => [column.name, column]));
  const items = request.columns.map(({ name }) => {
    const column = columnsByName.get(name)!;
    assertNoTypeMismatch(column, request.name);
    return `${column.sql} AS ${quoteName(name)}`;
  });
  return { rowCount, relation: `(SELECT ${items.join(', ') || '1'} FROM ${buildReadParquetSql(path)})` };
}

function assertNoTypeMismatch({ name, type, scale, typeMismatch }: TypedColumn, table: string): void {
  if (!typeMismatch) return;
  const typeName = scale === undefined ? type : `${type} with ${scale} places`;
  throw new FabricError(
    'VALUE_DOES_NOT_FIT',
    `Row ${typeMismatch.row} of "${table}" has ${quoteExcerpt(typeMismatch.value)} in the column "${name}", which does not fit its type, ${typeName}.`,
    {
      hint: 'Declare another type, or set the option "dateFormat" or "decimalSeparator": PUT /api/capabilities/{tableName}.',
    },
  );
}
