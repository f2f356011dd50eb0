import type { Json, JsonObject } from '#json';
import type { RowCoordinator } from './row-coordinator.ts';
import type { TableSchema } from './table-schema-format.ts';

export type Guarantee = 'exactly_once' | 'idempotent' | 'at_most_once';

/** `eq` and `ne` with null mean IS NULL and IS NOT NULL. `in` takes an array, which may hold null. */
export interface Condition {
  readonly column: string;
  readonly operator: 'eq' | 'ne' | 'gt' | 'gte' | 'lt' | 'lte' | 'in';
  readonly value: Json;
}

export interface Assignment {
  readonly column: string;
  readonly operator: 'set' | 'increment';
  readonly value: Json;
}

/** A write that changes a number of rows outside this range is rolled back. */
export interface RowRange {
  readonly min: number;
  readonly max?: number;
}

export type TableWriteKind = 'insert' | 'update' | 'upsert' | 'delete';

interface TableCommand {
  readonly table: TableSchema;
  /** Whether to save the row images that an automatic undo needs. */
  readonly undoable: boolean;
}

/** One change to a source. Column and parameter names have the same letter case as in the `TableSchema`. */
export type Command =
  | (TableCommand & { readonly kind: 'insert'; readonly rows: readonly JsonObject[] })
  | (TableCommand & {
      readonly kind: 'update';
      readonly set: readonly Assignment[];
      readonly where: readonly Condition[];
      readonly expectRows: RowRange;
    })
  | (TableCommand & {
      readonly kind: 'upsert';
      /** Each row has a non-null value for every one of `conflictColumns`. */
      readonly rows: readonly JsonObject[];
      readonly conflictColumns: readonly string[];
      /** Without it, an existing row gets the values of its payload row, except for `conflictColumns` and the key. */
      readonly set?: readonly Assignment[];
    })
  | (TableCommand & { readonly kind: 'delete'; readonly where: readonly Condition[]; readonly expectRows: RowRange })
  | {
      readonly kind: 'sql';
      readonly text: string;
      readonly parameters: JsonObject;
      readonly expectRows: RowRange;
      /** Makes the writer set `isReadOnly` in the outcome if the SQL writes nothing. */
      readonly detectsReadOnly?: boolean;
    }
  | { readonly kind: 'call'; readonly procedure: TableSchema; readonly parameters: JsonObject };

/**
 * The context of one attempt. `saga` and `step` identify the step to the source, and are the same for every attempt and
 * for the step's undo.
 */
export interface AttemptContext {
  /** The saga's internal id, a UUID. */
  readonly saga: string;
  readonly step: number;
  /** The timeout of this attempt, including the time spent waiting for a connection and for locks. */
  readonly timeoutMs: number;
  /** The trace context headers to send to a service. */
  readonly trace?: Readonly<Record<string, string>>;
  /**
   * Returns the next value of a cluster-wide sequence, for a source that cannot report the commit order of its writes.
   */
  readonly allocateCommitOrder: () => Promise<number>;
  readonly rowCoordinator: RowCoordinator;
}

/**
 * A request to undo a write. Without a `command`, the undo is automatic. A `command` that violates its `expectRows` is
 * a conflict.
 */
export interface UndoRequest {
  readonly command?: Command;
  /** The `undoData` of the write's outcome. */
  readonly undoData?: Json;
  /** Whether to undo despite a conflict, as far as the source's own constraints allow. */
  readonly force: boolean;
  /** Limits `force` to the conflicts whose `details` it accepts. Any other conflict ends the attempt as usual. */
  readonly isConflictConfirmed?: (details: JsonObject) => boolean;
  /**
   * Whether a later write of the saga is not undone yet. If that write deleted a row that this step inserted, its undo
   * will restore the row.
   */
  readonly isOutOfOrder?: boolean;
  /** Whether the saga with this internal id is unfinished, so that its writes can still be undone. */
  readonly isSagaUnfinished: (saga: string) => Promise<boolean>;
}

/** Data that a committed undo did not restore. It becomes a `not_restored` gap. */
export interface UnrestoredData {
  readonly message: string;
  readonly details: JsonObject;
}

/** Marks an error that is expected to clear without an operator. */
export interface TransientError {
  /** `unreachable`: no connection, no response, or a gateway error. `busy`: any other transient error. */
  readonly transient?: 'unreachable' | 'busy';
  /** The origin that was called, if it is not that of the step's source. */
  readonly origin?: string;
}

/** The attempt may have had its effect. Unless the source responded (`hasResponse`), it may also still commit later. */
interface UnknownOutcome extends TransientError {
  readonly kind: 'unknown';
  readonly message: string;
  readonly hasResponse?: boolean;
  /** An action is not repeated, even if it is idempotent. */
  readonly isFinal?: true;
  readonly output?: JsonObject;
}

/** How one attempt at an action or an undo ended. */
export type AttemptOutcome =
  | {
      readonly kind: 'applied';
      readonly output?: JsonObject;
      /** The length of the text that `output` was parsed from, if known. */
      readonly textLength?: number;
      /**
       * Increases with the commit order of writes to the same row. Assigned while the row is locked. A saga's writes
       * with the same value are undone concurrently.
       */
      readonly order?: number;
      /** The data that an automatic undo needs, from a source without receipts. */
      readonly undoData?: Json;
      /** The source has confirmed that the action wrote nothing. */
      readonly isReadOnly?: true;
      /** The action counts as a success although it made nothing, as after "409 already exists". */
      readonly isNoOp?: true;
      /** The task's job is in its queue, and has no outcome yet. */
      readonly isQueued?: true;
      /** With `isNoOp`: the outcome by the status alone, if that status does not prove that nothing was made. */
      readonly unknownOutcome?: UnknownOutcome;
      /** Set by an undo that committed but left some of the step's effects. */
      readonly unrestored?: UnrestoredData;
    }
  /** This attempt had no effect, and a retry would fail too. With `hasResponse`, no earlier attempt can still commit. */
  | { readonly kind: 'failed'; readonly message: string; readonly hasResponse?: boolean; readonly output?: JsonObject }
  /** This attempt had no effect, and a retry may succeed. */
  | (TransientError & {
      readonly kind: 'not_applied';
      readonly message: string;
      readonly retryAfterMs?: number;
      /** A check has proved that the task's job was never added. That does not count against the retry policy. */
      readonly isUnsent?: true;
      readonly output?: JsonObject;
    })
  | UnknownOutcome
  /** The undo changed nothing, because it would have overwritten another transaction's changes. */
  | {
      readonly kind: 'conflict';
      readonly message: string;
      readonly details?: JsonObject;
      /** The internal ids of the sagas whose writes block the undo, as far as the row history names them. */
      readonly conflictingSagas?: readonly string[];
    };

/**
 * How to prune a receipt. `remove` deletes it. `tombstone` keeps only its key, so that a
 * delayed write cannot commit.
 */
export type PruneMode = 'remove' | 'tombstone';

/**
 * Writes to a source for sagas. Each method makes one attempt and returns its outcome; the saga engine handles retries.
 * Under `exactly_once`, every method is safe to repeat, in any order and concurrently.
 */
export interface Writer {
  readonly guarantee: Guarantee;
  /** Whether `write` takes an `upsert` command, which needs transactions. */
  readonly supportsUpsert?: boolean;
  /**
   * How many attempts may be in progress, if that differs from the source's `concurrency`. The writer then limits its
   * connections itself, and an attempt's `timeoutMs` starts when a connection is free for it.
   */
  readonly maxConcurrentAttempts?: number;
  /** Returns the guarantee of a table write, which can be stronger than `guarantee`. Does no I/O. */
  getTableWriteGuarantee?(commandKind: TableWriteKind): Guarantee;
  /** Lists the distinct `@name` parameters of `sql`, in this source's dialect. Does no I/O. */
  listSqlParameters(sql: string): readonly string[];
  /** Returns an error message if the text of `sql` shows that it cannot run as a step. Does no I/O. */
  validateSql?(sql: string): string | undefined;
  /**
   * Creates the receipts table unless it is known to exist. Throws `RECEIPTS_UNAVAILABLE` if the source rejects that.
   * An unreachable source is not an error here, because the write will report it.
   */
  prepare(): Promise<void>;
  /**
   * Executes `command`. A repeated call returns the first write's outcome. Fails if `resolveInDoubtWrite` has stored a
   * tombstone.
   */
  write(command: Command, attempt: AttemptContext): Promise<AttemptOutcome>;
  /**
   * Returns `applied` with the write's outcome if it committed. Otherwise stores a tombstone, so that it never can, and
   * returns `failed`.
   */
  resolveInDoubtWrite(attempt: AttemptContext): Promise<AttemptOutcome>;
  /** Undoes a write that is known to be applied. If its receipt is missing, stores a tombstone and fails. */
  undo(request: UndoRequest, attempt: AttemptContext): Promise<AttemptOutcome>;
  /**
   * Prunes the receipts of up to 500 finished sagas, given their internal ids. Present under `exactly_once`. It is
   * idempotent, and a saga may have no receipts. Rejects, with no secret in the message, unless it pruned all of them.
   */
  pruneReceipts?(sagas: readonly string[], mode: PruneMode): Promise<void>;
  /**
   * Deletes one batch of the row history records that have not changed for `minAgeMs`, starting after `cursor`.
   * Returns the cursor of the next batch, or undefined after the last.
   */
  pruneRowHistory?(minAgeMs: number, cursor?: string): Promise<string | undefined>;
  /** Describes the writes that triggers and rules can make for this kind of step, and that its undo may not reverse. */
  describeSideEffects?(table: TableSchema, kind: TableWriteKind): Promise<string | undefined>;
}
