import type { ColumnTest, Operator } from './predicate.ts';
import type { Column, TableSchema } from './table-schema-format.ts';

/** A column of one of the tables of a `PushdownQuery`. `table` is the `id` of that table. */
export interface Field {
  readonly kind: 'field';
  readonly table: number;
  readonly column: Column;
}

export type NumberType = 'int' | 'long' | 'decimal';

/**
 * An expression over one row, or over one group if it has aggregates. Arithmetic uses its `type`: it keeps every digit of a decimal, and fails on integer
 * overflow.
 */
export type ScalarExpression =
  | Field
  | AggregateCall
  /** The quotient of `sum` and the count of its operand, truncated to `scale` fractional digits. */
  | { readonly kind: 'average'; readonly sum: AggregateCall; readonly scale: number }
  | { readonly kind: 'number'; readonly value: string }
  | {
      readonly kind: 'arithmetic';
      readonly operator: '+' | '-' | '*';
      readonly type: NumberType;
      readonly operands: readonly ScalarExpression[];
    }
  /** `results` has one entry for each condition, and optionally one more for the ELSE branch. */
  | {
      readonly kind: 'case';
      readonly conditions: readonly ExactPredicate[];
      readonly results: readonly ScalarExpression[];
    };

/** An aggregate over one group. Without an `operand`, it counts rows. */
export interface AggregateCall {
  readonly kind: 'aggregate';
  readonly name: 'count' | 'sum' | 'min' | 'max';
  readonly isDistinct: boolean;
  readonly operand?: ScalarExpression;
}

/** A join of `tables`. `where` may also reference the tables of the enclosing query. */
export interface Subquery {
  readonly tables: readonly SelectedTable[];
  readonly where: readonly ExactPredicate[];
}

export interface SubqueryTest extends Subquery {
  readonly kind: 'exists';
  readonly isNegated: boolean;
  /** Whether the subquery is correlated, and not by the key of its first table. */
  readonly needsHashJoin: boolean;
}

/** `left operator (SELECT value FROM …)`. Both are exact numbers, or dates or times of one type. */
export interface SubqueryComparison extends Subquery {
  readonly kind: 'scalar';
  readonly left: ScalarExpression;
  readonly operator: Operator;
  readonly value: ScalarExpression;
}

/** A predicate that the source must apply exactly, unlike a filter of a `ScanRequest`. `pair` compares two columns. */
export type ExactPredicate =
  | ColumnTest<Field>
  | { readonly kind: 'pair'; readonly operator: Operator; readonly left: Field; readonly right: Field }
  | SubqueryTest
  | SubqueryComparison
  | { readonly kind: 'and' | 'or'; readonly operands: readonly ExactPredicate[] };

export interface SelectedTable {
  readonly id: number;
  readonly table: TableSchema;
  /** Whether the table is joined to the preceding tables by a LEFT JOIN. */
  readonly isLeftJoined: boolean;
  readonly on: readonly ExactPredicate[];
}

/**
 * A join, filter and optional grouping that one source executes. The source must compare values exactly as the query
 * engine does.
 */
export interface PushdownQuery {
  readonly tables: readonly SelectedTable[];
  readonly where: readonly ExactPredicate[];
  /** Absent without aggregation. Empty for a single group of all rows. */
  readonly groupBy?: readonly Field[];
  readonly having?: readonly ExactPredicate[];
  /** The expression of each output column. */
  readonly outputs: ReadonlyMap<Column, Field | AggregateCall>;
}

/** Lists the tables of `query`, and then those of its subqueries. */
export function listAllTables({
  tables,
  where,
  having = [],
}: Subquery & Pick<PushdownQuery, 'having'>): SelectedTable[] {
  const listSubqueryTables = (predicate: ExactPredicate): SelectedTable[] =>
    'operands' in predicate
      ? predicate.operands.flatMap(listSubqueryTables)
      : 'tables' in predicate
        ? listAllTables(predicate)
        : [];
  return [...tables, ...[...tables.flatMap(({ on }) => on), ...where, ...having].flatMap(listSubqueryTables)];
}
