import type { AttemptOutcome } from '#connector';
import { isJsonObject, type Json, type JsonObject } from '#json';
import type { Attempt } from './attempt.ts';

/**
 * Limits the rows in an undo's gap to their keys and the columns that capabilities expose. An undo reads whole rows,
 * including those of unregistered tables that cascades and triggers reach.
 */
export function hideUnregisteredColumns(outcome: AttemptOutcome, attempt: Attempt): AttemptOutcome {
  if (outcome.kind === 'conflict' && outcome.details) {
    return { ...outcome, details: filterDetails(outcome.details, attempt) };
  }
  if (outcome.kind === 'applied' && outcome.unrestored) {
    const details = filterDetails(outcome.unrestored.details, attempt);
    return { ...outcome, unrestored: { ...outcome.unrestored, details } };
  }
  return outcome;
}

export function filterDetails(details: JsonObject, attempt: Attempt): JsonObject {
  if (!Array.isArray(details.rows)) return details;
  const visibleColumns = listVisibleColumns(details.table, attempt);
  const filterImage = ([name, image]: [string, Json]): [string, Json] =>
    name === 'key' || !isJsonObject(image)
      ? [name, image]
      : [name, Object.fromEntries(Object.entries(image).filter(([column]) => visibleColumns.has(column)))];
  return {
    ...details,
    rows: details.rows.map((row) => Object.fromEntries(Object.entries(row as JsonObject).map(filterImage))),
    ...(Array.isArray(details.otherTables) && {
      otherTables: details.otherTables.map((table) => filterDetails(table as JsonObject, attempt)),
    }),
  };
}

function listVisibleColumns(sourceName: Json | undefined, { saga, task, stepState, snapshot }: Attempt): Set<string> {
  const plannedStep = saga.plan[task.stepIndex]!;
  const stepSchema = plannedStep.table === undefined ? undefined : snapshot.findTable(plannedStep.table)?.schema;
  if (stepSchema && stepSchema.sourceName === sourceName) {
    // The step's output still has a column that was since dropped or renamed.
    const [outputRow = {}] = (stepState.action.output?.rows ?? []) as JsonObject[];
    return new Set([...stepSchema.columns.map(({ name }) => name), ...Object.keys(outputRow)]);
  }
  const tables = snapshot.tables.filter(
    ({ source, schema }) => source.name === plannedStep.source && schema.sourceName === sourceName,
  );
  return new Set(tables.flatMap(({ schema }) => schema.columns.map(({ name }) => name)));
}
