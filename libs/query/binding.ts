import type { Table } from '#catalog';
import { type Column, findByName } from '#connector';
import { FabricError } from '#errors';
import type { JsonObject } from '#json';
import type { Settings } from '#runtime';
import {
  type BindOptions,
  bindSyntaxTree,
  type BoundQuery,
  DEFAULT_LIMITS,
  type Limits,
  MAX_PRECISION,
  parseStatement,
} from '#tsql';
import type { PlannedTable } from './core/planned-table.ts';
import { describeResultColumns } from './core/result-columns.ts';
import { createNameResolver, type QueryNamespace } from './namespace.ts';

export interface ColumnScale {
  readonly tableName: string;
  readonly columnName: string;
  readonly scale: number;
}

export function getSqlLimits({ maxSqlLength, maxSqlDepth }: Settings): Limits {
  return { ...DEFAULT_LIMITS, maxLength: maxSqlLength, maxDepth: maxSqlDepth };
}

export function bindStatement(
  sql: string,
  namespace: QueryNamespace,
  settings: Settings,
  parameters?: JsonObject,
): BoundQuery {
  return bindSyntaxTree(
    parseStatement(sql, getSqlLimits(settings)),
    createBindOptions(namespace, settings, parameters),
  );
}

export function createBindOptions(namespace: QueryNamespace, settings: Settings, parameters?: JsonObject): BindOptions {
  const limits = getSqlLimits(settings);
  const now = new Date();
  const describeVirtualTable = (sql: string): Column[] => {
    try {
      // A virtual table may itself read INFORMATION_SCHEMA.COLUMNS, whose rows do not affect its columns.
      const resolver = createNameResolver(namespace, () => []);
      const query = bindSyntaxTree(parseStatement(sql, limits), { ...resolver, now, limits });
      return describeResultColumns(query).map((column) => ({ ...column, isNullable: true }));
    } catch (error) {
      // A change of a capability may have broken it.
      if (error instanceof FabricError) return [];
      throw error;
    }
  };
  return { ...createNameResolver(namespace, describeVirtualTable), parameters, now, limits };
}

/** Returns `tables` with the decimal `scales` that earlier attempts of a query found necessary. */
export function withScales(tables: readonly Table[], scales: readonly ColumnScale[]): Table[] {
  return tables.map((table) => {
    const tableScales = scales.filter(({ tableName }) => tableName === table.name);
    if (tableScales.length === 0) return table;
    const columns = table.schema.columns.map((column) => {
      const columnScale = tableScales.findLast(({ columnName }) => columnName === column.name);
      return columnScale ? { ...column, precision: MAX_PRECISION, scale: columnScale.scale, isUnsized: true } : column;
    });
    return { ...table, schema: { ...table.schema, columns } };
  });
}

export function toPlannedTable(tables: readonly Table[], name: string, hasNonFinite: boolean): PlannedTable {
  const { row, source, schema } = findByName(tables, name)!;
  const { reader } = source.connector;
  if (!reader) throw new FabricError('UNSUPPORTED', `Source "${source.name}" cannot be queried.`);
  // A document store applies paging without the rows that have NaN or infinity, and returns those rows in addition to
  // the page.
  const supportsPaging = row.supportsPaging && (!hasNonFinite || source.row.type === 'Rdbms');
  return { ...row, supportsPaging, name, schema, options: row.options as JsonObject, reader };
}

export function buildSelectAllSql(name: string): string {
  return `SELECT * FROM [${name.replaceAll(']', ']]')}]`;
}
