import pg from 'pg';
import { createConnectionLostError, type SourceErrorKind, SourceError } from '../../base/errors.ts';

const UNIQUE_VIOLATION = '23505';
export const UNDEFINED_TABLE = '42P01';
export const UNDEFINED_STATEMENT = '26000';
/** `feature_not_supported`, which a prepared statement raises when its result columns have changed. */
export const RESULT_TYPE_CHANGED = '0A000';

/** Error kinds by SQLSTATE or by SQLSTATE class. All other errors are `rejected`. */
const ERROR_KINDS: Record<string, SourceErrorKind> = {
  '40001': 'transient', // serialization_failure
  '40P01': 'transient', // deadlock_detected
  [UNDEFINED_STATEMENT]: 'transient',
  '08P01': 'rejected', // protocol_violation, such as too many parameters
  '25P03': 'disconnected', // idle_in_transaction_session_timeout
  '25P04': 'disconnected', // transaction_timeout
  '25006': 'unavailable', // read_only_sql_transaction, as during a failover
  '55P03': 'unavailable', // lock_not_available
  '57014': 'unavailable', // query_canceled
  '08': 'disconnected',
  '22': 'constraint',
  '23': 'constraint',
  '44': 'constraint',
  '53': 'unavailable',
  '57': 'disconnected',
  '58': 'unavailable',
};

/** Converts a `pg` error on an open connection to a `SourceError`. */
export function toSourceError(error: unknown): SourceError {
  if (!(error instanceof pg.DatabaseError)) return createConnectionLostError(error);
  const { code = '', detail, severity } = error;
  const endsSession = severity === 'FATAL' || severity === 'PANIC';
  const kind = endsSession ? 'disconnected' : (ERROR_KINDS[code] ?? ERROR_KINDS[code.slice(0, 2)] ?? 'rejected');
  // Only the details of foreign key and unique violations are included. Other details quote whole rows, with columns
  // that the capability may hide.
  const cause = detail && (code === '23503' || code === UNIQUE_VIOLATION) ? ` ${detail}` : '';
  const message = `${error.message.replace(/\.$/, '')} (SQLSTATE ${code}).${cause}`;
  return Object.assign(new SourceError(kind, message, code), { isDuplicateKey: code === UNIQUE_VIOLATION });
}
