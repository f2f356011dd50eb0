import type { AttemptContext } from '#connector';
import { AttemptAbortedError, SourceError } from '../../base/errors.ts';
import { RECEIPTS_TABLE, type ReceiptState } from '../../base/receipts.ts';
import type { Receipt } from '../database.ts';
import {
  serializeReceiptContent,
  MAX_TRACKED_RECEIPT_BYTES,
  MAX_TRACKED_STEPS,
  parseReceiptRow,
  createReceiptsUnavailableError,
} from '../receipt.ts';
import { decodeReceiptContent } from '../receipt-format.ts';
import type { ReceiptContent } from '../receipt-content.ts';
import type { Session } from './dialect.ts';

/**
 * Creates the receipts table if it is missing. Throws `RECEIPTS_UNAVAILABLE`, with the SQL for a DBA, if it cannot be
 * used or created.
 */
export async function prepareReceipts(session: Session, sourceName: string): Promise<void> {
  const { dialect } = session;
  const { createSql } = dialect.receipts;
  let cause: string | undefined;
  try {
    const table = (await dialect.listTables(session, [RECEIPTS_TABLE])).find(({ isVisible }) => isVisible);
    if (!table) await session.query(createSql);
    if (table?.readOnlyReason) cause = `it ${table.readOnlyReason}.`;
  } catch (error) {
    if (!(error instanceof SourceError) || error.kind !== 'rejected') throw error;
    cause = error.message;
  }
  const ddl = `${createSql}; and let the source's user select, insert, update and delete in it.`;
  if (cause) throw createReceiptsUnavailableError(sourceName, RECEIPTS_TABLE, cause, ddl);
}

/** Builds and runs the statements on the receipts table. */
export class ReceiptRepository {
  constructor(private readonly session: Session) {}

  async claim(attempt: AttemptContext, state: ReceiptState): Promise<Receipt> {
    const { receipts, statements } = this.session.dialect;
    const { affectedRowCount } = await this.session.query(`INSERT INTO ${RECEIPTS_TABLE} (saga, step, state)
      VALUES (${this.quoteSagaId(attempt)}, ${attempt.step}, '${state}') ${receipts.keepExistingClause}`);
    const [row = []] = await this.session.queryRows(
      statements.buildLockingSelect({
        list: 'state, write_order, content',
        table: RECEIPTS_TABLE,
        where: this.buildKeyCondition(attempt),
      }),
    );
    const receipt = parseReceiptRow(row);
    // An applied receipt without content can only result from a commit in the middle of a step.
    if (affectedRowCount === 0 && receipt.state === 'applied' && !receipt.content) {
      throw new AttemptAbortedError({ kind: 'unknown', message: 'Part of an earlier attempt has committed.' });
    }
    return receipt;
  }

  /**
   * Returns the saga's next commit order. Any earlier write to a row that is now locked has committed, so its receipt
   * is visible.
   */
  async allocateCommitOrder(attempt: AttemptContext): Promise<number> {
    const [[lastOrder] = []] = await this.session.queryRows(
      `SELECT max(write_order) FROM ${this.noWaitTableSql} WHERE saga = ${this.quoteSagaId(attempt)}`,
    );
    return Number(lastOrder) + 1;
  }

  /** Lists the saga's other insert receipts that are not undone, by step index, within the tracking limits. */
  async listInsertReceipts(attempt: AttemptContext): Promise<[number, ReceiptContent][]> {
    const { contentLengthSql = 'length(content)' } = this.session.dialect.receipts;
    const rows = await this.session.queryRows(`SELECT step, content FROM ${this.noWaitTableSql}
      WHERE saga = ${this.quoteSagaId(attempt)} AND step < ${MAX_TRACKED_STEPS} AND step <> ${attempt.step} AND state = 'applied'
        AND ${contentLengthSql} < ${MAX_TRACKED_RECEIPT_BYTES} AND content LIKE '%"kind":"insert"%' ORDER BY step`);
    return rows.map(([step, content]) => [Number(step), decodeReceiptContent(content ?? '')]);
  }

  buildSaveSql(attempt: AttemptContext, content: ReceiptContent, order?: number): string {
    return `UPDATE ${RECEIPTS_TABLE} SET content = ${this.session.dialect.quoteText(serializeReceiptContent(content))},
      write_order = ${order ?? 'write_order'} WHERE ${this.buildKeyCondition(attempt)}`;
  }

  buildMarkUndoneSql(attempt: AttemptContext): string {
    return `UPDATE ${RECEIPTS_TABLE} SET state = 'undone' WHERE ${this.buildKeyCondition(attempt)}`;
  }

  private get noWaitTableSql(): string {
    return `${RECEIPTS_TABLE} ${this.session.dialect.receipts.noWaitHint ?? ''}`;
  }

  private buildKeyCondition(attempt: AttemptContext): string {
    return `saga = ${this.quoteSagaId(attempt)} AND step = ${attempt.step}`;
  }

  private quoteSagaId({ saga }: AttemptContext): string {
    return this.session.dialect.quoteText(saga);
  }
}
