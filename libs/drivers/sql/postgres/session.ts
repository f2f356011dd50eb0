import type { PostgresClient } from '#connections';
import { getErrorMessage } from '#errors';
import { STALLED_CLIENT_TIMEOUT_MS, getRemainingMs, createTimeoutError } from '../../base/deadline.ts';
import { SourceError } from '../../base/errors.ts';
import { MAX_STEP_BYTES, STEP_TOO_LARGE_MESSAGE } from '../../base/limits.ts';
import { StatementBatch, createNamedStatement, type Result, type Statement } from './batch.ts';
import { toSourceError, RESULT_TYPE_CHANGED, UNDEFINED_STATEMENT } from './sql-state.ts';

/** The state of a connection that persists across its sessions. */
export interface ConnectionState {
  /**
   * A pooler may run each transaction on a different backend, so no setting or prepared statement may outlive a
   * transaction.
   */
  readonly isBehindPooler: boolean;
  /** The names of the connection's prepared statements. Undefined behind a pooler. */
  readonly preparedNames?: Set<string>;
  /** Behind a pooler, applies the connection string's server parameters to the current transaction. */
  readonly setParameters?: Statement;
  /** The statement timeout that applies outside a transaction block, or 0 if this driver has not set it. */
  timeoutMs: number;
  releasedAt: number;
  /** The session that is using the connection. */
  session?: PostgresSession;
}

/** The maximum difference between the server's timeout and the remaining time before the timeout is set again. */
const TIMEOUT_TOLERANCE_MS = 100;
// JIT is disabled because the planner overestimates the catalog queries and would spend seconds compiling them.
const SET_TIMEOUTS =
  createNamedStatement(`SELECT set_config('statement_timeout', $1, $2), set_config('lock_timeout', $1, $2),
  set_config('idle_in_transaction_session_timeout', '${STALLED_CLIENT_TIMEOUT_MS}', $2),
  set_config('tcp_user_timeout', '${STALLED_CLIENT_TIMEOUT_MS}', $2), set_config('jit', 'off', $2)`);

/** One checkout of a pooled connection, with a deadline. */
export class PostgresSession {
  /** The error that made the connection unusable, if any. */
  connectionError?: SourceError;
  /** Whether `stream` has delivered a row. */
  hasStreamed = false;
  private queuedStatements: Statement[] = [];
  private isInTransaction = false;
  private receivedBytes = 0;
  private timeoutMs: number;

  constructor(
    private readonly client: PostgresClient,
    private readonly state: ConnectionState,
    private readonly deadline: number,
  ) {
    this.timeoutMs = state.timeoutMs;
  }

  /** Queues `statements` to be sent with the next query, which saves a round trip. */
  queue(...statements: (Statement | string)[]): void {
    for (const statement of statements)
      this.queuedStatements.push(typeof statement === 'string' ? { text: statement } : statement);
  }

  async query(statement: Statement): Promise<Result> {
    const remainingMs = getRemainingMs(this.deadline);
    if (remainingMs <= 0) throw createTimeoutError();
    const needsTimeoutUpdate = this.timeoutMs === 0 || Math.abs(remainingMs - this.timeoutMs) > TIMEOUT_TOLERANCE_MS;
    const { isBehindPooler, setParameters } = this.state;
    const isLocal = this.isInTransaction || isBehindPooler;
    if (needsTimeoutUpdate) {
      // The settings are a query, so they go after BEGIN and after a statement with `precedesSnapshot`.
      const hasBegin = this.queuedStatements[0]?.text.startsWith('BEGIN');
      const settings: Statement[] = [{ ...SET_TIMEOUTS, values: [String(remainingMs), String(isLocal)] }];
      if (setParameters && (hasBegin || !this.isInTransaction)) settings.unshift(setParameters);
      this.queuedStatements.splice(hasBegin ? (this.queuedStatements[1]?.precedesSnapshot ? 2 : 1) : 0, 0, ...settings);
    }
    this.queuedStatements.push(statement);
    const result = await this.sendQueuedStatements();
    if (needsTimeoutUpdate && !isLocal) this.state.timeoutMs = remainingMs;
    if (needsTimeoutUpdate && (this.isInTransaction || !isLocal)) this.timeoutMs = remainingMs;
    return result;
  }

  /** Runs `statement` and returns the first value of its first row. */
  async queryValue(statement: Statement): Promise<string | null> {
    return (await this.query(statement)).rows[0]?.[0] ?? null;
  }

  /** Runs a statement that handles each row as it arrives. `MAX_STEP_BYTES` then applies per row. */
  stream({ onRow, onCopyData, ...statement }: Statement): Promise<Result> {
    const wrapRowHandler =
      <T>(handler?: (row: T) => void) =>
      (row: T): void => {
        this.receivedBytes = 0;
        this.hasStreamed = true;
        if (!this.connectionError) handler?.(row);
      };
    return this.query({ ...statement, onRow: wrapRowHandler(onRow), onCopyData: wrapRowHandler(onCopyData) });
  }

  /** Pauses reading from the server until `drainPromise` resolves. */
  pauseUntil(drainPromise: Promise<void>): void {
    const socket = this.client.connection.stream.pause();
    drainPromise.then(
      () => socket.resume(),
      (error: unknown) =>
        this.abort(new SourceError('unavailable', `The result rows could not be stored: ${getErrorMessage(error)}.`)),
    );
  }

  /**
   * Cancels the running statement and closes the connection. The server would detect a closed connection only on its
   * next write.
   */
  cancel(): void {
    const reason = (this.connectionError ??= new SourceError('unavailable', 'The statement was cancelled.'));
    const cancellation = this.client.cancelStatement();
    // A pooler forwards a cancel request only while the client that it targets is connected.
    if (this.state.isBehindPooler) void cancellation.then(() => this.abort(reason));
    else this.abort(reason);
  }

  /** Runs a statement that commits. If the connection fails during the statement, the error is marked as in doubt. */
  async commit(statement: Statement): Promise<Result> {
    const isSent = !this.connectionError;
    try {
      return await this.query(statement);
    } catch (error) {
      if (isSent && error instanceof SourceError && error === this.connectionError) error.inDoubt = true;
      throw error;
    }
  }

  /**
   * Runs `operation` between `beginSql` and COMMIT, and rolls back if it throws. The `cleanupSql` statements are sent
   * in the batch that ends the transaction, so that they reach the same backend behind a pooler.
   */
  async transact<T>(beginSql: string, operation: () => Promise<T>, cleanupSql: readonly string[] = []): Promise<T> {
    this.isInTransaction = true;
    this.queue(beginSql);
    try {
      const result = await operation();
      await this.commitTransaction(cleanupSql);
      return result;
    } catch (error) {
      await this.runCleanup('ROLLBACK', ...cleanupSql);
      throw error;
    } finally {
      this.isInTransaction = false;
      this.timeoutMs = this.state.timeoutMs;
    }
  }

  private async commitTransaction(cleanupSql: readonly string[]): Promise<void> {
    let isCommitted = false;
    const commit: Statement = { text: 'COMMIT', onResult: () => (isCommitted = true) };
    const statements = [commit, ...cleanupSql.map((text) => ({ text }))];
    this.queue(...statements.slice(0, -1));
    try {
      await this.commit(statements.at(-1)!);
    } catch (error) {
      if (!isCommitted) throw error;
      // Only the cleanup failed, so the connection must not be reused.
      this.connectionError ??= error as SourceError;
    }
  }

  /**
   * Discards the queued statements and runs `texts`, even past the deadline. If they fail, the connection is marked
   * unusable.
   */
  async runCleanup(...texts: string[]): Promise<void> {
    this.queuedStatements = texts.map((text) => ({ text }));
    try {
      await this.sendQueuedStatements();
    } catch (error) {
      this.connectionError ??= error as SourceError;
    }
  }

  /** Rolls back to `savepoint` after an error inside a transaction. The savepoint is not released. */
  async rollBackTo(savepoint: string): Promise<void> {
    this.queuedStatements = [{ text: `ROLLBACK TO ${savepoint}` }];
    this.timeoutMs = 0;
    await this.sendQueuedStatements();
  }

  /** Queues RESET ALL, and then restores the timeouts and server parameters that it clears. */
  resetSettings(): void {
    this.queue('RESET ALL');
    this.state.timeoutMs = 0;
    this.timeoutMs = 0;
    if (this.state.setParameters) this.queue(this.state.setParameters);
    const remainingMs = Math.max(1, getRemainingMs(this.deadline));
    this.queue({ ...SET_TIMEOUTS, values: [String(remainingMs), 'true'] });
  }

  /** Closes the connection, which fails the query in progress with `reason`. */
  abort(reason: SourceError): void {
    this.connectionError ??= reason;
    this.client.connection.stream.destroy();
  }

  /**
   * Closes the connection when a response exceeds `MAX_STEP_BYTES`. `pg` would crash the process on a value too long for a
   * string.
   */
  countReceivedBytes(byteCount: number): void {
    this.receivedBytes += byteCount;
    if (this.receivedBytes > MAX_STEP_BYTES) this.abort(new SourceError('rejected', STEP_TOO_LARGE_MESSAGE));
  }

  private sendQueuedStatements(): Promise<Result> {
    const statements = this.queuedStatements;
    this.queuedStatements = [];
    this.receivedBytes = 0;
    return new Promise((resolve, reject) => {
      if (this.connectionError) return reject(this.connectionError);
      this.client.query(
        new StatementBatch(statements, this.state.preparedNames, resolve, (error) => reject(this.handleError(error))),
      );
    });
  }

  private handleError(error: unknown): SourceError {
    const sourceError = toSourceError(error);
    if (sourceError.code === UNDEFINED_STATEMENT || sourceError.code === RESULT_TYPE_CHANGED)
      this.state.preparedNames?.clear();
    if (sourceError.kind === 'disconnected') this.connectionError ??= sourceError;
    return this.connectionError ?? sourceError;
  }
}
