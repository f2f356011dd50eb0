/** A workbook stores dates and times as numbers of days, and only a cell's format tells them apart. */
export type NumberKind =
  'number' | 'date' | 'dateTime' | 'time' | 'duration' | { readonly codeFormat: readonly string[] };

/** A number in this form with at most `MAX_ROUND_TRIP_DIGITS` digits is printed from a double as the same text. */
const CANONICAL_NUMBER = /^-?[1-9]\d*(?:\.\d*[1-9])?$/;
const MAX_ROUND_TRIP_DIGITS = 15;
const DAY_MS = 86_400_000;
const DAYS_BEFORE_1970 = { from1900: 25_569, from1904: 24_107 };
const LAST_DAY_MS = Date.UTC(9999, 11, 32);

/** Classifies a cell's number format. `code` is undefined for the built-in formats of ECMA-376, part 1, 18.8.30. */
export function getNumberKind(id: number, code: string | undefined, isLegacy = false): NumberKind {
  if (code === undefined) {
    const isInRange = (first: number, last: number): boolean => id >= first && id <= last;
    if (isInRange(18, 21) || isInRange(32, 33) || id === 45 || id === 47) return 'time';
    if (isInRange(14, 17) || isInRange(27, 36) || isInRange(50, 58)) return 'date';
    return id === 22 ? 'dateTime' : id === 46 ? 'duration' : 'number';
  }
  const codeFormat = isLegacy && !/^0+$/.test(code) ? undefined : parseCodeFormat(code);
  if (codeFormat) return { codeFormat };
  const unquotedCode = code.replace(/"[^"]*"|[\\_*]./g, '');
  if (/\[(h+|m+|s+)]/i.test(unquotedCode)) return 'duration';
  const letters = unquotedCode.replace(/\[[^\]]*]/g, '');
  if (/[hs]/i.test(letters)) return /[dy]/i.test(letters) ? 'dateTime' : 'time';
  return /[dmy]/i.test(letters) ? 'date' : 'number';
}

/** Formats a numeric cell's `storedValue`. Dates are in ISO 8601, with a workbook's precision of one millisecond. */
export function formatCellNumber(storedValue: string, kind: NumberKind = 'number', is1904: boolean): string {
  if (kind === 'number' && storedValue.length <= MAX_ROUND_TRIP_DIGITS && CANONICAL_NUMBER.test(storedValue))
    return storedValue;
  const value = Number(storedValue);
  if (!Number.isFinite(value)) return storedValue;
  // Excel writes 0.1 as 0.10000000000000001.
  const canonicalText = /^-?\d+$/.test(storedValue) ? storedValue : String(value);
  if (kind === 'number' || value < 0) return canonicalText;
  if (typeof kind === 'object')
    return /^\d+$/.test(canonicalText) ? formatCode(canonicalText, kind.codeFormat) : canonicalText;

  const ms = Math.round(value * DAY_MS);
  if (kind === 'duration' || (kind === 'time' && ms < DAY_MS)) {
    return String(Math.floor(ms / 3_600_000)).padStart(2, '0') + formatIsoMillis(ms % DAY_MS).slice(13);
  }
  // Excel counts a 29 February 1900, which did not exist.
  const days = is1904 ? DAYS_BEFORE_1970.from1904 : DAYS_BEFORE_1970.from1900 - (value < 60 ? 1 : 0);
  const instant = ms - days * DAY_MS;
  if (instant >= LAST_DAY_MS) return canonicalText;
  return formatIsoMillis(instant).slice(0, kind === 'date' && ms % DAY_MS === 0 ? 10 : undefined);
}

/**
 * Parses a format that pads an integer with zeros, such as `00000`, `000-00-0000` or `"INV-"0000`, into the literal
 * text before, between and after its digits.
 */
function parseCodeFormat(code: string): string[] | undefined {
  const literals = [''];
  for (const [token] of code.matchAll(/"[^"]*"|\[[^\]$<>=]*]|\[\$-\w+]|[\\_*].|./g)) {
    if (token === ';') break;
    if (token === '0') literals.push('');
    else if (/^["\\]./.test(token)) literals.push(literals.pop()! + token.slice(1).replace(/(?<=.)"$|^"$/, ''));
    else if (/^[-()+ ]$/.test(token)) literals.push(literals.pop()! + token);
    // Colors, locales and padding add no text. Any other character belongs to a number or a date.
    else if (token.length === 1) return undefined;
  }
  return literals.length > 2 ? literals : undefined;
}

/** Fills a code format from the right. Surplus digits go before the first placeholder. */
function formatCode(digits: string, [prefix, ...literals]: readonly string[]): string {
  const paddedDigits = digits.padStart(literals.length, '0');
  const surplusCount = paddedDigits.length - literals.length;
  const rest = literals.map((literal, index) => paddedDigits[surplusCount + index]! + literal);
  return prefix + paddedDigits.slice(0, surplusCount) + rest.join('');
}

function formatIsoMillis(ms: number): string {
  return new Date(ms).toISOString().replace(/(\.000)?Z/, '');
}
