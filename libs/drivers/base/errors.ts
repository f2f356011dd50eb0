import type { AttemptOutcome } from '#connector';
import { getErrorMessage } from '#errors';

export type SourceErrorKind =
  /** A deadlock, a serialization failure or a stale cache. An immediate retry of the transaction may succeed. */
  | 'transient'
  /** An open connection was lost. */
  | 'disconnected'
  /** The database is unreachable, has exhausted a resource, or timed out. */
  | 'unavailable'
  /** The data violates a constraint. */
  | 'constraint'
  /** The database rejected the request for any other reason, such as a syntax error or a missing privilege. */
  | 'rejected';

/** An error from a source, or from the connection to it. */
export class SourceError extends Error {
  /** Whether the transaction may have committed despite the error. */
  inDoubt = false;
  /** Whether the server rejected the source's credentials, which is not a transient error. */
  isLoginRejected = false;
  /** Whether a unique constraint rejected the write. Not set where an upsert locks missing rows too, as in SQLite. */
  isDuplicateKey = false;

  constructor(
    readonly kind: SourceErrorKind,
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }

  /** Whether a retry would fail in the same way. */
  get isPermanent(): boolean {
    return this.kind === 'constraint' || this.kind === 'rejected';
  }

  /** Whether the error is a connection failure or unavailability, and so not the source's rejection of the request. */
  get isUnavailable(): boolean {
    return this.kind === 'unavailable' || this.kind === 'disconnected';
  }
}

export function markInDoubt(error: SourceError): SourceError {
  return Object.assign(error, { inDoubt: true });
}

/** Returns the error's message, ending in exactly one period. */
export function formatErrorSentence(error: unknown): string {
  return getErrorMessage(error).replace(/\.?$/, '.');
}

export function createConnectError(error: unknown, isLoginRejected: boolean): SourceError {
  const connectError = new SourceError('unavailable', `Cannot connect to the database: ${formatErrorSentence(error)}`);
  return Object.assign(connectError, { isLoginRejected });
}

export function createConnectionLostError(error: unknown): SourceError {
  return new SourceError('disconnected', `The connection to the database was lost: ${formatErrorSentence(error)}`);
}

/** Thrown to roll the transaction back and end the attempt with `outcome`. */
export class AttemptAbortedError extends Error {
  constructor(readonly outcome: AttemptOutcome & { readonly message: string }) {
    super(outcome.message);
  }
}

export function createStepFailure(message: string): AttemptAbortedError {
  return new AttemptAbortedError({ kind: 'failed', message });
}

export function createUndoLimitError(maxUndoRows: number): AttemptAbortedError {
  return createStepFailure(
    `The step changes more than ${maxUndoRows} rows, the limit for automatic undo. ` +
      'Split the step, set its compensationSql, or raise KIWI_MAX_UNDO_ROWS.',
  );
}
