import type { Column } from '#connector';
import { type BoundQuery, toCatalogType } from '#tsql';
import { computeLineage } from './lineage.ts';

export type ResultColumn = Pick<Column, 'name' | 'type' | 'precision' | 'scale'>;

/**
 * Returns the name and catalog type of each result column. A stored `Json` column keeps that type; the result of a JSON
 * function is a string, as in SQL Server.
 */
export function describeResultColumns(query: BoundQuery): ResultColumn[] {
  const columns = query.columns.map(({ name, column }) => ({ name, ...toCatalogType(column.type) }));
  if (columns.every(({ type }) => type !== 'Json')) return columns;
  const lineage = computeLineage(query);
  return columns.map((column, index) =>
    column.type === 'Json' && !lineage[index]!.isStoredJson ? { ...column, type: 'string' } : column,
  );
}
