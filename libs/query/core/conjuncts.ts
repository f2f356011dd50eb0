import {
  combineConjuncts,
  listReferencedColumns,
  splitConjuncts,
  type Expression,
  isSameExpression,
  createPredicate,
} from '#tsql';

const MAX_FACTORED_CONJUNCTS = 16;

/** Returns whether every column that `expression` references is in `ids`. */
export function referencesOnly(expression: Expression, ids: { has(id: number): boolean }): boolean {
  return listReferencedColumns(expression).every(({ id }) => ids.has(id));
}

/** Rewrites `(a AND b) OR (a AND c)` as `a AND (b OR c)`, which exposes a join condition that every branch repeats. */
export function factorCommonConjuncts(conjunct: Expression): Expression[] {
  if (conjunct.kind !== 'or') return [conjunct];
  const branches = conjunct.args.map(splitConjuncts);
  if (branches[0]!.length > MAX_FACTORED_CONJUNCTS) return [conjunct];
  const includesExpression = (parts: readonly Expression[], part: Expression): boolean =>
    parts.some((other) => isSameExpression(other, part));
  const commonConjuncts = branches[0]!.filter((part) => branches.every((branch) => includesExpression(branch, part)));
  if (commonConjuncts.length === 0) return [conjunct];
  const remainders = branches.flatMap(
    (branch) => combineConjuncts(branch.filter((part) => !includesExpression(commonConjuncts, part))) ?? [],
  );
  return remainders.length === branches.length
    ? [...commonConjuncts, createPredicate('or', remainders)]
    : commonConjuncts;
}

/** Returns whether `conjunct` is like the `1 = 1` with which generated SQL begins a WHERE clause. */
export function isTautology(conjunct: Expression): boolean {
  const [left, right] = conjunct.kind === 'compare' && conjunct.operator === '=' ? conjunct.args : [];
  return left?.kind === 'literal' && left.value !== null && isSameExpression(left, right!);
}
