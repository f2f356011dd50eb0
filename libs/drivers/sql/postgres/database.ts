import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import pLimit, { type LimitFunction } from 'p-limit';
import type { PruneMode, AttemptContext } from '#connector';
import type { TableCommand } from '../../base/commands.ts';
import { PREPARE_TIMEOUT_MS } from '../../base/deadline.ts';
import { SourceError } from '../../base/errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import type { SqlAuthor, Database, Receipt, DatabaseSettings, SharedResult, Transaction } from '../database.ts';
import type { TriggerCatalog } from '../side-effects/catalog.ts';
import { listSqlParameters } from './lexer.ts';
import { canWriteInSingleStatement, executeSingleStatementWrite } from './single-statement-write.ts';
import type { PostgresPool } from './pool.ts';
import { PostgresReceipts } from './receipts.ts';
import { PostgresRowHistory } from './row-history.ts';
import type { PostgresSession } from './session.ts';
import { GROUP_TIMEOUT_MS, TransactionBatcher } from './transaction-batcher.ts';
import { SharedUndo } from './shared-undo.ts';
import { commitSharedWrites, type SharedWrite, toSharedWrite } from './shared-write.ts';
import { UNDEFINED_TABLE } from './sql-state.ts';
import { TableCache } from './tables.ts';
import { PostgresTransaction, type DatabaseContext } from './transaction.ts';
import { PostgresTriggerCatalog } from './trigger-catalog.ts';
import { SESSION_CLEANUP_SQL, validateSql } from './user-sql.ts';
import { decodeValue } from './values.ts';

/**
 * How many attempts a source with receipts accepts for each of its connections. Most writes then share a transaction,
 * and an attempt that cannot waits behind fewer than this many others on each connection.
 */
const ATTEMPTS_PER_CONNECTION = 5;

/** PostgreSQL's implementation of the operations that `SqlWriter` needs. */
export class PostgresDatabase implements Database {
  readonly decode = decodeValue;
  readonly listSqlParameters = listSqlParameters;
  readonly validateSql = validateSql;
  readonly maxUndoRows: number;
  readonly maxConcurrentAttempts: number;
  readonly limitConnections: LimitFunction;
  private readonly context: DatabaseContext;
  /** A write that is alone in its group runs separately, so that its receipt records its transaction's ID. */
  private readonly writeGroup = new TransactionBatcher(async (writes: readonly SharedWrite[]) =>
    writes.length === 1 ? [] : this.withGroupSession((session) => commitSharedWrites(session, writes)),
  );
  /** Undos have their own transaction, so that one that a constraint rejects does not abort any writes. */
  private readonly undoGroup = new TransactionBatcher((attempts: readonly AttemptContext[]) =>
    this.withGroupSession((session) => this.sharedUndo!.commitUndos(session, attempts)),
  );
  private sharedUndo?: SharedUndo;
  private receipts?: PostgresReceipts;
  private pendingReceiptsSetup?: Promise<unknown>;

  constructor(
    private readonly pool: PostgresPool,
    readonly location: string,
    private readonly settings: DatabaseSettings,
    concurrency: number,
  ) {
    this.maxUndoRows = settings.maxUndoRows;
    this.maxConcurrentAttempts = concurrency * (settings.keepsReceipts ? ATTEMPTS_PER_CONNECTION : 1);
    this.limitConnections = pLimit(concurrency);
    this.context = { tables: new TableCache(), types: new Map(), maxUndoRows: settings.maxUndoRows };
  }

  async prepareReceipts(): Promise<void> {
    if (this.receipts) return;
    this.pendingReceiptsSetup ??= this.pool
      .withSession(performance.now() + PREPARE_TIMEOUT_MS, (session) => this.openReceipts(session))
      .finally(() => (this.pendingReceiptsSetup = undefined));
    await this.pendingReceiptsSetup;
  }

  pruneReceipts(sagaIds: readonly string[], mode: PruneMode, deadline: number): Promise<void> {
    return this.withSession(deadline, async (session) => {
      const receipts = await this.openReceipts(session);
      await session.query(receipts.buildPruneStatement(sagaIds, mode));
    });
  }

  pruneRowHistory(minAgeMs: number, cursor: string, deadline: number): Promise<string | undefined> {
    return this.pool.withSession(deadline, async (session) => {
      const receipts = await PostgresReceipts.findExisting(session);
      return receipts && new PostgresRowHistory(session, receipts.table).pruneRecords(minAgeMs, cursor);
    });
  }

  inspectTriggers<T>(deadline: number, operation: (catalog: TriggerCatalog) => Promise<T>): Promise<T> {
    return this.pool.withSession(deadline, (session) =>
      operation(new PostgresTriggerCatalog(session, this.context.tables)),
    );
  }

  writeInSharedTransaction(command: TableCommand, attempt: AttemptContext): Promise<SharedResult<Receipt>> | undefined {
    const { receipts, maxUndoRows } = this;
    const table = this.context.tables.getCached(command.table.sourceName);
    if (!receipts || !table || !this.writeGroup.isOpenTo(attempt) || !canWriteInSingleStatement(table, command))
      return undefined;
    const write = toSharedWrite({ table, command, attempt, receipts, maxUndoRows });
    return write && this.writeGroup.add(write);
  }

  undoInSharedTransaction(attempt: AttemptContext): Promise<SharedResult<true>> | undefined {
    return this.sharedUndo && this.undoGroup.isOpenTo(attempt) ? this.undoGroup.add(attempt) : undefined;
  }

  async writeInSingleStatement(
    command: TableCommand,
    attempt: AttemptContext,
    deadline: number,
  ): Promise<Receipt | undefined> {
    const { tables, maxUndoRows } = this.context;
    const table = tables.getCached(command.table.sourceName);
    if (table && !canWriteInSingleStatement(table, command)) return undefined;
    return this.withSession(deadline, async (session) => {
      const receipts = await this.openReceipts(session);
      const currentTable = table ?? (await tables.load(session, command.table.sourceName));
      if (!canWriteInSingleStatement(currentTable, command)) return undefined;
      return executeSingleStatementWrite({ session, receipts, tables, maxUndoRows }, currentTable, command, attempt);
    });
  }

  runInTransaction<T>(
    author: SqlAuthor,
    deadline: number,
    operation: (transaction: Transaction) => Promise<T>,
  ): Promise<T> {
    return this.withSession(deadline, async (session) => {
      const receipts = this.settings.keepsReceipts ? await this.openReceipts(session) : undefined;
      // READ COMMITTED lets the writer's checks see rows that were committed while they waited for a lock. User SQL
      // keeps the database's default isolation level.
      const begin = author === 'user' ? 'BEGIN' : 'BEGIN ISOLATION LEVEL READ COMMITTED';
      const runOperation = (): Promise<T> => operation(new PostgresTransaction(session, this.context, receipts));
      return session.transact(begin, runOperation, author === 'user' ? SESSION_CLEANUP_SQL : []);
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.writeGroup.waitUntilIdle(), this.undoGroup.waitUntilIdle()]);
    // The steps that a group did not apply request a connection next. The pool waits only for attempts that have one.
    await yieldToEventLoop();
    await this.limitConnections(() => yieldToEventLoop());
    await this.pool.close();
  }

  private async openReceipts(session: PostgresSession): Promise<PostgresReceipts> {
    if (this.receipts) return this.receipts;
    const receipts = await PostgresReceipts.open(session, this.settings.sourceName);
    this.sharedUndo = new SharedUndo(receipts.table, this.context.tables);
    return (this.receipts = receipts);
  }

  private withGroupSession<T>(operation: (session: PostgresSession) => Promise<T>): Promise<T> {
    return this.limitConnections(() => this.pool.withSession(performance.now() + GROUP_TIMEOUT_MS, operation));
  }

  private async withSession<T>(deadline: number, operation: (session: PostgresSession) => Promise<T>): Promise<T> {
    const cachedReceipts = this.receipts;
    try {
      return await this.pool.withSession(deadline, operation);
    } catch (error) {
      const isMissing = error instanceof SourceError && error.code === UNDEFINED_TABLE;
      if (!cachedReceipts || !isMissing || !error.message.includes(RECEIPTS_TABLE)) throw error;
      // The receipts table was dropped. The next attempt creates it again.
      this.receipts = undefined;
      throw new SourceError('transient', error.message);
    }
  }
}
