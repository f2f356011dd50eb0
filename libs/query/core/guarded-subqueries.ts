import {
  combineConjuncts,
  createCall,
  type Expression,
  isVolatile,
  mapExpression,
  type Mapper,
  mapRelation,
  collectExpressionNodes,
  PREDICATE,
  type Relation,
  createRewriter,
  createPredicate,
  applyFilter,
} from '#tsql';

const COALESCE_FUNCTIONS = ['COALESCE', 'ISNULL'];

/**
 * Makes each subquery in a `CASE` or `COALESCE` branch depend on the branch's condition, because DuckDB runs such a
 * subquery even if no row takes the branch. The guarded query is slower. Returns undefined if `root` has no such
 * subquery.
 */
export function guardSubqueries(root: Relation): Relation | undefined {
  let guardCount = 0;
  const guardBranches = (node: Expression): Expression => {
    if (node.kind !== 'call') return node;
    const args = node.args.map((arg, index) => {
      const guard =
        collectExpressionNodes(arg).relations.length > 0 ? buildGuard(node.name, node.args, index) : undefined;
      if (!guard || isVolatile(guard)) return arg;
      guardCount++;
      return applyGuard(arg, guard);
    });
    return { ...node, args };
  };
  const guardedRoot = createRewriter({ expression: guardBranches }).relation(root);
  return guardCount > 0 ? guardedRoot : undefined;
}

/**
 * Returns the condition under which function `name` evaluates the argument at `index`, or undefined if it always does.
 */
function buildGuard(name: string, args: readonly Expression[], index: number): Expression | undefined {
  if (COALESCE_FUNCTIONS.includes(name))
    return combineConjuncts(args.slice(0, index).map((arg) => createPredicate('isNull', [arg])));
  if (name !== 'CASE' || index === 0) return undefined;
  // The arguments are the conditions, their results, and the ELSE.
  const branchCount = (args.length - 1) / 2;
  const isResult = index >= branchCount && index < 2 * branchCount;
  const skippedCount = index < branchCount ? index : index - branchCount;
  const conditions = args.slice(0, skippedCount + Number(isResult));
  const branches = conditions.map(
    (_, conditionIndex) => `WHEN $${conditionIndex + 1} THEN ${conditionIndex === skippedCount}`,
  );
  return createCall('GUARD', PREDICATE, `CASE ${branches.join(' ')} ELSE ${!isResult} END`, conditions);
}

/** Rewrites the subqueries in `branch` so that they read no rows and evaluate no call unless `guard` is true. */
function applyGuard(branch: Expression, guard: Expression): Expression {
  const guardCalls = (node: Expression): Expression => {
    if (node.kind !== 'call') return mapExpression(node, subqueryMapper);
    return createCall('GUARD', node.type, 'CASE WHEN $1 THEN $2 END', [guard, mapExpression(node, branchMapper)]);
  };
  const subqueryMapper: Mapper = {
    expression: guardCalls,
    relation(node) {
      const mappedNode = mapRelation(node, subqueryMapper);
      return mappedNode.kind === 'scan' || mappedNode.kind === 'values' ? applyFilter(mappedNode, [guard]) : mappedNode;
    },
  };
  const branchMapper: Mapper = {
    expression: (node) => mapExpression(node, branchMapper),
    relation: subqueryMapper.relation,
  };
  return branchMapper.expression(branch);
}
