import {
  createCall,
  getChildren,
  splitConjuncts,
  listEqualities,
  type Expression,
  isExact,
  collectExpressionNodes,
  collectRelationNodes,
  PREDICATE,
  type Relation,
  createPredicate,
} from '#tsql';
import { isRepeatable } from './key-sources.ts';

// DuckDB runs a join as a nested loop unless its condition has an equality conjunct. The planner therefore splits an OR
// of equalities into one hash join for each disjunct.

const MAX_DISJUNCTS = 32;

/** Returns whether DuckDB can use `left = right` as the key of a hash join. */
export type HashKeyCheck = (left: Expression, right: Expression) => boolean;

/** A condition, divided into the disjuncts of one OR (or IN list) and the conjuncts around that OR. */
export interface Disjunction {
  readonly disjuncts: readonly Expression[];
  readonly otherConjuncts: readonly Expression[];
}

/**
 * Finds a conjunct that is faster to run once for each disjunct. Returns undefined if there is none, or if another
 * conjunct is already a hash join key.
 */
export function findSplittableDisjunction(
  conjuncts: readonly Expression[],
  isHashKey: HashKeyCheck,
): Disjunction | undefined {
  const isHashEquality = (part: Expression): boolean =>
    listEqualities([part]).some(([left, right]) => isHashKey(left, right) || isHashKey(right, left));
  const disjunction = conjuncts.find((conjunct) => {
    const disjuncts = listDisjuncts(conjunct);
    if (disjuncts.length === 1 || disjuncts.length > MAX_DISJUNCTS) return false;
    // In `n = 0 OR total / n = x`, the first disjunct prevents an error in the second, so with a call every disjunct
    // must be a key.
    return disjuncts[hasCall(conjunct) ? 'every' : 'some'](isHashEquality);
  });
  if (!disjunction || conjuncts.some(isHashEquality)) return undefined;
  // DuckDB would push a call that is ANDed with a key below the join, where the call could fail on an unmatched row.
  const guardCalls = (disjunct: Expression): Expression => {
    const parts = splitConjuncts(disjunct);
    if (!parts.some((part) => hasCall(part) && !isHashEquality(part))) return disjunct;
    const keys = createPredicate('and', parts.filter(isHashEquality));
    // If `keys` is unknown, the result may be unknown instead of false. A filter drops the row in both cases.
    return createPredicate('and', [
      keys,
      createCall('GUARD_BY_KEYS', PREDICATE, 'CASE WHEN $1 THEN $2 END', [keys, disjunct]),
    ]);
  };
  return {
    disjuncts: listDisjuncts(disjunction).map(guardCalls),
    otherConjuncts: conjuncts.filter((conjunct) => conjunct !== disjunction),
  };
}

function hasCall(node: Expression): boolean {
  return collectExpressionNodes(node).expressions.some(({ kind }) => kind === 'call');
}

/** Returns whether every evaluation of `node` produces the same rows, so that the relation may be copied. */
export function isDeterministicRelation(node: Relation): boolean {
  return collectRelationNodes(node).relations.every(
    (part) => !dependsOnRowOrder(part) && getChildren(part).expressions.every(isRepeatable),
  );
}

function dependsOnRowOrder(node: Relation): boolean {
  switch (node.kind) {
    case 'sort':
    case 'window':
      // A limit or a ranking function may break ties differently each time.
      return true;
    case 'aggregate':
      // A floating-point sum or a concatenation depends on the order of the input rows.
      return node.aggregates.some(({ name, column }) => !isExact(column.type) && name !== 'min' && name !== 'max');
    default:
      return false;
  }
}

function listDisjuncts(node: Expression): readonly Expression[] {
  if (node.kind === 'or') return node.args.flatMap(listDisjuncts);
  if (node.kind !== 'in') return [node];
  const [subject, ...values] = node.args;
  return values.map((value) => ({ kind: 'compare', operator: '=', args: [subject!, value], type: node.type }));
}
