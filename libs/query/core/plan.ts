import type { Column, Predicate, ScanPlan, ScanRequest } from '#connector';
import type { JsonObject } from '#json';
import {
  type BoundQuery,
  type ColumnRef,
  type Expression,
  getOutputColumns,
  collectRelationNodes,
  type Relation,
  createRewriter,
  type Scan,
  listScans,
  type SqlType,
} from '#tsql';
import { toSargablePredicate } from './sargable-predicates.ts';
import {
  type Condition,
  deriveCondition,
  isEquality,
  isComplete,
  listKnownConjuncts,
  type ConstantEvaluator,
} from './conditions.ts';
import { findMaxId, pushDownOperators, type PushdownOptions } from './pushdown.ts';
import { type ScanConstraint, deriveScanConstraints } from './scan-constraints.ts';
import { splitExistsByDisjunct } from './exists.ts';
import { type DynamicFilter, findDynamicFilters } from './dynamic-filters.ts';
import { rewriteOrJoinAsUnion } from './or-joins.ts';
import type { PlannedTable } from './planned-table.ts';
import { pruneColumns } from './prune.ts';
import { rewriteRangeSubqueries } from './range-subqueries.ts';

/** One request to a source. Scans with identical requests share a fetch. */
export interface Fetch {
  /** The tables that are read. There are several when a join is pushed down. */
  readonly tables: readonly PlannedTable[];
  readonly scanIds: readonly number[];
  /** The columns of `request` that the query references. */
  readonly columns: readonly Column[];
  readonly request: ScanRequest;
  readonly plan: ScanPlan;
  /** Whether the request is a partial aggregation, which is optional: ungrouped rows would give the same result. */
  readonly isPartial: boolean;
  /** The dynamic filters that could reduce the fetched rows. */
  readonly dynamicFilters: readonly DynamicFilter[];
}

export interface QueryPlan {
  /** The query that the engine runs over the fetched rows. */
  readonly query: BoundQuery;
  readonly fetches: readonly Fetch[];
  /** Whether the plan may be slower than the one without `allowsSpeculation`. */
  readonly isSpeculative: boolean;
}

export interface PlanContext {
  readonly getTable: (name: string) => PlannedTable;
  readonly parameters: JsonObject;
  readonly evaluateConstant: ConstantEvaluator;
}

/**
 * Returns the constant expressions in predicates. Once the engine has evaluated them, more predicates can be pushed
 * down.
 */
export function listConstantExpressions({ root }: BoundQuery): Expression[] {
  const constants: Expression[] = [];
  for (const node of collectRelationNodes(root).expressions) {
    if (node.kind === 'compare' || node.kind === 'in')
      deriveCondition(node, (constant) => void constants.push(constant));
  }
  return constants;
}

/** Optimizes `bound` and divides it into fetches from sources and a query that the engine runs over their rows. */
export function planQuery(
  bound: BoundQuery,
  { getTable, parameters, evaluateConstant }: PlanContext,
  { allowsPartialAggregation = true, allowsSpeculation = false }: Partial<PushdownOptions> = {},
): QueryPlan {
  const sargableRoot = createRewriter({ expression: toSargablePredicate }).relation(pruneColumns(bound).root);
  const { root, pushedScans, isSpeculative } = pushDownOperators(sargableRoot, getTable, evaluateConstant, {
    allowsPartialAggregation,
    allowsSpeculation,
  });
  // Two uses of the same grouping can share a fetch only if both keep all its columns.
  const groupings = listScans(root).filter(({ id }) => pushedScans.get(id)?.pushdownQuery.groupBy);
  const query = pruneColumns({ ...bound, root }, groupings.flatMap(getOutputColumns));
  const fetches = [...deriveScanConstraints(query.root, evaluateConstant).values()].map(
    ({ scan, ...constraint }): Fetch => {
      const {
        tables,
        pushdownQuery,
        isPartial = false,
      } = pushedScans.get(scan.id) ?? { tables: [getTable(scan.table)] };
      const request: ScanRequest = { ...buildScanRequest(scan, constraint, tables, parameters), pushdownQuery };
      const plan = tables[0]!.reader.planScan(request);
      const columns = scan.columns.map(({ source }) => source);
      const dynamicFilters = findDynamicFilters(scan, constraint.conditions, { tables, request, plan });
      return { tables, scanIds: [scan.id], columns, request, plan, isPartial, dynamicFilters };
    },
  );
  const pagedScanIds = new Set(fetches.flatMap(({ plan, scanIds }) => (plan.isPaged ? scanIds : [])));
  const pagedRoot =
    pagedScanIds.size === 0
      ? query.root
      : createRewriter({ relation: (node) => removePushedOffset(node, pagedScanIds) }).relation(query.root);
  const finalRoot = isChain(pagedRoot) ? pagedRoot : rewriteQuadraticForms(pagedRoot);
  return { query: { ...query, root: finalRoot }, fetches: mergeIdenticalFetches(fetches), isSpeculative };
}

/** Returns whether `node` has no join, set operation or subquery. */
function isChain(node: Relation): boolean {
  return collectRelationNodes(node).relations.filter((part) => !('input' in part)).length === 1;
}

/** Rewrites what DuckDB would run by comparing every pair of rows. */
function rewriteQuadraticForms(root: Relation): Relation {
  let lastId = findMaxId(root);
  const createColumn = (type: SqlType): ColumnRef => ({ kind: 'column', id: ++lastId, type });
  const subqueryRewriter = createRewriter({
    relation: (node) => rewriteRangeSubqueries(node, createColumn),
    expression: splitExistsByDisjunct,
  });
  // Runs after the EXISTS split, which is cheaper because EXISTS can stop at the first match.
  return createRewriter({ relation: rewriteOrJoinAsUnion }).relation(subqueryRewriter.relation(root));
}

function buildScanRequest(
  scan: Scan,
  constraint: ScanConstraint,
  tables: readonly PlannedTable[],
  parameters: JsonObject,
): ScanRequest {
  const { conditions, page } = constraint;
  const table = tables[0]!;
  const sources = new Map(scan.columns.map(({ column, source }) => [column.id, source]));
  const parts = conditions.flatMap(listKnownConjuncts).filter(({ kind }) => kind !== 'keys');
  const distinctConditions = [...new Map(parts.map((part) => [JSON.stringify(part), part])).values()];
  const pushableConditions = { None: [], Partial: distinctConditions.filter(isEquality), Full: distinctConditions }[
    table.predicateCapabilities
  ];
  const isExact = conditions.every(isComplete) && pushableConditions.length === distinctConditions.length;
  return {
    name: table.name,
    table: table.schema,
    kind: table.kind,
    options: table.options,
    columns: table.supportsProjection ? [...sources.values()] : table.schema.columns,
    filters: pushableConditions.map((condition) => toPredicate(condition, sources)),
    paging:
      page && isExact && tables.every(({ supportsPaging }) => supportsPaging)
        ? { ...page, order: page.order.map((key) => ({ ...key, column: sources.get(key.column)! })) }
        : undefined,
    parameters,
  };
}

function toPredicate(condition: Condition, sources: ReadonlyMap<number, Column>): Predicate {
  if (condition.kind === 'unknown' || condition.kind === 'keys')
    throw new Error(`A condition of kind "${condition.kind}" cannot be converted to a source predicate.`);
  if ('column' in condition) return { ...condition, column: sources.get(condition.column)! };
  return { kind: condition.kind, operands: condition.operands.map((operand) => toPredicate(operand, sources)) };
}

/** Merges fetches with identical requests, unless each has a dynamic filter whose keys come from outside the group. */
function mergeIdenticalFetches(fetches: readonly Fetch[]): Fetch[] {
  const fetchesByRequest = new Map<string, Fetch[]>();
  for (const fetch of fetches) {
    const { tables, columns, plan, request } = fetch;
    const key = JSON.stringify([
      tables[0]!.name,
      columns,
      plan.statement,
      plan.filters,
      plan.isPaged && request.paging,
    ]);
    fetchesByRequest.getOrInsert(key, []).push(fetch);
  }
  return [...fetchesByRequest.values()].flatMap((group) => {
    const scanIds = group.flatMap((fetch) => fetch.scanIds);
    const hasExternalSource = ({ source: { leaf } }: DynamicFilter): boolean =>
      leaf.kind !== 'scan' || !scanIds.includes(leaf.id);
    return group.every(({ dynamicFilters }) => dynamicFilters.some(hasExternalSource))
      ? group
      : { ...group[0]!, scanIds, dynamicFilters: [] };
  });
}

/** Removes the offset from a sort whose source has already skipped those rows. */
function removePushedOffset(node: Relation, pagedScanIds: ReadonlySet<number>): Relation {
  const isPaged = (descendant: Relation): boolean =>
    descendant.kind === 'scan'
      ? pagedScanIds.has(descendant.id)
      : descendant.kind !== 'sort' && 'input' in descendant && isPaged(descendant.input);
  return node.kind === 'sort' && isPaged(node.input) ? { ...node, offset: undefined } : node;
}
