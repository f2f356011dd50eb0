import {
  type Aggregate,
  type Aggregation,
  applyFilter,
  collectExpressionNodes,
  collectRelationNodes,
  createPredicate,
  type Expression,
  getOutputColumns,
  getOutputIds,
  isSelfContained,
  type Join,
  mapExpression,
  type Relation,
  splitConjuncts,
  substituteColumns,
} from '#tsql';
import { referencesOnly } from './conjuncts.ts';
import { isRepeatable } from './key-sources.ts';
import { findRangeCorrelation, isSafe } from './range-correlation.ts';
import { type ColumnFactory, joinRangeAggregates, type RangeSubquery } from './running-aggregates.ts';
import { findTopSubquery } from './top-subqueries.ts';

// DuckDB runs a subquery that is correlated by a range, such as a running total, on every pair of rows in the range.

/** Each one adds levels to the statement, whose depth DuckDB limits. */
const MAX_SUBQUERIES_PER_NODE = 8;
const MAX_PROJECTION_DEPTH = 4;

/** Rewrites the range subqueries of a projection, a filter or an `APPLY` as windows. The copies share scans, so plan those first. */
export function rewriteRangeSubqueries(node: Relation, createColumn: ColumnFactory): Relation {
  if (node.kind === 'join') return rewriteTopApply(node, createColumn);
  if (node.kind !== 'project' && node.kind !== 'filter') return node;
  const expressions =
    node.kind === 'filter' ? splitConjuncts(node.condition) : node.items.map(({ expression }) => expression);
  if (expressions.every(isRepeatable) || !canBeSorted(node, node.input)) return node;

  let input = node.kind === 'filter' ? applyFilter(node.input, expressions.filter(isRepeatable)) : node.input;
  let rewrittenCount = 0;
  const rewriteExpression = (expression: Expression): Expression => {
    if (expression.kind !== 'scalar')
      return mapExpression(expression, { relation: (subquery) => subquery, expression: rewriteExpression });
    const result = findAggregateResult(expression.relation, MAX_PROJECTION_DEPTH);
    const subquery = result
      ? findRangeSubquery(result.aggregate, getOutputIds(node.input))
      : findTopSubquery(expression.relation, getOutputIds(node.input), createColumn);
    if (!subquery || rewrittenCount === MAX_SUBQUERIES_PER_NODE) return expression;
    rewrittenCount++;
    const { relation, values } = joinRangeAggregates(input, subquery, createColumn);
    input = relation;
    const replacements = new Map(subquery.aggregates.map(({ column }, index) => [column.id, values[index]!]));
    return result ? substituteColumns(result.values[0]!, replacements) : values[0]!;
  };
  if (node.kind === 'project') {
    const items = node.items.map((item) => ({ ...item, expression: rewriteExpression(item.expression) }));
    return rewrittenCount === 0 ? node : { kind: 'project', input, items };
  }
  const conjuncts = expressions.filter((conjunct) => !isRepeatable(conjunct)).map(rewriteExpression);
  const items = getOutputColumns(node).map((column) => ({ column, expression: column }));
  return rewrittenCount === 0 ? node : { kind: 'project', input: applyFilter(input, conjuncts), items };
}

function rewriteTopApply(join: Join, createColumn: ColumnFactory): Relation {
  const { type, lateral, left, right, on } = join;
  const subquery =
    lateral && !on && canBeSorted(join, left) ? findTopSubquery(right, getOutputIds(left), createColumn) : undefined;
  if (!subquery) return join;
  const { relation, values } = joinRangeAggregates(left, subquery, createColumn);
  const hasRow = createPredicate('not', [createPredicate('isNull', [values.at(-1)!])]);
  const items = [
    ...getOutputColumns(left).map((column) => ({ column, expression: column })),
    ...getOutputColumns(right).map((column, index) => ({ column, expression: values[index]! })),
  ];
  return { kind: 'project', input: applyFilter(relation, type === 'inner' ? [hasRow] : []), items };
}

/** A list or struct column has no typed NULL, and a projection preserves the order of a sort that is its input. */
function canBeSorted(node: Relation, input: Relation): boolean {
  const hasScalarColumns = getOutputColumns(input).every(({ type }) => type.kind !== 'internal');
  return input.kind !== 'sort' && hasScalarColumns && isSelfContained(node);
}

/** If `node` is an aggregate of all rows under projections, returns it and the output of `node` in terms of its own. */
function findAggregateResult(
  node: Relation,
  maxDepth: number,
): { aggregate: Aggregate; values: readonly Expression[] } | undefined {
  if (node.kind === 'aggregate')
    return node.keys.length === 0 && !node.sets ? { aggregate: node, values: getOutputColumns(node) } : undefined;
  if (node.kind !== 'project' || maxDepth === 0) return undefined;
  const result = findAggregateResult(node.input, maxDepth - 1);
  if (!result || !node.items.every(({ expression }) => isRepeatable(expression))) return undefined;
  const definitions = new Map(getOutputColumns(node.input).map(({ id }, index) => [id, result.values[index]!]));
  const values = node.items.map(({ expression }) => substituteColumns(expression, definitions));
  return values.every((value) => collectExpressionNodes(value).expressions.length <= 100)
    ? { ...result, values }
    : undefined;
}

function findRangeSubquery(aggregate: Aggregate, outerIds: ReadonlySet<number>): RangeSubquery | undefined {
  const { input: filter, aggregates } = aggregate;
  if (filter.kind !== 'filter' || !collectRelationNodes(aggregate).expressions.every(isSafe)) return undefined;
  const correlation = findRangeCorrelation(filter, outerIds);
  if (!correlation) return undefined;
  const isSupported = ({ name, distinct, args }: Aggregation): boolean =>
    !distinct &&
    args.every((argument) => referencesOnly(argument, getOutputIds(correlation.inner))) &&
    ['count', 'sum', 'min', 'max'].includes(name);
  return aggregates.length > 0 && aggregates.every(isSupported) ? { ...correlation, aggregates } : undefined;
}
