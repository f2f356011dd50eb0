import type { AttemptContext } from '#connector';
import { getColumn } from '../../base/commands.ts';
import { AttemptAbortedError } from '../../base/errors.ts';
import { TOMBSTONE_STATE } from '../../base/receipts.ts';
import type { Receipt } from '../database.ts';
import { amendInsertReceipts, groupInserts, type InsertGroup } from '../own-inserts.ts';
import { type RowImage, projectRows } from '../receipt-content.ts';
import { buildRowImageSql, buildSavedImagesSql, SET_EXACT_TEXT_SQL } from './images.ts';
import { type PostgresReceipts, TRANSACTION_ID_SQL } from './receipts.ts';
import type { PostgresSession } from './session.ts';
import { buildKeyCondition, PostgresStoredTable } from './stored-table.ts';
import { buildOnlyTableSql, type Table, type TableCache } from './tables.ts';

type TrackedInsert = InsertGroup & { readonly table: Table };

/**
 * Updates the receipts of a saga's inserts when this transaction changes the inserted rows through raw SQL or triggers,
 * so that undoing the inserts does not report a concurrent change. It takes no locks. A cursor opened before the change
 * still returns each row's old version afterwards, and that version's `xmax` identifies the transaction that replaced
 * it. If that is this transaction, no other transaction changed the row in between.
 */
export class SagaInsertTracker {
  private readonly trackedInserts: TrackedInsert[] = [];
  private isTracking = false;

  constructor(
    private readonly session: PostgresSession,
    private readonly tables: TableCache,
    private readonly receipts: PostgresReceipts,
    private readonly attempt: AttemptContext,
  ) {}

  /**
   * Opens the cursors. Must be called before the first statement that can change inserted rows. Further calls do
   * nothing.
   */
  async startTracking(): Promise<void> {
    if (this.isTracking) return;
    this.isTracking = true;
    for (const group of groupInserts(await this.receipts.listSmallInserts(this.session, this.attempt))) {
      try {
        const table = await this.tables.load(this.session, group.change.table);
        this.openCursor({ ...group, table });
      } catch (error) {
        // The table or one of its columns was dropped. The undo reports that.
        if (!(error instanceof AttemptAbortedError)) throw error;
      }
    }
  }

  /**
   * Updates the receipts of the changed rows. Must be called last, because it changes settings that triggers would see.
   */
  async updateReceipts(): Promise<void> {
    for (const [cursorIndex, trackedInsert] of this.trackedInserts.entries()) {
      this.session.queue('SET CONSTRAINTS ALL IMMEDIATE', `SELECT ${SET_EXACT_TEXT_SQL}`);
      const { rows } = await this.session.query({ text: `FETCH ALL FROM kiwi_tracked_${cursorIndex}` });
      const replacedRows = rows.map(([rowIndex, image]) => ({
        rowIndex: Number(rowIndex),
        oldImage: JSON.parse(image ?? '') as RowImage,
      }));
      if (replacedRows.length > 0) await this.amendReceipts(trackedInsert, replacedRows);
    }
  }

  private openCursor(trackedInsert: TrackedInsert): void {
    const { table, change } = trackedInsert;
    const image = buildRowImageSql(
      change.columns.map((name) => getColumn(table, name)),
      't',
    );
    this.session.queue({
      text: `DECLARE kiwi_tracked_${this.trackedInserts.length} NO SCROLL CURSOR FOR
        SELECT saved.ordinal - 1, to_json(${image})
        FROM ${buildSavedImagesSql('$1')} JOIN ${buildOnlyTableSql(table)} t ON ${buildKeyCondition(table, { key: change.key, columns: change.key })}
        WHERE t.xmax::text = (SELECT ${TRANSACTION_ID_SQL})`,
      values: [JSON.stringify(projectRows(change.rows, change.columns, change.key))],
    });
    this.trackedInserts.push(trackedInsert);
  }

  private async amendReceipts(
    { table, change, origins }: TrackedInsert,
    replacedRows: { rowIndex: number; oldImage: RowImage }[],
  ): Promise<void> {
    const rows = replacedRows.map(({ oldImage }) => oldImage);
    const comparison = await new PostgresStoredTable(this.session, this.tables, table).reread({ ...change, rows });
    const claimReceipt = (stepIndex: number): Promise<Receipt> =>
      this.receipts.claim(this.session, { ...this.attempt, step: stepIndex }, TOMBSTONE_STATE);
    const before = { change: { ...change, rows }, origins: replacedRows.map(({ rowIndex }) => origins[rowIndex]!) };
    for (const [stepIndex, content] of await amendInsertReceipts(before, comparison, claimReceipt)) {
      this.session.queue(this.receipts.buildRecordStatement({ ...this.attempt, step: stepIndex }, content));
    }
  }
}
