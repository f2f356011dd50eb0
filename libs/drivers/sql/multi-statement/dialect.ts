import type { Column, Condition, Estimate, TableSchema } from '#connector';
import type { Json, JsonObject } from '#json';
import type { UserCommand } from '../../base/commands.ts';
import type { SourceError } from '../../base/errors.ts';
import type { ReadErrorCodes } from '../../base/read-errors.ts';
import type { ForeignKeyReference } from '../cascade.ts';
import type { CollationCatalog } from '../collations.ts';
import type { StoredColumn } from '../stored-column.ts';
import type { NameCandidate } from '../names.ts';
import type { ScanDialect } from '../select.ts';
import type { Routine, Trigger, WriteCounts, WriteKind } from '../side-effects/catalog.ts';
import type { TableChange, ValueDecoder, RowImage, ReceiptContent } from '../receipt-content.ts';
import { RowCollector, type Connection, type StatementResult, type ResultSink } from './connection.ts';

export interface TableColumn extends StoredColumn {
  /** The quoted name. */
  readonly sql: string;
  /** The column as it appears in a `TableSchema`. */
  readonly schemaColumn: Column;
  /** Whether the database generates the values, as for AUTO_INCREMENT or IDENTITY. */
  readonly isAutoIncrement: boolean;
  /** False if no foreign key can reference the column. */
  readonly mayBeReferenced: boolean;
  /** Whether an INSERT returns NULL instead of the column's value, so that the row must be read again. */
  readonly isOmittedFromReturning?: boolean;
}

export interface Table extends NameCandidate {
  readonly columns: readonly TableColumn[];
  /** The unique keys that are never null, starting with the primary key. */
  readonly keys: readonly (readonly string[])[];
  /** `keys`, and the unique keys that have a nullable column. */
  readonly uniqueKeys: readonly (readonly string[])[];
  /** Also true if the catalog may hide triggers. */
  readonly hasTriggers: boolean;
  readonly triggers: readonly Trigger[];
  readonly isView: boolean;
  /** Set for a virtual table, whose content a module computes. */
  readonly isDerived?: boolean;
  /** Why steps cannot write to the table, as the rest of a sentence that starts with its name, such as "is a view". */
  readonly readOnlyReason?: string;
  /** Why deleted rows could not be inserted again, in the same form as `readOnlyReason`. */
  readonly unrestorableReason?: string;
  /** SQL after INSERT or UPDATE that makes a duplicate key an error, for a table that would replace or skip the row. */
  readonly onDuplicate?: string;
  readonly hasReturning: boolean;
}

export interface ForeignKey extends ForeignKeyReference {
  /** Why a delete that cascades through this foreign key could not be undone. */
  readonly unrestorableReason?: string;
}

/**
 * What a transaction runs. `own` is the driver's SQL. `user` is a user's SQL, which must not commit by itself, because
 * it has to commit with its receipt. `user_without_receipts` has no such restriction.
 */
export type TransactionPurpose = 'own' | 'user' | 'user_without_receipts';

/** The statements that begin and end a transaction. */
export interface TransactionScript {
  readonly begin: readonly string[];
  /** The last statement commits. */
  readonly commit: readonly string[];
  readonly rollBack: readonly string[];
  /** Whether the transaction's SQL can commit implicitly. `rollBack` then fails if it did. */
  readonly mayCommitEarly?: boolean;
}

/** Parses and binds the SQL text of a step. */
export interface UserSqlSyntax {
  listSqlParameters(sql: string): string[];
  validateSql(sql: string, keepsReceipts: boolean): string | undefined;
  /** Returns the statements to send. `verb` is the lowercase first keyword, which determines how rows are counted. */
  buildStatements(sql: string, parameters: JsonObject): { readonly verb: string; readonly sql: string }[];
}

/** The statements whose syntax differs between dialects. */
export interface StatementSyntax {
  buildLockingSelect(parts: { list: string; table: string; join?: string; where: string; limit?: number }): string;
  /**
   * Builds an INSERT. With `isReturning`, it returns the images of the complete rows, in order. Without `columns`,
   * there is one tuple.
   */
  buildInsert(parts: { table: Table; columns: readonly TableColumn[]; tuples: string[]; isReturning: boolean }): string;
  readonly savepoint: string;
  readonly rollbackToSavepoint: string;
}

export interface ProcedureDialect {
  describe(session: Session, sourceName: string): Promise<TableSchema | undefined>;
  /** Calls a procedure. Sends its rows to `sink`, and its OUT parameters to `outSink`, which a query omits. */
  call(
    session: Session,
    procedure: TableSchema,
    parameters: JsonObject,
    sink: ResultSink,
    outSink?: ResultSink,
  ): Promise<void>;
}

export interface MultiStatementScanDialect extends ScanDialect {
  readonly collations: CollationCatalog<Session>;
}

/** What differs between databases in checking and undoing a write. */
export interface UndoDialect {
  readonly hasBackslashEscapes: boolean;
  readonly firesCascadeTriggers: boolean;
  /** Returns SQL for the value that the receipts table's `created_at` had by default, `seconds` ago. */
  buildPastTimeSql(seconds: number): string;
  /** Returns statements after which the changes' rows can be stored as they were, even if they are now invalid. */
  listRestoreStatements?(changes: readonly (readonly [TableChange, Table])[]): readonly string[];
  /** Returns why the source's user could not undo a write of `kind`, as a clause of a sentence. */
  findUndoBlocker?(session: Session, table: Table, kind: WriteKind): Promise<string | undefined>;
  findRoutines?(session: Session, names: readonly string[]): Promise<Routine[]>;
  countWrites?(session: Session, tables: readonly Table[]): Promise<Map<string, WriteCounts>>;
  stopCounting?(session: Session): Promise<void>;
}

/** The dialect-specific parts of a database in which a step locks and reads its rows, writes, and reads them back. */
export interface Dialect {
  readonly location: string;
  /** The connection string with its secrets masked. */
  readonly maskedConnectionString: string;
  /** The maximum number of transactions that can write concurrently. */
  readonly maxConcurrentWriters: number;
  readonly idleTimeoutMs: number;
  connect(): Promise<Connection>;

  buildTransactionScript(purpose: TransactionPurpose, timeoutMs: number): TransactionScript;
  /** Returns the statements that make a connection read-only and set its timeout. */
  listReadOnlyStatements(timeoutMs: number): readonly string[];
  readonly undo: UndoDialect;
  /** Rejects a user's SQL that cannot run inside the transaction, or prepares the transaction for it. */
  prepareUserSql?(session: Session, command: UserCommand, purpose: TransactionPurpose): Promise<void>;
  /** Restores the settings that a user's SQL changed. Returns `content` with its rows converted to images. */
  finishUserSql(session: Session, content: ReceiptContent): Promise<ReceiptContent>;
  /**
   * A query whose result changes with each write of the transaction. It contains NULL if the server does not report
   * that.
   */
  readonly writeCountSql: string;
  readonly statements: StatementSyntax;
  readonly receipts: {
    readonly createSql: string;
    /**
     * The clause that makes an INSERT keep an existing receipt, after waiting for any transaction that has it locked.
     */
    readonly keepExistingClause: string;
    /** The table hint for a SELECT that must not wait for the receipts of other open transactions. */
    readonly noWaitHint?: string;
    readonly contentLengthSql?: string;
    isMissingTableError(error: SourceError): boolean;
  };

  /** Lists the tables and views that have one of `names`, ignoring case. Without `names`, lists all of them. */
  listTables(session: Session, names?: readonly string[]): Promise<Table[]>;
  /** Reads the definition of the table whose quoted name is `sql`, and locks it against changes. */
  lockTable(session: Session, sql: string): Promise<Table | undefined>;
  listForeignKeysTo(session: Session, table: Table): Promise<ForeignKey[]>;

  /** Returns SQL that selects the image of the column's value. */
  buildImageSql(column: TableColumn): string;
  /** Returns the SQL literal of an image. */
  formatLiteral(image: string, column: TableColumn): string;
  /** Converts a step's non-null value to an image. */
  encode(value: Json, column: TableColumn): string;
  /** Returns SQL for `condition`, if a plain comparison with the column's literal would be wrong. */
  buildConditionSql?(column: TableColumn, condition: Condition): string | undefined;
  readonly decode: ValueDecoder;
  quoteText(text: string): string;

  readonly userSql: UserSqlSyntax;
  readonly procedures?: ProcedureDialect;
  readonly scanDialect: MultiStatementScanDialect;
  readonly estimate?: (session: Session, select: string) => Promise<Estimate>;
  readonly readErrorCodes: ReadErrorCodes;
}

/** One checkout of a pooled connection, with a deadline. */
export class Session {
  /** The numbers of rows that `query` has written directly, excluding those that triggers wrote. */
  readonly ownRowCounts = { inserted: 0, modified: 0 };

  constructor(
    readonly dialect: Dialect,
    readonly connection: Connection,
    readonly deadline: number,
  ) {}

  async query(sql: string): Promise<StatementResult & { rows: RowImage[] }> {
    const collector = new RowCollector();
    const result = await this.connection.send(sql, collector);
    const rowCount = result.affectedRowCount ?? collector.returnedRowCount;
    if (sql.startsWith('INSERT ')) this.ownRowCounts.inserted += rowCount;
    else if (sql.startsWith('UPDATE ') || sql.startsWith('DELETE ')) this.ownRowCounts.modified += rowCount;
    return { ...result, rows: collector.rows };
  }

  async queryRows(sql: string): Promise<RowImage[]> {
    return (await this.query(sql)).rows;
  }

  async runAll(statements: readonly string[]): Promise<void> {
    for (const sql of statements) await this.query(sql);
  }
}
