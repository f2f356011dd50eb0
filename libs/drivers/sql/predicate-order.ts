// PostgreSQL and MySQL test a row's conditions in their written order, unless they count more operators in one. Neither
// accounts for text and decimals being several times slower to compare than integers and dates.
import type { ColumnType, ExactPredicate, Predicate } from '#connector';

const COSTS_BY_TYPE: Partial<Record<ColumnType, number>> = { decimal: 1, string: 2 };
const SUBQUERY_COST = 3;

/** Returns the conjuncts of a WHERE clause with the cheapest first. */
export function sortByCost<T extends Predicate | ExactPredicate>(conjuncts: readonly T[]): T[] {
  return conjuncts.toSorted((left, right) => estimateCost(left) - estimateCost(right));
}

function estimateCost(predicate: Predicate | ExactPredicate): number {
  if ('operands' in predicate)
    return predicate.operands.reduce((cost, operand) => Math.max(cost, estimateCost(operand)), 0);
  if ('tables' in predicate) return SUBQUERY_COST;
  const operand = predicate.kind === 'pair' ? predicate.left : predicate.column;
  return COSTS_BY_TYPE[('column' in operand ? operand.column : operand).type] ?? 0;
}
