import type { Column } from '#connector';
import { getDigitCounts, toSqlType } from '#tsql';

// Most sources write each value in one canonical format. A canonical value always fits its type, and needs no check in
// DuckDB.

/**
 * Like every pattern here, this never matches empty text and is unambiguous. Otherwise a failing row would take
 * exponential time.
 */
const FIELD_PATTERN = String.raw`"[^"]*(?:""[^"]*)*"|[^",\r\n]+`;
const buildIntegerPattern = (digits: number): string => (digits > 0 ? String.raw`(?:[1-9]\d{0,${digits - 1}}|0)` : '0');
/** Excludes negative zero. */
const SIGN_PATTERN = String.raw`(?:-(?=[0.]*[1-9]))?`;
const MONTH_AND_DAY = String.raw`(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31`;
const LEAP_YEAR = String.raw`\d\d(?:0[48]|[2468][048]|[13579][26])|2000`;
const DATE_PATTERN = String.raw`(?:(?!0000)\d{4}-(?:${MONTH_AND_DAY})|(?:${LEAP_YEAR})-02-29)`;
const TIME_OF_DAY = String.raw`(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?`;
const ROWS_PER_MATCH = 64;
/** A regular expression needs memory in proportion to a value's length. */
const MAX_CHECKED_BYTES = 1024 * 1024;

/** Returns the pattern of the canonical values of `column`, or undefined for a type that is read as text. */
export function getCanonicalPattern(column: Column): string | undefined {
  switch (column.type) {
    case 'int':
      return String.raw`${SIGN_PATTERN}(?:${buildIntegerPattern(9)}|1\d{9})`;
    case 'long':
      return String.raw`${SIGN_PATTERN}(?:${buildIntegerPattern(18)}|[1-8]\d{18})`;
    case 'decimal': {
      const { integerDigits, scale } = getDigitCounts(toSqlType(column));
      return `${SIGN_PATTERN}${buildIntegerPattern(integerDigits)}${scale > 0 ? String.raw`(?:\.\d{1,${scale}})?` : ''}`;
    }
    case 'double':
      return String.raw`-?\d{1,30}(?:\.\d+)?(?:e[+-]?\d\d?)?`;
    case 'bool':
      return 'true|false|[tf01]';
    case 'Date':
      return DATE_PATTERN;
    case 'DateTime':
      return `${DATE_PATTERN}[ T]${TIME_OF_DAY}Z?`;
    case 'Time':
      return TIME_OF_DAY;
    case 'Guid':
      return String.raw`[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}`;
    default:
      return undefined;
  }
}

/** Returns a function that tests whether complete CSV rows contain only canonical values and NULLs. */
export function createCanonicalCsvCheck(columns: readonly Column[]): (csv: Buffer) => boolean {
  const fields = columns.map((column) => `(?:${getCanonicalPattern(column) ?? FIELD_PATTERN}|)`);
  const rowsPattern = new RegExp(`(?:${fields.join()}\n){1,${ROWS_PER_MATCH}}`, 'y');
  return (csv) => {
    if (csv.length > MAX_CHECKED_BYTES) return false;
    const text = csv.toString('latin1');
    rowsPattern.lastIndex = 0;
    while (rowsPattern.lastIndex < text.length) if (!rowsPattern.test(text)) return false;
    return true;
  };
}
