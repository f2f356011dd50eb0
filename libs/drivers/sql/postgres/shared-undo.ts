// Undoes single-row inserts and updates in shared statements. It applies only if the row has exactly the values that
// the write left, and the row history has no later write. Every other case is left to `../undo`, which reports conflicts.
import type { AttemptContext } from '#connector';
import { getColumn } from '../../base/commands.ts';
import { EMPTY_HISTORY, findLaterWrites, revertHistoryPatch } from '../../base/row-history.ts';
import { listRowIds } from '../history-recorder.ts';
import { listChanges, type RowImage, type TableChange } from '../receipt-content.ts';
import { decodeReceiptContent } from '../receipt-format.ts';
import { formatHistoryRecord, HISTORY_STEP, parseHistoryRecord } from '../row-history-format.ts';
import { createNamedStatement } from './batch.ts';
import { buildRowImageSql, buildSavedValueSql } from './images.ts';
import { buildSmallInsertsSql, IS_UNDOABLE_INSERT_SQL } from './receipts.ts';
import { buildSaveRecordsSql } from './row-history.ts';
import type { PostgresSession } from './session.ts';
import {
  buildInputSql,
  commitSharedSteps,
  createStatementForm,
  encodeInput,
  MAX_SHARED_LENGTH,
  SET_SHARED_SETTINGS,
  type SharedStep,
  type StatementForm,
} from './shared-statement.ts';
import { buildKeyCondition } from './stored-table.ts';
import { StatementCache } from './statement-cache.ts';
import { buildAbortSql, buildOnlyTableSql, type Table, type TableCache } from './tables.ts';

const INPUT_COLUMNS = [
  { name: 'receipt_version', type: 'xid' },
  { name: 'written_image', type: 'jsonb' },
  /** The row to restore. For an insert, only its key is used. */
  { name: 'image', type: 'jsonb' },
  { name: 'row_id', type: 'uuid' },
  { name: 'history', type: 'jsonb' },
  /** Null if the write did not change the row history. */
  { name: 'reverted_history', type: 'text' },
];

export class SharedUndo {
  private readonly selectReceipts;
  private readonly formCache = new StatementCache<StatementForm>();

  constructor(
    private readonly receiptsTable: string,
    private readonly tables: TableCache,
  ) {
    this.selectReceipts = createNamedStatement(buildSelectReceiptsSql(receiptsTable));
  }

  /**
   * Reads the receipts of `attempts` without locks, and then commits the undos for which nothing has changed since.
   * Returns true for each of those.
   */
  async commitUndos(session: PostgresSession, attempts: readonly AttemptContext[]): Promise<(true | undefined)[]> {
    session.queue(SET_SHARED_SETTINGS);
    const values = encodeInput(attempts.map((attempt) => ({ attempt, values: [] })));
    const { rows } = await session.query({ ...this.selectReceipts, values });
    const undos = rows.flatMap(([ordinal, ...row]) => this.toSharedUndo(attempts[Number(ordinal) - 1]!, row) ?? []);
    if (undos.length === 0) return [];
    const undoneAttempts = new Set((await commitSharedSteps(session, undos)).keys().map(({ attempt }) => attempt));
    return attempts.map((attempt) => undoneAttempts.has(attempt) || undefined);
  }

  private toSharedUndo(attempt: AttemptContext, receiptRow: RowImage): SharedStep | undefined {
    const [receiptVersion = null, contentJson, historyJson, insertedTablesJson] = receiptRow;
    const content = decodeReceiptContent(contentJson!);
    const [change, ...otherChanges] = listChanges(content) ?? [];
    if (change?.rows.length !== 1 || otherChanges.length > 0) return undefined;
    if (content.sideEffects || content.history?.length !== 1) return undefined;
    const table = this.tables.getCached(change.table);
    if (!table || !canShareUndo(table, change)) return undefined;
    // Reverting a row that the saga inserted may have to amend the insert's receipt, as `SagaInsertTracker` does.
    if (change.kind === 'update' && this.mayIncludeTable(insertedTablesJson, table)) return undefined;

    const [, rowId] = listRowIds(change)[0]!;
    const { patch, previous } = content.history[0]!;
    const [currentRecord, previousRecord] = [parseHistoryRecord(historyJson), previous[rowId] ?? EMPTY_HISTORY];
    if (findLaterWrites(change, attempt.saga, currentRecord, previousRecord)) return undefined;
    const hasPatch = Object.keys(patch).length > 0 && rowId in previous;
    const values = [
      receiptVersion,
      JSON.stringify(change.rows[0]),
      JSON.stringify((change.before ?? change.rows)[0]),
      rowId,
      JSON.stringify(currentRecord),
      hasPatch ? formatHistoryRecord(revertHistoryPatch(currentRecord, previousRecord, patch)) : null,
    ];
    return { form: this.getForm(table, change), attempt, rowKey: rowId, values };
  }

  /** Whether one of the tables that `tableNamesJson` lists may be `table`, or have it as a partition. */
  private mayIncludeTable(tableNamesJson: string | null | undefined, { oid }: Table): boolean {
    if (!tableNamesJson) return true;
    const tableNames = JSON.parse(tableNamesJson) as string[];
    return tableNames.some((name) => this.tables.getCached(name)?.memberOids.includes(oid) ?? true);
  }

  private getForm(table: Table, change: TableChange): StatementForm {
    const forms = this.formCache.getStatements(table);
    return forms.getOrInsertComputed(JSON.stringify([change.key, change.columns, change.set]), () =>
      createStatementForm(
        table,
        change.kind === 'insert' ? 'delete' : 'update',
        buildSharedUndoSql(this.receiptsTable, table, change),
      ),
    );
  }
}

/** Whether undoing `change` affects only its own row, in a table that has the columns and the key that it saved. */
function canShareUndo(table: Table, { kind, key, columns, set = [] }: TableChange): boolean {
  if (table.kind !== 'r' || table.hasTriggers || table.inheritanceChildren.length > 0) return false;
  if (!table.hasStandardSettings || !table.privileges.includes('select')) return false;
  const hasColumns = columns.every((name) => table.columns.some((column) => column.name === name));
  if (!hasColumns || !table.keys.some((uniqueKey) => uniqueKey.every((name) => key.includes(name)))) return false;
  if (kind === 'insert')
    return columns.length === table.columns.length && table.references.every(({ onDelete }) => 'ar'.includes(onDelete));
  return (
    kind === 'update' &&
    set.length > 0 &&
    set.every((name) => !key.includes(name) && !table.referencedColumns.includes(name)) &&
    table.references.every(({ onUpdate }) => 'ar'.includes(onUpdate))
  );
}

/**
 * Returns the query for each small receipt that is not undone: its `ordinal`, its version, its content, the history
 * record that it names and, unless it is that of an insert, the tables that its saga has inserted into.
 */
function buildSelectReceiptsSql(receiptsTable: string): string {
  return `SELECT ordinal, receipt.xmin, receipt.content,
      (SELECT content FROM ${receiptsTable} WHERE step = ${HISTORY_STEP}
        AND saga = (SELECT json_object_keys(receipt.content::json #> '{history,0,previous}')::uuid LIMIT 1)),
      CASE WHEN NOT ${IS_UNDOABLE_INSERT_SQL} THEN to_json(ARRAY(
        SELECT content::json #>> '{changes,0,table}'
        FROM (${buildSmallInsertsSql(receiptsTable, 'input.saga', 'input.step')}) inserts)) END
    FROM (${buildInputSql([])}) input, LATERAL (
      SELECT xmin, content FROM ${receiptsTable} WHERE saga = input.saga AND step = input.step AND state = 'applied'
        AND octet_length(content) < ${MAX_SHARED_LENGTH} OFFSET 0) receipt`;
}

/**
 * Returns the statement that undoes each step whose receipt, row and history record are unchanged. The row and the
 * record are read in the statement's snapshot. A transaction that changes the record also replaces the row's version,
 * so requiring the same `xmin` under the row's lock excludes every change after the snapshot.
 */
function buildSharedUndoSql(receiptsTable: string, table: Table, change: TableChange): string {
  const columns = change.columns.map((name) => getColumn(table, name));
  const imageSql = `to_jsonb(${buildRowImageSql(columns, 't')})`;
  const keyCondition = buildKeyCondition(table, change);
  const assignments = columns.flatMap((column, index) =>
    change.set?.includes(column.name) ? [`${column.sql} = ${buildSavedValueSql(column, index)}`] : [],
  );
  const isInsert = change.kind === 'insert';
  const targetSql = isInsert ? buildOnlyTableSql(table) : table.sql;
  return `WITH input AS MATERIALIZED (${buildInputSql(INPUT_COLUMNS)}),
    checked AS MATERIALIZED (
      SELECT saved.*, (SELECT CASE WHEN ${imageSql} = saved.written_image THEN t.xmin END
        FROM ${targetSql} t WHERE ${keyCondition}) AS row_version
      FROM input saved, LATERAL (SELECT FROM ${receiptsTable}
        WHERE saga = saved.saga AND step = saved.step AND xmin = saved.receipt_version FOR UPDATE) receipt
      WHERE saved.history = coalesce(
        (SELECT content::jsonb -> 'current' FROM ${receiptsTable} WHERE saga = saved.row_id AND step = ${HISTORY_STEP}), '{}')),
    undone AS (
      ${isInsert ? `DELETE FROM ${targetSql} t USING` : `UPDATE ${targetSql} t SET ${assignments.join(', ')} FROM`} checked saved
      WHERE ${keyCondition} AND (t.xmin = saved.row_version) IS TRUE
      RETURNING saved.saga, saved.step, saved.row_id, saved.reverted_history, ${imageSql} = saved.image AS is_restored),
    history AS (${buildSaveRecordsSql(receiptsTable, 'row_id', 'reverted_history', 'undone WHERE reverted_history IS NOT NULL')})
    UPDATE ${receiptsTable} receipt SET state = CASE WHEN is_restored THEN 'undone' ELSE ${buildAbortSql('undone.saga')}::text END
    FROM undone WHERE receipt.saga = undone.saga AND receipt.step = undone.step
    RETURNING receipt.saga, receipt.step`;
}
