import { type SourceErrorKind, formatErrorSentence, SourceError } from '../../base/errors.ts';

/** The primary result codes that need their own handling: https://sqlite.org/rescode.html */
const RESULT_CODES = new Map<number, readonly [string, SourceErrorKind]>([
  [5, ['SQLITE_BUSY', 'transient']],
  [7, ['SQLITE_NOMEM', 'unavailable']],
  [10, ['SQLITE_IOERR', 'unavailable']],
  [13, ['SQLITE_FULL', 'unavailable']],
  [14, ['SQLITE_CANTOPEN', 'unavailable']],
  [15, ['SQLITE_PROTOCOL', 'unavailable']],
  [17, ['SQLITE_SCHEMA', 'transient']],
  [18, ['SQLITE_TOOBIG', 'rejected']],
  [19, ['SQLITE_CONSTRAINT', 'constraint']],
  [20, ['SQLITE_MISMATCH', 'constraint']],
]);

/** Converts a SQLite error. The lowest byte of an extended result code is the primary code. */
export function toSourceError({
  message,
  code = 0,
}: {
  readonly message: string;
  readonly code?: number;
}): SourceError {
  const [name, kind = 'rejected'] = RESULT_CODES.get(code & 0xff) ?? [];
  // A missing table or column has no result code of its own.
  const isMissing = /^no such (?:table|column)\b/.test(message);
  return new SourceError(kind, formatErrorSentence(message), isMissing ? 'MISSING' : name);
}
