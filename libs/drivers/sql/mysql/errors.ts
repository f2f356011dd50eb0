import { createConnectionLostError, type SourceErrorKind, SourceError } from '../../base/errors.ts';

export const NO_SUCH_TABLE = '1146';
const DUPLICATE_ENTRY = 1062;
const IN_XA_TRANSACTION = 1399;

/** Error kinds by error number or by SQLSTATE class. All other errors are `rejected`. */
const ERROR_KINDS: Record<string, SourceErrorKind> = {
  1020: 'transient', // record has changed since last read
  1213: 'transient', // deadlock
  1412: 'transient', // table definition has changed
  1614: 'transient', // XA branch rolled back for a deadlock
  1053: 'disconnected', // shutdown in progress
  1927: 'disconnected', // connection was killed
  4031: 'disconnected', // idle for too long
  1021: 'unavailable', // disk full
  1114: 'unavailable', // table is full
  1205: 'unavailable', // lock wait timeout
  1290: 'unavailable', // read only, as during a failover
  1317: 'unavailable', // query was interrupted
  1836: 'unavailable', // read-only mode
  1265: 'constraint', // data truncated
  1364: 'constraint', // no default value
  1366: 'constraint', // incorrect value
  3819: 'constraint', // CHECK
  '08': 'disconnected',
  '22': 'constraint',
  '23': 'constraint',
};

/** Converts a mysql2 error on an open connection to a `SourceError`. */
export function toSourceError(error: unknown): SourceError {
  const { errno = 0, sqlState = '', sqlMessage } = error as { errno?: number; sqlState?: string; sqlMessage?: string };
  if (!sqlMessage) return createConnectionLostError(error);
  const message =
    errno === IN_XA_TRANSACTION
      ? 'A step is one transaction, so its SQL and procedures cannot commit, roll back, start a transaction or run DDL. ' +
        'Set "receipts": false on the source to run them at most once'
      : sqlMessage.replace(/\.$/, '');
  const kind = ERROR_KINDS[errno] ?? ERROR_KINDS[sqlState.slice(0, 2)] ?? 'rejected';
  const sourceError = new SourceError(kind, `${message} (error ${errno}).`, String(errno));
  return Object.assign(sourceError, { isDuplicateKey: errno === DUPLICATE_ENTRY });
}
