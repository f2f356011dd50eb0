import { applyFilter } from '../tree/build.ts';
import type { Assignment, Expression, Relation } from '../tree/nodes.ts';
import {
  getChildren,
  listReferencedColumns,
  splitConjuncts,
  listColumnEqualities,
  getOutputIds,
  isVolatile,
  getOutputColumns,
  collectExpressionNodes,
  collectRelationNodes,
} from '../tree/walk.ts';

// DuckDB treats `error()` as volatile. In a correlated subquery, it re-evaluates a relation that calls `error()` for
// each outer row, unless it can push the correlated predicate below the call. The emitter therefore hoists such a
// relation into a CTE that is evaluated once.

const QUOTED_PATTERN = /'[^']*'|"[^"]*"/g;

type Filter = Relation & { kind: 'filter' };
export type Replacements = ReadonlyMap<Relation, Relation>;

export function callsError(sql: string): boolean {
  return sql.includes('error(') && sql.replace(QUOTED_PATTERN, '').includes('error(');
}

export function isCorrelated(node: Relation): boolean {
  const { relations, expressions } = collectRelationNodes(node);
  const producers = relations.filter(({ kind }) => kind !== 'join' && kind !== 'filter');
  const localIds = new Set(producers.flatMap(getOutputColumns).map(({ id }) => id));
  return expressions.some((part) => part.kind === 'column' && !localIds.has(part.id));
}

function hasVolatileCall(node: Relation): boolean {
  return collectRelationNodes(node).relations.some((part) => getChildren(part).expressions.some(isVolatile));
}

/** Returns whether `node` has the same rows for every outer row and in every iteration of an enclosing recursion. */
export function isSelfContained(node: Relation): boolean {
  const { relations } = collectRelationNodes(node);
  const recursions = new Set(relations.flatMap((part) => (part.kind === 'recursion' ? part.id : [])));
  const readsOuterRecursion = relations.some((part) => part.kind === 'previous' && !recursions.has(part.id));
  return !readsOuterRecursion && !isCorrelated(node) && !hasVolatileCall(node);
}

/** Returns whether DuckDB pushes filters into `node`, which may exclude the rows that would raise an error. */
export function allowsFilterPushdown(node: Relation): boolean {
  if (node.kind === 'set') return node.operator === 'UNION ALL';
  return node.kind === 'project' ? node.input.kind !== 'sort' : ['filter', 'join', 'virtual'].includes(node.kind);
}

/**
 * Maps each table under the filter that can raise an error to the relation to hoist instead. A table is not hoisted if
 * DuckDB can push the correlated predicate into it. A hoisted table takes its uncorrelated conjuncts with it, because
 * they may exclude the rows that would raise the error.
 */
export function findHoistedTables({ input, condition }: Filter): Replacements {
  const conjuncts = splitConjuncts(condition);
  const correlations = listCorrelatedColumns(input, conjuncts);
  const replacements = new Map<Relation, Relation>();
  for (const { table, isNullExtended } of listJoinedTables(input, false)) {
    const fallibleIds = findFallibleColumns(table);
    const isPushed = correlations.some((ids) => ids.every((id) => getOutputIds(table).has(id) && !fallibleIds.has(id)));
    if (fallibleIds.size === 0 || isPushed || !isSelfContained(table)) continue;
    const guards = isNullExtended
      ? []
      : conjuncts.filter((conjunct) => isSelfContained(applyFilter(table, [conjunct])));
    replacements.set(table, applyFilter(table, guards));
  }
  return replacements;
}

/**
 * Returns the ids of the `input` columns that each correlated conjunct references, plus the ids of columns equal to
 * those.
 */
function listCorrelatedColumns(input: Relation, conjuncts: readonly Expression[]): number[][] {
  const correlatedIds = conjuncts
    .filter((conjunct) => conjunct.kind !== 'compare' || conjunct.operator !== '<>')
    .flatMap((conjunct) => {
      const referencedIds = listReferencedColumns(conjunct).map(({ id }) => id);
      const innerIds = referencedIds.filter((id) => getOutputIds(input).has(id));
      return innerIds.length > 0 && innerIds.length < referencedIds.length ? [innerIds] : [];
    });
  const joins = collectRelationNodes(input).relations.flatMap((node) => (node.kind === 'join' && node.on) || []);
  const equalities = listColumnEqualities([...conjuncts, ...joins]).map((pair) => pair.map(({ id }) => id));
  const equivalentIds = new Set(correlatedIds.filter((ids) => ids.length === 1).flat());
  for (const id of equivalentIds)
    for (const pair of equalities) if (pair.includes(id)) for (const other of pair) equivalentIds.add(other);
  return [...correlatedIds, ...[...equivalentIds].map((id) => [id])];
}

/** Lists the tables of a join tree. An `APPLY` and its left side count as one table. */
function listJoinedTables(node: Relation, isNullExtended: boolean): { table: Relation; isNullExtended: boolean }[] {
  if (node.kind !== 'join' || node.lateral) return [{ table: node, isNullExtended }];
  const isSideNullExtended = (side: 'left' | 'right'): boolean =>
    isNullExtended || (node.type !== 'inner' && node.type !== side);
  return [
    ...listJoinedTables(node.left, isSideNullExtended('left')),
    { table: node.right, isNullExtended: isSideNullExtended('right') },
  ];
}

function findFallibleColumns(node: Relation): ReadonlySet<number> {
  const ids = new Set<number>();
  const canFail = (part: Expression): boolean =>
    (part.kind === 'call' && callsError(part.template)) || (part.kind === 'column' && ids.has(part.id));
  for (const part of collectRelationNodes(node).relations) {
    for (const { column, expression } of listAssignments(part)) {
      if (collectExpressionNodes(expression).expressions.some(canFail)) ids.add(column.id);
    }
  }
  return ids;
}

function listAssignments(node: Relation): readonly Assignment[] {
  if (node.kind === 'project') return node.items;
  if (node.kind === 'unnest') return [{ column: node.column, expression: node.list }];
  if (node.kind !== 'set') return [];
  return node.inputs.flatMap((input) =>
    getOutputColumns(input).map((expression, index) => ({ column: node.columns[index]!, expression })),
  );
}
