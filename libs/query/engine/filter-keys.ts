import { createCall, type ColumnRef, type Relation, toSqlType, applyFilter } from '#tsql';
import { CsvTable } from '../core/csv-table.ts';
import { findStoredKeyColumn } from '../core/key-requests.ts';
import type { DynamicFilter } from '../core/dynamic-filters.ts';
import type { Fetch } from '../core/plan.ts';
import { EngineError } from './errors.ts';
import type { StagingArea } from './staging.ts';
import type { QueryWorkspace } from './workspace.ts';

const TEXT_TYPE = toSqlType({ type: 'string' });
/** The types whose canonical CSV text is also the form that filters accept. */
const CSV_KEY_TYPES = ['int', 'long', 'string', 'Guid', 'Date'];

/** Returns the distinct keys of `filter` in canonical `csv`, or undefined if DuckDB must compute them. */
export function extractKeysFromCsv(csv: Buffer, sourceFetch: Fetch, filter: DynamicFilter): string[] | undefined {
  const column = findStoredKeyColumn(filter, sourceFetch);
  if (!column || !CSV_KEY_TYPES.includes(column.type)) return undefined;
  const { columns } = sourceFetch.request;
  const values = new CsvTable(csv, columns.length).readColumn(columns.indexOf(column));
  return [...new Set(values)].filter((value) => value !== null);
}

/** Returns the distinct keys of a dynamic filter, or undefined if there are more than `maxKeyCount`. */
export async function queryDistinctKeys(
  workspace: QueryWorkspace,
  stagingArea: StagingArea,
  { source: { leaf, conjuncts, value } }: DynamicFilter,
  maxKeyCount: number,
): Promise<string[] | undefined> {
  const column: ColumnRef = { kind: 'column', id: 0, type: TEXT_TYPE };
  const items = [{ column, expression: createCall('CONVERT', TEXT_TYPE, 'CAST($1 AS VARCHAR)', [value]) }];
  const root: Relation = { kind: 'project', input: applyFilter(leaf, conjuncts), items };
  const keysSql = stagingArea.buildQuerySql({ root, columns: [{ name: '', column }] });
  try {
    const [[keysJson] = []] =
      await workspace.queryRows(`SELECT CASE WHEN count(*) <= ${maxKeyCount} THEN CAST(to_json(coalesce(list(v0), [])) AS VARCHAR) END
      FROM (SELECT DISTINCT v0 FROM ${keysSql} WHERE v0 IS NOT NULL LIMIT ${maxKeyCount + 1})`);
    return typeof keysJson === 'string' ? (JSON.parse(keysJson) as string[]) : undefined;
  } catch (error) {
    // The query reports this error itself if it evaluates the failing row.
    if (error instanceof EngineError) return undefined;
    throw error;
  }
}
