export interface Limits {
  /** The maximum number of characters in one statement. */
  readonly maxLength: number;
  /** The maximum nesting depth. Each operator in a chain such as `a + b + c`, and each join, adds one level. */
  readonly maxDepth: number;
  /** The maximum number of nodes in the bound tree, after CTEs, virtual tables and array parameters are expanded. */
  readonly maxNodes: number;
}

export const DEFAULT_LIMITS: Limits = { maxLength: 1_000_000, maxDepth: 200, maxNodes: 100_000 };

/** The number of characters of a parameter or a virtual table that count as one node. */
export const CHARACTERS_PER_NODE = 200;

/** The depth that one nested query counts as, because it is emitted as several levels of DuckDB SQL. */
export const QUERY_DEPTH = 4;

export const NESTING_HINT = 'Use fewer levels: CONCAT for a long chain of +, and IN for many comparisons.';
