import {
  type Column,
  type ColumnTest,
  isAsciiLowercased,
  isEquality,
  type NumberType,
  type Paging,
  type Predicate,
  type ScanRequest,
  type SourceCollation,
  type TableSchema,
} from '#connector';
import {
  buildPatterns,
  isFoundByIndex,
  isNegatedTest,
  listOperands,
  type PatternToken,
} from '../base/collated-patterns.ts';
import { NUMBER_PATTERN } from '../base/values.ts';
import { sortByCost } from './predicate-order.ts';

/** A date, with an optional time of day of up to microsecond precision. */
export const INSTANT_PATTERN = /^(?!0000)\d{4}-\d\d-\d\d(?: \d\d:\d\d:\d\d(?:\.\d{1,6})?)?$/;

/** A SELECT statement, with the filters that it applies, and whether it applies the requested paging. */
export interface SelectStatement {
  readonly sql: string;
  readonly filters: readonly Predicate[];
  readonly isPaged: boolean;
}

/** Describes how to compare a column at the source with the same result as in the query engine. */
export interface Operand {
  readonly sql: string;
  /** Returns `value` as a SQL literal, or undefined if the source cannot compare it. */
  readonly formatLiteral: (value: string) => string | undefined;
  /** Whether `<` and `>` with `value` give the same result as in the query engine. The default is true. */
  readonly isOrdered?: (value: string) => boolean;
  /** Builds the complete condition for a pattern, if LIKE on `sql` is not exact. */
  readonly buildLikeSql?: (pattern: string, isNegated: boolean) => string | undefined;
  /** Builds the complete condition for a list of values, if the source has a faster form than IN. */
  readonly buildInSql?: (values: readonly string[]) => string | undefined;
  /**
   * The column under its native equality, which can use an index. It matches all equal values, except in rows that
   * satisfy `orElse`.
   */
  readonly indexed?: Operand & {
    readonly orElse?: string;
    /** Whether LIKE follows the column's collation, one character at a time. */
    readonly hasCollatedLike?: boolean;
  };
  /**
   * Builds a condition that the text matches one of `patterns` by code point. With `isTrimmed`, trailing spaces are
   * removed first.
   */
  readonly buildPatternMatchSql?: (patterns: readonly PatternToken[][], isTrimmed: boolean) => string | undefined;
  /**
   * Builds the lowercase form of `sql`. That is the collation key in the rows that satisfy `isAscii`, or in all rows if
   * `isAscii` is absent.
   */
  readonly buildLowercaseSql?: (isTrimmed: boolean) => {
    readonly sql: string;
    readonly isAscii?: string;
  };
}

export interface ScanDialect {
  quoteName(name: string): string;
  /** Returns SQL that selects the column as its declared type. */
  buildValueSql(column: Column, name: string): string;
  /** Returns undefined if the column's declared type compares differently from its native type. */
  getOperand(column: Column, name: string): Operand | undefined;
  /**
   * Returns one ORDER BY key in which NULL sorts lowest, or undefined if the order would differ from the query
   * engine's.
   */
  buildOrderKey(key: Paging['order'][number], operand: Operand, table: TableSchema): string | undefined;
  /** Builds the ORDER BY and paging clauses, for a database without LIMIT. */
  readonly buildPagingSql?: (order: readonly string[], paging: Paging) => string;
  /** Present if joins and aggregates can be pushed down to the database. */
  readonly pushdown?: PushdownDialect;
}

export interface PushdownDialect {
  /** Whether `EXISTS` and `NOT EXISTS` on an equality take linear time without an index. */
  readonly hasHashSemiJoin?: boolean;
  /** The modifier of SELECT that makes the source sort the rows to group, instead of reading them in index order. */
  readonly sortedGroupingHint?: string;
  /** Whether sums and arithmetic at the source are as precise as the column's declared type. */
  isSummable(column: Column): boolean;
  /**
   * Converts `sql` to an arithmetic operand of `type`. `hasType` says that it is already declared so, and `column` is
   * set if it is a column. Returns undefined if an overflow would not raise an error.
   */
  castToNumber(sql: string, type: NumberType, hasType: boolean, column?: Column): string | undefined;
  /** Returns SQL that selects a column which is grouped by `operand`, an expression other than its bare name. */
  buildGroupKeyValueSql(column: Column, operand: string): string;
  /**
   * Returns SQL for a text column under exact equality. Absent if a join on it could not use an index. GROUP BY uses it
   * too, so `buildOrderKey` must accept it as an operand.
   */
  buildExactTextSql?(column: Column, name: string): string;
}

/** The parts of a SELECT, except for the filters and the paging that a request adds. */
interface SelectParts {
  readonly items: string;
  readonly from: string;
  readonly where: readonly string[];
  readonly groupBy?: readonly string[];
  readonly having?: readonly string[];
  /** Returns the clause that `filter` belongs in, or undefined if neither can contain it. */
  readonly getClause: (filter: Predicate) => 'WHERE' | 'HAVING' | undefined;
  readonly getOperand: (column: Column) => Operand | undefined;
  readonly buildOrderKey: (key: Paging['order'][number]) => string | undefined;
  readonly buildPagingSql?: ScanDialect['buildPagingSql'];
}

export function createExactNumberOperand(sql: string): Operand {
  return { sql, formatLiteral: (value) => (/^-?\d*\.?\d+$/.test(value) ? value : undefined) };
}

/** Writes literals with an exponent, so that the source parses them as doubles and not as decimals. */
export function createDoubleOperand(sql: string): Operand {
  return { sql, formatLiteral: (value) => (NUMBER_PATTERN.test(value) ? Number(value).toExponential() : undefined) };
}

export function buildTableSelect(request: ScanRequest, dialect: ScanDialect): SelectStatement {
  const { table, columns } = request;
  const parts: SelectParts = {
    items: columns.map((column) => dialect.buildValueSql(column, dialect.quoteName(column.name))).join(', ') || '1',
    from: table.sourceName,
    where: [],
    getClause: () => 'WHERE',
    getOperand: (column) => dialect.getOperand(column, dialect.quoteName(column.name)),
    buildOrderKey(key) {
      // In ORDER BY, an unqualified name would refer to the select list.
      const operand = dialect.getOperand(key.column, `${table.sourceName}.${dialect.quoteName(key.column.name)}`);
      const sql = key.collation ? toLowercase(operand, key.collation)?.sql : operand?.sql;
      return sql === undefined ? undefined : dialect.buildOrderKey(key, { ...operand!, sql }, table);
    },
    buildPagingSql: dialect.buildPagingSql,
  };
  return request.paging?.order.some(({ collation }) => collation)
    ? buildPageCandidatesSelect(parts, request.filters, request.paging)
    : buildSelect(parts, request);
}

function toLowercase(
  operand: Operand | undefined,
  collation: SourceCollation,
): ReturnType<NonNullable<Operand['buildLowercaseSql']>> | undefined {
  return isAsciiLowercased(collation) ? operand?.buildLowercaseSql?.(collation.ignoresTrailingSpaces) : undefined;
}

/**
 * Builds a SELECT for a superset of the requested page. Under a collation, a source sorts only ASCII text as the query
 * engine does. So it returns the first ASCII rows and all non-ASCII rows, and the engine applies the paging.
 */
function buildPageCandidatesSelect(parts: SelectParts, filters: readonly Predicate[], paging: Paging): SelectStatement {
  const isAscii = paging.order
    .flatMap(({ column, collation }) => (collation && toLowercase(parts.getOperand(column), collation)?.isAscii) || [])
    .join(' AND ');
  if (isAscii === '') return buildSelect(parts, { filters, paging });
  const limit = Math.min(paging.offset + paging.limit, Number.MAX_SAFE_INTEGER);
  const page = buildSelect({ ...parts, where: [isAscii] }, { filters, paging: { ...paging, offset: 0, limit } });
  if (!page.isPaged) return buildSelect(parts, { filters });
  const rest = buildSelect({ ...parts, where: [`NOT (${isAscii})`] }, { filters });
  return {
    sql: `(${page.sql}) UNION ALL (${rest.sql})`,
    filters: page.filters,
    isPaged: false,
  };
}

export function buildSelect(
  parts: SelectParts,
  { filters, paging }: Pick<ScanRequest, 'filters' | 'paging'>,
): SelectStatement {
  const order = paging?.order.map(parts.buildOrderKey);
  const buildFilterSql = (filter: Predicate, isExact: boolean): string | undefined =>
    parts.getClause(filter) && buildConditionSql(filter, parts.getOperand, isExact);
  const isPaged =
    !!order && !order.includes(undefined) && filters.every((filter) => buildFilterSql(filter, true) !== undefined);
  const pushedFilters = new Map(
    filters.flatMap((filter) => {
      const sql = buildFilterSql(filter, isPaged);
      return sql === undefined ? [] : [[filter, sql] as const];
    }),
  );
  const listConditions = (name: string): string[] =>
    sortByCost(filters).flatMap((filter) => (parts.getClause(filter) === name && pushedFilters.get(filter)) || []);
  const buildClause = (name: string, items: readonly unknown[] = [], separator = ', '): string | false =>
    items.length > 0 && `${name} ${items.join(separator)}`;
  const clauses = [
    `SELECT ${parts.items} FROM ${parts.from}`,
    buildClause('WHERE', [...parts.where, ...listConditions('WHERE')], ' AND '),
    buildClause('GROUP BY', parts.groupBy),
    buildClause('HAVING', [...(parts.having ?? []), ...listConditions('HAVING')], ' AND '),
    isPaged && (parts.buildPagingSql ?? buildLimitSql)(order as string[], paging!),
  ];
  return {
    sql: clauses.filter(Boolean).join(' '),
    filters: filters.filter((filter) => pushedFilters.has(filter)),
    isPaged,
  };
}

function buildLimitSql(order: readonly string[], { limit, offset }: Paging): string {
  return `${order.length > 0 ? `ORDER BY ${order.join(', ')} ` : ''}LIMIT ${limit}${offset > 0 ? ` OFFSET ${offset}` : ''}`;
}

/**
 * Returns `predicate` as SQL, or undefined if it cannot be pushed down. Unless `isExact`, the SQL may also match text
 * that the source's collation treats as equal.
 */
export function buildConditionSql(
  predicate: Predicate,
  getOperand: SelectParts['getOperand'],
  isExact: boolean,
): string | undefined {
  if ('operands' in predicate) {
    const conditions = predicate.operands.map((operand) => buildConditionSql(operand, getOperand, isExact));
    return conditions.includes(undefined) ? undefined : `(${conditions.join(` ${predicate.kind.toUpperCase()} `)})`;
  }
  const operand = getOperand(predicate.column);
  if (predicate.collation) return operand && buildCollatedTest(predicate, predicate.collation, operand, isExact);
  const exactTest = operand && buildTestSql(predicate, operand);
  if (exactTest === undefined || !operand?.indexed) return exactTest;
  if (predicate.kind === 'null') return buildTestSql(predicate, operand.indexed);
  const nativeTest = isEquality(predicate) ? buildTestSql(predicate, operand.indexed) : undefined;
  if (nativeTest === undefined) return exactTest;
  const indexedTest = operand.indexed.orElse ? `(${nativeTest} OR ${operand.indexed.orElse})` : nativeTest;
  return isExact ? `(${indexedTest} AND ${exactTest})` : indexedTest;
}

/**
 * Builds a test under `collation`. The source's native comparison can use indexes but may match more rows, so a pattern
 * match makes it exact.
 */
function buildCollatedTest(
  test: ColumnTest,
  collation: SourceCollation,
  { indexed, buildPatternMatchSql }: Operand,
  isExact: boolean,
): string | undefined {
  const operands = listOperands(test);
  if (!operands) return undefined;
  const isLike = test.kind === 'like';
  const nonNegatedTest: ColumnTest =
    test.kind === 'compare' ? { ...test, operator: '=' } : { ...test, isNegated: false };
  const canUseIndex =
    indexed && (!isLike || indexed.hasCollatedLike) && isFoundByIndex(operands, test.column.collation!);
  const nativeTest = canUseIndex ? buildTestSql(nonNegatedTest, indexed) : undefined;
  const superset = nativeTest && indexed?.orElse ? `(${nativeTest} OR ${indexed.orElse})` : nativeTest;
  if (superset && !isExact && !isNegatedTest(test)) return superset;
  const patterns = buildPatterns(test, collation);
  const exactTest = patterns && buildPatternMatchSql?.(patterns, collation.ignoresTrailingSpaces && !isLike);
  return exactTest && `${isNegatedTest(test) ? 'NOT ' : ''}(${superset ? `${superset} AND ` : ''}${exactTest})`;
}

function buildTestSql(
  test: ColumnTest,
  { sql, formatLiteral, isOrdered, buildLikeSql, buildInSql }: Operand,
): string | undefined {
  if (test.kind === 'compare') {
    const isComparable = test.operator === '=' || test.operator === '<>' || (isOrdered?.(test.value) ?? true);
    const value = isComparable ? formatLiteral(test.value) : undefined;
    return value && `${sql} ${test.operator} ${value}`;
  }
  const notPrefix = test.isNegated ? 'NOT ' : '';
  if (test.kind === 'null') return `${sql} IS ${notPrefix}NULL`;
  const listSql = test.kind === 'in' && !test.isNegated ? buildInSql?.(test.values) : undefined;
  if (listSql) return listSql;
  const values = (test.kind === 'in' ? test.values : [test.pattern]).map(formatLiteral);
  if (values.includes(undefined)) return undefined;
  if (test.kind === 'in') return `${sql} ${notPrefix}IN (${values.join(', ')})`;
  return buildLikeSql ? buildLikeSql(test.pattern, test.isNegated) : `${sql} ${notPrefix}LIKE ${values[0]}`;
}
