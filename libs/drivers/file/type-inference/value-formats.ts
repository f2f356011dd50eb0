import { type ColumnType, buildIsJsonSql, quoteText } from '#connector';
import { buildMatchSql } from '../sql.ts';
import type { Field, ValueFormatOptions } from '../tables.ts';
import { toStrptimeFormat } from './date-format.ts';
import { buildUnitPattern, isCurrency } from './units.ts';

/** A locale-dependent choice of decimal separator or of day and month order. */
export type Convention = 'point' | 'comma' | 'dayFirst' | 'monthFirst';

/** A text format for the values of a type. */
export interface ValueFormat {
  readonly kind: 'number' | 'instant' | 'bool' | 'Time' | 'Guid' | 'Json' | 'Binary';
  readonly convention?: Convention;
  /** Whether numbers are in the form that programs write: a decimal point and no grouping. */
  readonly isCanonical?: boolean;
  /** Digits with no separator or exponent. */
  readonly isInteger?: boolean;
  /** The currency, percent sign or unit of measure that is written beside the numbers. */
  readonly unit?: string;
  /** The case-insensitive pattern of a value. It must have the same meaning in RE2 and in JavaScript. */
  readonly pattern: string;
  /** Whether a value that matches `pattern` can still be invalid, like 31 February. */
  readonly mayFail?: boolean;
  /** Builds SQL that parses the trimmed `text`. A number becomes canonical text, and an instant becomes a TIMESTAMP. */
  readonly buildValueSql: (text: string) => string;
}

const EXPONENT_PATTERN = '(?:[eE][+-]?\\d{1,3})?';
const INFERRED_DIGITS = '(?:0|[1-9]\\d*)';
const SPACE_PATTERN = '[ \u00a0\u202f]';
const ISO_DATE_TIME_PATTERN =
  '\\d{4}-\\d\\d?-\\d\\d?(?:[T ]\\d\\d?:\\d\\d(?::\\d\\d(?:\\.\\d+)?)? ?(?:Z|UTC|[+-]\\d\\d(?::?\\d\\d)?)?)?';
const TIME_PATTERN = '\\d\\d?:\\d\\d(?::\\d\\d(?:\\.\\d+)?)?(?: ?[AaPp][Mm])?';
const TIME_FORMATS = ['%H:%M:%S', '%H:%M', '%H:%M:%S.%n', '%I:%M%p', '%I:%M:%S%p', '%I:%M:%S.%n%p'];
const UNAMBIGUOUS_DATE_PATTERN =
  '\\d{4}[/.]\\d\\d?[/.]\\d\\d?|\\d\\d?\\.\\d\\d?\\.\\d{4}|\\d\\d?[ -][A-Za-z]{3,9}[ -]\\d{4}|[A-Za-z]{3,9} \\d\\d?,? \\d{4}';
const UNAMBIGUOUS_DATE_FORMATS = [
  '%d.%m.%Y',
  '%Y/%m/%d',
  '%Y.%m.%d',
  '%d %b %Y',
  '%d-%b-%Y',
  '%d %B %Y',
  '%b %d, %Y',
  '%B %d, %Y',
  '%b %d %Y',
  '%B %d %Y',
];
const AMBIGUOUS_DATE_PATTERN = '\\d\\d?[/-]\\d\\d?[/-]\\d{4}';

/**
 * Returns the formats to try for `field`, the most likely first. A `declaredType` accepts more formats than inference.
 */
export function listCandidateFormats(
  field: Field,
  declaredType: ColumnType | undefined,
  options: ValueFormatOptions,
): ValueFormat[] {
  switch (declaredType) {
    case undefined: {
      const unquotedFormats = field.isQuoted
        ? []
        : [...listNumberFormats(field, false, options), createBooleanFormat('true', 'false')];
      return [...listTimestampFormats(options), ...unquotedFormats, TIME_VALUE_FORMAT];
    }
    case 'string':
      return [];
    case 'bool':
      return [createBooleanFormat('true|t|yes|y|1', 'false|f|no|n|0')];
    case 'Date':
    case 'DateTime':
      return [...listTimestampFormats(options), createDateFormat('\\d{8}', ['%Y%m%d'])];
    case 'Time':
      return [TIME_VALUE_FORMAT];
    case 'Guid':
      return [createCastFormat('Guid', (text) => `TRY_CAST(${text} AS UUID)`)];
    case 'Json':
      return [createCastFormat('Json', (text) => `if(${buildIsJsonSql(text)}, ${text}, NULL)`)];
    case 'Binary':
      return [createCastFormat('Binary', (text) => `try(from_base64(${text}))`)];
    default:
      return listNumberFormats(field, true, options);
  }
}

/** The formats of numbers that are written with `unit`. A percentage is divided by 100. */
export function listUnitFormats(unit: string, field: Field, { decimalSeparator }: ValueFormatOptions): ValueFormat[] {
  const symbol = buildUnitPattern(unit);
  const [prefix, suffix] = [`${symbol}${SPACE_PATTERN}*`, `${SPACE_PATTERN}?${symbol}`];
  const buildFormat = (convention: 'point' | 'comma', point: string, thousands: string): ValueFormat => {
    const magnitude = buildMagnitudePattern(field, INFERRED_DIGITS, point, thousands);
    // Accounting formats put the sign after the symbol, and write zero as a dash. Only currency cells may omit it.
    const pattern = isCurrency(unit)
      ? `${buildSignedPattern(`(?:${prefix})?${magnitude}|${magnitude}${suffix}`)}|${prefix}(?:${buildSignedPattern(magnitude)}|-)`
      : `${buildSignedPattern(magnitude + suffix)}|0`;
    const buildValueSql = (text: string): string => {
      const digits = `replace(regexp_replace(${text}, '[^0-9${point}]+', '', 'g'), '${point}', '.')`;
      const unsignedSql = unit === '%' ? divideByHundred(digits) : `('0' || ${digits})`;
      return `(if(regexp_matches(${text}, '[(−-]'), '-', '') || ${unsignedSql})`;
    };
    return { kind: 'number', convention: field.hasFractions ? undefined : convention, unit, pattern, buildValueSql };
  };
  const [pointFormat, commaFormat] = [buildFormat('point', '.', ','), buildFormat('comma', ',', '.')];
  if (field.hasFractions || decimalSeparator === '.') return [pointFormat];
  return decimalSeparator === ',' ? [commaFormat] : [pointFormat, commaFormat];
}

function buildSignedPattern(magnitude: string): string {
  return `[+−-]?(?:${magnitude})|\\((?:${magnitude})\\)|(?:${magnitude})-`;
}

/** Moves the decimal point in the text of an unsigned number, which is exact for any number of digits. */
function divideByHundred(digits: string): string {
  return `regexp_replace('000' || ${digits}, '^0*(\\d+)(\\d\\d)(?:\\.|$)', '\\1.\\2')`;
}

/** An unsigned number with optional grouping, which is by thousands or, as in India, by lakhs. */
function buildMagnitudePattern(field: Field, digits: string, point: string, thousands: string): string {
  const [group, fraction] = [`(?:[${thousands} '’\u00a0\u202f]\\d{3})`, `[${point}]\\d+`];
  // Stored numbers do not reveal the author's locale, so "1,234" in the same column is not parsed.
  const groupedPattern = `[1-9]\\d{0,2}(?:${group}+${fraction}|${group}{${field.hasFractions ? 2 : 1},})`;
  const lakhPattern = thousands === ',' ? `|[1-9]\\d?(?:,\\d\\d)+,\\d{3}(?:${fraction})?` : '';
  return `(?:${groupedPattern}|${digits}(?:${fraction})?|${fraction}${lakhPattern})`;
}

export function buildFormatCheckSql({ pattern, mayFail, buildValueSql }: ValueFormat, text: string): string {
  const matchSql = buildMatchSql(text, `(?is)${pattern}`);
  return mayFail ? `(${matchSql} AND ${buildValueSql(text)} IS NOT NULL)` : matchSql;
}

function createCastFormat(
  kind: ValueFormat['kind'],
  buildValueSql: ValueFormat['buildValueSql'],
  pattern = '.*',
): ValueFormat {
  return { kind, pattern, mayFail: true, buildValueSql };
}

function createBooleanFormat(truePattern: string, falsePattern: string): ValueFormat {
  return {
    kind: 'bool',
    pattern: `${truePattern}|${falsePattern}`,
    buildValueSql: (text) => buildMatchSql(text, `(?i)${truePattern}`),
  };
}

/** Returns the number formats of `field`. A leading zero marks a code, unless the column is declared as a number. */
function listNumberFormats(field: Field, isDeclared: boolean, { decimalSeparator }: ValueFormatOptions): ValueFormat[] {
  const [sign, digits] = ['[+-]?', isDeclared ? '\\d+' : INFERRED_DIGITS];
  const createCanonicalFormat = (pattern: string): ValueFormat => ({
    kind: 'number',
    isCanonical: true,
    pattern,
    buildValueSql: (text) => text,
  });
  const integer = { ...createCanonicalFormat((isDeclared ? sign : '-?') + digits), isInteger: true };
  const canonicalFormat = createCanonicalFormat(`${sign}(?:${digits}(?:\\.\\d+)?|\\.\\d+)${EXPONENT_PATTERN}`);
  if (field.duckType?.match(/INT|DECIMAL|FLOAT|DOUBLE/)) return [integer, canonicalFormat];

  const createLocalizedFormat = (convention: Convention, point: string, thousands: string): ValueFormat => {
    const magnitude = buildMagnitudePattern(field, digits, point, thousands);
    return {
      kind: 'number',
      convention,
      pattern: `(?:${sign}|−)${magnitude}${EXPONENT_PATTERN}|\\(${magnitude}\\)|${magnitude}-`,
      buildValueSql: (text) =>
        `(if(${buildMatchSql(text, '[(−].*|.*-')}, '-', '') ||
          replace(regexp_replace(${text}, '-$|[^0-9eE${point}+-]', '', 'g'), '${point}', '.'))`,
    };
  };
  if (field.hasFractions)
    return [integer, canonicalFormat, { ...createLocalizedFormat('point', '.', ','), convention: undefined }];
  const pointFormats = [{ ...canonicalFormat, convention: 'point' as const }, createLocalizedFormat('point', '.', ',')];
  const commaFormats = [createLocalizedFormat('comma', ',', '.')];
  return [
    integer,
    ...(decimalSeparator === ',' ? [] : pointFormats),
    ...(decimalSeparator === '.' ? [] : commaFormats),
  ];
}

function listTimestampFormats({ dateFormat }: ValueFormatOptions): ValueFormat[] {
  const unambiguousFormats = [
    createCastFormat('instant', buildIsoTimestampSql, ISO_DATE_TIME_PATTERN),
    createDateFormat(UNAMBIGUOUS_DATE_PATTERN, UNAMBIGUOUS_DATE_FORMATS),
  ];
  const dayFirst = {
    ...createDateFormat(AMBIGUOUS_DATE_PATTERN, ['%d/%m/%Y', '%d-%m-%Y']),
    convention: 'dayFirst' as const,
  };
  const monthFirst = {
    ...createDateFormat(AMBIGUOUS_DATE_PATTERN, ['%m/%d/%Y', '%m-%d-%Y']),
    convention: 'monthFirst' as const,
  };
  if (dateFormat === undefined) return [...unambiguousFormats, dayFirst, monthFirst];

  const format = toStrptimeFormat(dateFormat)!;
  // Without this, DuckDB takes "24" for the year 24, and "infinity" for a date.
  const date = format.includes('%Y') ? '.*\\d{4}.*' : '.*\\d.*';
  const buildParseSql = (text: string): string =>
    `coalesce(try_strptime(${text}, ${quoteText(format)}), ${buildDateTimeSql(text, [format])}, ${buildIsoTimestampSql(text)})`;
  return [
    createCastFormat('instant', buildParseSql, date),
    ...unambiguousFormats,
    /%d.*%[Bbm]/.test(format) ? dayFirst : monthFirst,
  ];
}

/** Creates a date format that also accepts ISO dates, because a workbook column can mix date cells and text cells. */
function createDateFormat(date: string, formats: readonly string[]): ValueFormat {
  const buildValueSql = (text: string): string =>
    `if(${buildMatchSql(text, ISO_DATE_TIME_PATTERN)}, ${buildIsoTimestampSql(text)}, ${buildDateTimeSql(text, formats)})`;
  return createCastFormat('instant', buildValueSql, `${ISO_DATE_TIME_PATTERN}|(?:${date})(?:,?[ T]+${TIME_PATTERN})?`);
}

/** Builds SQL that parses ISO 8601 `text` to UTC. A direct cast to TIMESTAMP would drop the offset. */
function buildIsoTimestampSql(text: string): string {
  const utcSql = `make_timestamp(epoch_us(TRY_CAST(regexp_replace(${text}, ' ?(Z|UTC)$| ([+-])', '\\2') AS TIMESTAMPTZ)))`;
  return `if(regexp_matches(${text}, ':.*[ZC+-]'), ${utcSql}, TRY_CAST(${text} AS TIMESTAMP))`;
}

function buildDateTimeSql(text: string, formats: readonly string[]): string {
  const date = `try_strptime(regexp_replace(${text}, ${quoteText(`,?[ T]+${TIME_PATTERN}$`)}, ''), ${buildListSql(formats)})`;
  const time = buildTimeSql(
    `coalesce(nullif(regexp_extract(${text}, ${quoteText(`${TIME_PATTERN}$`)}), ''), '0:00:00')`,
  );
  return `(CAST(${date} AS DATE) + ${time})`;
}

function buildTimeSql(text: string): string {
  return `CAST(try_strptime(replace(${text}, ' ', ''), ${buildListSql(TIME_FORMATS)}) AS TIME)`;
}

function buildListSql(formats: readonly string[]): string {
  return `[${formats.map(quoteText).join(', ')}]`;
}

/** Dates such as `1/31/24`, whose century only the option `dateFormat` can determine. */
export const SHORT_YEAR_DATE = createDateFormat(
  '\\d\\d?/\\d\\d?/\\d\\d|\\d\\d\\.\\d\\d\\.\\d\\d|\\d\\d?-[A-Za-z]{3}-\\d\\d',
  ['%d/%m/%y', '%m/%d/%y', '%d.%m.%y', '%d-%b-%y'],
);

const TIME_VALUE_FORMAT = createCastFormat('Time', buildTimeSql, TIME_PATTERN);
