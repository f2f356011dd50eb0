import type { AttemptContext } from '#connector';
import { isTableCommand, type TableCommand, type UpsertCommand, type UserCommand } from '../../base/commands.ts';
import { SourceError } from '../../base/errors.ts';
import type { ReceiptState } from '../../base/receipts.ts';
import type { ExistingRows, Receipt, StoredTable, Transaction } from '../database.ts';
import { mergeInsertChanges } from '../own-inserts.ts';
import type { TableChange, ReceiptContent } from '../receipt-content.ts';
import { createNamedStatement } from './batch.ts';
import { lockExistingRows } from './existing-rows.ts';
import { SagaInsertTracker } from './saga-insert-tracker.ts';
import { WRITE_ORDER_SQL, type PostgresReceipts } from './receipts.ts';
import { PostgresRowHistory } from './row-history.ts';
import type { PostgresSession } from './session.ts';
import { reinsertRows, PostgresStoredTable } from './stored-table.ts';
import { PostgresTableWriter } from './table-writer.ts';
import type { Table, TableCache } from './tables.ts';
import { PostgresTriggerCatalog } from './trigger-catalog.ts';
import type { PostgresType } from './types.ts';
import { PostgresUserSqlRunner } from './user-sql.ts';

/** The state that all connections to a database share. */
export interface DatabaseContext {
  readonly tables: TableCache;
  readonly types: Map<number, PostgresType>;
  readonly maxUndoRows: number;
}

const SELECT_WRITE_ORDER = createNamedStatement(`SELECT ${WRITE_ORDER_SQL}`);
const CHECK_CONSTRAINTS = { text: 'SET CONSTRAINTS ALL IMMEDIATE' };

/**
 * Raised when user SQL alters a table that a `SagaInsertTracker` cursor has open, or closes the cursor. The retry opens
 * no cursor.
 */
const CURSOR_ERROR_CODES = ['55006', '34000'];
const untrackableAttempts = new WeakSet<AttemptContext>();

export class PostgresTransaction implements Transaction {
  readonly triggerCatalog: PostgresTriggerCatalog;
  readonly rowHistory?: PostgresRowHistory;
  private attempt?: AttemptContext;
  /** True if no table that the undo has opened has triggers, cascades or deferrable constraints. */
  private canSkipConstraintCheck?: boolean;
  private insertTracker?: SagaInsertTracker;

  constructor(
    private readonly session: PostgresSession,
    private readonly context: DatabaseContext,
    private readonly optionalReceipts: PostgresReceipts | undefined,
  ) {
    this.triggerCatalog = new PostgresTriggerCatalog(session, context.tables, { isInTransaction: true });
    this.rowHistory = optionalReceipts && new PostgresRowHistory(session, optionalReceipts.table);
  }

  claimReceipt(attempt: AttemptContext, state: ReceiptState): Promise<Receipt> {
    return this.receipts.claim(this.session, attempt, state);
  }

  saveReceipt(attempt: AttemptContext, content: ReceiptContent, order?: number): void {
    this.session.queue(this.receipts.buildRecordStatement(attempt, content, order));
  }

  markUndone(attempt: AttemptContext): void {
    this.session.queue(this.receipts.buildMarkUndoneStatement(attempt));
  }

  async trackOwnInserts<T>(attempt: AttemptContext, operation: () => Promise<T>): Promise<T> {
    this.attempt = attempt;
    if (!this.optionalReceipts || untrackableAttempts.has(attempt)) return operation();
    const insertTracker = (this.insertTracker = new SagaInsertTracker(
      this.session,
      this.context.tables,
      this.optionalReceipts,
      attempt,
    ));
    try {
      const result = await operation();
      await insertTracker.updateReceipts();
      return result;
    } catch (error) {
      if (!(error instanceof SourceError) || !CURSOR_ERROR_CODES.includes(error.code ?? '')) throw error;
      untrackableAttempts.add(attempt);
      throw new SourceError('transient', error.message);
    }
  }

  async listOwnInserts(): Promise<TableChange[]> {
    const receipts = this.attempt && (await this.optionalReceipts?.listSmallInserts(this.session, this.attempt));
    return mergeInsertChanges(receipts ?? []);
  }

  async lockTable({ table, kind }: TableCommand): Promise<void> {
    await this.context.tables.lock(this.session, table.sourceName, { toDelete: kind === 'delete' });
  }

  async lockExistingRows(command: UpsertCommand): Promise<ExistingRows> {
    return lockExistingRows(
      this.session,
      await this.context.tables.lock(this.session, command.table.sourceName),
      command,
    );
  }

  async runCommand(command: TableCommand | UserCommand): Promise<ReceiptContent> {
    await this.insertTracker?.startTracking();
    const { tables, types, maxUndoRows } = this.context;
    if (!isTableCommand(command)) return new PostgresUserSqlRunner(this.session, types).run(command);
    return new PostgresTableWriter(this.session, tables, maxUndoRows).run(command);
  }

  async checkConstraints(): Promise<void> {
    if (!this.canSkipConstraintCheck) await this.session.query(CHECK_CONSTRAINTS);
  }

  async allocateCommitOrder(): Promise<number> {
    // A deferred trigger may lock more rows.
    this.session.queue(CHECK_CONSTRAINTS);
    return Number(await this.session.queryValue(SELECT_WRITE_ORDER));
  }

  async openTable(change: TableChange): Promise<StoredTable> {
    const { tables } = this.context;
    const table = await tables.lock(this.session, change.table, { toDelete: change.kind === 'insert' });
    const changesOtherRows = table.hasTriggers || table.references.length > 0;
    this.canSkipConstraintCheck =
      this.canSkipConstraintCheck !== false && !changesOtherRows && !table.hasDeferrableConstraints;
    if (change.kind !== 'insert' || changesOtherRows) await this.insertTracker?.startTracking();
    const { attempt, optionalReceipts: receipts } = this;
    return new PostgresStoredTable(
      this.session,
      tables,
      table,
      attempt && receipts && (() => receipts.loadInsertTransactions(this.session, attempt)),
    );
  }

  async reinsertRows(changes: readonly TableChange[]): Promise<number[]> {
    const tableChanges: [Table, TableChange][] = [];
    for (const change of changes)
      tableChanges.push([await this.context.tables.lock(this.session, change.table), change]);
    return reinsertRows(this.session, tableChanges);
  }

  async runInSavepoint(operation: () => Promise<boolean>): Promise<void> {
    await this.session.query({ text: 'SAVEPOINT kiwi_nested' });
    try {
      if (await operation()) return this.session.queue('RELEASE kiwi_nested');
    } catch (error) {
      if (!(error instanceof SourceError) || !error.isPermanent) throw error;
    }
    await this.session.rollBackTo('kiwi_nested');
    this.session.queue('RELEASE kiwi_nested');
  }

  private get receipts(): PostgresReceipts {
    if (!this.optionalReceipts) throw new Error('Receipts are disabled for this source.');
    return this.optionalReceipts;
  }
}
