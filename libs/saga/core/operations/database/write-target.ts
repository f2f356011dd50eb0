import type { Writer } from '#connector';
import type { CatalogView, Source, Table } from '../../model/catalog-view.ts';
import type { CompensationKind } from '../../model/saga.ts';
import { findSource, findTable } from '../catalog-lookup.ts';
import type { PlanContext, StepPlan } from '../step-operation.ts';

/** The catalog objects that a database step writes to. */
export interface WriteTarget {
  readonly source: Source;
  readonly writer: Writer;
  /** Present if the step has a `table`. */
  readonly table?: Table;
  readonly compensationTable?: Table;
}

interface TargetOptions {
  readonly compensationTableName?: string;
  /** Reports a table that the operation cannot use. Called only for tables of the step's source. */
  readonly validateTable?: (table: Table, pointer: string) => void;
}

/** Looks up the target of a step at submission. Returns undefined after it has reported an issue. */
export function findWriteTarget(context: PlanContext, options: TargetOptions = {}): WriteTarget | undefined {
  const { resolver } = context;
  const { step, issues } = resolver;
  const priorIssueCount = issues.length;
  const table = findTable(context, step.table, '/table');
  const source = findSource(context) ?? table?.source;
  const compensationTable = findTable(context, options.compensationTableName, '/compensationTable');
  if (issues.length > priorIssueCount) return undefined;
  if (!source) {
    const detail = `A ${step.operation} step needs a "dataSource", or a "table" for its source.`;
    resolver.addIssue('INVALID_FIELD', '/dataSource', detail);
    return undefined;
  }

  const validateTable = (candidate: Table, pointer: string): void => {
    if (candidate.source === source) return options.validateTable?.(candidate, pointer);
    const detail = `"${candidate.name}" is in source "${candidate.source.name}", not in "${source.name}".`;
    resolver.addIssue('INVALID_FIELD', pointer, detail);
  };
  if (table) validateTable(table, '/table');
  if (compensationTable) validateTable(compensationTable, '/compensationTable');
  const { writer, unavailableReason } = source.connector;
  if (!writer) {
    const detail = unavailableReason ?? `Source "${source.name}" does not support ${step.operation} steps.`;
    resolver.addIssue('READ_ONLY_TABLE', table ? '/table' : '/dataSource', detail);
  }
  return writer && issues.length === priorIssueCount ? { source, writer, table, compensationTable } : undefined;
}

export function buildDatabasePlan(
  { catalog }: PlanContext,
  { source, writer, table, compensationTable }: WriteTarget,
  compensation: CompensationKind,
  tableAndKeyColumns?: readonly string[],
): StepPlan {
  // Every team must get the same name for one database.
  const firstSource = (catalog.allSources ?? catalog.sources).find(
    ({ connector }) => connector.location === source.connector.location,
  )!;
  return {
    source: source.name,
    database: firstSource === source ? undefined : firstSource.name,
    tableAndKeyColumns,
    table: table?.name,
    compensationTable: compensationTable?.name,
    guarantee: writer.guarantee,
    compensation,
  };
}

/** Looks up the target of a planned step. Returns undefined if its source or a table is no longer registered. */
export function getPlannedTarget(plan: StepPlan, catalog: CatalogView): WriteTarget | undefined {
  const source = catalog.findSource(plan.source!);
  const writer = source?.connector.writer;
  const table = plan.table === undefined ? undefined : catalog.findTable(plan.table);
  const compensationTable =
    plan.compensationTable === undefined ? undefined : catalog.findTable(plan.compensationTable);
  const hasAllTables = table?.name === plan.table && compensationTable?.name === plan.compensationTable;
  return writer && hasAllTables ? { source, writer, table, compensationTable } : undefined;
}
