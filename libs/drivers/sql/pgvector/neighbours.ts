import pg from 'pg';
import type { Reader, ScanPlan, ScanRequest } from '#connector';
import { FabricError } from '#errors';
import { parseVectorSearch } from '../../vector/search.ts';
import { VIRTUAL_COLUMN_TYPE } from '../postgres/types.ts';
import { getVectorComparison, type Metric } from './tables.ts';

/** pgvector's `<#>` returns the negated dot product. */
const OPERATORS: Record<Metric, string> = { cosine: '<=>', dot: '<#>', euclidean: '<->', manhattan: '<+>' };

/** Plans a nearest-neighbour search. Returns undefined if `request` is not a vector search. */
export function planNeighbourSearch(request: ScanRequest, reader: Reader): ScanPlan | undefined {
  const { table, options, kind } = request;
  const comparison = kind === 'Table' ? getVectorComparison(table, options) : undefined;
  const search = comparison && parseVectorSearch(request);
  if (!search) return undefined;
  const { column, metric } = comparison;
  const { vector, k } = search;
  if (metric === 'cosine' && vector.every((component) => component === 0)) {
    throw new FabricError('INVALID_FIELD', '@vector is all zeros, so it has no direction to compare by cosine.', {
      pointer: '/parameters/vector',
    });
  }
  // The operators are in the vector type's schema. `nativeType` includes that schema unless it is on the search path.
  const schema = column.nativeType!.replace(/\w+$/, '');
  const distance = `${pg.escapeIdentifier(column.name)} OPERATOR(${schema}${OPERATORS[metric]}) '[${vector.join()}]'`;
  const storedColumns = table.columns
    .filter(({ nativeType }) => nativeType !== VIRTUAL_COLUMN_TYPE)
    .map(({ name }) => name);
  const scoreColumn = table.columns.find(({ nativeType }) => nativeType === VIRTUAL_COLUMN_TYPE)?.name ?? 'kiwi_score';
  const selectList = [...new Set([...storedColumns, ...table.key])]
    .map((name) => `${pg.escapeIdentifier(name)}, `)
    .join('');
  const order = ['kiwi_distance', ...table.key.map((name) => pg.escapeIdentifier(name))].join(', ');

  // An approximate index returns different rows than a sequential scan, so the search is materialized: its plan must
  // not depend on the columns that the query selects.
  const nearestSql = `SELECT ${selectList}${distance} AS kiwi_distance FROM ${table.sourceName}
    WHERE ${pg.escapeIdentifier(column.name)} IS NOT NULL AND (${buildSearchDepthCondition(k)}) ORDER BY kiwi_distance FETCH FIRST ${k} ROWS WITH TIES`;
  const neighboursSql = `WITH nearest AS MATERIALIZED (${nearestSql})
    SELECT ${selectList}${metric === 'cosine' ? 1 : 0} - kiwi_distance AS ${pg.escapeIdentifier(scoreColumn)} FROM nearest
    WHERE kiwi_distance <> 'NaN' ORDER BY ${order} LIMIT ${k}`;
  return reader.planScan({
    ...request,
    table: { ...table, sourceName: `(${neighboursSql}) neighbours` },
    isDerivedTable: true,
    columns: request.columns.map((requestedColumn) =>
      requestedColumn.nativeType === VIRTUAL_COLUMN_TYPE
        ? { ...requestedColumn, nativeType: 'float8' }
        : requestedColumn,
    ),
    filters: [],
    paging: undefined,
  });
}

/**
 * Returns an always-true condition that configures indexes to find `k` rows. By default an HNSW scan stops at 40 rows,
 * including dead rows, and an IVFFlat scan stops after one list.
 */
function buildSearchDepthCondition(k: number): string {
  return `SELECT count(set_config(name, CASE name WHEN 'hnsw.ef_search' THEN greatest(setting::int, ${k})::text
    WHEN 'hnsw.iterative_scan' THEN 'strict_order' ELSE 'relaxed_order' END, true)) >= 0
    FROM pg_settings WHERE name IN ('hnsw.ef_search', 'hnsw.iterative_scan', 'ivfflat.iterative_scan')`;
}
