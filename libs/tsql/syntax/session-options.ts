import { SqlError } from '../errors.ts';
import type { TokenCursor } from './cursor.ts';

/** Options that cannot change the rows of a read. `ARITHABORT` and `ARITHIGNORE` matter only without `ANSI_WARNINGS`. */
const IGNORED_OPTIONS = new Set([
  'NOCOUNT',
  'XACT_ABORT',
  'ARITHABORT',
  'ARITHIGNORE',
  'FORCEPLAN',
  'STATISTICS IO',
  'STATISTICS TIME',
  'ANSI_NULL_DFLT_ON',
  'ANSI_NULL_DFLT_OFF',
  'CURSOR_CLOSE_ON_COMMIT',
  'IMPLICIT_TRANSACTIONS',
  'REMOTE_PROC_TRANSACTIONS',
  'DEADLOCK_PRIORITY',
  'LOCK_TIMEOUT',
  'QUERY_GOVERNOR_COST_LIMIT',
]);
const ISOLATION_OPTION = 'TRANSACTION ISOLATION LEVEL';
const EXPLAIN_HINT = 'POST /api/query/explain checks a query and shows its plan.';

/** Options that would change the result, with the values that describe how every query behaves. */
const FIXED_OPTIONS = new Map<string, { readonly values: readonly string[]; readonly hint?: string }>(
  Object.entries({
    ANSI_DEFAULTS: { values: ['ON'] },
    ANSI_NULLS: { values: ['ON'], hint: 'Test for NULL with IS NULL or IS NOT DISTINCT FROM.' },
    ANSI_PADDING: { values: ['ON'] },
    ANSI_WARNINGS: { values: ['ON'], hint: 'Use NULLIF(divisor, 0) and TRY_CAST to get NULL instead of an error.' },
    CONCAT_NULL_YIELDS_NULL: { values: ['ON'], hint: 'CONCAT treats NULL as empty text.' },
    QUOTED_IDENTIFIER: { values: ['ON'], hint: "Write text in 'single quotes'." },
    NUMERIC_ROUNDABORT: { values: ['OFF'] },
    ...Object.fromEntries(
      ['NOEXEC', 'PARSEONLY', 'FMTONLY', 'SHOWPLAN_ALL', 'SHOWPLAN_TEXT', 'SHOWPLAN_XML']
        .concat('STATISTICS XML', 'STATISTICS PROFILE')
        .map((name) => [name, { values: ['OFF'], hint: EXPLAIN_HINT }]),
    ),
    DATEFIRST: { values: ['7'], hint: 'Weeks start on Sunday. The date part iso_week starts them on Monday.' },
    DATEFORMAT: { values: ['MDY'], hint: 'Write dates as YYYY-MM-DD, or use CONVERT with a style.' },
    LANGUAGE: { values: ['US_ENGLISH', 'ENGLISH'], hint: 'FORMAT and PARSE take a culture.' },
    ROWCOUNT: { values: ['0'], hint: 'Use TOP, or maxRows in the request.' },
    TEXTSIZE: { values: ['2147483647', '-1'], hint: 'Use LEFT to shorten text.' },
    [ISOLATION_OPTION]: {
      values: ['READ COMMITTED', 'READ UNCOMMITTED'],
      hint: 'Each request to a source reads committed rows at its own moment.',
    },
  }),
);

/** Parses what follows `SET` in a statement that sets session options, and rejects a value that would change results. */
export function parseSessionOptions(cursor: TokenCursor): void {
  const { position } = cursor;
  const prefix = cursor.accept('STATISTICS') ? 'STATISTICS ' : '';
  const names = cursor.acceptOneOf(ISOLATION_OPTION, 'TRAN ISOLATION LEVEL')
    ? [ISOLATION_OPTION]
    : cursor.parseList(() => prefix + cursor.parseName().text.toUpperCase());
  const unknownName = names.find((name) => !IGNORED_OPTIONS.has(name) && !FIXED_OPTIONS.has(name));
  if (unknownName !== undefined) {
    const hint = 'docs/tsql.md lists the session options. The name of a variable starts with @.';
    throw new SqlError('UNSUPPORTED', `SET ${unknownName} is not supported.`, hint, position);
  }
  const value = parseOptionValue(cursor);
  for (const name of names) {
    const option = FIXED_OPTIONS.get(name);
    if (!option || option.values.includes(value)) continue;
    const detail = `SET ${name} ${value} is not supported: every query runs with ${name} ${option.values[0]}.`;
    throw new SqlError('UNSUPPORTED', detail, option.hint ?? 'Remove the statement.', position);
  }
}

function parseOptionValue(cursor: TokenCursor): string {
  const keyword = cursor.acceptOneOf('ON', 'READ COMMITTED', 'READ UNCOMMITTED', 'REPEATABLE READ');
  if (keyword) return keyword;
  if (cursor.accept('-')) return `-${cursor.parseInteger()}`;
  const isValue = cursor.isAtName() || cursor.isAtString() || ['number', 'parameter'].includes(cursor.peek().kind);
  return isValue ? cursor.next().value.toUpperCase() : cursor.throwUnexpected("the option's value");
}
