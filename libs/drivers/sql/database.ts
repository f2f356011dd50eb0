import type { PruneMode, AttemptContext } from '#connector';
import type { TableCommand, UpsertCommand, UserCommand } from '../base/commands.ts';
import type { SourceError } from '../base/errors.ts';
import type { ReceiptState } from '../base/receipts.ts';
import type { RowHistory } from '../base/row-history.ts';
import type { TriggerCatalog } from './side-effects/catalog.ts';
import type { StoredColumn } from './stored-column.ts';
import type { EncodedColumn, TableChange, ValueDecoder, RowImage, ReceiptContent } from './receipt-content.ts';

export interface Receipt {
  readonly state: ReceiptState;
  readonly order?: number;
  /** Absent for a tombstone, and for a receipt that this transaction has just created and not yet filled. */
  readonly content?: ReceiptContent;
}

export interface DatabaseSettings {
  readonly sourceName: string;
  readonly keepsReceipts: boolean;
  readonly maxUndoRows: number;
}

/**
 * Who wrote the SQL of a transaction. A user's SQL may change session state, so the connection must be reset
 * afterwards.
 */
export type SqlAuthor = 'driver' | 'user';

/**
 * The result of a step in a transaction that it shares with others. Undefined means that the step had no effect, and an
 * error that the commit is in doubt. In both cases the step must run separately.
 */
export type SharedResult<T> = T | SourceError | undefined;

/** The operations that `SqlWriter` needs from a SQL database. They throw `SourceError` and `AttemptAbortedError`. */
export interface Database {
  readonly decode: ValueDecoder;
  /** See `Connector.location`. */
  readonly location: string;
  readonly maxUndoRows: number;
  /** See `Writer.maxConcurrentAttempts`. */
  readonly maxConcurrentAttempts?: number;
  /** Runs `operation` when a connection is free for it. Present with `maxConcurrentAttempts`. */
  limitConnections?<T>(operation: () => Promise<T>): Promise<T>;
  listSqlParameters(sql: string): readonly string[];
  validateSql?(sql: string): string | undefined;
  prepareReceipts(): Promise<void>;
  pruneReceipts(sagas: readonly string[], mode: PruneMode, deadline: number): Promise<void>;
  /** Implements `Writer.pruneRowHistory`. */
  pruneRowHistory(minAgeMs: number, cursor: string, deadline: number): Promise<string | undefined>;
  /** Runs `operation` outside a transaction, without creating the receipts table. */
  inspectTriggers<T>(deadline: number, operation: (catalog: TriggerCatalog) => Promise<T>): Promise<T>;
  /** Tries to commit `command` with its receipt, together with concurrent writes. */
  writeInSharedTransaction?(command: TableCommand, attempt: AttemptContext): Promise<SharedResult<Receipt>> | undefined;
  /** Tries to commit the automatic undo of a write, together with concurrent undos. */
  undoInSharedTransaction?(attempt: AttemptContext): Promise<SharedResult<true>> | undefined;
  /**
   * Commits `command` with its receipt in one round trip. Returns undefined, without any effect, if it needs a
   * multi-statement transaction.
   */
  writeInSingleStatement?(
    command: TableCommand,
    attempt: AttemptContext,
    deadline: number,
  ): Promise<Receipt | undefined>;
  /**
   * Runs `operation` in a transaction, and commits when it returns. `deadline` is on the clock of `performance.now()`.
   */
  runInTransaction<T>(
    author: SqlAuthor,
    deadline: number,
    operation: (transaction: Transaction) => Promise<T>,
  ): Promise<T>;
}

/** The history records in the receipts table, by row id. Changes to them commit with the transaction. */
export interface RowHistoryTable {
  /** Locks and reads the records that exist. */
  lockRecords(rowIds: readonly string[]): Promise<Map<string, RowHistory>>;
  /** `existingRecords` holds the result of `lockRecords`. */
  saveRecords(
    records: ReadonlyMap<string, RowHistory>,
    existingRecords: ReadonlyMap<string, RowHistory>,
  ): Promise<void>;
}

export interface Transaction {
  readonly triggerCatalog: TriggerCatalog;
  /** Present where receipts are kept. */
  readonly rowHistory?: RowHistoryTable;
  /**
   * Locks and returns the step's receipt, first creating it with `state` if it is missing. Waits for any transaction
   * that has it locked.
   */
  claimReceipt(attempt: AttemptContext, state: ReceiptState): Promise<Receipt>;
  /**
   * Stores `content` in the step's receipt by the time of the commit. Without `order`, the receipt keeps its commit
   * order.
   */
  saveReceipt(attempt: AttemptContext, content: ReceiptContent, order?: number): void;
  markUndone(attempt: AttemptContext): void;
  /**
   * Runs `operation`. If that provably changes rows that the saga inserted earlier, updates the images in their
   * receipts.
   */
  trackOwnInserts<T>(attempt: AttemptContext, operation: () => Promise<T>): Promise<T>;
  /** Lists the other inserts of the saga that are not undone yet. */
  listOwnInserts(): Promise<TableChange[]>;
  /** Locks the definition of the command's table against changes until the transaction ends. */
  lockTable(command: TableCommand): Promise<void>;
  runCommand(command: TableCommand | UserCommand): Promise<ReceiptContent>;
  /**
   * Locks and reads the rows that have the conflict values of the payload rows. Fails the step unless a unique
   * constraint covers `conflictColumns`.
   */
  lockExistingRows(command: UpsertCommand): Promise<ExistingRows>;
  /** Present where deferred constraints can be checked before the commit. */
  checkConstraints?(): Promise<void>;
  /** Returns a commit order that is greater than that of the saga's earlier writes to the currently locked rows. */
  allocateCommitOrder(attempt: AttemptContext): Promise<number>;
  /** Opens the table of `change` with its current definition, which is locked until the transaction ends. */
  openTable(change: TableChange): Promise<StoredTable>;
  /**
   * Inserts the rows of several deletes together, so that foreign keys impose no order. Returns the row count of each
   * change.
   */
  reinsertRows(changes: readonly TableChange[]): Promise<number[]>;
  /**
   * Runs `operation` in a savepoint, and keeps its effects only if it returns true. If the database rejects it, rolls
   * back without throwing.
   */
  runInSavepoint(operation: () => Promise<boolean>): Promise<void>;
}

export interface ExistingRows extends Pick<TableChange, 'table' | 'key'> {
  readonly columns: readonly EncodedColumn[];
  /** For each payload row, the whole rows that match it. */
  readonly matches: readonly (readonly RowImage[])[];
}

export interface RowDifference {
  /** The index of the row in the change. */
  readonly row: number;
  /** The saved row, formatted as the database would format it now. */
  readonly expected: RowImage;
  readonly current: RowImage;
}

export interface RowComparison {
  /** For each saved row, how many rows have its key. */
  /** For each saved row, the number of current rows that have its key. */
  readonly matchCounts: readonly number[];
  readonly differences: readonly RowDifference[];
}

/** A table that an undo works on. Its methods find the rows of a change by their key. */
export interface StoredTable {
  readonly columns: readonly StoredColumn[];
  readonly hasTriggers: boolean;
  /** Locks the rows of `change`, and compares them with their saved images. */
  compareRows(change: TableChange): Promise<RowComparison>;
  /** Sets `columns` to the values in `change`. Returns the rows as stored, by their index in the change. */
  overwriteColumns(change: TableChange, columns: readonly string[]): Promise<Map<number, RowImage>>;
  /** Restores the before images of an update. Returns the number of updated rows. */
  revertRows(change: TableChange): Promise<number>;
  /** Deletes the rows of an insert. Returns the number of deleted rows. */
  deleteRows(change: TableChange): Promise<number>;
  /** Lists the tables in which undoing `change` would delete or update rows that the saga did not create. */
  listDependentTables(change: TableChange): Promise<string[]>;
}
