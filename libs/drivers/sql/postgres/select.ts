import pg from 'pg';
import type { Column, ColumnType } from '#connector';
import { formatRegex } from '../../base/collated-patterns.ts';
import { createExactNumberOperand, type Operand, type ScanDialect } from '../select.ts';
import { isVector, VIRTUAL_COLUMN_TYPE } from './types.ts';

const EXACT_NUMBERS = ['int2', 'int4', 'int8', 'numeric'];
const NUMBER_CAST_TYPES = { int: 'int4', long: 'int8', decimal: 'numeric' };
const SUMMABLE_TYPES: Partial<Record<ColumnType, readonly string[]>> = {
  int: ['int2', 'int4'],
  long: ['int2', 'int4', 'int8'],
  decimal: ['numeric'],
  double: ['float8'],
};
const INTEGER_PATTERNS: Partial<Record<string, RegExp>> = { int4: /^-?\d{1,9}$/, int8: /^-?\d{1,18}$/ };
const MAX_IN_LIST_LENGTH = 200;
/** Types whose native `=` can use an index and is true at least for identical text. */
const INDEXABLE_TEXT_TYPES = ['text', 'varchar', 'bpchar', 'citext'];

/**
 * Creates the SQL dialect of pushed-down queries. COPY accepts no parameters, so values are written as escaped
 * literals. `isStorable` returns false for text with a character that the database's encoding cannot represent.
 */
export const createScanDialect = (isStorable: (text: string) => boolean): ScanDialect => ({
  quoteName: pg.escapeIdentifier,
  buildValueSql,
  getOperand: (column, name) => createOperand(column, name, isStorable),
  buildOrderKey({ column, descending }, { sql }, table) {
    const key = column.type === 'string' ? `convert_to(${sql}, 'UTF8')` : sql;
    // An index sorts NULLs at the opposite end, so it can provide the order only if the NULLS clause is omitted.
    const isNeverNull = !column.isNullable && table.key.includes(column.name);
    return `${key}${descending ? ' DESC' : ''}${isNeverNull ? '' : descending ? ' NULLS LAST' : ' NULLS FIRST'}`;
  },
  pushdown: {
    hasHashSemiJoin: true,
    isSummable: ({ type, nativeType = '' }) => SUMMABLE_TYPES[type]?.includes(nativeType) ?? false,
    castToNumber: (sql, type, isDeclaredType) =>
      isDeclaredType && type === 'decimal' ? sql : `(${sql})::${NUMBER_CAST_TYPES[type]}`,
    buildGroupKeyValueSql: (_, operand) => operand,
    // The default collation is deterministic, and most indexes use it. Without the explicit cast, the server would cast
    // a `varchar` or a domain only in ORDER BY, which would then not match GROUP BY.
    buildExactTextSql: (column, name) => `CAST(${buildTextSql(column, name)} AS text) COLLATE "default"`,
  },
});

function buildValueSql(column: Column, name: string): string {
  const { type, nativeType = '' } = column;
  if (nativeType === VIRTUAL_COLUMN_TYPE) return 'NULL';
  if (type === 'string') return buildTextSql(column, name);
  if (nativeType === 'timestamptz') return `${name} AT TIME ZONE 'UTC'`;
  if (nativeType === 'bytea') return `translate(encode(${name}, 'base64'), E'\\n', '')`;
  if (nativeType === 'money') return `${name}::numeric`;
  if (isVector(nativeType)) return name;
  if (nativeType === 'bpchar') return `${name}::text`;
  return type === 'Json' && !/^(json|jsonb|text|varchar)$/.test(nativeType) ? `to_json(${name})` : name;
}

/**
 * Returns SQL for a column's value as text. The cast removes the padding of a `char`, but would add a netmask to an
 * `inet`.
 */
function buildTextSql({ nativeType }: Column, name: string): string {
  if (nativeType === 'text' || nativeType === 'varchar') return name;
  return nativeType === 'inet' ? `abbrev(${name})` : `${name}::text`;
}

/**
 * Returns `= ANY (array)` for a long list of integers. An array literal parses several times faster than an IN list,
 * but every element must fit the column's type.
 */
function buildIntegerArrayCondition(
  { nativeType = '' }: Column,
  name: string,
  values: readonly string[],
): string | undefined {
  const pattern = INTEGER_PATTERNS[nativeType];
  const isArray = values.length > MAX_IN_LIST_LENGTH && pattern && values.every((value) => pattern.test(value));
  return isArray ? `${name} = ANY ('{${values.join()}}')` : undefined;
}

/**
 * Returns the operand for a text column. The server rejects a statement with text that it cannot store. Such text
 * equals no row, so it is omitted from the SQL.
 */
function buildTextOperand(column: Column, name: string, isStorable: (text: string) => boolean): Operand {
  const sql = `${buildTextSql(column, name)} COLLATE "C"`;
  const quoteLiteral = (value: string): string => pg.escapeLiteral(value).trimStart();
  const isValid = (value: string): boolean => /^[^\0\p{Surrogate}]*$/u.test(value);
  // False for any text, and NULL for NULL, like the comparison that it replaces.
  const noMatchSql = `${sql} <> ${sql}`;
  const buildTrimmedSql = (isTrimmed: boolean): string => (isTrimmed ? `rtrim(${sql})` : sql);
  const indexedOperand: Operand = {
    sql: name,
    formatLiteral: (value) => (isValid(value) && isStorable(value) ? quoteLiteral(value) : undefined),
    buildInSql: (values) =>
      // Under a collation, text that can be stored may equal text that cannot.
      !column.collation && values.every(isValid) && values.some(isStorable)
        ? `${name} IN (${values.filter(isStorable).map(quoteLiteral).join(', ')})`
        : undefined,
  };
  return {
    sql,
    formatLiteral: (value) =>
      !isValid(value) ? undefined : isStorable(value) ? quoteLiteral(value) : `(${sql} || '.')`,
    buildLikeSql: (pattern, isNegated) =>
      isStorable(pattern)
        ? `${sql} ${isNegated ? 'NOT ' : ''}LIKE ${quoteLiteral(pattern)}`
        : `${isNegated ? 'NOT ' : ''}${noMatchSql}`,
    // Byte order equals code point order only in UTF-8, but a comparison with ASCII text is correct in every server
    // encoding.
    isOrdered: (value) => /^\p{ASCII}*$/u.test(value),
    indexed: INDEXABLE_TEXT_TYPES.includes(column.nativeType ?? '') || column.collation ? indexedOperand : undefined,
    buildPatternMatchSql(patterns, isTrimmed) {
      const storablePatterns = patterns
        .map((tokens) => tokens.map((token) => (typeof token === 'string' ? token : token.filter(isStorable))))
        .filter((tokens) => tokens.every(({ length }) => length > 0));
      return storablePatterns.length > 0
        ? `${buildTrimmedSql(isTrimmed)} ~ ${quoteLiteral(formatRegex(storablePatterns, '$'))}`
        : noMatchSql;
    },
    buildLowercaseSql: (isTrimmed) => ({
      sql: `lower(${buildTrimmedSql(isTrimmed)})`,
      isAscii: `coalesce(${sql} !~ '[^[:ascii:]]', true)`,
    }),
  };
}

function createOperand(column: Column, name: string, isStorable: (text: string) => boolean): Operand | undefined {
  if (column.nativeType === VIRTUAL_COLUMN_TYPE) return undefined;
  const hasNativeType = (...nativeTypes: string[]): boolean => nativeTypes.includes(column.nativeType ?? '');
  const createQuotedOperand = (pattern: RegExp, suffix = '', sql = name): Operand => ({
    sql,
    formatLiteral: (value) => (pattern.test(value) ? pg.escapeLiteral(value + suffix).trimStart() : undefined),
  });
  const instantPattern = /^(?!0000)\d{4}-\d\d-\d\d( [\d:.]+)?$/;
  switch (column.type) {
    case 'string':
      return buildTextOperand(column, name, isStorable);
    case 'int':
    case 'long':
    case 'decimal':
      if (!hasNativeType(...EXACT_NUMBERS)) return undefined;
      return {
        ...createExactNumberOperand(name),
        buildInSql: (values) => buildIntegerArrayCondition(column, name, values),
      };
    case 'float':
      return hasNativeType('float4') ? createQuotedOperand(/^-?[\d.]+$/) : undefined;
    case 'double':
      if (hasNativeType(...EXACT_NUMBERS)) return createQuotedOperand(/^-?\d/, '', `${name}::float8`);
      return hasNativeType('float8') ? createQuotedOperand(/^-?\d/) : undefined;
    case 'bool':
      return hasNativeType('bool') ? createQuotedOperand(/^[01]$/) : undefined;
    case 'DateTime':
      if (hasNativeType('date')) return createQuotedOperand(instantPattern, '', `${name}::timestamp`);
      // A `timestamp` ignores the offset.
      return hasNativeType('timestamp', 'timestamptz') ? createQuotedOperand(instantPattern, '+00') : undefined;
    case 'Date':
      return hasNativeType('date') ? createQuotedOperand(instantPattern) : undefined;
    case 'Time':
      return hasNativeType('time') ? createQuotedOperand(/^[\d:.]+$/) : undefined;
    case 'Guid':
      return hasNativeType('uuid') ? createQuotedOperand(/^[\da-f-]{36}$/i) : undefined;
    default:
      return undefined;
  }
}
