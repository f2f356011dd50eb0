import { isKeyword, listNestingLevels, type Token } from './tokens.ts';

const CLOCK_FUNCTION =
  /^(?:now|(?:clock|statement|transaction|current|utc|unix)_timestamp|localtimestamp|current_date|curdate|sysdate|get(?:utc)?date|sys(?:utc)?datetime(?:offset)?|unixepoch)$/;
const MODIFICATION_TIME_NAME = /updat|modif|chang|touch|last|latest|stamp|mtime|(?<![a-z])edit/i;
/** A modifier of SQLite's date functions, such as `'+30 days'`. */
const SQLITE_OFFSET = /^[+-]?\d+(?:\.\d+)? [a-z]+$/i;

/**
 * Whether `name` is like `updated_at` or `last_seen`. Only the name distinguishes such a column from one like
 * `deleted_at`.
 */
export function isModificationTimeName(name: string): boolean {
  return MODIFICATION_TIME_NAME.test(name);
}

/** Whether `tokens` read the current time. String literals are checked too, because of `'now'`. */
export function readsClock(tokens: readonly Token[]): boolean {
  return [...listNestingLevels(tokens)]
    .flat()
    .some(({ kind, text }) => kind !== 'quotedName' && CLOCK_FUNCTION.test(text));
}

export function addsInterval(tokens: readonly Token[]): boolean {
  return [...listNestingLevels(tokens)]
    .flat()
    .some(
      (token) =>
        isKeyword(token, 'interval', 'make_interval', 'dateadd', '+') ||
        (token.kind === 'string' && SQLITE_OFFSET.test(token.text)),
    );
}
