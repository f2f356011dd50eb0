import {
  type Aggregation,
  type ColumnRef,
  listReferencedColumns,
  splitConjuncts,
  type Expression,
  getOutputIds,
  type Relation,
  createPredicate,
  applyFilter,
} from '#tsql';
import { findSplittableDisjunction, isDeterministicRelation } from './disjunctions.ts';
import { referencesOnly } from './conjuncts.ts';
import { isRepeatable } from './key-sources.ts';

// DuckDB runs a correlated EXISTS as a nested loop unless a correlated predicate is an equality. These rewrites avoid
// that.

interface Correlation {
  readonly input: Relation;
  readonly conjuncts: readonly Expression[];
  /** The conjuncts that reference the outer row. */
  readonly correlatedPredicates: readonly Expression[];
}

/**
 * Rewrites an EXISTS subquery whose only correlated predicate is an inequality to test just the MIN and MAX of the
 * inner operand: if any row satisfies the inequality, one of those two values does.
 */
export function rewriteExistsAsMinMax(
  subquery: Relation,
  createColumn: (type: ColumnRef['type']) => ColumnRef,
): Relation {
  const correlation = findCorrelation(subquery);
  if (correlation?.correlatedPredicates.length !== 1) return subquery;
  const { input, conjuncts } = correlation;
  const predicate = correlation.correlatedPredicates[0]!;
  const innerOperand = findInnerOperand(predicate, input);
  if (!innerOperand || predicate.kind !== 'compare' || predicate.operator === '=') return subquery;

  const aggregates = ['min', 'max'].map((name): Aggregation => ({
    column: createColumn(innerOperand.type),
    name,
    args: [innerOperand],
    distinct: false,
    orderBy: [],
  }));
  const otherConjuncts = conjuncts.filter((conjunct) => conjunct !== predicate);
  const compareAggregate = ({ column }: Aggregation): Expression => ({
    ...predicate,
    args: predicate.args.map((arg) => (arg === innerOperand ? column : arg)),
  });
  const minMax: Relation = { kind: 'aggregate', input: applyFilter(input, otherConjuncts), keys: [], aggregates };
  return applyFilter(minMax, [createPredicate('or', aggregates.map(compareAggregate))]);
}

/** Rewrites `EXISTS (… a OR b)` as `EXISTS (… a) OR EXISTS (… b)`. The copies share scans, so plan the scans first. */
export function splitExistsByDisjunct(node: Expression): Expression {
  const correlation = node.kind === 'exists' ? findCorrelation(node.relation) : undefined;
  if (node.kind !== 'exists' || !correlation) return node;
  const { input, conjuncts } = correlation;
  const disjunction = findSplittableDisjunction(conjuncts, (inner, outer) => isInnerOuterPair(inner, outer, input));
  if (!disjunction || !isDeterministicRelation(input)) return node;
  const copies = disjunction.disjuncts.map((disjunct) => ({
    ...node,
    relation: applyFilter(input, [disjunct, ...disjunction.otherConjuncts]),
  }));
  return createPredicate('or', copies);
}

function findCorrelation(subquery: Relation): Correlation | undefined {
  const filter = subquery.kind === 'project' && subquery.items.length === 0 ? subquery.input : subquery;
  if (filter.kind !== 'filter' || !isRepeatable(filter.condition)) return undefined;
  const { input } = filter;
  const conjuncts = splitConjuncts(filter.condition);
  return {
    input,
    conjuncts,
    correlatedPredicates: conjuncts.filter((conjunct) => !referencesOnly(conjunct, getOutputIds(input))),
  };
}

/**
 * Returns the operand of `comparison` that references only `input`, if the other operand references only the outer row.
 */
function findInnerOperand(comparison: Expression, input: Relation): Expression | undefined {
  const sides = comparison.kind === 'compare' ? comparison.args : [];
  return sides.find((side, index) => isInnerOuterPair(side, sides[1 - index]!, input));
}

function isInnerOuterPair(inner: Expression, outer: Expression, input: Relation): boolean {
  const referencesOneSide = (side: Expression, isInner: boolean): boolean => {
    const columns = listReferencedColumns(side);
    return columns.length > 0 && columns.every(({ id }) => getOutputIds(input).has(id) === isInner);
  };
  return referencesOneSide(inner, true) && referencesOneSide(outer, false);
}
