import type { AggregateCall, ExactPredicate } from '#connector';
import { type Expression, NEGATED_OPERATORS } from '#tsql';
import { COMMUTED_OPERATORS } from './conditions.ts';
import { referencesOnly } from './conjuncts.ts';
import { ExpressionTranslator } from './expression-translator.ts';
import type { JoinBlock } from './join-blocks.ts';
import { canJoin, mergeRelations } from './join-pushdown.ts';
import { addPredicates, canSourceRun, partitionConjuncts, type PushedRelation } from './pushed-relation.ts';
import { findSingleSourceSubquery, type SubqueryContext } from './subquery-blocks.ts';

/**
 * Translates a `conjunct` that compares a value of `outer` with a scalar subquery of the same source. `outerTranslator`
 * translates that value. A source runs a correlated subquery for each row, so pushing one is speculative.
 */
export function buildSubqueryComparison(
  conjunct: Expression,
  outer: PushedRelation,
  context: SubqueryContext,
  outerTranslator = new ExpressionTranslator(outer.fields, context.evaluateConstant),
): ExactPredicate | undefined {
  const comparison = conjunct.kind === 'not' ? conjunct.args[0]! : conjunct;
  if (comparison.kind !== 'compare') return undefined;
  const isCommuted = comparison.args[0]!.kind === 'scalar';
  const [operand, scalar] = isCommuted ? comparison.args.toReversed() : comparison.args;
  const subquery = scalar?.kind === 'scalar' ? findSingleSourceSubquery(scalar.relation, context) : undefined;
  if (!subquery || !canJoin(outer, subquery.inner)) return undefined;

  const { evaluateConstant } = context;
  const { inner, conjuncts, outputs, aggregates } = subquery;
  const { predicates, residual } = partitionConjuncts(mergeRelations(outer, inner), conjuncts, evaluateConstant);
  const rowTranslator = new ExpressionTranslator(inner.fields, evaluateConstant);
  const calls = new Map(aggregates?.map((call) => [call.column.id, rowTranslator.translateAggregate(call)]));
  // A value without an aggregate would be returned for each row instead of once.
  if (aggregates && referencesOnly(outputs[0]!, new Set())) return undefined;
  const valueTranslator = aggregates ? new ExpressionTranslator(new Map(), evaluateConstant, calls) : rowTranslator;
  const [left, value] = [outerTranslator.translateOperand(operand!), valueTranslator.translateOperand(outputs[0]!)];
  if (residual.length > 0 || !left || !value) return undefined;

  const operator = conjunct.kind === 'not' ? NEGATED_OPERATORS[comparison.operator] : comparison.operator;
  const predicate: ExactPredicate = {
    kind: 'scalar',
    left,
    operator: isCommuted ? COMMUTED_OPERATORS[operator] : operator,
    value,
    tables: inner.tables,
    where: addPredicates(inner, predicates).where,
  };
  const isCorrelated = !conjuncts.every((part) => referencesOnly(part, inner.fields));
  return canSourceRun(outer, { where: [predicate] }) && (!isCorrelated || context.trySpeculate())
    ? predicate
    : undefined;
}

/** If `block` filters the groups that a source computes, moves its comparisons with subqueries into their `HAVING`. */
export function pushSubqueriesToGroups(block: JoinBlock, context: SubqueryContext): JoinBlock {
  const { input: scan } = block.members[0]!;
  if (block.members.length > 1 || scan.kind !== 'scan') return block;
  const pushedScan = context.pushedScans.get(scan.id);
  if (!pushedScan?.pushdownQuery.groupBy?.length || pushedScan.isPartial) return block;

  const { pushdownQuery } = pushedScan;
  const tables = pushdownQuery.tables.map((table, index) => ({ ...table, planned: pushedScan.tables[index]! }));
  const groups: PushedRelation = { kind: 'remote', tables, where: [], columns: [], fields: new Map() };
  const calls = scan.columns.flatMap(({ column, source }): [number, AggregateCall][] => {
    const output = pushdownQuery.outputs.get(source)!;
    return output.kind === 'aggregate' ? [[column.id, output]] : [];
  });
  const translator = new ExpressionTranslator(groups.fields, context.evaluateConstant, new Map(calls));
  const predicates = block.conjuncts.map((conjunct) => buildSubqueryComparison(conjunct, groups, context, translator));
  const having = [...(pushdownQuery.having ?? []), ...predicates.filter((predicate) => predicate !== undefined)];
  context.pushedScans.set(scan.id, { ...pushedScan, pushdownQuery: { ...pushdownQuery, having } });
  return { ...block, conjuncts: block.conjuncts.filter((_, index) => !predicates[index]) };
}
