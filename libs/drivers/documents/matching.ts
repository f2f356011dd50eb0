import {
  type Column,
  type ColumnTest,
  type Condition,
  isEquality,
  type Operator,
  type Predicate,
  type TableSchema,
} from '#connector';
import { type Json, stringifyJson } from '#json';
import { getColumn, SQL_OPERATORS } from '../base/commands.ts';
import { createStepFailure } from '../base/errors.ts';
import { type Comparable, compareValues, isNumeric, toComparable } from './values.ts';

/** Returns a row's value in `column`. */
export type RowAccessor = (column: Column) => Json;
/** Tests a row. Returns undefined if the result depends on a value that does not fit its column's type. */
export type Matcher = (row: RowAccessor) => boolean | undefined;

const SIGNS_BY_OPERATOR: Record<Operator, readonly number[]> = {
  '=': [0],
  '<>': [-1, 1],
  '<': [-1],
  '<=': [-1, 0],
  '>': [1],
  '>=': [0, 1],
};

/**
 * Creates a matcher for `filters`. Schemaless stores have their own comparison rules, so every row is also tested here.
 */
export function createMatcher(filters: readonly Predicate[], kind: 'and' | 'or' = 'and'): Matcher {
  const matchers = filters.map((part) =>
    'operands' in part ? createMatcher(part.operands, part.kind) : createColumnMatcher(part),
  );
  const shortCircuitValue = kind === 'or';
  return (row) => {
    let combinedResult: boolean | undefined = !shortCircuitValue;
    for (const matcher of matchers) {
      const result = matcher(row);
      if (result === shortCircuitValue) return shortCircuitValue;
      if (result === undefined) combinedResult = undefined;
    }
    return combinedResult;
  };
}

function createColumnMatcher(test: ColumnTest): Matcher {
  const { column } = test;
  if (test.kind === 'null') return (row) => (row(column) === null) !== test.isNegated;
  const testValue = createValueTest(test);
  return (row) => {
    const value = row(column);
    if (value === null) return false;
    const comparableValue = toComparable(value, column);
    return comparableValue === undefined ? undefined : testValue(comparableValue);
  };
}

function createValueTest(test: Exclude<ColumnTest, { kind: 'null' }>): (value: Comparable) => boolean {
  if (test.kind === 'like') {
    const pattern = new RegExp(likeToRegex(test.pattern), 'su');
    return (value) => pattern.test(String(value)) !== test.isNegated;
  }
  const literals = parseLiterals(test) as Comparable[];
  if (test.kind === 'compare')
    return (value) => SIGNS_BY_OPERATOR[test.operator].includes(compareValues(value, literals[0]!));
  const listedValues = new Set(literals.map(String));
  return (value) => listedValues.has(String(value)) !== test.isNegated;
}

function getLiteralTexts(test: ColumnTest): readonly string[] {
  return test.kind === 'compare' ? [test.value] : test.kind === 'in' ? test.values : [];
}

export function parseLiterals(test: ColumnTest): (Comparable | undefined)[] {
  return getLiteralTexts(test).map((text) => (test.column.type === 'Json' ? text : toComparable(text, test.column)));
}

/**
 * Converts a LIKE `pattern` to a regular expression for JavaScript and PCRE with the `s` flag. The expression never
 * backtracks into an earlier `%`.
 */
export function likeToRegex(pattern: string): string {
  const parts = [''];
  for (const [token] of pattern.matchAll(/\\?./gsu)) {
    const literal = token.replace(/^\\(?=.)/s, '').replace(/[\\^$.*+?()[\]{}|]/, '\\$&');
    if (token === '%') parts.push('');
    else parts[parts.length - 1] += token === '_' ? '.' : literal.replace('\0', '\\x00');
  }
  const [first, ...rest] = parts;
  const lastPart = rest.pop();
  const middle = rest.map((part, index) => `(?=(.*?${part}))(?:\\${index + 1})`).join('');
  return `^${first}${middle}${lastPart === '' ? '' : `${lastPart === undefined ? '' : `.*${lastPart}`}(?!.)`}`;
}

export function listColumnTests(filters: readonly Predicate[]): ColumnTest[] {
  return filters.flatMap((filter) => ('operands' in filter ? listColumnTests(filter.operands) : [filter]));
}

/** Returns the `=` or `IN` filter on the column `name`, if there is one. */
export function findEqualityFilter(filters: readonly Predicate[], name: string): ColumnTest | undefined {
  return filters.find(
    (filter): filter is ColumnTest => 'column' in filter && filter.column.name === name && isEquality(filter),
  );
}

export function getEqualityValues(filters: readonly Predicate[], name: string): string[] | undefined {
  const equalityFilter = findEqualityFilter(filters, name);
  return (
    equalityFilter && [
      ...new Set(
        isNumeric(equalityFilter.column) ? parseLiterals(equalityFilter).map(String) : getLiteralTexts(equalityFilter),
      ),
    ]
  );
}

export function getTableColumn({ sourceName, columns }: TableSchema, name: string): Column {
  return getColumn({ sql: sourceName, columns }, name);
}

/** Converts a step's `where` conditions to the predicates that queries use. */
export function toPredicates(table: TableSchema, where: readonly Condition[]): Predicate[] {
  return where.map(({ column: name, operator, value }): Predicate => {
    const column = getTableColumn(table, name);
    const formatOperand = (operand: Json): string => {
      if (toComparable(operand, column) === undefined) {
        throw createStepFailure(`The filter's value for "${name}" does not fit its type, ${column.type}.`);
      }
      return typeof operand === 'string' && column.type !== 'Json' ? operand : stringifyJson(operand);
    };
    const isNull = { kind: 'null', column, isNegated: operator === 'ne' } as const;
    if (value === null) return isNull;
    if (operator !== 'in')
      return { kind: 'compare', column, operator: SQL_OPERATORS[operator], value: formatOperand(value) };
    const values = (value as Json[]).filter((item) => item !== null).map(formatOperand);
    const isListed = { kind: 'in', column, isNegated: false, values } as const;
    return (value as Json[]).includes(null) ? { kind: 'or', operands: [isListed, isNull] } : isListed;
  });
}
