import {
  createCall,
  listReferencedColumns,
  splitConjuncts,
  listEqualities,
  type Expression,
  getOutputIds,
  type Join,
  createLiteral,
  getOutputColumns,
  collectRelationNodes,
  PREDICATE,
  type Relation,
  createPredicate,
  applyFilter,
} from '#tsql';
import {
  type Disjunction,
  findSplittableDisjunction,
  type HashKeyCheck,
  isDeterministicRelation,
} from './disjunctions.ts';
import { splitExistsByDisjunct } from './exists.ts';
import { isRepeatable } from './key-sources.ts';

// Each OR join copies its inputs, so without these limits nested OR joins would grow the plan exponentially.
const MAX_COPIED_RELATIONS = 60;
const MAX_COPIES = 32;

/** The column ids of one table, or of several tables that equi-joins connect. */
type ColumnGroup = ReadonlySet<number>;

/**
 * Rewrites a join on `a OR b`, or a subquery correlated by `a OR b`, as a `UNION ALL` with one hash join for each
 * disjunct. The copies share scans, so plan the scans first.
 */
export function rewriteOrJoinAsUnion(node: Relation): Relation {
  if (node.kind === 'join' && node.on && !node.lateral) return rewriteOuterJoinAsUnion(node, node.on);
  if (node.kind !== 'filter') return node;
  const conjuncts = splitConjuncts(node.condition);
  if (!conjuncts.some(({ kind }) => kind === 'or' || kind === 'in')) return node;
  const branches = splitFilter(node.input, conjuncts.filter(isRepeatable), MAX_COPIES);
  if (branches.length === 1 || !canCopy(node.input)) return node;
  // Conjuncts that are not repeatable, such as subqueries, are applied once, above the union.
  return applyFilter(
    buildUnionAll(branches, node),
    conjuncts.filter((conjunct) => !isRepeatable(conjunct)),
  );
}

function rewriteOuterJoinAsUnion(join: Join, joinCondition: Expression): Relation {
  const { type, left, right } = join;
  const disjunction = findJoinDisjunction([getOutputIds(left), getOutputIds(right)], splitConjuncts(joinCondition));
  if (!disjunction || !canCopy(join)) return join;
  const buildAntiJoin = (preservedSide: Relation, otherSide: Relation): Relation => {
    const hasMatch = splitExistsByDisjunct({
      kind: 'exists',
      type: PREDICATE,
      args: [],
      relation: applyFilter(otherSide, [joinCondition]),
    });
    const items = getOutputColumns(join).map((column) => ({
      column,
      expression: getOutputIds(preservedSide).has(column.id) ? column : createLiteral(null, column.type),
    }));
    return { kind: 'project', input: applyFilter(preservedSide, [createPredicate('not', [hasMatch])]), items };
  };
  const branches = listExclusiveBranches(disjunction).map((conjuncts) =>
    applyFilter({ ...join, type: 'inner', on: undefined }, conjuncts),
  );
  if (type === 'left' || type === 'full') branches.push(buildAntiJoin(left, right));
  if (type === 'right' || type === 'full') branches.push(buildAntiJoin(right, left));
  return buildUnionAll(branches, join);
}

/** Returns disjoint relations whose union is the rows of `input` that satisfy `conjuncts`. */
function splitFilter(input: Relation, conjuncts: readonly Expression[], maxCopies: number): Relation[] {
  const referencedIds = conjuncts.flatMap(listReferencedColumns).map(({ id }) => id);
  const outerColumnIds = new Set(referencedIds.filter((id) => !getOutputIds(input).has(id)));
  const disjunction = findJoinDisjunction(
    mergeJoinedGroups([...listTableGroups(input), outerColumnIds], conjuncts),
    conjuncts,
  );
  if (!disjunction || disjunction.disjuncts.length > maxCopies) return [applyFilter(input, conjuncts)];
  return listExclusiveBranches(disjunction).flatMap((branchConjuncts) =>
    splitFilter(input, branchConjuncts, maxCopies / disjunction.disjuncts.length),
  );
}

function findJoinDisjunction(
  groups: readonly ColumnGroup[],
  conjuncts: readonly Expression[],
): Disjunction | undefined {
  const isHashKey = createCrossGroupCheck(groups);
  const rangePredicates = conjuncts.filter(
    (part) => part.kind === 'compare' && /^[<>]=?$/.test(part.operator) && isHashKey(part.args[0]!, part.args[1]!),
  );
  // With two range predicates DuckDB uses a sort-based range join, which is faster than hashing a low-cardinality key.
  return rangePredicates.length >= 2 ? undefined : findSplittableDisjunction(conjuncts, isHashKey);
}

/** Returns the conjuncts of one branch for each disjunct. A row belongs to the first disjunct that it satisfies. */
function listExclusiveBranches({ disjuncts, otherConjuncts }: Disjunction): Expression[][] {
  const buildIsNotTrue = (earlierDisjunct: Expression): Expression =>
    createCall('IS NOT TRUE', PREDICATE, '(NOT coalesce($1, false))', [earlierDisjunct]);
  return disjuncts.map((disjunct, index) => [
    disjunct,
    ...disjuncts.slice(0, index).map(buildIsNotTrue),
    ...otherConjuncts,
  ]);
}

function buildUnionAll(inputs: readonly Relation[], originalRelation: Relation): Relation {
  return { kind: 'set', operator: 'UNION ALL', inputs, columns: getOutputColumns(originalRelation) };
}

function canCopy(node: Relation): boolean {
  // A list or struct column has no typed NULL with which to null-extend a row.
  const hasScalarColumns = getOutputColumns(node).every(({ type }) => type.kind !== 'internal');
  return (
    hasScalarColumns &&
    collectRelationNodes(node).relations.length <= MAX_COPIED_RELATIONS &&
    isDeterministicRelation(node)
  );
}

/** Returns a column group for each table under `node`. Tables connected by a join's own condition form one group. */
function listTableGroups(node: Relation): ColumnGroup[] {
  if (node.kind !== 'join' || node.lateral) return [getOutputIds(node)];
  return mergeJoinedGroups([...listTableGroups(node.left), ...listTableGroups(node.right)], node.on ? [node.on] : []);
}

/** Merges the groups that an equality among `conjuncts` connects. */
function mergeJoinedGroups(groups: ColumnGroup[], conjuncts: readonly Expression[]): ColumnGroup[] {
  return listEqualities(conjuncts).reduce((mergedGroups, operands) => {
    if (!createCrossGroupCheck(mergedGroups)(...operands)) return mergedGroups;
    const joinedGroups = operands.flatMap((operand) => findReferencedGroups(operand, mergedGroups));
    return [
      new Set(joinedGroups.flatMap((ids) => [...ids])),
      ...mergedGroups.filter((ids) => !joinedGroups.includes(ids)),
    ];
  }, groups);
}

function createCrossGroupCheck(groups: readonly ColumnGroup[]): HashKeyCheck {
  return (left, right) => {
    const [leftGroups, rightGroups] = [findReferencedGroups(left, groups), findReferencedGroups(right, groups)];
    return leftGroups.length > 0 && rightGroups.length > 0 && !leftGroups.some((ids) => rightGroups.includes(ids));
  };
}

function findReferencedGroups(operand: Expression, groups: readonly ColumnGroup[]): ColumnGroup[] {
  const columns = listReferencedColumns(operand);
  return groups.filter((ids) => columns.some(({ id }) => ids.has(id)));
}
