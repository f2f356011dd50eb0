import { getColumn, type TableCommand } from '../../base/commands.ts';
import { createStepFailure, SourceError, createUndoLimitError } from '../../base/errors.ts';
import { MAX_OUTPUT_ROWS } from '../../base/limits.ts';
import { buildDeleteChanges, createForeignKeyResetError } from '../cascade.ts';
import { createNonUniqueKeyError } from '../keys.ts';
import { type TableChange, type RowImage, projectRows, type ReceiptContent } from '../receipt-content.ts';
import type { Statement } from './batch.ts';
import { lockRows, type CascadeRows, lockCascadeRows, findTablesResetByUpdate } from './cascade.ts';
import { buildDml, buildClauses, resolveKey, Parameters, buildDmlSql, buildWhereSql } from './dml.ts';
import {
  parseExactTextResult,
  buildExactTextSelect,
  buildJsonArraySql,
  buildTextSql,
  SET_EXACT_TEXT_SQL,
} from './images.ts';
import { TRANSACTION_ID_SQL } from './receipts.ts';
import type { PostgresSession } from './session.ts';
import { PostgresStoredTable } from './stored-table.ts';
import type { Table, TableCache } from './tables.ts';
import { assertUndoable } from './undo-blockers.ts';

/**
 * Runs an insert, update or delete in a multi-statement transaction, which can also record the effects of cascades and
 * triggers.
 */
export class PostgresTableWriter {
  constructor(
    private readonly session: PostgresSession,
    private readonly tables: TableCache,
    private readonly maxUndoRows: number,
  ) {}

  async run(command: TableCommand): Promise<ReceiptContent> {
    const { kind, undoable, table: schema } = command;
    const table = await this.tables.lock(this.session, schema.sourceName, { toDelete: kind === 'delete' });
    if (!undoable)
      return table.ruleEvents.includes(kind) ? this.executeWithRule(table, command) : this.execute(table, command);
    assertUndoable(table, kind);
    if (!'rp'.includes(table.kind) && kind !== 'update') {
      throw createStepFailure(
        `${table.sql} is a view or foreign table and may expose only part of each row, so this ${kind} could not be undone. Set compensationSql on the step.`,
      );
    }
    if (command.kind === 'delete') return this.executeDelete(table, command);
    if (command.kind === 'update') await this.lockForUpdate(table, command);
    const content = await this.execute(table, command);
    const [recordedChange] = content.changes ?? [];
    if (!recordedChange) return content;
    const change = { rows: content.rows, ...recordedChange };
    assertKeysNotReused(change);
    const isReturningAccurate = resolveKey(table, schema.key).isEnforced && !table.hasAfterTriggers;
    return isReturningAccurate ? content : { ...content, changes: [await this.rereadChange(table, change)] };
  }

  private async execute(table: Table, command: TableCommand): Promise<ReceiptContent> {
    const dml = buildDml(table, command, this.maxUndoRows);
    const images = dml.images
      ? [
          `SELECT ${buildJsonArraySql(dml.images.afterSql)} FROM written`,
          `SELECT ${buildJsonArraySql(dml.images.beforeSql)} FROM written`,
          'SELECT count(*) FROM locked',
        ]
      : [];
    const { rows } = await this.session.query({
      text: `${dml.withClause} ${buildExactTextSelect('SELECT count(*) FROM written', dml.outputRowsSql, ...images)}`,
      values: dml.values,
    });
    const [rowCount, output, after, before, lockedCount] = parseExactTextResult(rows).map((json): unknown =>
      JSON.parse(json),
    ) as [number, RowImage[], RowImage[]?, RowImage[]?, number?];
    if (command.undoable && rowCount > this.maxUndoRows) throw createUndoLimitError(this.maxUndoRows);
    const { key, isEnforced } = resolveKey(table, command.table.key);
    if (!isEnforced && rowCount < (lockedCount ?? 0)) throw createNonUniqueKeyError(table, key);
    const changes = dml.change && [after ? { ...dml.change, rows: after, before } : dml.change];
    const content = { ...dml.output, rowCount, rows: output, changes };
    if (command.kind !== 'insert') return content;
    if (command.undoable && table.inheritanceChildren.length > 0 && rowCount < command.rows.length) {
      throw createStepFailure(
        `A trigger of ${table.sql} redirects the rows to another table, so the step could not be undone.`,
      );
    }
    const transactionId = await this.session.queryValue({ text: `SELECT ${TRANSACTION_ID_SQL}` });
    return { ...content, insertOrigin: { table: table.sql, transactionId: transactionId ?? '' } };
  }

  /**
   * Runs the command without a CTE, because PostgreSQL does not apply every kind of rule to a statement inside WITH.
   */
  private async executeWithRule(table: Table, command: TableCommand): Promise<ReceiptContent> {
    const { clauses, values } = buildClauses(table, command);
    const { output } = buildDml(table, command, this.maxUndoRows);
    const textColumnsSql = output.columns
      .map((name) => getColumn(table, name))
      .map((column) => buildTextSql(column, `t.${column.sql}`));
    if (!table.hasStandardSettings) this.session.queue(`SELECT ${SET_EXACT_TEXT_SQL}`);
    const statement = buildDmlSql(table, command, clauses);
    // RETURNING fails on a delete that a rule turns into an update, so its rows are read first.
    const isDelete = command.kind === 'delete';
    const text = isDelete
      ? `SELECT ${textColumnsSql.join(', ')} FROM ${table.sql} t WHERE ${clauses.where} ${table.kind === 'v' ? '' : 'FOR UPDATE'}`
      : `${statement} RETURNING ${textColumnsSql.join(', ')}`;
    const { rows, returnedRowCount } = await this.session.query({ text, values });
    if (isDelete) await this.session.query({ text: statement, values });
    return { ...output, rows, rowCount: returnedRowCount };
  }

  private async lockForUpdate(table: Table, command: TableCommand & { kind: 'update' }): Promise<void> {
    const where = buildFilter(table, command);
    const rows = `SELECT FROM ${table.sql} t WHERE ${where.text} LIMIT ${this.maxUndoRows + 1} FOR NO KEY UPDATE`;
    const count = await this.session.queryValue({
      text: `SELECT count(*) FROM (${rows}) locked`,
      values: where.values,
    });
    if (Number(count) > this.maxUndoRows) throw createUndoLimitError(this.maxUndoRows);
    const updatedColumns = command.set.map(({ column }) => column);
    const [resetTable] = await findTablesResetByUpdate(this.session, this.tables, table, updatedColumns, where);
    if (resetTable) throw createForeignKeyResetError(resetTable);
  }

  private async executeDelete(table: Table, command: TableCommand & { kind: 'delete' }): Promise<ReceiptContent> {
    const { session, tables, maxUndoRows } = this;
    const roots: CascadeRows[] = [];
    for (const name of [table.sql, ...table.inheritanceChildren]) {
      const member = name === table.sql ? table : await tables.lock(session, name);
      roots.push({ table: member, rows: await lockRows(session, member, buildFilter(member, command), maxUndoRows) });
    }
    const cascadeRows = await lockCascadeRows(session, tables, roots, maxUndoRows);
    for (const { table: member, resetColumns } of cascadeRows) {
      if (!resetColumns) assertUndoable(member, 'delete');
    }
    const getKeyColumns = (member: Table): readonly string[] =>
      resolveKey(member, member === table ? command.table.key : []).key;
    const plannedChanges = buildDeleteChanges(cascadeRows, getKeyColumns, maxUndoRows);

    const content = await this.execute(table, { ...command, undoable: false });
    const lockedCount = roots.reduce((count, { rows }) => count + rows.length, 0);
    if (content.rowCount > lockedCount)
      throw new SourceError('transient', `Concurrent transactions added rows to ${table.sql} that match the filter.`);
    if (content.rowCount < lockedCount)
      throw createStepFailure(
        `A trigger of ${table.sql} prevents rows from being deleted, so the step could not be undone.`,
      );
    const changes: TableChange[] = [];
    for (const change of plannedChanges) {
      const member = await tables.load(session, change.table);
      if (change.kind === 'update') changes.push(await this.rereadChange(member, change));
      // In a table without a unique key, another row with the same key values is not a conflict.
      else
        changes.push(
          member.keys.length === 0 && (await this.isKeyInUse(member, change)) ? { ...change, key: [] } : change,
        );
    }
    return { ...content, rows: content.rows.slice(0, MAX_OUTPUT_ROWS), changes };
  }

  private async isKeyInUse(table: Table, change: TableChange): Promise<boolean> {
    if (change.key.length === 0) return false;
    const { matchCounts } = await new PostgresStoredTable(this.session, this.tables, table).reread(change);
    return matchCounts.some((count) => count > 0);
  }

  /**
   * Returns `change` with its rows as stored after all triggers. Throws if the key does not identify exactly one row.
   */
  private async rereadChange(table: Table, change: TableChange): Promise<TableChange> {
    this.session.queue('SET CONSTRAINTS ALL IMMEDIATE');
    const { matchCounts, differences } = await new PostgresStoredTable(this.session, this.tables, table).reread(change);
    if (matchCounts.some((count) => count !== 1)) throw createNonUniqueKeyError(table, change.key);
    const rows = [...change.rows];
    for (const { row, current } of differences) rows[row] = current;
    return { ...change, rows };
  }
}

function buildFilter(table: Table, { where }: TableCommand & { kind: 'update' | 'delete' }): Statement {
  const parameters = new Parameters();
  return { text: buildWhereSql(table, where, parameters), values: parameters.values };
}

/**
 * Throws if an update gives a row another row's old key. Uniqueness is checked row by row, so the undo could not
 * restore the keys.
 */
function assertKeysNotReused({ table, key, columns, rows, before, set }: TableChange): void {
  if (!before || !set?.some((name) => key.includes(name))) return;
  const serializeKeys = (images: readonly RowImage[]): string[] =>
    projectRows(images, columns, key).map((values) => JSON.stringify(values));
  const oldKeys = serializeKeys(before);
  const oldKeySet = new Set(oldKeys);
  if (serializeKeys(rows).some((newKey, rowIndex) => newKey !== oldKeys[rowIndex] && oldKeySet.has(newKey))) {
    throw createStepFailure(
      `The update gives a row of ${table} the key that another row had, which could not be undone.`,
    );
  }
}
