import type { Collation, Column } from '#connector';
import type { Frame } from '../syntax/tree.ts';
import type { SqlType } from './types.ts';

/** An output column of a node, and also a reference to that column. `id` is unique within the query. */
export interface ColumnRef {
  readonly kind: 'column';
  readonly id: number;
  readonly type: SqlType;
}

/**
 * A constant, parameters included. `value` is text: digits for numbers, `0` or `1` for a bit or a condition, hex for
 * bytes, `YYYY-MM-DD` for a date, and `YYYY-MM-DD hh:mm:ss[.ffffff]` in UTC for an instant.
 */
export interface Literal {
  readonly kind: 'literal';
  readonly value: string | null;
  readonly type: SqlType;
  /** Set for the value of a variable, whose precision is that of its type and not its digit count. */
  readonly hasDeclaredType?: true;
}

export type Comparison = '=' | '<>' | '<' | '<=' | '>' | '>=';

/** Any function, arithmetic, conversion or `CASE`. Its `template` is DuckDB SQL with `$1`, `$2`… for the arguments. */
export interface Call {
  readonly kind: 'call';
  readonly name: string;
  readonly template: string;
  readonly args: readonly Expression[];
  readonly type: SqlType;
  /** Set if the call is the collation key of its first argument under this collation. */
  readonly collation?: Collation;
}

/**
 * A predicate. Its operands are already converted and collated, so a predicate on a bare column compares exactly. The
 * operands of `compare` and `in` have the same kind of type, or are all exact numbers.
 */
export type PredicateExpression = { readonly type: SqlType; readonly args: readonly Expression[] } & (
  | { readonly kind: 'compare'; readonly operator: Comparison }
  | { readonly kind: 'and' | 'or' | 'not' | 'isNull' }
  /** Tests whether the first argument equals any of the others. */
  | { readonly kind: 'in' }
  /**
   * `%` and `_` are the only wildcards, and a backslash escapes. If the argument is a collation key, `pattern` matches
   * under its collation.
   */
  | { readonly kind: 'like'; readonly pattern: string }
);

/**
 * A subquery. `any` compares its single argument with each row. `relation` may reference columns of the enclosing
 * query.
 */
type Subquery = { readonly type: SqlType; readonly args: readonly Expression[]; readonly relation: Relation } & (
  { readonly kind: 'scalar' | 'exists' } | { readonly kind: 'any'; readonly operator: Comparison }
);

export type Expression = ColumnRef | Literal | Call | PredicateExpression | Subquery;

export interface Assignment {
  readonly column: ColumnRef;
  readonly expression: Expression;
}

/** A sort key. NULL sorts as the lowest value. */
export interface SortKey {
  readonly expression: Expression;
  readonly descending: boolean;
}

/**
 * A call of the DuckDB aggregate `name`, whose result is cast to the type of `column`. `AVG` is bound as a `sum` and a
 * `count`.
 */
export interface Aggregation {
  readonly column: ColumnRef;
  readonly name: string;
  readonly args: readonly Expression[];
  readonly distinct: boolean;
  readonly orderBy: readonly SortKey[];
}

export interface WindowFunction extends Aggregation {
  readonly partitionBy: readonly Expression[];
  readonly frame?: Frame;
  /** Replaces the start of `frame` with a distance before the current row that each row computes. */
  readonly precedingDistance?: Expression;
  readonly ignoreNulls?: boolean;
}

/** One use of a catalog table. */
export interface Scan {
  readonly kind: 'scan';
  readonly id: number;
  readonly table: string;
  readonly columns: readonly { readonly column: ColumnRef; readonly source: Column }[];
}

export interface Join {
  readonly kind: 'join';
  readonly type: 'inner' | 'left' | 'right' | 'full';
  /** Whether `right` may refer to the columns of `left`. */
  readonly lateral: boolean;
  readonly left: Relation;
  readonly right: Relation;
  readonly on?: Expression;
}

export interface Aggregate {
  readonly kind: 'aggregate';
  readonly input: Relation;
  readonly keys: readonly Assignment[];
  /** Grouping sets, as indexes into `keys`. Absent for a plain `GROUP BY`. */
  readonly sets?: readonly (readonly number[])[];
  readonly aggregates: readonly Aggregation[];
}

/** `ORDER BY`, with `TOP` or `OFFSET … FETCH`. Only a sort at the root determines the order of the result. */
export interface Sort {
  readonly kind: 'sort';
  readonly input: Relation;
  readonly keys: readonly SortKey[];
  readonly offset?: number;
  readonly limit?: number;
}

/** A recursive CTE. `step` reads the rows of the previous iteration from the `previous` node with the same `id`. */
export interface Recursion {
  readonly kind: 'recursion';
  readonly id: number;
  readonly columns: readonly ColumnRef[];
  readonly anchor: Relation;
  readonly step: Relation;
  /** The iteration limit, or 0 for no limit. */
  readonly maxIterations: number;
}

export type Relation =
  | Scan
  | Join
  | Aggregate
  | Sort
  | Recursion
  | { readonly kind: 'previous'; readonly id: number; readonly columns: readonly ColumnRef[] }
  | {
      readonly kind: 'values';
      readonly columns: readonly ColumnRef[];
      readonly rows: readonly (readonly Expression[])[];
    }
  /** Produces one row for each element of `list`. */
  | { readonly kind: 'unnest'; readonly column: ColumnRef; readonly list: Expression }
  | { readonly kind: 'filter'; readonly input: Relation; readonly condition: Expression }
  | { readonly kind: 'project'; readonly input: Relation; readonly items: readonly Assignment[] }
  /** Appends one column for each of `functions` to the columns of `input`. */
  | { readonly kind: 'window'; readonly input: Relation; readonly functions: readonly WindowFunction[] }
  | { readonly kind: 'distinct'; readonly input: Relation }
  /** Marks an expanded virtual table, and returns the rows of `input` unchanged. */
  | { readonly kind: 'virtual'; readonly input: Relation; readonly name: string }
  /** The columns of the inputs match `columns` by position and type. */
  | {
      readonly kind: 'set';
      readonly operator: 'UNION' | 'UNION ALL' | 'EXCEPT' | 'INTERSECT';
      readonly inputs: readonly Relation[];
      readonly columns: readonly ColumnRef[];
    };

export interface NamedColumn {
  readonly name: string;
  readonly column: ColumnRef;
}

export interface BoundQuery {
  readonly root: Relation;
  /** The result columns, with unique names. `root` may output more columns, which are used only for sorting. */
  readonly columns: readonly NamedColumn[];
}
