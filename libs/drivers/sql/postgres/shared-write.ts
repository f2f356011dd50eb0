import pg from 'pg';
import { type Json, stringifyJson } from '#json';
import { getColumn, type TableCommand } from '../../base/commands.ts';
import { AttemptAbortedError } from '../../base/errors.ts';
import type { Receipt } from '../database.ts';
import { MAX_CONTENT_BYTES } from '../receipt.ts';
import type { RowImage } from '../receipt-content.ts';
import { buildClauses, buildDml, type Clauses, type Dml, Parameters, resolveKey } from './dml.ts';
import { buildTextSql } from './images.ts';
import { WRITE_ORDER_SQL } from './receipts.ts';
import { buildHistorySql } from './row-history.ts';
import type { PostgresSession } from './session.ts';
import {
  buildInputSql,
  commitSharedSteps,
  createStatementForm,
  type InputColumn,
  MAX_SHARED_LENGTH,
  type SharedStep,
  type StatementForm,
} from './shared-statement.ts';
import {
  buildPatch,
  buildReceiptPrefix,
  buildWrittenRowIdSql,
  type SingleStatementWrite,
} from './single-statement-write.ts';
import { StatementCache } from './statement-cache.ts';
import { buildAbortSql, type Table } from './tables.ts';
import type { TableColumn } from './types.ts';
import { encodeValue } from './values.ts';

interface WriteForm extends StatementForm {
  readonly output: Dml['output'];
}

export interface SharedWrite extends SharedStep {
  readonly form: WriteForm;
}

/** Scoped by the capability's schema, which determines the output columns and the key. */
const formCache = new StatementCache<WriteForm>();

/** Collects a write's values as columns of `input`, with the types that PostgreSQL infers for parameters. */
class InputParameters extends Parameters {
  readonly types: string[] = [];

  override add(text: string | null, type = 'text'): string {
    this.types.push(type);
    return `input.value${this.values.push(text) - 1}`;
  }

  override addValue(value: Json, { codec, name, type }: TableColumn): string {
    return this.add(encodeValue(value, codec, name), type.sql);
  }
}

/** Returns `write` as a step of a shared statement, or undefined if it must run separately. */
export function toSharedWrite(write: SingleStatementWrite): SharedWrite | undefined {
  const { table, command, attempt, receipts } = write;
  if (!canShareStatement(table, command)) return undefined;
  const parameters = new InputParameters();
  let clauses: Clauses;
  try {
    ({ clauses } = buildClauses(table, command, parameters));
  } catch (error) {
    // The separate write reports the invalid value.
    if (error instanceof AttemptAbortedError) return undefined;
    throw error;
  }
  const { values, types } = parameters;
  if (values.reduce((length, text) => length + (text?.length ?? 0), 0) > MAX_SHARED_LENGTH) return undefined;

  const form = formCache
    .getStatements(table, command.table)
    .getOrInsertComputed(`${receipts.table} ${command.kind} ${clauses.rows}${clauses.set} ${clauses.where}`, () =>
      createWriteForm(write, clauses, types),
    );
  values.push(JSON.stringify(buildPatch(write)));
  const rowKey = command.kind === 'insert' ? undefined : stringifyJson(listKeyValues(table, command) as Json[]);
  return { form, attempt, rowKey, values };
}

/**
 * Commits `writes`, and returns the receipt of each, without its undo data. A write whose filter matched no row has no
 * receipt, and no effect.
 */
export async function commitSharedWrites(
  session: PostgresSession,
  writes: readonly SharedWrite[],
): Promise<(Receipt | undefined)[]> {
  const results = await commitSharedSteps(session, writes);
  return writes.map((write) => {
    const row = results.get(write);
    if (!row) return undefined;
    const { columns, codecs } = write.form.output;
    const rows = [JSON.parse(row[1]!) as RowImage];
    return { state: 'applied', order: Number(row[0]), content: { rowCount: 1, columns, codecs, rows } };
  });
}

/** Whether the write inserts one row or selects one row by key, in a table without triggers. */
function canShareStatement(table: Table, command: TableCommand): boolean {
  if (table.hasTriggers || !command.undoable) return false;
  // A parameter for a domain over `interval` is parsed with the domain's fields, which a cast to the base type ignores.
  if (table.columns.some(isIntervalDomain)) return false;
  if (command.kind === 'insert') return command.rows.length === 1;
  const { min, max = Infinity } = command.expectRows;
  if (min > 1 || max < 1 || listKeyValues(table, command).includes(undefined)) return false;
  if (command.kind === 'delete') return true;
  // NO ACTION would accept the removal of a referenced value if another row of the statement took that value.
  if (command.set.some(({ column }) => table.referencedColumns.includes(column))) return false;
  // Only a number is incremented by a value of its own type.
  const isNumber = (name: string): boolean =>
    table.columns.some((column) => column.name === name && column.codec === 'number');
  return command.set.every(({ column, operator }) => operator === 'set' || isNumber(column));
}

function isIntervalDomain({ type, typeVersion: [typeOid] }: TableColumn): boolean {
  return (type.element ?? type.builtIn) === 'interval' && typeOid !== Number(pg.types.builtins.INTERVAL);
}

/** Returns the value that the filter requires of each key column, or undefined for a column without an equality. */
function listKeyValues(table: Table, command: TableCommand & { kind: 'update' | 'delete' }): (Json | undefined)[] {
  return resolveKey(table, command.table.key).key.map(
    (name) => command.where.find(({ column, operator }) => column === name && operator === 'eq')?.value,
  );
}

/**
 * The form's statement writes each row of `input` and inserts its receipt, as `buildWriteSql` does for one. It returns
 * the write order and the output row of each step.
 */
function createWriteForm(write: SingleStatementWrite, clauses: Clauses, types: readonly string[]): WriteForm {
  const { table, command, receipts, maxUndoRows } = write;
  const dml = buildDml(table, command, maxUndoRows);
  const inputColumns: InputColumn[] = types.map((type, index) => ({ name: `value${index}`, type }));
  const history = buildHistorySql({
    receiptsTable: receipts.table,
    rowIdSql: 'written.row_id',
    patchSql: 'written.patch',
    patch: buildPatch(write),
  });
  const imagesSql = dml.images
    ? `',"rows":[', to_json(${dml.images.afterSql}), '],"before":[', to_json(${dml.images.beforeSql}), ']', `
    : '';
  const sql = `WITH input AS MATERIALIZED (${buildInputSql([...inputColumns, { name: 'patch', type: 'text' }])}),
    ${command.kind === 'insert' ? buildInsertCtes(table, command.rows[0]!, dml) : buildChangeCte(table, command, clauses, dml)},
    written AS MATERIALIZED (
      SELECT *, ${buildWrittenRowIdSql(write, dml)} AS row_id, to_json(${dml.outputImageSql}) AS output_row FROM changed)${history.ctes},
    receipts AS (
      INSERT INTO ${receipts.table} (saga, step, state, write_order, content)
      SELECT saga, step, 'applied',
        CASE WHEN is_valid AND octet_length(content) < ${MAX_CONTENT_BYTES} THEN write_order ELSE ${buildAbortSql('saga')} END,
        content
      FROM (
        SELECT saga, step, is_valid, write_order,
          concat(${pg.escapeLiteral(buildReceiptPrefix(dml))}, ${imagesSql}'}],"rowCount":1,"rows":[', output_row,
            '],"history":[{"patch":', patch, ',"previous":{', ${history.previousOfRow}, '}}]}') AS content
        FROM written OFFSET 0) result)
    SELECT saga, step, write_order, output_row`;
  return { ...createStatementForm(table, command.kind, sql, 'FROM written'), output: dml.output };
}

/**
 * Defines `changed` for inserts. RETURNING cannot refer to `input`, so its rows are matched by position. PostgreSQL
 * does not document that order, so `is_valid` checks that each row has the values of its step. The rows do not
 * depend on each other, so they get one write order, which lets a saga undo them together.
 */
function buildInsertCtes(table: Table, row: Record<string, Json>, dml: Dml): string {
  const columns = Object.keys(row).map((name) => getColumn(table, name));
  const valueChecks = columns.map((column, index) => {
    const storedText = buildTextSql(column, `c${dml.output.columns.indexOf(column.name)}`);
    const inputText = buildTextSql(column, `value${index}::${column.declaredType}`);
    return `${storedText} COLLATE "C" IS NOT DISTINCT FROM ${inputText}`;
  });
  const columnList = columns.length > 0 ? `(${columns.map(({ sql }) => sql).join(', ')})` : '';
  return `inserted AS (
      INSERT INTO ${table.sql} AS t ${columnList}
      SELECT ${columns.map((_column, index) => `value${index}`).join(', ')} FROM input ORDER BY ordinal
      RETURNING ${dml.returningSql}, ${WRITE_ORDER_SQL} AS row_order),
    changed AS (
      SELECT numbered.*, saga, step, patch, ${valueChecks.join(' AND ') || 'true'} AS is_valid
      FROM (SELECT *, row_number() OVER () AS ordinal, max(row_order) OVER () AS write_order FROM inserted)
        numbered JOIN input USING (ordinal))`;
}

/** Defines `changed` for updates or deletes. A row of an inheritance child that was added since is not valid. */
function buildChangeCte(table: Table, { kind }: TableCommand, { set, where }: Clauses, dml: Dml): string {
  const returningSql = `RETURNING ${dml.returningSql}, ${WRITE_ORDER_SQL} AS write_order,
    input.saga, input.step, input.patch, t.tableoid = ${table.oid} AS is_valid`;
  if (kind === 'delete') return `changed AS (DELETE FROM ${table.sql} t USING input WHERE ${where} ${returningSql})`;
  const { columnsSql, keyConditionSql } = dml.images!;
  return `changed AS (
      UPDATE ${table.sql} t SET ${set}
      FROM input, LATERAL (SELECT ${columnsSql} FROM ${table.sql} t WHERE ${where} FOR NO KEY UPDATE) locked
      WHERE ${keyConditionSql} AND (${where}) IS TRUE ${returningSql})`;
}
