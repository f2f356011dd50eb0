import { getColumn } from '../../base/commands.ts';
import type { RowComparison, RowDifference, StoredTable } from '../database.ts';
import type { StoredColumn } from '../stored-column.ts';
import type { TableChange, RowImage } from '../receipt-content.ts';
import { createNamedStatement, type Statement } from './batch.ts';
import { findDependentTables, type InsertTransactionLoader } from './cascade.ts';
import {
  buildSingleImageSql,
  parseExactTextResult,
  buildImageSql,
  buildJsonArraySql,
  buildRowImageSql,
  buildSavedImagesSql,
  buildSavedValueSql,
  buildExactTextSelect,
} from './images.ts';
import type { PostgresSession } from './session.ts';
import { buildOnlyTableSql, type Table, type TableCache } from './tables.ts';
import type { TableColumn } from './types.ts';

/**
 * Reads and writes the rows of one table that saved row images identify. Each method runs one statement, regardless of
 * the row count.
 */
export class PostgresStoredTable implements StoredTable {
  readonly columns: readonly StoredColumn[];
  readonly hasTriggers: boolean;

  constructor(
    private readonly session: PostgresSession,
    private readonly tables: TableCache,
    private readonly table: Table,
    private readonly loadInsertTransactions: InsertTransactionLoader = async () => new Map(),
  ) {
    this.columns = table.columns.filter(({ isReadable }) => isReadable);
    this.hasTriggers = table.hasTriggers;
  }

  async compareRows(change: TableChange): Promise<RowComparison> {
    const columns = this.getChangeColumns(change);
    // Undoing an insert deletes the row, which needs FOR UPDATE. Undoing an update must not wait for transactions that
    // only reference the row.
    const lock = { insert: 'FOR UPDATE OF t', update: 'FOR NO KEY UPDATE OF t', delete: '' }[change.kind];
    return this.queryDifferences(change, columns, lock);
  }

  /** Like `compareRows`, for rows that this transaction has written and therefore already locked. */
  reread(change: TableChange): Promise<RowComparison> {
    return this.queryDifferences(change, this.getChangeColumns(change), '');
  }

  async overwriteColumns(change: TableChange, columnNames: readonly string[]): Promise<Map<number, RowImage>> {
    const columns = this.getChangeColumns(change);
    const assignments = columns.flatMap((column, index) =>
      columnNames.includes(column.name) ? [`${column.sql} = ${buildSavedValueSql(column, index)}`] : [],
    );
    const { rows } = await this.session.query({
      text: `WITH written AS (
          UPDATE ${this.getTargetSql(change)} t SET ${assignments.join(', ')} FROM ${buildSavedImagesSql('$1')} WHERE ${buildKeyCondition(this.table, change)}
          RETURNING saved.ordinal, ${columns.map(({ sql }, index) => `t.${sql} AS c${index}`).join(', ')})
        ${buildExactTextSelect(
          'SELECT count(*) FROM written',
          `SELECT ${buildJsonArraySql(`json_build_array(ordinal - 1, ${buildImageSql(columns, (_column, index) => `c${index}`)})`)} FROM written`,
        )}`,
      values: [JSON.stringify(change.rows)],
    });
    return new Map(JSON.parse(parseExactTextResult(rows)[1] ?? '[]') as [number, RowImage][]);
  }

  revertRows(change: TableChange): Promise<number> {
    const columns = this.getChangeColumns(change);
    const assignments = columns.flatMap((column, index) => {
      if (!change.set?.includes(column.name)) return [];
      const [currentSql, afterSql, beforeSql] = [
        `t.${column.sql}`,
        buildSavedValueSql(column, index),
        buildSavedValueSql(column, columns.length + index),
      ];
      if (!change.incremented?.includes(column.name)) return [`${column.sql} = ${beforeSql}`];
      // If no other transaction has changed the value, the before value is restored exactly, without rounding error.
      return [
        `${column.sql} = CASE WHEN ${currentSql} IS NOT DISTINCT FROM ${afterSql} THEN ${beforeSql}
          WHEN ${afterSql} IS NOT DISTINCT FROM ${beforeSql} THEN ${currentSql}
          ELSE ${currentSql} - (${afterSql} - ${beforeSql}) END`,
      ];
    });
    const imagePairs = change.rows.map((row, index) => [...row, ...(change.before?.[index] ?? [])]);
    return this.executeForRowCount(
      buildStatement(
        imagePairs,
        (savedImagesSql) =>
          `UPDATE ${this.getTargetSql(change)} t SET ${assignments.join(', ')} FROM ${savedImagesSql} WHERE ${buildKeyCondition(this.table, change)}`,
      ),
    );
  }

  deleteRows(change: TableChange): Promise<number> {
    return this.executeForRowCount(
      buildStatement(
        change.rows,
        (savedImagesSql) =>
          `DELETE FROM ${this.getTargetSql(change)} t USING ${savedImagesSql} WHERE ${buildKeyCondition(this.table, change)}`,
      ),
    );
  }

  listDependentTables(change: TableChange): Promise<string[]> {
    return findDependentTables(this.session, this.tables, this.table, change, this.loadInsertTransactions);
  }

  private async queryDifferences(
    change: TableChange,
    columns: readonly TableColumn[],
    lock: string,
  ): Promise<RowComparison> {
    const statement = buildStatement(
      change.rows,
      (savedImagesSql) => `WITH matched AS MATERIALIZED (
          SELECT saved.ordinal - 1 AS row_index, ${buildImageSql(columns, buildSavedValueSql)} COLLATE "C" AS expected,
            ${buildRowImageSql(columns, 't')} COLLATE "C" AS current
          FROM ${savedImagesSql} JOIN ${this.getTargetSql(change)} t ON ${buildKeyCondition(this.table, change)} ${lock})
        ${buildExactTextSelect(
          'SELECT 0',
          `SELECT ${buildJsonArraySql('row_index')} FROM matched`,
          `SELECT ${buildJsonArraySql(`json_build_object('row', row_index, 'expected', expected, 'current', current)`)}
            FROM matched WHERE expected <> current`,
        )}`,
    );
    const { rows } = await this.session.query(statement);
    const [, rowIndexesJson = '[]', differences = '[]'] = parseExactTextResult(rows);
    const matchCounts = change.rows.map(() => 0);
    for (const rowIndex of JSON.parse(rowIndexesJson) as number[])
      matchCounts[rowIndex] = (matchCounts[rowIndex] ?? 0) + 1;
    return { matchCounts, differences: JSON.parse(differences) as RowDifference[] };
  }

  private async executeForRowCount(statement: Statement): Promise<number> {
    const { tag } = await this.session.query(statement);
    return Number(tag.split(' ').at(-1));
  }

  /**
   * An update addresses the rows of inheritance children through the parent table. An insert or delete records the
   * exact table.
   */
  private getTargetSql({ kind }: TableChange): string {
    return kind === 'update' ? this.table.sql : buildOnlyTableSql(this.table);
  }

  private getChangeColumns(change: TableChange): TableColumn[] {
    return change.columns.map((name) => getColumn(this.table, name));
  }
}

/**
 * Builds a statement over `images`. `buildSql` receives the FROM item `saved`. Single-row statements are common, so
 * they stay prepared.
 */
export function buildStatement(images: readonly RowImage[], buildSql: (savedImagesSql: string) => string): Statement {
  const statement =
    images.length === 1
      ? createNamedStatement(buildSql(buildSingleImageSql('$1')))
      : { text: buildSql(buildSavedImagesSql('$1')) };
  return { ...statement, values: [JSON.stringify(images)] };
}

/** Returns the condition that row `t` has the key of the image `saved`. */
export function buildKeyCondition(table: Table, { key, columns }: Pick<TableChange, 'key' | 'columns'>): string {
  const conditions = key.map((name) => {
    const column = getColumn(table, name);
    return `t.${column.sql} = ${buildSavedValueSql(column, columns.indexOf(name))}`;
  });
  return conditions.join(' AND ');
}

/**
 * Inserts deleted rows again and returns the row count of each change. It uses one statement, so the tables need no
 * order: foreign keys are checked at the end of a statement.
 */
export async function reinsertRows(
  session: PostgresSession,
  changes: readonly (readonly [Table, TableChange])[],
): Promise<number[]> {
  const inserts = changes.map(([table, change], changeIndex) => {
    const cells = change.columns
      .map((name, index) => ({ column: getColumn(table, name), index }))
      .filter(({ column }) => !column.isGenerated);
    return `inserted${changeIndex} AS (
      INSERT INTO ${table.sql} (${cells.map(({ column }) => column.sql).join(', ')}) OVERRIDING SYSTEM VALUE
      SELECT ${cells.map(({ column, index }) => buildSavedValueSql(column, index)).join(', ')} FROM ${buildSavedImagesSql(`$${changeIndex + 1}`)}
      RETURNING 1)`;
  });
  const counts = changes.map((_change, changeIndex) => `(SELECT count(*) FROM inserted${changeIndex})`);
  const { rows } = await session.query({
    text: `WITH ${inserts.join(', ')} SELECT ${counts.join(', ')}`,
    values: changes.map(([, change]) => JSON.stringify(change.rows)),
  });
  return rows[0]?.map(Number) ?? [];
}
