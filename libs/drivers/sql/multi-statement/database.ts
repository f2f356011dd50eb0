import type { PruneMode } from '#connector';
import { getRemainingMs, PREPARE_TIMEOUT_MS } from '../../base/deadline.ts';
import { AttemptAbortedError, SourceError } from '../../base/errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import type { SqlAuthor, Database, DatabaseSettings, Transaction } from '../database.ts';
import { buildPruneSql } from '../receipt.ts';
import type { TriggerCatalog } from '../side-effects/catalog.ts';
import type { ValueDecoder } from '../receipt-content.ts';
import type { Dialect, TransactionPurpose, TransactionScript, Session } from './dialect.ts';
import type { Pool } from './pool.ts';
import { prepareReceipts } from './receipts.ts';
import { MultiStatementRowHistory } from './row-history.ts';
import { TableCache } from './tables.ts';
import { MultiStatementTransaction } from './transaction.ts';
import { MultiStatementTriggerCatalog } from './trigger-catalog.ts';
import { validateUserSql } from './user-sql.ts';

type TransactionOperation<T> = (transaction: Transaction, session: Session) => Promise<T>;

/** The `Database` of MySQL, SQLite and SQL Server, which runs each step as several statements in one transaction. */
export class MultiStatementDatabase implements Database {
  readonly decode: ValueDecoder;
  readonly location: string;
  readonly maxUndoRows: number;
  private hasReceiptsTable = false;

  constructor(
    private readonly dialect: Dialect,
    private readonly pool: Pool,
    private readonly settings: DatabaseSettings,
  ) {
    this.decode = dialect.decode;
    this.location = dialect.location;
    this.maxUndoRows = settings.maxUndoRows;
  }

  listSqlParameters(sql: string): string[] {
    return this.dialect.userSql.listSqlParameters(sql);
  }

  validateSql(sql: string): string | undefined {
    return validateUserSql(sql, this.dialect.userSql, this.settings.keepsReceipts);
  }

  async prepareReceipts(): Promise<void> {
    if (this.hasReceiptsTable) return;
    await this.pool.runWithSession(performance.now() + PREPARE_TIMEOUT_MS, (session) =>
      this.ensureReceiptsTable(session),
    );
  }

  pruneReceipts(sagas: readonly string[], mode: PruneMode, deadline: number): Promise<void> {
    const sagaListSql = sagas.map((saga) => this.dialect.quoteText(saga)).join(', ') || 'NULL';
    return this.runInSession('own', deadline, async (_transaction, session) => {
      await session.query(`${buildPruneSql(RECEIPTS_TABLE, mode)} WHERE saga IN (${sagaListSql})`);
    });
  }

  async pruneRowHistory(minAgeMs: number, cursor: string, deadline: number): Promise<string | undefined> {
    const tables = await this.pool.runWithSession(deadline, (session) =>
      this.dialect.listTables(session, [RECEIPTS_TABLE]),
    );
    if (!tables.some(({ isVisible }) => isVisible)) return undefined;
    return this.runInSession('own', deadline, (_transaction, session) =>
      new MultiStatementRowHistory(session).pruneRecords(minAgeMs, cursor),
    );
  }

  inspectTriggers<T>(deadline: number, operation: (catalog: TriggerCatalog) => Promise<T>): Promise<T> {
    return this.pool.runWithSession(deadline, (session) =>
      operation(new MultiStatementTriggerCatalog(new TableCache(session))),
    );
  }

  runInTransaction<T>(
    author: SqlAuthor,
    deadline: number,
    operation: (transaction: Transaction) => Promise<T>,
  ): Promise<T> {
    const purpose = author === 'driver' ? 'own' : this.settings.keepsReceipts ? 'user' : 'user_without_receipts';
    return this.runInSession(purpose, deadline, operation);
  }

  private runInSession<T>(
    purpose: TransactionPurpose,
    deadline: number,
    operation: TransactionOperation<T>,
  ): Promise<T> {
    return this.pool.runWithSession(deadline, async (session) => {
      if (this.settings.keepsReceipts) await this.ensureReceiptsTable(session);
      try {
        return await this.runTransactionScript(session, purpose, operation);
      } catch (error) {
        if (!(error instanceof SourceError) || !this.dialect.receipts.isMissingTableError(error)) throw error;
        // The receipts table was dropped, so the retry must create it again.
        this.hasReceiptsTable = false;
        throw new SourceError('transient', error.message);
      } finally {
        if (purpose !== 'own') await tryCleanUp(session, () => session.connection.reset());
      }
    });
  }

  private async runTransactionScript<T>(
    session: Session,
    purpose: TransactionPurpose,
    operation: TransactionOperation<T>,
  ): Promise<T> {
    const script = this.dialect.buildTransactionScript(purpose, Math.max(getRemainingMs(session.deadline), 1));
    const transaction = new MultiStatementTransaction(session, purpose, this.settings);
    let hasBegun = false;
    try {
      await session.runAll(script.begin);
      hasBegun = true;
      const result = await operation(transaction, session);
      await session.runAll(transaction.preCommitStatements);
      await commitTransaction(session, script);
      return result;
    } catch (error) {
      const isRolledBack = await tryCleanUp(session, () => session.runAll(script.rollBack));
      const isAtCommit = error instanceof SourceError && error.inDoubt;
      if (script.mayCommitEarly && hasBegun && !isRolledBack && !isAtCommit && error instanceof Error) {
        throw new AttemptAbortedError({
          kind: 'unknown',
          message: `Part of the SQL may have committed. ${error.message}`,
        });
      }
      throw transaction.translateError(error);
    }
  }

  private async ensureReceiptsTable(session: Session): Promise<void> {
    if (!this.hasReceiptsTable) await prepareReceipts(session, this.settings.sourceName);
    this.hasReceiptsTable = true;
  }
}

/** Commits the transaction. Once COMMIT is sent, only a constraint or transient error proves that it did not happen. */
async function commitTransaction(session: Session, { commit: statements }: TransactionScript): Promise<void> {
  await session.runAll(statements.slice(0, -1));
  if (session.connection.fatalError) throw session.connection.fatalError;
  try {
    await session.runAll(statements.slice(-1));
  } catch (error) {
    if (error instanceof SourceError) error.inDoubt = error.kind !== 'constraint' && error.kind !== 'transient';
    throw error;
  }
}

/** Runs `cleanUp`, and returns whether it succeeded. If it failed, closes the connection. */
async function tryCleanUp({ connection }: Session, cleanUp: () => Promise<void>): Promise<boolean> {
  try {
    await cleanUp();
    return true;
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    void connection.end(error);
    return false;
  }
}
