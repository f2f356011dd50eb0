import {
  type Aggregation,
  collectExpressionNodes,
  type Expression,
  getOutputColumns,
  getOutputIds,
  type Relation,
  type SortKey,
  substituteColumns,
  toSqlType,
} from '#tsql';
import { referencesOnly } from './conjuncts.ts';
import { findRangeCorrelation, isSafe } from './range-correlation.ts';
import type { ColumnFactory, RangeSubquery } from './running-aggregates.ts';

const MAX_DEPTH = 6;
const MAX_EXPRESSION_NODES = 100;
const BIGINT = toSqlType({ type: 'long' });

/** The `values` of the rows of `filter`, or of its first row by `sortKeys`. */
interface TopRow {
  readonly filter: Relation & { kind: 'filter' };
  readonly values: readonly Expression[];
  readonly sortKeys?: readonly SortKey[];
}

/**
 * If `node` is `TOP 1` of the rows in a range, restates it with aggregates: the inner rows are ranked once, and each
 * output column is taken from the row of lowest rank. A last aggregate gives that rank, or NULL if there is no row.
 */
export function findTopSubquery(
  node: Relation,
  outerIds: ReadonlySet<number>,
  createColumn: ColumnFactory,
): RangeSubquery | undefined {
  const topRow = findTopRow(node, MAX_DEPTH);
  if (!topRow?.sortKeys) return undefined;
  const { filter, values, sortKeys } = topRow;
  const correlation = findRangeCorrelation(filter, outerIds);
  const readsInnerRow = [...values, ...sortKeys.map(({ expression }) => expression)].every(
    (value) =>
      referencesOnly(value, getOutputIds(filter.input)) && collectExpressionNodes(value).expressions.every(isSafe),
  );
  if (!correlation || !readsInnerRow) return undefined;

  const createCall = (name: string, args: readonly Expression[], type = BIGINT): Aggregation => ({
    name,
    args,
    column: createColumn(type),
    distinct: false,
    orderBy: [],
  });
  const rank = { ...createCall('row_number', []), orderBy: sortKeys, partitionBy: [] };
  return {
    ...correlation,
    inner: { kind: 'window', input: correlation.inner, functions: [rank] },
    aggregates: [
      ...values.map((value) => createCall('arg_min_null', [value, rank.column], value.type)),
      createCall('min', [rank.column]),
    ],
  };
}

function findTopRow(node: Relation, maxDepth: number): TopRow | undefined {
  if (node.kind === 'filter') return { filter: node, values: getOutputColumns(node) };
  if ((node.kind !== 'project' && node.kind !== 'sort') || maxDepth === 0) return undefined;
  const input = findTopRow(node.input, maxDepth - 1);
  if (!input) return undefined;
  const definitions = new Map(getOutputColumns(node.input).map(({ id }, index) => [id, input.values[index]!]));
  if (node.kind === 'project') {
    const values = node.items.map(({ expression }) => substituteColumns(expression, definitions));
    const isSmall = values.every((value) => collectExpressionNodes(value).expressions.length <= MAX_EXPRESSION_NODES);
    return isSmall ? { ...input, values } : undefined;
  }
  if (input.sortKeys || node.limit !== 1 || node.offset) return undefined;
  const sortKeys = node.keys.map((key) => ({ ...key, expression: substituteColumns(key.expression, definitions) }));
  return { ...input, sortKeys };
}
