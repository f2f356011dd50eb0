import type { Assignment, Condition } from '#connector';
import type { Json } from '#json';
import { getColumn, SQL_OPERATORS } from '../../base/commands.ts';
import { createStepFailure } from '../../base/errors.ts';
import { toDateCondition } from '../date-conditions.ts';
import type { RowImage } from '../receipt-content.ts';
import type { Dialect, Table } from './dialect.ts';

// These limits keep a statement within SQLite's maximum expression depth and MySQL's maximum packet size.
const MAX_CHUNK_ROWS = 200;
const MAX_CHUNK_CHARACTERS = 500_000;

/** Splits `rows` into chunks that each fit in one statement. */
export function* splitIntoChunks(rows: readonly RowImage[]): Generator<RowImage[]> {
  let chunk: RowImage[] = [];
  let size = 0;
  for (const row of rows) {
    const length = row.reduce((sum, text) => sum + (text?.length ?? 0), 0);
    if (chunk.length === MAX_CHUNK_ROWS || (chunk.length > 0 && size + length > MAX_CHUNK_CHARACTERS)) {
      yield chunk;
      [chunk, size] = [[], 0];
    }
    chunk.push(row);
    size += length;
  }
  if (chunk.length > 0) yield chunk;
}

/** Builds the SQL for one table. Its methods take columns by name. */
export class TableSqlBuilder {
  constructor(
    private readonly dialect: Dialect,
    private readonly table: Table,
  ) {}

  quoteColumn(column: string): string {
    return getColumn(this.table, column).sql;
  }

  buildImageList(columns: readonly string[]): string {
    return columns.map((name) => this.dialect.buildImageSql(getColumn(this.table, name))).join(', ');
  }

  formatLiteral(column: string, image: string | null = null): string {
    return image === null ? 'NULL' : this.dialect.formatLiteral(image, getColumn(this.table, column));
  }

  encodeValue(column: string, value: Json = null): string | null {
    return value === null ? null : this.dialect.encode(value, getColumn(this.table, column));
  }

  /** Builds the condition that `columns` equal the leading values of `row`. */
  buildEquality(columns: readonly string[], row: RowImage): string {
    return columns
      .map((name, index) => `${this.quoteColumn(name)} = ${this.formatLiteral(name, row[index])}`)
      .join(' AND ');
  }

  buildKeyFilter(columns: readonly string[], rows: readonly RowImage[]): string {
    const [firstColumn] = columns;
    if (columns.length > 1 || !firstColumn)
      return `(${rows.map((row) => this.buildEquality(columns, row)).join(' OR ')})`;
    return `${this.quoteColumn(firstColumn)} IN (${rows.map(([image]) => this.formatLiteral(firstColumn, image)).join(', ')})`;
  }

  /** Builds a SELECT that locks its rows. */
  buildLockingSelect(list: string, where: string, limit?: number, join?: string): string {
    return this.dialect.statements.buildLockingSelect({ list, table: this.table.sql, join, where, limit });
  }

  buildInsert(names: readonly string[], rows: readonly RowImage[], { isReturning = false } = {}): string {
    const tuples = rows.map(
      (row) => `(${names.map((name, index) => this.formatLiteral(name, row[index])).join(', ')})`,
    );
    const columns = names.map((name) => getColumn(this.table, name));
    return this.dialect.statements.buildInsert({ table: this.table, columns, tuples, isReturning });
  }

  buildUpdate(assignments: readonly string[], where: string): string {
    return `UPDATE ${this.table.onDuplicate ?? ''} ${this.table.sql} SET ${assignments.join(', ')} WHERE ${where}`;
  }

  buildDelete(where: string): string {
    return `DELETE FROM ${this.table.sql} WHERE ${where}`;
  }

  buildAssignment({ column, operator, value }: Assignment): string {
    const name = this.quoteColumn(column);
    if (operator === 'set') return `${name} = ${this.formatValue(column, value)}`;
    if (value === null) throw createStepFailure(`The increment of "${column}" is null.`);
    // MySQL and SQLite would implicitly convert text or a date to a number.
    if (!/^(?:int|long|float|double|decimal)$/.test(getColumn(this.table, column).schemaColumn.type)) {
      throw createStepFailure(`Column "${column}" is not numeric, so it cannot be incremented.`);
    }
    return `${name} = ${name} + ${this.formatValue(column, value)}`;
  }

  buildFilter(where: readonly Condition[]): string {
    if (where.length === 0) throw createStepFailure('The filter is empty.');
    return where.map((condition) => this.buildCondition(condition)).join(' AND ');
  }

  private buildCondition(condition: Condition): string {
    const tableColumn = getColumn(this.table, condition.column);
    const dialectSql = this.dialect.buildConditionSql?.(tableColumn, condition);
    if (dialectSql !== undefined) return dialectSql;
    const { column, operator, value } = tableColumn.codec === 'date' ? toDateCondition(condition) : condition;
    const name = this.quoteColumn(column);
    if (value === null && operator === 'eq') return `${name} IS NULL`;
    if (value === null && operator === 'ne') return `${name} IS NOT NULL`;
    if (operator !== 'in') return `${name} ${SQL_OPERATORS[operator]} ${this.formatValue(column, value)}`;
    if (!Array.isArray(value)) throw createStepFailure(`$in on "${column}" takes an array.`);
    const inListSql = `${name} IN (${value.map((item) => this.formatValue(column, item)).join(', ') || 'NULL'})`;
    return value.includes(null) ? `(${inListSql} OR ${name} IS NULL)` : inListSql;
  }

  private formatValue(column: string, value: Json): string {
    return this.formatLiteral(column, this.encodeValue(column, value));
  }
}
