import { getErrorMessage } from '#errors';
import { createConnectionLostError, type SourceErrorKind, SourceError } from '../../base/errors.ts';

export const NO_SUCH_OBJECT = '208';
/** The server closes the connection after an error of this severity or higher. */
const MIN_FATAL_SEVERITY = 20;

/** Error kinds by error number. All other errors are `rejected`. */
const ERROR_KINDS: Record<number, SourceErrorKind> = {
  601: 'transient', // data moved under a read without locks
  1205: 'transient', // deadlock
  3960: 'transient', // snapshot update conflict
  701: 'unavailable', // out of memory
  1105: 'unavailable', // filegroup is full
  1204: 'unavailable', // out of locks
  1222: 'unavailable', // lock timeout
  3906: 'unavailable', // read only, as during a failover
  8645: 'unavailable', // waited too long for memory
  9002: 'unavailable', // log is full
  10928: 'unavailable', // Azure: a resource limit
  10929: 'unavailable',
  40197: 'unavailable', // Azure: failover or upgrade
  40501: 'unavailable', // Azure: busy
  40613: 'unavailable', // Azure: database is unavailable
  6005: 'disconnected', // shutdown in progress
  220: 'constraint', // overflow
  515: 'constraint', // NULL
  547: 'constraint', // foreign key or CHECK
  2601: 'constraint', // unique index
  2627: 'constraint', // unique constraint
  2628: 'constraint', // would be truncated
  8115: 'constraint', // overflow
  8152: 'constraint', // would be truncated
};

/**
 * Converts a tedious error on an open connection to a `SourceError`. The first error of a batch is the cause of the
 * others.
 */
export function toSourceError(error: unknown): SourceError {
  const errors = (error instanceof AggregateError ? error.errors : [error]) as { number?: number; class?: number }[];
  const { number } = errors[0]!;
  if (number === undefined || errors.some((batchError) => (batchError.class ?? 0) >= MIN_FATAL_SEVERITY))
    return createConnectionLostError(errors[0]);
  const message = getErrorMessage(errors[0]).replace(/\.$/, '');
  return new SourceError(ERROR_KINDS[number] ?? 'rejected', `${message} (error ${number}).`, String(number));
}
