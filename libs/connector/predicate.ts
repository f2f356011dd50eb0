import type { Column, SourceCollation } from './table-schema-format.ts';

export type Operator = '=' | '<>' | '<' | '<=' | '>' | '>=';

/**
 * A predicate on one column. NULL satisfies only the kind `null`. Values are strings: digits for a number, `0` or `1`
 * for a `bool`, `YYYY-MM-DD` for a `Date`, and `YYYY-MM-DD hh:mm:ss[.ffffff]` in UTC for a `DateTime`. A number need
 * not fit the column's type: an `int` may be compared with 1.5.
 */
export type ColumnTest<C = Column> = {
  readonly column: C;
  /** The column's own collation, or a stricter one. Without it, text compares by code point. */
  readonly collation?: SourceCollation;
} & (
  | { readonly kind: 'compare'; readonly operator: Operator; readonly value: string }
  | { readonly kind: 'in'; readonly isNegated: boolean; readonly values: readonly string[] }
  | { readonly kind: 'null'; readonly isNegated: boolean }
  /** `%` and `_` are the only wildcards, and a backslash escapes. */
  | { readonly kind: 'like'; readonly isNegated: boolean; readonly pattern: string }
);

/** A tree of column tests. It has no NOT, so weakening any operand weakens the whole predicate. */
export type Predicate = ColumnTest | { readonly kind: 'and' | 'or'; readonly operands: readonly Predicate[] };

/** Returns the `LIKE` pattern that matches the strings that start with `prefix`. */
export function buildPrefixPattern(prefix: string): string {
  return `${prefix.replaceAll(/[%_\\]/g, '\\$&')}%`;
}

/** Whether `test` is `=` or `IN`, and so lists all values that satisfy it. */
export function isEquality(test: ColumnTest): boolean {
  return test.kind === 'compare' ? test.operator === '=' : test.kind === 'in' && !test.isNegated;
}
