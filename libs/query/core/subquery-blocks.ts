import { type Aggregation, type Expression, getOutputColumns, type Relation, substituteColumns } from '#tsql';
import type { ConstantEvaluator } from './conditions.ts';
import { isPushedMember, type JoinBlock } from './join-blocks.ts';
import type { PushedRelation, PushedScan } from './pushed-relation.ts';

/** Substituting a projection into another multiplies their sizes. */
const MAX_PROJECTION_DEPTH = 3;

/** A relation before its scans are built: `outputs` over `block`, or over the `aggregates` of all its rows. */
export interface SubqueryBlock {
  readonly block: JoinBlock;
  readonly outputs: readonly Expression[];
  readonly aggregates?: readonly Aggregation[];
}

/** A subquery that reads one source: its block is the rows of `inner` that satisfy `conjuncts`. */
export interface SingleSourceSubquery extends Omit<SubqueryBlock, 'block'> {
  readonly inner: PushedRelation;
  readonly conjuncts: readonly Expression[];
}

/** The state of the pushdown rewriter that subquery pushdown uses. */
export interface SubqueryContext {
  readonly evaluateConstant: ConstantEvaluator;
  /** By the rewritten relation. */
  readonly subqueryBlocks: Pick<WeakMap<Relation, SubqueryBlock>, 'get'>;
  readonly pushedScans: Map<number, PushedScan>;
  /** Returns whether speculative pushdown is allowed, and if so marks the plan as speculative. */
  trySpeculate(): boolean;
}

export function findSingleSourceSubquery(
  relation: Relation,
  context: SubqueryContext,
  maxDepth = MAX_PROJECTION_DEPTH,
): SingleSourceSubquery | undefined {
  const subquery = context.subqueryBlocks.get(relation);
  if (subquery?.block.members.length !== 1) return undefined;
  const { block, outputs, aggregates } = subquery;
  const member = block.members[0]!;
  if (isPushedMember(member)) return { inner: member.input, conjuncts: block.conjuncts, outputs, aggregates };
  if (aggregates || block.conjuncts.length > 0 || maxDepth === 0) return undefined;
  const input = member.input as Relation;
  const inputSubquery = findSingleSourceSubquery(input, context, maxDepth - 1);
  if (!inputSubquery) return undefined;
  const definitions = new Map(getOutputColumns(input).map(({ id }, index) => [id, inputSubquery.outputs[index]!]));
  return { ...inputSubquery, outputs: outputs.map((output) => substituteColumns(output, definitions)) };
}
