import type { ExactPredicate, SubqueryTest } from '#connector';
import { collectExpressionNodes, createPredicate, type Expression, PREDICATE } from '#tsql';
import type { ConstantEvaluator } from './conditions.ts';
import { ExpressionTranslator, tryMapItems } from './expression-translator.ts';
import { isPushedMember, type JoinBlock } from './join-blocks.ts';
import { canJoin, mergeRelations } from './join-pushdown.ts';
import { addPredicates, canSourceRun, isKeyedBy, partitionConjuncts, type PushedRelation } from './pushed-relation.ts';
import { buildSubqueryComparison } from './scalar-pushdown.ts';
import { findSingleSourceSubquery, type SingleSourceSubquery, type SubqueryContext } from './subquery-blocks.ts';

/**
 * Pushes each conjunct of `block` that tests a subquery down to the source of the member that it tests, if the subquery
 * reads only that source.
 */
export function pushSubqueriesToSources(block: JoinBlock, context: SubqueryContext): JoinBlock {
  const members = [...block.members];
  const tryPushConjunct = (conjunct: Expression): boolean =>
    members.some((member, index) => {
      if (member.on || !isPushedMember(member)) return false;
      const predicates =
        buildSubqueryPredicates(conjunct, member.input, context) ?? buildDisjunction(conjunct, member.input, context);
      if (predicates) members[index] = { input: addPredicates(member.input, predicates) };
      return predicates !== undefined;
    });
  const conjuncts = block.conjuncts.filter((conjunct) => !tryPushConjunct(conjunct));
  return { members, conjuncts };
}

/** Returns predicates that are all true exactly when `condition`, which tests one subquery, is true. */
function buildSubqueryPredicates(
  condition: Expression,
  outer: PushedRelation,
  context: SubqueryContext,
): ExactPredicate[] | undefined {
  const comparison = buildSubqueryComparison(condition, outer, context);
  return comparison ? [comparison] : buildSubqueryTests(condition, outer, context);
}

/**
 * Translates a `conjunct` with subqueries under `AND`, `OR` and `NOT`. A source cannot turn those into joins, and may
 * run them for each row, so pushing them is speculative.
 */
function buildDisjunction(
  conjunct: Expression,
  outer: PushedRelation,
  context: SubqueryContext,
): ExactPredicate[] | undefined {
  const { evaluateConstant, subqueryBlocks, pushedScans } = context;
  const { relations, expressions } = collectExpressionNodes(conjunct);
  // A subquery without an aggregate fails if it has several rows, so the order of evaluation would decide the outcome.
  const mayHaveSeveralRows = (node: Expression): boolean =>
    node.kind === 'scalar' && !findSingleSourceSubquery(node.relation, context)?.aggregates;
  if (relations.length === 0 || expressions.some(mayHaveSeveralRows)) return undefined;

  const operandContext: SubqueryContext = { evaluateConstant, subqueryBlocks, pushedScans, trySpeculate: () => true };
  const translator = new ExpressionTranslator(outer.fields, evaluateConstant);
  // Negations move to the leaves, because a translated leaf does not distinguish false from unknown.
  const translateCondition = (node: Expression, isNegated: boolean): ExactPredicate | undefined => {
    if (node.kind === 'not') return translateCondition(node.args[0]!, !isNegated);
    if (node.kind === 'and' || node.kind === 'or') {
      const operands = tryMapItems(node.args, (arg) => translateCondition(arg, isNegated));
      return operands && { kind: (node.kind === 'and') === isNegated ? 'or' : 'and', operands };
    }
    const operands = buildSubqueryPredicates(isNegated ? createPredicate('not', [node]) : node, outer, operandContext);
    if (!operands) return translator.translatePredicate(node, isNegated);
    return operands.length === 1 ? operands[0] : { kind: 'and', operands };
  };
  const predicate = translateCondition(conjunct, false);
  return predicate && canSourceRun(outer, { where: [predicate] }) && context.trySpeculate() ? [predicate] : undefined;
}

/** Translates a `conjunct` that is `EXISTS` or `IN (SELECT …)`, or the negation of one. */
function buildSubqueryTests(
  conjunct: Expression,
  outer: PushedRelation,
  context: SubqueryContext,
): ExactPredicate[] | undefined {
  const { evaluateConstant } = context;
  const isNegated = conjunct.kind === 'not';
  const test = isNegated ? conjunct.args[0]! : conjunct;
  if (test.kind !== 'exists' && (test.kind !== 'any' || test.operator !== '=')) return undefined;
  const subquery = findSingleSourceSubquery(test.relation, context);
  if (!subquery || subquery.aggregates) return undefined;
  const conjuncts = [...subquery.conjuncts];
  if (test.kind === 'any')
    conjuncts.push({ kind: 'compare', operator: '=', args: [test.args[0]!, subquery.outputs[0]!], type: PREDICATE });
  const semiJoin = buildSemiJoin(outer, subquery.inner, conjuncts, isNegated, evaluateConstant);
  if (!semiJoin) return undefined;
  const nullTests =
    test.kind === 'any' && isNegated ? buildNullTests(test.args[0]!, outer, subquery, evaluateConstant) : [];
  const predicates = nullTests && [semiJoin, ...nullTests];
  if (!predicates || canSourceRun(outer, { where: predicates })) return predicates;
  // Without a hash join, the source needs an index, which only its estimate reveals.
  const indexedPredicates = [{ ...semiJoin, needsHashJoin: false }, ...nullTests];
  return canSourceRun(outer, { where: indexedPredicates }) && context.trySpeculate() ? indexedPredicates : undefined;
}

/**
 * Returns what `NOT IN` requires beyond an anti-join: the subquery has no NULL, and is empty if `subject` is NULL. A
 * source runs these once, while its own `NOT IN` scans a subquery that exceeds its memory for each row.
 */
function buildNullTests(
  subject: Expression,
  outer: PushedRelation,
  { inner, conjuncts, outputs: [value] }: SingleSourceSubquery,
  evaluateConstant: ConstantEvaluator,
): ExactPredicate[] | undefined {
  const { predicates, residual } = partitionConjuncts(inner, conjuncts, evaluateConstant);
  const outerField = new ExpressionTranslator(outer.fields, evaluateConstant).translateField(subject);
  const innerField = new ExpressionTranslator(inner.fields, evaluateConstant).translateField(value!);
  if (residual.length > 0 || !outerField || !innerField) return undefined;
  const { tables, where } = addPredicates(inner, predicates);
  const isEmpty: SubqueryTest = { kind: 'exists', isNegated: true, needsHashJoin: false, tables, where };
  return [
    { ...isEmpty, where: [...where, { kind: 'null', column: innerField, isNegated: false }] },
    { kind: 'or', operands: [{ kind: 'null', column: outerField, isNegated: true }, isEmpty] },
  ];
}

/** Returns undefined unless the source applies all `conjuncts` exactly, and one is an equality between the relations. */
function buildSemiJoin(
  outer: PushedRelation,
  inner: PushedRelation,
  conjuncts: readonly Expression[],
  isNegated: boolean,
  evaluateConstant: ConstantEvaluator,
): SubqueryTest | undefined {
  if (!canJoin(outer, inner)) return undefined;
  const { predicates, residual } = partitionConjuncts(mergeRelations(outer, inner), conjuncts, evaluateConstant);
  const innerKeys = predicates.flatMap((predicate) => {
    if (predicate.kind !== 'pair' || predicate.operator !== '=') return [];
    const innerFields = [predicate.left, predicate.right].filter(({ table }) =>
      inner.tables.some(({ id }) => id === table),
    );
    return innerFields.length === 1 ? innerFields : [];
  });
  if (residual.length > 0 || innerKeys.length === 0) return undefined;
  return {
    kind: 'exists',
    isNegated,
    needsHashJoin: !isKeyedBy(inner, innerKeys),
    tables: inner.tables,
    where: addPredicates(inner, predicates).where,
  };
}
