import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import type { RowHistory } from '../../base/row-history.ts';
import type { RowHistoryTable } from '../database.ts';
import {
  formatHistoryRecord,
  HISTORY_STATE,
  HISTORY_STEP,
  MAX_ROW_ID,
  parseHistoryRecord,
  PRUNE_BATCH_SIZE,
} from '../row-history-format.ts';
import type { RowImage } from '../receipt-content.ts';
import type { Session } from './dialect.ts';
import { splitIntoChunks } from './table-sql.ts';

/** Reads and writes the history records in the receipts table. */
export class MultiStatementRowHistory implements RowHistoryTable {
  constructor(private readonly session: Session) {}

  async lockRecords(rowIds: readonly string[]): Promise<Map<string, RowHistory>> {
    const records = new Map<string, RowHistory>();
    for (const chunk of splitIntoChunks(rowIds.toSorted().map((id) => [id]))) {
      const query = { list: 'saga, content', table: RECEIPTS_TABLE, where: this.buildIdCondition(chunk) };
      for (const [id, content] of await this.session.queryRows(
        this.session.dialect.statements.buildLockingSelect(query),
      )) {
        records.set(id!, parseHistoryRecord(content));
      }
    }
    return records;
  }

  async saveRecords(
    records: ReadonlyMap<string, RowHistory>,
    existingRecords: ReadonlyMap<string, RowHistory>,
  ): Promise<void> {
    const { dialect } = this.session;
    const rows = [...records].map(([id, record]) => [id, formatHistoryRecord(record)]);
    for (const chunk of splitIntoChunks(rows.filter(([id]) => existingRecords.has(id!)))) {
      const cases = chunk.map(([id, content]) => `WHEN ${dialect.quoteText(id!)} THEN ${dialect.quoteText(content!)}`);
      await this.session.query(`UPDATE ${RECEIPTS_TABLE} SET created_at = ${dialect.undo.buildPastTimeSql(0)},
        content = CASE saga ${cases.join(' ')} END WHERE ${this.buildIdCondition(chunk)}`);
    }
    for (const chunk of splitIntoChunks(rows.filter(([id]) => !existingRecords.has(id!)))) {
      const tuples = chunk.map(
        ([id, content]) =>
          `(${dialect.quoteText(id!)}, ${HISTORY_STEP}, '${HISTORY_STATE}', ${dialect.quoteText(content!)})`,
      );
      await this.session.query(
        `INSERT INTO ${RECEIPTS_TABLE} (saga, step, state, content) VALUES ${tuples.join(', ')}`,
      );
    }
  }

  async pruneRecords(minAgeMs: number, cursor: string): Promise<string | undefined> {
    const { dialect } = this.session;
    const isAfterCursor = `saga > ${dialect.quoteText(cursor)}`;
    const query = {
      list: 'saga',
      table: RECEIPTS_TABLE,
      where: `${isAfterCursor} AND saga <= ${dialect.quoteText(MAX_ROW_ID)} ORDER BY saga`,
      limit: PRUNE_BATCH_SIZE,
    };
    const batch = await this.session.queryRows(dialect.statements.buildLockingSelect(query));
    const lastId = batch.at(-1)?.[0];
    if (!lastId) return undefined;
    await this.session
      .query(`DELETE FROM ${RECEIPTS_TABLE} WHERE ${isAfterCursor} AND saga <= ${dialect.quoteText(lastId)}
      AND step = ${HISTORY_STEP} AND created_at < ${dialect.undo.buildPastTimeSql(Math.ceil(minAgeMs / 1000))}`);
    return batch.length === PRUNE_BATCH_SIZE ? lastId : undefined;
  }

  private buildIdCondition(rows: readonly RowImage[]): string {
    return `saga IN (${rows.map(([id]) => this.session.dialect.quoteText(id!)).join(', ')}) AND step = ${HISTORY_STEP}`;
  }
}
