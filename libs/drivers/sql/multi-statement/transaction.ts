import type { AttemptContext } from '#connector';
import { isTableCommand, type TableCommand, type UpsertCommand, type UserCommand } from '../../base/commands.ts';
import { AttemptAbortedError, SourceError } from '../../base/errors.ts';
import { allocateExternalCommitOrder } from '../../base/commit-order.ts';
import { type ReceiptState, TOMBSTONE_STATE } from '../../base/receipts.ts';
import type { ExistingRows, Receipt, DatabaseSettings, StoredTable, Transaction } from '../database.ts';
import { amendInsertReceipts, groupInserts, type InsertGroup, mergeInsertChanges } from '../own-inserts.ts';
import { createConflict } from '../undo/conflict.ts';
import type { TableChange, ReceiptContent } from '../receipt-content.ts';
import type { TransactionPurpose, Session, Table } from './dialect.ts';
import { lockExistingRows } from './existing-rows.ts';
import { ReceiptRepository } from './receipts.ts';
import { MultiStatementRowHistory } from './row-history.ts';
import { StoredRows } from './stored-rows.ts';
import { TableWrite } from './table-write.ts';
import { TableCache } from './tables.ts';
import { MultiStatementTriggerCatalog } from './trigger-catalog.ts';
import { runUserSql } from './user-sql.ts';

export class MultiStatementTransaction implements Transaction {
  /** Statements to run just before the commit. */
  readonly preCommitStatements: string[] = [];
  readonly triggerCatalog: MultiStatementTriggerCatalog;
  readonly rowHistory?: MultiStatementRowHistory;
  private readonly tables: TableCache;
  private readonly receipts: ReceiptRepository;
  /** The attempt whose receipt is claimed. Undefined for a source without receipts. */
  private attempt?: AttemptContext;
  private trackedInserts?: InsertGroup[];
  private readonly undoneChanges: [TableChange, Table][] = [];
  private undoTarget?: { change: TableChange; table: StoredTable };

  constructor(
    private readonly session: Session,
    private readonly purpose: TransactionPurpose,
    private readonly settings: DatabaseSettings,
  ) {
    this.tables = new TableCache(session);
    this.receipts = new ReceiptRepository(session);
    this.triggerCatalog = new MultiStatementTriggerCatalog(this.tables);
    if (settings.keepsReceipts) this.rowHistory = new MultiStatementRowHistory(session);
  }

  claimReceipt(attempt: AttemptContext, state: ReceiptState): Promise<Receipt> {
    this.attempt = attempt;
    return this.receipts.claim(attempt, state);
  }

  saveReceipt(attempt: AttemptContext, content: ReceiptContent, order?: number): void {
    this.preCommitStatements.push(this.receipts.buildSaveSql(attempt, content, order));
  }

  markUndone(attempt: AttemptContext): void {
    this.preCommitStatements.push(this.receipts.buildMarkUndoneSql(attempt));
  }

  async trackOwnInserts<T>(attempt: AttemptContext, operation: () => Promise<T>): Promise<T> {
    const result = await operation();
    const claimReceipt = (stepIndex: number): Promise<Receipt> =>
      this.receipts.claim({ ...attempt, step: stepIndex }, TOMBSTONE_STATE);
    for (const group of this.trackedInserts ?? []) {
      const comparison = await this.runIfTableExists(group.change, (rows) => rows.compareRows(group.change));
      for (const [stepIndex, content] of comparison ? await amendInsertReceipts(group, comparison, claimReceipt) : []) {
        await this.session.query(this.receipts.buildSaveSql({ ...attempt, step: stepIndex }, content));
      }
    }
    return result;
  }

  async listOwnInserts(): Promise<TableChange[]> {
    return mergeInsertChanges(this.attempt ? await this.receipts.listInsertReceipts(this.attempt) : []);
  }

  async lockTable({ table }: TableCommand): Promise<void> {
    await this.tables.getWritableTable(table.sourceName);
  }

  lockExistingRows(command: UpsertCommand): Promise<ExistingRows> {
    return lockExistingRows(this.tables, command);
  }

  async runCommand(command: TableCommand | UserCommand): Promise<ReceiptContent> {
    if (!isTableCommand(command)) {
      await this.lockOwnInserts();
      const content = await runUserSql(this.session, command, this.purpose);
      this.tables.clearTables();
      return content;
    }
    const table = await this.tables.getWritableTable(command.table.sourceName);
    if (table.hasTriggers || command.kind !== 'insert') await this.lockOwnInserts();
    return new TableWrite(this.tables, table, command, this.settings.maxUndoRows).run();
  }

  allocateCommitOrder(attempt: AttemptContext): Promise<number> {
    return this.settings.keepsReceipts
      ? this.receipts.allocateCommitOrder(attempt)
      : allocateExternalCommitOrder(attempt, this.session.deadline);
  }

  async openTable(change: TableChange): Promise<StoredTable> {
    const definition = await this.tables.getWritableTable(change.table);
    this.undoneChanges.push([change, definition]);
    await this.session.runAll(this.session.dialect.undo.listRestoreStatements?.(this.undoneChanges) ?? []);
    const table = new StoredRows(this.tables, definition);
    this.undoTarget ??= { change, table };
    await this.lockOwnInserts();
    return table;
  }

  async reinsertRows(changes: readonly TableChange[]): Promise<number[]> {
    const counts = changes.map(() => 0);
    for (const { changeIndex, rows } of (await this.tables.sortParentsFirst(changes)).batches) {
      const storedRows = new StoredRows(this.tables, await this.tables.getWritableTable(changes[changeIndex]!.table));
      counts[changeIndex]! += await storedRows.reinsertRows({ ...changes[changeIndex]!, rows });
    }
    return counts;
  }

  async runInSavepoint(operation: () => Promise<boolean>): Promise<void> {
    await this.session.query(this.session.dialect.statements.savepoint);
    try {
      if (await operation()) return;
    } catch (error) {
      if (!(error instanceof SourceError) || !error.isPermanent) throw error;
    }
    await this.session.query(this.session.dialect.statements.rollbackToSavepoint);
  }

  /**
   * Converts a constraint violation during an undo to a conflict. A deferred constraint reports it only at the commit.
   */
  translateError(error: unknown): unknown {
    if (!this.undoTarget || !(error instanceof SourceError) || error.kind !== 'constraint') return error;
    const target = { ...this.undoTarget, decode: this.session.dialect.decode };
    return createConflict(target, `The database rejects the undo: ${error.message}`);
  }

  /**
   * Locks and reads the rows that the saga inserted, so that any later change to them is provably this transaction's.
   */
  private async lockOwnInserts(): Promise<void> {
    if (!this.attempt || this.trackedInserts) return;
    this.trackedInserts = [];
    for (const { change, origins } of groupInserts(await this.receipts.listInsertReceipts(this.attempt))) {
      const comparison = await this.runIfTableExists(change, (rows) => rows.compareRows(change));
      if (!comparison) continue;
      for (const { row, current } of comparison.differences) change.rows[row] = current;
      const isPresent = (_item: unknown, rowIndex: number): boolean => comparison.matchCounts[rowIndex] === 1;
      this.trackedInserts.push({
        change: { ...change, rows: change.rows.filter(isPresent) },
        origins: origins.filter(isPresent),
      });
    }
  }

  /**
   * Runs `operation` on the table of a change. Returns undefined if the table or a column no longer exists, which the
   * undo reports.
   */
  private async runIfTableExists<T>(
    { table }: TableChange,
    operation: (rows: StoredRows) => Promise<T>,
  ): Promise<T | undefined> {
    try {
      return await operation(new StoredRows(this.tables, await this.tables.getWritableTable(table)));
    } catch (error) {
      if (error instanceof AttemptAbortedError) return undefined;
      throw error;
    }
  }
}
