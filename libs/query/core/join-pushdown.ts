import type { ExactPredicate } from '#connector';
import { type ColumnRef, type Expression, listColumnEqualities, listReferencedColumns } from '#tsql';
import { type JoinBlock, isPushedMember, type JoinMember, type PushedMember } from './join-blocks.ts';
import type { ConstantEvaluator } from './conditions.ts';
import { isRepeatable } from './key-sources.ts';
import { canSourceRun, isKeyedBy, type PushedRelation, partitionConjuncts } from './pushed-relation.ts';

/** MySQL joins at most 61 tables, and PostgreSQL stops searching for the best join order at 8. */
const MAX_JOINED_TABLES = 8;
/** The maximum number of members or equalities in a block, since the search for joins takes cubic time. */
const MAX_SEARCH_SIZE = 40;

type Equality = readonly [ColumnRef, ColumnRef];
type ColumnComparison = ExactPredicate & { kind: 'pair' };

/**
 * Pushes joins between members of the same source down to that source. Only a many-to-one join on a table's key is
 * pushed here: the key has an index, and the join never increases the row count.
 */
export function pushJoinsToSources(block: JoinBlock, evaluateConstant: ConstantEvaluator): JoinBlock {
  const explicitEqualities = listColumnEqualities(block.conjuncts);
  let { members } = block;
  if (Math.max(members.length, explicitEqualities.length) > MAX_SEARCH_SIZE) return block;
  for (const equalities of [explicitEqualities, addTransitiveEqualities(explicitEqualities)]) {
    for (let nextMembers; (nextMembers = pushNextJoin(members, equalities, evaluateConstant));) members = nextMembers;
  }
  return { ...block, members };
}

/**
 * Joins all members of `block` at their source, on any conditions. The source may compare every pair of rows, or return
 * more rows than the tables have, so the caller must compare estimates. Returns undefined if that is not possible.
 */
export function pushNonKeyJoins(block: JoinBlock, evaluateConstant: ConstantEvaluator): JoinBlock | undefined {
  const { members, conjuncts } = block;
  if (members.length === 1 || !members.every(isPushedMember)) return undefined;
  let joinedRelation = members[0]!.input;
  for (const { input, on } of members.slice(1)) {
    if (!canJoin(joinedRelation, input)) return undefined;
    const nextRelation = on
      ? buildOuterJoin(joinedRelation, input, on, evaluateConstant)
      : { ...mergeRelations(joinedRelation, input), where: [...joinedRelation.where, ...input.where] };
    if (!nextRelation) return undefined;
    joinedRelation = nextRelation;
  }
  const { residual } = partitionConjuncts(joinedRelation, conjuncts, evaluateConstant);
  const isJoinCondition = (conjunct: Expression): boolean =>
    members.filter(({ input }) => listReferencedColumns(conjunct).some(({ id }) => input.fields.has(id))).length > 1;
  if (residual.filter(isRepeatable).some(isJoinCondition)) return undefined;
  return { conjuncts, members: [{ input: { ...joinedRelation, hasNonKeyJoin: true } }] };
}

function pushNextJoin(
  members: readonly JoinMember[],
  equalities: Equality[],
  evaluateConstant: ConstantEvaluator,
): JoinMember[] | undefined {
  const pushedMembers = members.filter(isPushedMember);
  for (const manySide of pushedMembers.filter(({ on }) => !on)) {
    for (const oneSide of pushedMembers.filter((other) => other !== manySide && canJoin(manySide.input, other.input))) {
      const input = oneSide.on
        ? buildLeftJoin(manySide.input, oneSide, evaluateConstant)
        : buildInnerJoin(manySide.input, oneSide.input, equalities);
      if (!input) continue;
      const firstMember = members.find((member) => member === manySide || member === oneSide);
      return members.flatMap((member) =>
        member === firstMember ? { input } : member === manySide || member === oneSide ? [] : member,
      );
    }
  }
  return undefined;
}

export function canJoin(manySide: PushedRelation, oneSide: PushedRelation): boolean {
  const isSameSource = manySide.tables[0]!.planned.dataSourceName === oneSide.tables[0]!.planned.dataSourceName;
  return isSameSource && manySide.tables.length + oneSide.tables.length <= MAX_JOINED_TABLES;
}

function buildInnerJoin(
  manySide: PushedRelation,
  oneSide: PushedRelation,
  equalities: readonly Equality[],
): PushedRelation | undefined {
  const comparisons = listJoinComparisons(manySide, oneSide, equalities);
  const keys = comparisons.map(({ right }) => right);
  if (!isKeyedBy(oneSide, keys)) return undefined;
  const firstTable = oneSide.tables[0]!;
  const joinCondition = comparisons.filter(({ right }) => right.table === firstTable.id);
  const tables = [...manySide.tables, { ...firstTable, on: joinCondition }, ...oneSide.tables.slice(1)];
  const joinedRelation = { ...mergeRelations(manySide, oneSide), tables, where: [...manySide.where, ...oneSide.where] };
  return canSourceRun(joinedRelation, {}) ? joinedRelation : undefined;
}

function buildLeftJoin(
  manySide: PushedRelation,
  { input: oneSide, on = [] }: PushedMember,
  evaluateConstant: ConstantEvaluator,
): PushedRelation | undefined {
  const keys = listJoinComparisons(manySide, oneSide, listColumnEqualities(on)).map(({ right }) => right);
  return isKeyedBy(oneSide, keys) ? buildOuterJoin(manySide, oneSide, on, evaluateConstant) : undefined;
}

function buildOuterJoin(
  left: PushedRelation,
  right: PushedRelation,
  on: readonly Expression[],
  evaluateConstant: ConstantEvaluator,
): PushedRelation | undefined {
  if (right.tables.length > 1) return undefined;
  const { predicates, residual } = partitionConjuncts(mergeRelations(left, right), on, evaluateConstant);
  const outerTable: PushedRelation['tables'][number] = {
    ...right.tables[0]!,
    isLeftJoined: true,
    on: [...predicates, ...right.where],
  };
  return residual.length === 0 ? { ...mergeRelations(left, right), tables: [...left.tables, outerTable] } : undefined;
}

export function mergeRelations(manySide: PushedRelation, oneSide: PushedRelation): PushedRelation {
  return {
    kind: 'remote',
    tables: [...manySide.tables, ...oneSide.tables],
    where: manySide.where,
    hasNonKeyJoin: manySide.hasNonKeyJoin || oneSide.hasNonKeyJoin,
    columns: [...manySide.columns, ...oneSide.columns],
    fields: new Map([...manySide.fields, ...oneSide.fields]),
  };
}

function listJoinComparisons(
  manySide: PushedRelation,
  oneSide: PushedRelation,
  equalities: readonly Equality[],
): ColumnComparison[] {
  return equalities.flatMap((equality): ColumnComparison[] => {
    const [left, right] = [manySide, oneSide].map(
      ({ fields }) => fields.get(equality[0].id) ?? fields.get(equality[1].id),
    );
    return left && right ? [{ kind: 'pair', operator: '=', left, right }] : [];
  });
}

/** Adds `a = c` for `a = b AND b = c`. */
function addTransitiveEqualities(equalities: readonly Equality[]): Equality[] {
  const impliedEqualities = equalities.flatMap((equality, index) =>
    equalities.slice(0, index).flatMap((earlierEquality): Equality[] => {
      const unsharedColumns = [...equality, ...earlierEquality].filter(
        (column, _, columns) => columns.filter(({ id }) => id === column.id).length === 1,
      );
      return unsharedColumns.length === 2 ? [[unsharedColumns[0]!, unsharedColumns[1]!]] : [];
    }),
  );
  return [...equalities, ...impliedEqualities];
}
