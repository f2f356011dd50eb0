import { throwInvalidQuery, throwUnsupportedFeature } from '../errors.ts';
import { buildLetSql } from '../tree/build.ts';
import {
  getDigitCounts,
  toDuckDbType,
  isApproximate,
  isDayCount,
  isInteger,
  isNumeric,
  isTemporal,
  getTypeName,
  type SqlType,
} from '../tree/types.ts';
import {
  buildDateToTextSql,
  DAY_ZERO,
  buildLocalInstantSql,
  MICROS_PER_DAY,
  buildMinutesFieldSql,
  buildClampedRoundSql,
  buildTextToDateSql,
  buildUtcFieldSql,
  buildDateTimeOffsetSql,
} from './date-text.ts';

export interface Conversion {
  readonly from: SqlType;
  readonly to: SqlType;
  readonly style?: number;
  /** Whether a failed conversion returns NULL instead of raising an error. */
  readonly isTry?: boolean;
  /**
   * Whether the conversion is written in the statement. Only then is the value truncated or rounded to the type's size.
   */
  readonly isExplicit?: boolean;
}

export const INTEGER_BYTES: Partial<Record<SqlType['kind'], number>> = {
  bit: 1,
  tinyint: 1,
  smallint: 2,
  int: 4,
  bigint: 8,
};

/** Returns the SQL template that converts `$1`. */
export function buildConversionSql(conversion: Conversion): string {
  const { from, to } = conversion;
  const buildSql = isNumeric(to)
    ? buildToNumberSql
    : isTemporal(to)
      ? buildToTemporalSql
      : to.kind === 'string'
        ? buildToTextSql
        : to.kind === 'guid'
          ? buildToGuidSql
          : buildToBinarySql;
  return (
    buildSql(conversion) ??
    throwInvalidQuery(
      `A ${getTypeName(from)} cannot be converted to ${getTypeName(to)}.`,
      'Convert it to text first, or use another type.',
    )
  );
}

function buildCastSql({ to, isTry }: Conversion, value: string): string {
  return `${isTry ? 'TRY_CAST' : 'CAST'}(${value} AS ${toDuckDbType(to)})`;
}

/** Wraps `tryConversion`, which is NULL for an invalid value, to raise a conversion error unless `isTry` is set. */
function buildCheckedSql({ to, isTry }: Conversion, tryConversion: string): string {
  const message = `'Conversion failed for the value "' || left(CAST($1 AS VARCHAR), 100) || '" and the type ${getTypeName(to)}.'`;
  return isTry ? tryConversion : `coalesce(${tryConversion}, CASE WHEN $1 IS NOT NULL THEN error(${message}) END)`;
}

function buildToNumberSql(conversion: Conversion): string | undefined {
  const { from, to } = conversion;
  if (from.kind === 'string') {
    const number = buildCastSql({ ...conversion, isTry: true }, buildValidatedNumberSql(to));
    const rangeCheckedSql = buildLetSql('number', number, 'CASE WHEN isfinite(number) THEN number END');
    return buildCheckedSql(conversion, isApproximate(to) ? rangeCheckedSql : number);
  }
  if (isDayCount(from)) {
    const days = `(date_diff('microsecond', ${DAY_ZERO}, $1) / ${MICROS_PER_DAY})`;
    return buildCastSql(conversion, isInteger(to) ? `round(${days})` : days);
  }
  if (from.kind === 'binary' && isInteger(to)) {
    const bits = INTEGER_BYTES[to.kind]! * 8;
    const unsignedSql = `CAST(CAST('0x0' || right(hex($1), ${bits / 4}) AS UBIGINT) AS HUGEINT)`;
    const halfRange = 2n ** BigInt(bits - 1);
    return buildCastSql(
      conversion,
      to.kind === 'tinyint' ? unsignedSql : `(${unsignedSql} + ${halfRange}) % ${halfRange * 2n} - ${halfRange}`,
    );
  }
  if (from.kind === 'binary' && to.kind === 'bit') return "(ltrim(hex($1), '0') <> '')";
  if (!isNumeric(from)) return undefined;
  if (to.kind === 'bit') return from.kind === 'bit' ? '$1' : '($1 <> 0)';
  if (isApproximate(from) && (to.kind === 'decimal' || to.kind === 'money')) return buildFloatToDecimalSql(conversion);
  // Only money is rounded when converted to an integer. Other types are truncated.
  return buildCastSql(
    conversion,
    isInteger(to) && (from.kind === 'decimal' || isApproximate(from)) ? 'trunc($1)' : '$1',
  );
}

/**
 * DuckDB's cast multiplies by a power of ten in floating point, which is accurate to only 15 digits. `printf` gives the
 * exact binary value, and is called with extra digits because it rounds half to even.
 */
function buildFloatToDecimalSql(conversion: Conversion): string {
  const { scale } = getDigitCounts(conversion.to);
  const value = 'CAST($1 AS DOUBLE)';
  const exactSql = buildCastSql(conversion, `printf('%.${scale + 20}f', ${value})`);
  return `CASE WHEN abs(${value}) < 1e${14 - scale} THEN ${buildCastSql(conversion, value)} ELSE ${exactSql} END`;
}

/**
 * Returns the SQL that checks the format of `$1` before a cast. DuckDB accepts more than SQL Server does, such as 1.5
 * for an integer.
 */
function buildValidatedNumberSql(to: SqlType): string {
  const decimalPattern = String.raw`[+-]?(\d+\.?\d*|\.\d+)`;
  const buildWhenSql = (value: string, pattern: string, result = value): string =>
    `WHEN regexp_full_match(${value}, '${pattern}') THEN ${result}`;
  const trimmedSql = to.kind === 'money' ? String.raw`regexp_replace($1, '[ ,\p{Sc}]', '', 'g')` : "trim($1, ' ')";
  const blankCaseSql = buildWhenSql(trimmedSql, '[+-]?', "'0'");
  if (to.kind === 'bit')
    return `CASE ${buildWhenSql(trimmedSql, '(?i)false|[+-]?0*', "'0'")} ${buildWhenSql(trimmedSql, String.raw`(?i)true|[+-]?\d+`, "'1'")} END`;
  if (to.kind === 'decimal') return `CASE ${buildWhenSql(trimmedSql, decimalPattern)} END`;
  const pattern = isInteger(to)
    ? String.raw`[+-]?\d+`
    : to.kind === 'money'
      ? decimalPattern
      : String.raw`${decimalPattern}([eE][+-]?\d+)?`;
  return `CASE ${buildWhenSql(trimmedSql, pattern)} ${blankCaseSql} END`;
}

function buildToTemporalSql(conversion: Conversion): string | undefined {
  const { from, to, style = 0, isExplicit } = conversion;
  const buildResultSql = (localSql: string, minutes = '0'): string => {
    const isNarrower = isExplicit && to.kind !== 'date' && from.kind !== 'date';
    const instant = isNarrower ? buildClampedRoundSql(localSql, to) : localSql;
    if (to.kind === 'datetimeoffset') return buildLetSql('shown', instant, buildDateTimeOffsetSql('shown', minutes));
    return `CAST(${instant} AS ${toDuckDbType(to)})`;
  };
  if (from.kind === 'string') {
    const buildUtcResultSql = (localSql: string, minutes: string): string =>
      buildResultSql(
        `(CASE WHEN year(${localSql}) >= ${isExplicit ? 1753 : 1} THEN ${localSql} END - to_minutes(${minutes}))`,
      );
    return buildCheckedSql(conversion, buildTextToDateSql(style, isDayCount(to) ? buildUtcResultSql : buildResultSql));
  }
  if (isNumeric(from) && isDayCount(to)) {
    const instant = `(${DAY_ZERO} + to_milliseconds(round(CAST($1 AS DOUBLE) * ${MICROS_PER_DAY / 1000})))`;
    return buildCheckedSql(
      conversion,
      `CASE WHEN CAST($1 AS DOUBLE) BETWEEN -53690 AND 2958464 THEN ${buildResultSql(instant)} END`,
    );
  }
  const kinds = [from.kind, to.kind];
  if (!isTemporal(from) || (kinds.includes('date') && kinds.includes('time'))) return undefined;
  if (from.kind === 'datetimeoffset' && to.kind !== 'datetimeoffset' && style === 1)
    return buildResultSql(buildUtcFieldSql('$1'));
  return buildResultSql(
    buildLocalInstantSql('$1', from),
    from.kind === 'datetimeoffset' ? buildMinutesFieldSql('$1') : '0',
  );
}

function buildToTextSql(conversion: Conversion): string {
  const { from, to, isExplicit } = conversion;
  const fullText = buildUnboundedTextSql(conversion);
  if (!isExplicit || to.length === undefined) return fullText;
  const fitToLength = (value: string): string =>
    to.isFixed ? `rpad(${value}, ${to.length}, ' ')` : `left(${value}, ${to.length})`;
  if (!isNumeric(from) && from.kind !== 'guid') return fitToLength(fullText);
  // A number that does not fit is never truncated: it becomes an asterisk or an error.
  const overflowsToAsterisk = isInteger(from) && from.kind !== 'bigint' && !to.isUnicode;
  const overflow = overflowsToAsterisk
    ? fitToLength("'*'")
    : conversion.isTry
      ? 'NULL'
      : "error('Arithmetic overflow: the value is longer than the text type.')";
  return buildLetSql(
    'digits',
    fullText,
    `CASE WHEN length(digits) > ${to.length} THEN ${overflow} ELSE ${fitToLength('digits')} END`,
  );
}

function buildUnboundedTextSql({ from, to, style }: Conversion): string {
  if (isTemporal(from)) return buildDateToTextSql(from, style);
  if (isApproximate(from)) {
    const format = { 1: '%.7e', 2: '%.15e', 3: '%.16e', 126: '%.15e' }[style ?? 0] ?? '%g';
    return String.raw`regexp_replace(printf('${format}', CAST($1 AS DOUBLE)), 'e([+-])(\d\d)$', 'e\10\2')`;
  }
  switch (from.kind) {
    case 'string':
      return '$1';
    case 'bit':
      return 'CAST(CAST($1 AS INTEGER) AS VARCHAR)';
    case 'guid':
      return 'upper(CAST($1 AS VARCHAR))';
    case 'money': {
      const digits = `CAST(round($1, ${style === 2 || style === 126 ? 4 : 2}) AS VARCHAR)`;
      return style === 1
        ? String.raw`regexp_replace(reverse(regexp_replace(reverse(${digits}), '(\d{3})', '\1,', 'g')), '^(-?),', '\1')`
        : digits;
    }
    case 'binary':
      if (style) return `(${getHexPrefixSql(style)} || hex($1))`;
      return to.isUnicode ? FROM_UTF16 : 'decode($1)';
    default:
      // DuckDB omits the leading 0 of 0.5 when the type has no integer digits.
      return getDigitCounts(from).integerDigits === 0
        ? String.raw`regexp_replace(CAST($1 AS VARCHAR), '^(-?)\.', '\10.')`
        : 'CAST($1 AS VARCHAR)';
  }
}

const FROM_UTF16 = `array_to_string(list_transform(regexp_extract_all(hex($1), '....'), lambda unit: chr(CAST('0x' || unit[3:4] || unit[1:2] AS INTEGER))), '')`;
const buildUtf16UnitSql = (code: string): string => `printf('%02x%02x', (${code}) % 256, (${code}) // 256)`;
const UTF16_HEX = `array_to_string(list_transform(regexp_extract_all($1, '(?s).'), lambda letter: CASE WHEN unicode(letter) < 65536 THEN ${buildUtf16UnitSql('unicode(letter)')}
  ELSE ${buildUtf16UnitSql('55232 + unicode(letter) // 1024')} || ${buildUtf16UnitSql('56320 + unicode(letter) % 1024')} END), '')`;

function getHexPrefixSql(style: number): string {
  return style === 1 ? "'0x'" : style === 2 ? "''" : throwUnsupportedFeature(`Binary style ${style}`, 'Use 0, 1 or 2.');
}

function buildToGuidSql(conversion: Conversion): string | undefined {
  if (conversion.from.kind !== 'string') return conversion.from.kind === 'guid' ? '$1' : undefined;
  const pattern = String.raw`(?i)^\{?([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})`;
  return buildCheckedSql(conversion, `TRY_CAST(regexp_extract($1, '${pattern}', 1) AS UUID)`);
}

function buildToBinarySql(conversion: Conversion): string | undefined {
  const { from, to, style, isExplicit } = conversion;
  const digits = isExplicit && to.length !== undefined ? to.length * 2 : undefined;
  const bytes = INTEGER_BYTES[from.kind];
  if (bytes) {
    const width = digits === undefined ? bytes * 2 : to.isFixed ? digits : Math.min(digits, bytes * 2);
    return `unhex(right(repeat('0', ${width}) || right(lpad(hex(CAST($1 AS BIGINT)), 16, '0'), ${bytes * 2}), ${width}))`;
  }
  const fitToLength = (hex: string): string =>
    `unhex(${digits === undefined ? hex : to.isFixed ? `rpad(${hex}, ${digits}, '0')` : `left(${hex}, ${digits})`})`;
  if (from.kind !== 'string') return from.kind === 'binary' ? fitToLength('hex($1)') : undefined;
  if (!style) return fitToLength(from.isUnicode ? UTF16_HEX : 'hex(encode($1))');
  const isHex = `regexp_full_match($1, '(?i)' || ${getHexPrefixSql(style)} || '([0-9a-f]{2})*')`;
  return buildCheckedSql(conversion, `CASE WHEN ${isHex} THEN ${fitToLength(style === 1 ? '$1[3:]' : '$1')} END`);
}
