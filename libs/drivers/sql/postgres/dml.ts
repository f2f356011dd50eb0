import pg from 'pg';
import type { Command, Condition } from '#connector';
import type { Json } from '#json';
import { getColumn, SQL_OPERATORS, type TableCommand } from '../../base/commands.ts';
import { createStepFailure } from '../../base/errors.ts';
import { MAX_OUTPUT_ROWS } from '../../base/limits.ts';
import { toDateCondition } from '../date-conditions.ts';
import { chooseEnforcedKey, createMissingKeyError } from '../keys.ts';
import type { TableChange, EncodedRows } from '../receipt-content.ts';
import { buildImageSql, buildJsonArraySql } from './images.ts';
import { type Table } from './tables.ts';
import { getComparisonCast, type TableColumn } from './types.ts';
import { encodeValue, encodeArray } from './values.ts';

/** A table command as SQL. */
export interface Dml {
  /**
   * Defines the CTE `written`, the changed rows. An undoable update also defines `locked`, the matching rows before the
   * update.
   */
  readonly withClause: string;
  readonly values: (string | null)[];
  /** A query that returns the row images of the output as JSON text. */
  readonly outputRowsSql: string;
  /** The columns of `written`, as a RETURNING list. */
  readonly returningSql: string;
  /** The output image of a row of `written`. */
  readonly outputImageSql: string;
  readonly output: Omit<EncodedRows, 'rows'>;
  readonly change?: Omit<TableChange, 'rows'>;
  /** Present for an undoable update. */
  readonly images?: {
    /** The saved columns of the row `t`. */
    readonly columnsSql: string;
    /** The condition that the row `t` has the key of the row `locked`. */
    readonly keyConditionSql: string;
    /** The after image and the before image of a row of `written`. */
    readonly afterSql: string;
    readonly beforeSql: string;
  };
}

/** The protocol's parameter count is a 16-bit integer. Further values are written as literals. */
const MAX_PARAMETERS = 30_000;

/**
 * Collects the parameter values of a statement. A parameter without a cast gets its column's type, as a literal would.
 */
export class Parameters {
  readonly values: (string | null)[] = [];

  add(text: string | null): string {
    if (this.values.length < MAX_PARAMETERS) return `$${this.values.push(text)}`;
    return text === null ? 'NULL' : pg.escapeLiteral(text);
  }

  addValue(value: Json, { codec, name }: TableColumn): string {
    return this.add(encodeValue(value, codec, name));
  }
}

/**
 * Returns the columns that identify a row, and whether a constraint makes them unique. A constraint does not cover
 * inheritance children.
 */
export function resolveKey(
  table: Table,
  declaredKey: readonly string[],
): { key: readonly string[]; isEnforced: boolean } {
  const enforcedKeyColumns = chooseEnforcedKey(table.keys, declaredKey);
  return {
    key: enforcedKeyColumns ?? declaredKey,
    isEnforced: enforcedKeyColumns !== undefined && table.inheritanceChildren.length === 0,
  };
}

export function buildDml(table: Table, command: TableCommand, maxUndoRows: number): Dml {
  const { kind, undoable, table: schema } = command;
  const { clauses, values } = buildClauses(table, command);
  const { key, isEnforced } = resolveKey(table, schema.key);
  if (undoable && key.length === 0) throw createMissingKeyError(table);
  const isInSchema = ({ name }: TableColumn): boolean => schema.columns.some((column) => column.name === name);
  const savesOutput = undoable && kind !== 'update';
  const columns = table.columns.filter((column) => column.isReadable && (savesOutput || isInSchema(column)));
  const output: Dml['output'] = {
    columns: columns.map(({ name }) => name),
    codecs: columns.map((column) => (isInSchema(column) ? column.codec : null)),
  };
  const limit = savesOutput ? maxUndoRows : MAX_OUTPUT_ROWS;
  const image = buildImageSql(columns, (_column, columnIndex) => `c${columnIndex}`);
  const commonParts = {
    values,
    outputRowsSql: `SELECT ${buildJsonArraySql(image)} FROM (SELECT * FROM written LIMIT ${limit}) limited`,
    outputImageSql: image,
    output,
  };
  const returningColumns = [
    ...columns.map(({ sql }, columnIndex) => `t.${sql} AS c${columnIndex}`),
    // Reading a system column requires SELECT on the whole table.
    `${table.kind === 'r' && table.privileges.includes('select') ? 't.tableoid' : 0} AS table_oid`,
  ];

  if (command.kind === 'update' && undoable) {
    const updatedColumns = command.set.map(({ column }) => column);
    const incrementedColumns = command.set
      .filter(({ operator }) => operator === 'increment')
      .map(({ column }) => column);
    const names = [...new Set([...key, ...updatedColumns])];
    const savedColumns = names.map((name) => getColumn(table, name));
    const { where } = clauses;
    const columnsSql = savedColumns.map(({ sql }) => `t.${sql}`).join(', ');
    const keyConditionSql = savedColumns
      .slice(0, key.length)
      .map(({ sql }) => `t.${sql} = locked.${sql}`)
      .join(' AND ');
    // IS TRUE keeps the planner from using the filter's indexes. With stale statistics, it would scan such an index
    // once per locked row.
    const recheckCondition = isEnforced ? `(${where}) IS TRUE` : where;
    returningColumns.push(
      ...savedColumns.map(
        ({ sql }, columnIndex) => `t.${sql} AS new${columnIndex}, locked.${sql} AS old${columnIndex}`,
      ),
    );
    const returningSql = returningColumns.join(', ');
    return {
      ...commonParts,
      returningSql,
      // Locking first gives `locked` the latest committed values, which are the values that the update replaces.
      withClause: `WITH locked AS (
          SELECT ${columnsSql} FROM ${table.sql} t WHERE ${where}
          LIMIT ${maxUndoRows + 1} FOR NO KEY UPDATE),
        written AS (
          UPDATE ${table.sql} t SET ${clauses.set} FROM locked
          WHERE ${keyConditionSql} AND ${recheckCondition} RETURNING ${returningSql})`,
      change: { kind, table: table.sql, key, columns: names, set: updatedColumns, incremented: incrementedColumns },
      images: {
        columnsSql,
        keyConditionSql,
        afterSql: buildImageSql(savedColumns, (_column, columnIndex) => `new${columnIndex}`),
        beforeSql: buildImageSql(savedColumns, (_column, columnIndex) => `old${columnIndex}`),
      },
    };
  }
  const returningSql = returningColumns.join(', ');
  return {
    ...commonParts,
    returningSql,
    withClause: `WITH written AS (${buildDmlSql(table, command, clauses)} RETURNING ${returningSql})`,
    change: undoable ? { kind, table: table.sql, key, columns: output.columns } : undefined,
  };
}

/** The variable clauses of a command's SQL. A clause that does not apply to the command is empty. */
export interface Clauses {
  readonly rows: string;
  readonly set: string;
  readonly where: string;
}

export function buildClauses(
  table: Table,
  command: TableCommand,
  parameters = new Parameters(),
): { clauses: Clauses; values: (string | null)[] } {
  const clauses = {
    rows: command.kind === 'insert' ? buildValuesSql(table, command.rows, parameters) : '',
    where: command.kind === 'insert' ? '' : buildWhereSql(table, command.where, parameters),
    set: command.kind === 'update' ? buildSetSql(table, command, parameters) : '',
  };
  return { clauses, values: parameters.values };
}

export function buildDmlSql(table: Table, { kind }: TableCommand, { rows, set, where }: Clauses): string {
  if (kind === 'insert') return `INSERT INTO ${table.sql} AS t ${rows}`;
  return kind === 'delete'
    ? `DELETE FROM ${table.sql} t WHERE ${where}`
    : `UPDATE ${table.sql} t SET ${set} WHERE ${where}`;
}

function buildValuesSql(table: Table, rows: readonly Record<string, Json>[], parameters: Parameters): string {
  const names = new Set<string>();
  for (const row of rows) for (const name of Object.keys(row)) names.add(name);
  if (names.size === 0) return `SELECT FROM generate_series(1, ${rows.length})`;
  const columns = [...names].map((name) => getColumn(table, name));
  const tuples = rows.map((row) => {
    const cells = columns.map((column) =>
      Object.hasOwn(row, column.name) ? parameters.addValue(row[column.name] ?? null, column) : 'DEFAULT',
    );
    return `(${cells.join(', ')})`;
  });
  return `(${columns.map(({ sql }) => sql).join(', ')}) VALUES ${tuples.join(', ')}`;
}

function buildSetSql(table: Table, { set }: Extract<Command, { kind: 'update' }>, parameters: Parameters): string {
  const assignments = set.map(({ column: name, operator, value }) => {
    const column = getColumn(table, name);
    if (operator === 'increment' && value === null) throw createStepFailure(`The increment of "${name}" is null.`);
    return `${column.sql} = ${operator === 'increment' ? `t.${column.sql} + ` : ''}${parameters.addValue(value, column)}`;
  });
  return assignments.join(', ');
}

/** Returns the SQL for the conjunction of `where`, referring to the table as `t`. */
export function buildWhereSql(table: Table, where: readonly Condition[], parameters: Parameters): string {
  if (where.length === 0) throw createStepFailure('The filter is empty.');
  return where
    .map((condition) => buildConditionSql(getColumn(table, condition.column), condition, parameters))
    .join(' AND ');
}

function buildConditionSql(column: TableColumn, condition: Condition, parameters: Parameters): string {
  const { type, codec, name } = column;
  const { operator, value } = type.builtIn === 'date' ? toDateCondition(condition) : condition;
  // Unlike IS NULL, this is false for a composite value whose fields are all null.
  const isNullSql = `t.${column.sql} IS NOT DISTINCT FROM NULL`;
  if (value === null && operator === 'eq') return isNullSql;
  if (value === null && operator === 'ne') return `NOT ${isNullSql}`;
  const cast = getComparisonCast(type);
  if (operator !== 'in') {
    return `t.${column.sql}${cast} ${SQL_OPERATORS[operator]} ${parameters.addValue(value, column)}::${type.sql}${cast}`;
  }
  if (!Array.isArray(value)) throw createStepFailure(`$in on "${name}" requires an array.`);
  const arrayParameter = parameters.add(encodeArray(value, codec, name));
  const inListSql = `t.${column.sql}${cast} IN (SELECT item::${type.sql}${cast} FROM unnest(${arrayParameter}::text[]) item)`;
  return value.includes(null) ? `(${inListSql} OR ${isNullSql})` : inListSql;
}
