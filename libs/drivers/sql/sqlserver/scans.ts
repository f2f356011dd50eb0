import { type Column, quoteName } from '#connector';
import { formatPattern, type PatternSyntax, splitLikePattern } from '../../base/collated-patterns.ts';
import { createDoubleOperand, INSTANT_PATTERN, type Operand } from '../select.ts';
import type { MultiStatementScanDialect } from '../multi-statement/dialect.ts';
import { sqlServerCollationCatalog } from './collations.ts';
import { MAX_DECIMAL_DIGITS, parseNativeType } from './types.ts';
import { buildImageSql, buildTextLiteral, buildColumnTextLiteral } from './values.ts';

const BINARY_COLLATION = 'COLLATE Latin1_General_100_BIN2';
/** A LIKE pattern is limited to 8,000 bytes. */
const MAX_PATTERN_LENGTH = 2000;
/** In SQL Server, brackets define a character class, and also escape a wildcard. */
const LIKE_SYNTAX: PatternSyntax = {
  anyText: '%',
  anyCharacter: '_',
  formatCharacters: (characters) =>
    characters.length > 1 || '%_['.includes(characters[0]!) ? `[${characters.join('')}]` : characters[0]!,
};

export const sqlServerScanDialect: MultiStatementScanDialect = {
  collations: sqlServerCollationCatalog,
  quoteName,
  buildValueSql(column, name) {
    const nativeColumn = parseNativeType(column.nativeType ?? '');
    if (column.type === 'string') return buildTextSql(column, name);
    if (nativeColumn.schemaColumn.type === 'DateTime')
      return `CONVERT(varchar(50), ${buildUtcDateTimeSql(column, name)}, 121)`;
    return /^(?:double|float)$/.test(nativeColumn.codec) ? name : buildImageSql(name, nativeColumn);
  },
  getOperand(column, name) {
    const { codec, schemaColumn } = parseNativeType(column.nativeType ?? '');
    const createOperand = (pattern: RegExp, buildLiteral: (value: string) => string, sql = name): Operand => ({
      sql,
      formatLiteral: (value) => (pattern.test(value) ? buildLiteral(value) : undefined),
    });
    // An uncast string would be rounded to the column's type.
    const buildDateTimeLiteral = (value: string): string => `CONVERT(datetime2, '${value}')`;
    switch (column.type) {
      case 'string':
        return createTextOperand(column, name);
      case 'int':
      case 'long':
      case 'decimal':
      case 'bool':
        return codec === 'number' || codec === 'bool' ? createDecimalOperand(name, schemaColumn) : undefined;
      case 'double':
        return codec === 'double' ? createDoubleOperand(name) : undefined;
      case 'DateTime':
        return schemaColumn.type === 'DateTime'
          ? createOperand(INSTANT_PATTERN, buildDateTimeLiteral, buildUtcDateTimeSql(column, name))
          : undefined;
      case 'Date':
        return codec === 'date' ? createOperand(INSTANT_PATTERN, buildDateTimeLiteral) : undefined;
      case 'Guid':
        // SQL Server sorts GUIDs by their last bytes first.
        return codec === 'guid'
          ? { ...createOperand(/^[\da-f-]{36}$/i, (value) => `'${value}'`), isOrdered: () => false }
          : undefined;
      default:
        return undefined;
    }
  },
  buildOrderKey: ({ descending }, { sql, isOrdered }) => (isOrdered ? undefined : descending ? `${sql} DESC` : sql),
  buildPagingSql: (order, { offset, limit }) =>
    `ORDER BY ${[...new Set(order)].join(', ') || '(SELECT NULL)'} OFFSET ${offset} ROWS FETCH NEXT ${Math.max(limit, 1)} ROWS ONLY`,
};

/**
 * Returns the operand for an exact number. The server converts both sides of a comparison to one decimal type, which
 * loses digits unless both fit in 38.
 */
function createDecimalOperand(
  sql: string,
  { precision = 19, scale = 0 }: Pick<Column, 'precision' | 'scale'>,
): Operand {
  return {
    sql,
    formatLiteral(value) {
      const [, integerPart, fraction = ''] = /^-?(\d+)(?:\.(\d+))?$/.exec(value) ?? [];
      const digitCount =
        Math.max(integerPart?.length ?? Infinity, precision - scale) + Math.max(fraction.length, scale);
      return digitCount <= MAX_DECIMAL_DIGITS ? value : undefined;
    },
  };
}

/**
 * Returns SQL for the value as the query engine sees it: in UTC, truncated to microseconds. A `datetime` has a
 * resolution of 1/300 second and is rounded to milliseconds.
 */
function buildUtcDateTimeSql({ nativeType = '' }: Column, name: string): string {
  if (nativeType === 'datetime') return `CONVERT(datetime2(3), ${name})`;
  const utc = nativeType.startsWith('datetimeoffset') ? `CONVERT(datetime2, SWITCHOFFSET(${name}, '+00:00'))` : name;
  return nativeType.endsWith('(7)') ? `DATEADD(nanosecond, -(DATEPART(nanosecond, ${name}) % 1000), ${utc})` : utc;
}

/** Returns SQL for the column's text, without the padding of a `char`. */
function buildTextSql({ nativeType = '' }: Column, name: string): string {
  const text = buildImageSql(name, parseNativeType(nativeType));
  return /^n?char/.test(nativeType) ? `RTRIM(${text})` : text;
}

/**
 * Returns the operand for a text column. A period is appended because every collation ignores trailing spaces. No
 * collation sorts by code point, so ordering is not pushed down.
 */
function createTextOperand(column: Column, name: string): Operand {
  const text = buildTextSql(column, name);
  const indexedOperand: Operand = {
    sql: name,
    formatLiteral: (value) => (value.isWellFormed() ? buildColumnTextLiteral(value, column.nativeType) : undefined),
  };
  return {
    sql: `(${text} + N'.') ${BINARY_COLLATION}`,
    formatLiteral: (value) => (value.isWellFormed() ? buildTextLiteral(`${value}.`) : undefined),
    isOrdered: () => false,
    // `_` would match only half of a surrogate pair.
    buildLikeSql: (pattern, isNegated) =>
      pattern.includes('_') || pattern.length > MAX_PATTERN_LENGTH
        ? undefined
        : `${text} ${BINARY_COLLATION} ${isNegated ? 'NOT ' : ''}LIKE ${buildTextLiteral(
            formatPattern(
              splitLikePattern(pattern, (character) => [character]),
              LIKE_SYNTAX,
            ),
          )}`,
    indexed: /^n?(?:var)?char/.test(column.nativeType ?? '') ? indexedOperand : undefined,
    buildPatternMatchSql(patterns, isTrimmed) {
      const likePatterns = patterns.map((tokens) => formatPattern(tokens, LIKE_SYNTAX));
      if (patterns.flat().includes('_') || likePatterns.some(({ length }) => length > MAX_PATTERN_LENGTH))
        return undefined;
      const subject = `${isTrimmed ? `RTRIM(${text})` : text} ${BINARY_COLLATION}`;
      return `(${likePatterns.map((pattern) => `${subject} LIKE ${buildTextLiteral(pattern)}`).join(' OR ')})`;
    },
  };
}
