import type { ErrorCode } from '#client';

const API_CALLER_HINT = /\/api\/|\/docs\b|\bGET of\b|take "options"|percent-encoded|with a variable/;

const HINTS_BY_CODE: Partial<Record<ErrorCode, string>> = {
  MISSING_SCOPE: 'An admin can create a key with that scope under Keys.',
  AREA_NOT_ALLOWED: 'An admin can create a key for that area under Keys.',
  URL_NOT_ALLOWED: 'An admin can add it under Sources.',
  UNKNOWN_SOURCE: 'Sources lists the registered names.',
  UNKNOWN_TABLE: 'Capabilities lists the registered names.',
  SOURCE_UNAVAILABLE: 'Open the source under Sources, and choose Test or Refresh columns.',
  VALUE_DOES_NOT_FIT: 'Open the table under Capabilities, and edit its columns or options.',
};

/** Returns the server's `hint`. One that names a route is replaced with the page that does the same, if there is one. */
export function toConsoleHint(code: ErrorCode, hint: string | undefined): string | undefined {
  return hint !== undefined && API_CALLER_HINT.test(hint) ? HINTS_BY_CODE[code] : hint;
}
