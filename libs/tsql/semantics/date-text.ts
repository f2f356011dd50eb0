import { throwUnsupportedFeature } from '../errors.ts';
import { buildLetSql } from '../tree/build.ts';
import { isDayCount, type SqlType } from '../tree/types.ts';

// Builds SQL templates for dates and times. A parameter called `instant` is SQL of type TIMESTAMP.

export const DAY_ZERO = "TIMESTAMP '1900-01-01'";
export const MICROS_PER_DAY = 86_400_000_000;

// These read the fields of a datetimeoffset. The casts are needed because DuckDB gives no type to a field of a constant
// NULL.
export const buildUtcFieldSql = (value: string): string => `CAST((${value}).utc AS TIMESTAMP)`;
export const buildMinutesFieldSql = (value: string): string => `CAST((${value}).minutes AS INTEGER)`;

/** Returns the SQL for the local date and time of `value`, which may have any date or time type. */
export function buildLocalInstantSql(value: string, type: SqlType): string {
  if (type.kind === 'time') return `(DATE '1900-01-01' + ${value})`;
  if (type.kind === 'datetimeoffset')
    return `(${buildUtcFieldSql(value)} + to_minutes(${buildMinutesFieldSql(value)}))`;
  return type.kind === 'date' ? `CAST(${value} AS TIMESTAMP)` : value;
}

export function buildDateTimeOffsetSql(localSql: string, minutes: string): string {
  const pair = `struct_pack(utc := ${localSql} - to_minutes(${minutes}), minutes := CAST(${minutes} AS INTEGER))`;
  return `CASE WHEN ${localSql} IS NOT NULL AND ${minutes} IS NOT NULL THEN ${pair} END`;
}

export function buildFormatOffsetSql(minutes: string): string {
  return `printf('%s%02d:%02d', CASE WHEN ${minutes} < 0 THEN '-' ELSE '+' END, abs(${minutes}) // 60, abs(${minutes}) % 60)`;
}

/** Returns the SQL that parses `+hh:mm` or `+h:mm` into minutes. `Z` and the empty string are 0. */
export function buildParseOffsetSql(zone: string): string {
  const minutes = `CAST(${zone}[:-4] AS INTEGER) * 60 + CAST(${zone}[1] || ${zone}[-2:] AS INTEGER)`;
  return `(CASE WHEN ${zone} IN ('', 'Z') THEN 0 ELSE ${minutes} END)`;
}

/** Returns the SQL that rounds `instant` to the precision of `type`. A `datetime` has a precision of 1/300 second. */
export function buildRoundSql(instant: string, type: SqlType): string {
  const step = type.kind === 'smalldatetime' ? 60e6 : 10 ** Math.max(6 - (type.scale ?? 6), 0);
  if (type.kind === 'datetime') {
    const millis = 'CAST(round(round(microsecond(exact) % 1000000 * 3 / 10000) * 10 / 3) AS INTEGER)';
    return buildLetSql('exact', instant, `date_trunc('second', exact) + to_milliseconds(${millis})`);
  }
  return step === 1 ? instant : `time_bucket(to_microseconds(${step}), ${instant} + to_microseconds(${step / 2}))`;
}

/** Like `buildRoundSql`, but an instant that would round past the year 9999 becomes the type's maximum value. */
export function buildClampedRoundSql(instant: string, type: SqlType): string {
  const digitCount = type.scale ?? 6;
  if (digitCount >= 6 && type.kind !== 'datetime') return buildRoundSql(instant, type);
  const fraction = type.kind === 'datetime' ? '997' : '9'.repeat(digitCount) || '0';
  const maxTimestampSql = `TIMESTAMP '9999-12-31 23:59:59.${fraction}'`;
  const clampedSql = `CASE WHEN unrounded > ${maxTimestampSql} THEN ${maxTimestampSql} ELSE unrounded END`;
  return buildRoundSql(buildLetSql('unrounded', instant, clampedSql), type);
}

// In these strftime patterns, {d} and {h} are padded with a space, and {.} and {:} are the fraction of a second.
const WITH_CENTURY: Record<number, string> = {
  1: '%m/%d/%Y',
  2: '%Y.%m.%d',
  3: '%d/%m/%Y',
  4: '%d.%m.%Y',
  5: '%d-%m-%Y',
  6: '%d %b %Y',
  7: '%b %d, %Y',
  10: '%m-%d-%Y',
  11: '%Y/%m/%d',
  12: '%Y%m%d',
};
const DATE_AND_TIME: Record<number, readonly [string, string]> = {
  0: ['%b {d} %Y', '{h}:%M%p'],
  8: ['', '%H:%M:%S'],
  9: ['%b {d} %Y', '{h}:%M:%S{:}%p'],
  13: ['%d %b %Y', '%H:%M:%S{:}'],
  14: ['', '%H:%M:%S{:}'],
  20: ['%Y-%m-%d', '%H:%M:%S'],
  21: ['%Y-%m-%d', '%H:%M:%S{.}'],
  22: ['%m/%d/%y', '{h}:%M:%S %p'],
  23: ['%Y-%m-%d', ''],
  24: ['', '%H:%M:%S'],
  25: ['%Y-%m-%d', '%H:%M:%S{.}'],
  26: ['%Y-%m-%d', '%H:%M:%S{.}'],
  27: ['%Y-%m-%d', '%H:%M:%S{.}'],
};

function getStylePatterns(style: number): readonly [string, string] {
  const date = WITH_CENTURY[style % 100];
  const patterns = date ? ([style < 100 ? date.replace('%Y', '%y') : date, ''] as const) : DATE_AND_TIME[style % 100];
  if (patterns && style < 128 && ![26, 27, 122, 123, 124, 125].includes(style)) return patterns;
  return throwUnsupportedFeature(`Date style ${style}`, 'Use 0 to 14, 20 to 25, 100 to 114, 120, 121, 126 or 127.');
}

/** Returns the SQL that formats `$1` in a `CONVERT` style. */
export function buildDateToTextSql(type: SqlType, style = isDayCount(type) ? 0 : 121): string {
  const [date, time] = getStylePatterns(style);
  const hasOffset = type.kind === 'datetimeoffset';
  const isIso = style === 126 || style === 127;
  const instant = hasOffset && style === 127 ? buildUtcFieldSql('$1') : buildLocalInstantSql('$1', type);
  const patternParts = [type.kind === 'time' ? '' : date, type.kind === 'date' ? '' : time].filter(Boolean);
  if (patternParts.length === 0)
    throwUnsupportedFeature(`Style ${style} for a ${type.kind}`, 'Convert the value to datetime2 first.');
  const digits = isDayCount(type) ? 3 : (type.scale ?? 0);
  const buildFractionSql = (separator: string): string => {
    const sql = `'${separator}' || left(strftime(${instant}, '%f0'), ${digits})`;
    if (digits === 0) return "''";
    return isIso ? `CASE WHEN microsecond(${instant}) % 1000000 = 0 THEN '' ELSE ${sql} END` : sql;
  };
  const buildPaddedFieldSql = (code: string, width: number): string =>
    `lpad(strftime(${instant}, '${code}'), ${width}, ' ')`;
  const customFields: Record<string, string> = {
    '{d}': buildPaddedFieldSql('%-d', 2),
    '{h}': type.kind === 'time' ? `strftime(${instant}, '%-I')` : buildPaddedFieldSql('%-I', 2),
    '{.}': buildFractionSql('.'),
    '{:}': buildFractionSql(isDayCount(type) ? ':' : '.'),
  };
  const parts = patternParts
    .join(isIso ? 'T' : ' ')
    .split(/(\{.\})/)
    .filter(Boolean)
    .map((part) => customFields[part] ?? `strftime(${instant}, '${part}')`);
  if (hasOffset && time)
    parts.push(style === 127 ? "'Z'" : `'${isIso ? '' : ' '}' || ${buildFormatOffsetSql(buildMinutesFieldSql('$1'))}`);
  return `(${parts.join(' || ')})`;
}

const DATE_PARTS_PATTERN = String.raw`^(.*?)(?:(?:^|[ T]+)(\d{1,2})(?::(\d{1,2})(?::(\d{1,2})(?:([.:])(\d{1,9}))?)? *([AP]M)?| *([AP]M)) *(Z|[+-](?:0?\d|1[0-4]):[0-5]\d)?)?$`;
const PART_NAMES = "['date', 'h', 'm', 's', 'mark', 'f', 'half', 'half2', 'zone']";
/** Returns each format twice: with the abbreviated month name and with the full name. */
const addLongMonthFormats = (...formats: string[]): string[] =>
  formats.flatMap((format) => [format, format.replace('%b', '%B')]);

/**
 * Returns the SQL that parses `$1` as SQL Server does in us_english, and is NULL for invalid text. `buildResultSql`
 * receives the local time and its offset in minutes.
 */
export function buildTextToDateSql(
  style: number,
  buildResultSql: (localSql: string, minutes: string) => string,
): string {
  const datePattern = getStylePatterns(style)[0];
  const order = datePattern.startsWith('%d') ? '%d %m %Y' : datePattern.startsWith('%y') ? '%Y %m %d' : '%m %d %Y';
  const buildListSql = (formats: string[]): string => `['${formats.join("', '")}']`;
  // A date-only style also determines whether the year includes the century.
  const listYearLastFormats = (hasCentury: boolean): string[] => [
    ...(WITH_CENTURY[style % 100] && style > 100 !== hasCentury ? [] : [order]),
    ...addLongMonthFormats('%b %d %Y', '%d %b %Y'),
  ];
  const shortYearFormats = buildListSql(listYearLastFormats(false).map((format) => format.replace('%Y', '%y')));
  const longYearFormats = buildListSql([...listYearLastFormats(true), ...addLongMonthFormats('%b %Y')]);
  const yearFirstFormats = buildListSql(['%Y %m %d', '%Y', ...addLongMonthFormats('%Y %b %d', '%Y %d %b', '%Y %b')]);
  const yearMiddleFormats = buildListSql([
    order.replace(/(..) %Y$/, '%Y $1'),
    ...addLongMonthFormats('%b %Y %d', '%d %Y %b'),
  ]);
  // Two-digit years run from 1950 to 2049.
  const buildTwoDigitYearSql = (formats: string): string =>
    buildLetSql(
      'guess',
      `try_strptime(words, ${formats})`,
      'guess - to_years(CASE WHEN year(guess) >= 2050 THEN 100 ELSE 0 END)',
    );
  const date = buildLetSql(
    'words',
    "regexp_replace(regexp_replace(part.date, '[A-Z]+', ' \\0 ', 'g'), '[-./, ]+', ' ', 'g').trim()",
    String.raw`CASE WHEN part.date = '' THEN ${DAY_ZERO}
      WHEN regexp_full_match(words, '\d{8}') THEN try_strptime(words, '%Y%m%d')
      WHEN regexp_full_match(words, '\d{6}') THEN ${buildTwoDigitYearSql("'%y%m%d'")}
      WHEN regexp_matches(words, '^\d{4}\b') THEN try_strptime(words, ${yearFirstFormats})
      WHEN regexp_matches(words, ' \d{4}$') THEN try_strptime(words, ${longYearFormats})
      WHEN regexp_matches(words, ' \d{4} ') THEN try_strptime(words, ${yearMiddleFormats})
      WHEN regexp_matches(words, ' \d\d$') THEN ${buildTwoDigitYearSql(shortYearFormats)} END`,
  );
  const buildPartNumberSql = (name: string): string => `CAST('0' || part.${name} AS BIGINT)`;
  const hour = `CASE part.half || part.half2 WHEN '' THEN ${buildPartNumberSql('h')} WHEN 'AM' THEN ${buildPartNumberSql('h')} % 12 ELSE ${buildPartNumberSql('h')} % 12 + 12 END`;
  // Digits after a colon are milliseconds, not a decimal fraction.
  const micros = `CASE part.mark WHEN ':' THEN ${buildPartNumberSql('f')} * 1000 ELSE CAST(rpad(part.f, 6, '0') AS BIGINT) END`;
  const time = `to_microseconds((${hour} * 3600 + ${buildPartNumberSql('m')} * 60 + ${buildPartNumberSql('s')}) * 1000000 + ${micros})`;
  const hoursEnd = `CASE part.half || part.half2 WHEN 'AM' THEN 13 ELSE 24 END`;
  const localSql = `CASE WHEN ${buildPartNumberSql('h')} < ${hoursEnd} AND ${buildPartNumberSql('m')} < 60 AND ${buildPartNumberSql('s')} < 60 THEN ${date} + ${time} END`;
  const parts = `regexp_extract(upper(trim($1)), '${DATE_PARTS_PATTERN}', ${PART_NAMES})`;
  return buildLetSql(
    'part',
    parts,
    buildLetSql('clock', localSql, buildResultSql('clock', buildParseOffsetSql('part.zone'))),
  );
}

const ISO_INSTANT = /^(\d{4})(-?)(\d\d)\2(\d\d)(?:[ T](\d\d:\d\d)(:\d\d)?(\.\d{1,6})?Z?)?$/;

/**
 * Returns the canonical form of a valid ISO 8601 date or timestamp, so that the planner sees a literal instead of a
 * conversion.
 */
export function parseIsoInstant(text: string): string | undefined {
  const [, year, , month, day, minute = '00:00', second = ':00', fraction = ''] = ISO_INSTANT.exec(text) ?? [];
  const wholeSecondsText = `${year}-${month}-${day}T${minute}${second}`;
  const isValid = year !== '0000' && new Date(`${wholeSecondsText}Z`).toJSON()?.startsWith(wholeSecondsText);
  return isValid ? wholeSecondsText.replace('T', ' ') + fraction : undefined;
}
