import type { Column, ColumnType } from '#connector';
import { formatRegex, hasCostlyBacktracking } from '../../base/collated-patterns.ts';
import { createDoubleOperand, createExactNumberOperand, INSTANT_PATTERN, type Operand } from '../select.ts';
import type { MultiStatementScanDialect } from '../multi-statement/dialect.ts';
import { mysqlCollationCatalog } from './collations.ts';
import { buildExactValueSql, quoteIdentifier, buildTextLiteral } from './values.ts';

const EXACT_NUMBER = /^(?:(?:tiny|small|medium|big)?int|decimal)/;
const INTEGER_TYPE_PATTERN = /^(?:tiny|small|medium|big)?int/;
const SUMMABLE_TYPES: Partial<Record<ColumnType, RegExp>> = {
  int: INTEGER_TYPE_PATTERN,
  long: INTEGER_TYPE_PATTERN,
  decimal: EXACT_NUMBER,
  double: /^double(?!\()/,
};
const TEXT_TYPE_PATTERN = /^(?:(?:var)?char|\w*text)\b/;
/** For each character set, a pattern for strings that the character set can certainly represent. */
const REPERTOIRES: Partial<Record<string, RegExp>> = {
  utf8mb4: /^/,
  utf8mb3: /^[\0-\uffff]*$/u,
  utf8: /^[\0-\uffff]*$/u,
  latin1: /^[ -~\xa0-\xff]*$/,
  ascii: /^[ -~]*$/,
};
/** A sort compares only the first `max_sort_length` bytes, 1,024 by default. */
const MAX_SORTABLE_CHARACTERS = 255;

/** The SQL of pushed-down queries. Assumes a read session, which is in UTC and has an empty `sql_mode`. */
export const mysqlScanDialect: MultiStatementScanDialect = {
  collations: mysqlCollationCatalog,
  quoteName: quoteIdentifier,
  buildValueSql(column, name) {
    if (column.type === 'Binary') return `CAST(${name} AS BINARY)`;
    return column.type === 'string' ? buildUnicodeSql(column, name) : buildExactValueSql(name, column.nativeType);
  },
  getOperand(column, name) {
    const hasNativeType = (nativeType: RegExp): boolean => nativeType.test(column.nativeType ?? '');
    const createQuotedOperand = (pattern: RegExp): Operand => ({
      sql: name,
      formatLiteral: (value) => (pattern.test(value) ? `'${value}'` : undefined),
    });
    switch (column.type) {
      case 'string':
        return createTextOperand(column, name);
      case 'int':
      case 'long':
      case 'decimal':
      case 'bool':
        return hasNativeType(EXACT_NUMBER) ? createExactNumberOperand(name) : undefined;
      case 'double':
        // A DOUBLE(m,d) compares only to its own decimals.
        return hasNativeType(/^double(?!\()/) ? createDoubleOperand(name) : undefined;
      case 'DateTime':
        return hasNativeType(/^(?:date|timestamp)/) ? createQuotedOperand(INSTANT_PATTERN) : undefined;
      case 'Date':
        return hasNativeType(/^date$/) ? createQuotedOperand(INSTANT_PATTERN) : undefined;
      default:
        return undefined;
    }
  },
  buildOrderKey({ column, descending }, { sql }) {
    const length = Number(/^(?:var)?char\((\d+)/.exec(column.nativeType ?? '')?.[1] ?? Infinity);
    if (column.type === 'string' && length > MAX_SORTABLE_CHARACTERS) return undefined;
    return descending ? `${sql} DESC` : sql;
  },
  pushdown: {
    sortedGroupingHint: 'SQL_BIG_RESULT',
    isSummable: ({ type, nativeType = '' }) => SUMMABLE_TYPES[type]?.test(nativeType) ?? false,
    // Integer arithmetic is limited to 64 bits, and unsigned results cannot be negative. Adding a DECIMAL zero converts
    // the operand to a signed decimal.
    castToNumber(sql, type, hasType, column) {
      if (type !== 'decimal') return undefined;
      const isSignedDecimal = column ? /^decimal(?!.*unsigned)/.test(column.nativeType ?? '') : hasType;
      return isSignedDecimal ? sql : `(${sql} + CAST(0 AS DECIMAL))`;
    },
    buildGroupKeyValueSql: (_, operand) => `CONVERT(${operand} USING utf8mb4)`,
  },
};

function buildUnicodeSql({ nativeType }: Column, name: string): string {
  return `CONVERT(${buildExactValueSql(name, nativeType)} USING utf8mb4)`;
}

/**
 * Returns an operand that compares UTF-8 bytes, which sort in code point order. Even a binary collation would ignore
 * trailing spaces.
 */
function createTextOperand(column: Column, name: string): Operand {
  const { nativeType = '' } = column;
  const buildLiteral = (value: string): string | undefined =>
    value.isWellFormed() ? buildTextLiteral(value) : undefined;
  // Comparing the column with text that its character set cannot represent is an error.
  const repertoire = REPERTOIRES[nativeType.split(' ').at(-1)!] ?? /^[\w ,.:/+%-]*$/;
  const unicode = buildUnicodeSql(column, name);
  const buildTrimmedSql = (isTrimmed: boolean): string => (isTrimmed ? `RTRIM(${unicode})` : unicode);
  return {
    sql: `CAST(${unicode} AS BINARY)`,
    formatLiteral: buildLiteral,
    buildLikeSql: (pattern, isNegated) =>
      `${unicode} COLLATE utf8mb4_bin ${isNegated ? 'NOT ' : ''}LIKE ${buildTextLiteral(pattern)}`,
    indexed: TEXT_TYPE_PATTERN.test(nativeType)
      ? {
          sql: name,
          formatLiteral: (value) => (repertoire.test(value) ? buildLiteral(value) : undefined),
          hasCollatedLike: true,
        }
      : undefined,
    buildPatternMatchSql: (patterns, isTrimmed) =>
      hasCostlyBacktracking(patterns)
        ? undefined
        : `${buildTrimmedSql(isTrimmed)} COLLATE utf8mb4_bin REGEXP ${buildTextLiteral(`(?s)${formatRegex(patterns, '(?!.)')}`)}`,
    buildLowercaseSql: (isTrimmed) => ({
      sql: `CAST(LOWER(${buildTrimmedSql(isTrimmed)}) AS BINARY)`,
      isAscii: `LENGTH(${unicode}) <=> CHAR_LENGTH(${name})`,
    }),
  };
}
