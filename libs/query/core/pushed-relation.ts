import type { Column, ExactPredicate, Field, AggregateCall, SelectedTable, PushdownQuery } from '#connector';
import type { ColumnRef, Expression, Scan } from '#tsql';
import type { ConstantEvaluator } from './conditions.ts';
import type { PlannedTable } from './planned-table.ts';
import { ExpressionTranslator } from './expression-translator.ts';

/** A relation that one source can compute by itself. It starts as a scan, and absorbs joins and filters. */
export interface PushedRelation {
  readonly kind: 'remote';
  /** The original scan. Absent once a join or a filter has been absorbed. */
  readonly scan?: Scan;
  readonly tables: readonly (SelectedTable & { readonly planned: PlannedTable })[];
  readonly where: readonly ExactPredicate[];
  /** Whether a row of the first table may have several matches. */
  readonly hasNonKeyJoin?: boolean;
  readonly columns: readonly ColumnRef[];
  /** The source field of each column, by column id. */
  readonly fields: ReadonlyMap<number, Field>;
}

/** The pushed-down query that a scan in the rewritten tree represents. */
export interface PushedScan {
  readonly tables: readonly PlannedTable[];
  readonly pushdownQuery: PushdownQuery;
  /**
   * Whether this is a partial aggregation: the engine aggregates the groups again, and could use ungrouped rows
   * instead.
   */
  readonly isPartial: boolean;
}

export interface PushedOutput {
  readonly column: ColumnRef;
  readonly source: Column;
  readonly value: Field | AggregateCall;
}

export function createPushedRelation(scan: Scan, plannedTable: PlannedTable): PushedRelation | undefined {
  const { kind, predicateCapabilities, supportsProjection, schema } = plannedTable;
  if (kind !== 'Table' || predicateCapabilities !== 'Full' || !supportsProjection) return undefined;
  const pushedRelation: PushedRelation = {
    kind: 'remote',
    scan,
    tables: [{ id: scan.id, table: schema, isLeftJoined: false, on: [], planned: plannedTable }],
    where: [],
    columns: scan.columns.map(({ column }) => column),
    fields: new Map(
      scan.columns.map(({ column, source }) => [column.id, { kind: 'field', table: scan.id, column: source }]),
    ),
  };
  return canSourceRun(pushedRelation, {}) ? pushedRelation : undefined;
}

export function canSourceRun({ tables }: PushedRelation, clauses: Partial<PushdownQuery>): boolean {
  return tables[0]!.planned.reader.canPushDown?.({ tables, where: [], outputs: new Map(), ...clauses }) ?? false;
}

/**
 * Divides `conjuncts` into the `predicates` that the source applies exactly and the `residual` that the engine applies.
 */
export function partitionConjuncts(
  pushedRelation: PushedRelation,
  conjuncts: readonly Expression[],
  evaluateConstant: ConstantEvaluator,
): { predicates: ExactPredicate[]; residual: Expression[] } {
  const translator = new ExpressionTranslator(pushedRelation.fields, evaluateConstant);
  const predicates: ExactPredicate[] = [];
  const residualConjuncts: Expression[] = [];
  for (const conjunct of conjuncts) {
    const predicate = translator.translatePredicate(conjunct);
    if (predicate && canSourceRun(pushedRelation, { where: [predicate] })) predicates.push(predicate);
    else residualConjuncts.push(conjunct);
  }
  return { predicates, residual: residualConjuncts };
}

export function addPredicates(pushedRelation: PushedRelation, predicates: readonly ExactPredicate[]): PushedRelation {
  const joins = pushedRelation.tables.flatMap(({ isLeftJoined, on }) => (isLeftJoined ? [] : on));
  const newPredicates = predicates.filter((predicate) => !joins.some((join) => isSameEquality(join, predicate)));
  return newPredicates.length === 0
    ? pushedRelation
    : { ...pushedRelation, scan: undefined, where: [...pushedRelation.where, ...newPredicates] };
}

function isSameEquality(first: ExactPredicate, second: ExactPredicate): boolean {
  if (first.kind !== 'pair' || second.kind !== 'pair' || first.operator !== '=' || second.operator !== '=')
    return false;
  return (
    (first.left === second.left && first.right === second.right) ||
    (first.left === second.right && first.right === second.left)
  );
}

/**
 * Returns whether `fields` identify a row of the relation. A table that is joined by its key matches at most one row, so
 * the key of the first table is sufficient.
 */
export function isKeyedBy({ tables: [firstTable], hasNonKeyJoin }: PushedRelation, fields: readonly Field[]): boolean {
  const { key } = firstTable!.table;
  return (
    !hasNonKeyJoin &&
    key.length > 0 &&
    key.every((name) => fields.some((field) => field.table === firstTable!.id && field.column.name === name))
  );
}

/**
 * Creates the output for a field. The `source` column is copied because outputs are keyed by its identity, and a table
 * may be joined to itself.
 */
export function createFieldOutput(column: ColumnRef, value: Field): PushedOutput {
  return { column, source: { ...value.column }, value };
}
