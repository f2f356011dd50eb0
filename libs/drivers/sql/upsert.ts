import type { Condition } from '#connector';
import type { JsonObject } from '#json';
import type { TableCommand, UpsertCommand } from '../base/commands.ts';
import { createStepFailure, createUndoLimitError } from '../base/errors.ts';
import { MAX_OUTPUT_ROWS } from '../base/limits.ts';
import { assertDistinctRows, type InsertRaceDetector, listAssignments, toUnchangedRowWrite } from '../base/upsert.ts';
import type { Database, ExistingRows, Transaction } from './database.ts';
import { listRowChanges, type RowChange } from './history-recorder.ts';
import {
  projectRows,
  type ReceiptContent,
  type RowImage,
  type SideEffects,
  type TableChange,
} from './receipt-content.ts';
import { runMonitoredWrite, runMonitoredWrites } from './side-effects/monitored-write.ts';

interface UpsertContext {
  readonly transaction: Transaction;
  readonly database: Pick<Database, 'decode' | 'maxUndoRows'>;
  readonly raceDetector: InsertRaceDetector;
}

/** The result of the insert, or of all updates, of an upsert. */
interface PartialWrite {
  /** The output rows, by the index of their payload row. A row that could not be read back is undefined. */
  readonly outputRows: readonly (readonly [index: number, RowImage | undefined])[];
  readonly rowCount: number;
  readonly changes: readonly RowChange[];
  readonly sideEffects?: SideEffects;
  readonly insertOrigin?: ReceiptContent['insertOrigin'];
}

const NO_WRITE: PartialWrite = { outputRows: [], rowCount: 0, changes: [] };

/**
 * Runs an upsert as an insert of the missing rows, and then an update of each existing row. Returns the content of its
 * receipt, and the changes to record in the row history.
 */
export async function runUpsert(
  context: UpsertContext,
  command: UpsertCommand,
): Promise<{ content: ReceiptContent; changes: RowChange[] }> {
  const { rows, table, undoable, conflictColumns } = command;
  const { maxUndoRows } = context.database;
  if (undoable && rows.length > maxUndoRows) throw createUndoLimitError(maxUndoRows);
  const existingRows = await context.transaction.lockExistingRows(command);
  assertUniqueMatches(command, existingRows);
  const outputColumns = existingRows.columns.filter(({ name }) => table.columns.some((column) => column.name === name));
  const [allNames, outputNames] = [existingRows.columns.map(({ name }) => name), outputColumns.map(({ name }) => name)];
  const indexes = Object.groupBy(rows.keys(), (index) => {
    if (existingRows.matches[index]!.length === 0) return 'missing';
    return listAssignments(command, rows[index]!).length > 0 ? 'updated' : 'unchanged';
  });

  const insert = indexes.missing ? await insertRows(context, command, indexes.missing, outputNames) : NO_WRITE;
  const update = indexes.updated ? await updateRows(context, command, indexes.updated, outputNames) : NO_WRITE;
  const unchangedRows = (indexes.unchanged ?? []).map((index) => existingRows.matches[index]![0]!);
  const unchangedOutput = projectRows(unchangedRows, allNames, outputNames);
  const outputRows = [
    ...insert.outputRows,
    ...update.outputRows,
    ...unchangedOutput.map((image, offset) => [indexes.unchanged![offset]!, image] as const),
  ]
    .sort(([left], [right]) => left - right)
    .flatMap(([, image]) => (image ? [image] : []))
    .slice(0, MAX_OUTPUT_ROWS);
  const rowCount = insert.rowCount + update.rowCount + unchangedRows.length;

  const isMixed = insert !== NO_WRITE && update !== NO_WRITE;
  const changes = [...insert.changes, ...update.changes];
  const undoChanges = (changes as TableChange[]).map((change, index) =>
    isMixed && index === 1 ? { ...change, sideEffects: update.sideEffects } : change,
  );
  const content: ReceiptContent = {
    rowCount,
    columns: outputNames,
    codecs: outputColumns.map(({ codec }) => codec),
    rows: outputRows,
    truncated: outputRows.length < rowCount,
    // The updated rows have the insert's transaction id too, and must not count as rows that the saga inserted.
    insertOrigin: isMixed ? undefined : insert.insertOrigin,
    changes: undoable ? undoChanges : undefined,
    sideEffects: (indexes.missing ? insert : update).sideEffects,
  };
  if (unchangedRows.length === 0) return { content, changes };
  const { table: tableSql, key } = existingRows;
  const write = toUnchangedRowWrite(conflictColumns, undoable);
  return { content, changes: [...changes, { ...write, table: tableSql, key, columns: allNames, rows: unchangedRows }] };
}

export function buildConflictFilter({ conflictColumns }: UpsertCommand, row: JsonObject): Condition[] {
  return conflictColumns.map((column) => ({ column, operator: 'eq', value: row[column] ?? null }));
}

/** A unique index can compare by another collation than its column, and does not cover inheritance children. */
function assertUniqueMatches(command: UpsertCommand, { matches }: ExistingRows): void {
  const ambiguousIndex = matches.findIndex(({ length }) => length > 1);
  if (ambiguousIndex >= 0)
    throw createStepFailure(`Row ${ambiguousIndex} of the payload matches several rows of "${command.table.name}".`);
  assertDistinctRows(
    command,
    matches.map(([image]) => image && JSON.stringify(image)),
  );
}

async function insertRows(
  { transaction, database, raceDetector }: UpsertContext,
  { table, undoable, rows }: UpsertCommand,
  indexes: readonly number[],
  outputNames: readonly string[],
): Promise<PartialWrite> {
  const command: TableCommand = { kind: 'insert', table, undoable, rows: indexes.map((index) => rows[index]!) };
  const content = await raceDetector.runInsert(indexes, () => runMonitoredWrite(transaction, database.decode, command));
  const images = projectRows(content.rows, content.columns, outputNames);
  return {
    outputRows: indexes.map((index, offset) => [index, images[offset]]),
    rowCount: content.rowCount,
    changes: listRowChanges(command, content),
    sideEffects: content.sideEffects,
    insertOrigin: content.insertOrigin,
  };
}

async function updateRows(
  { transaction, database }: UpsertContext,
  upsert: UpsertCommand,
  indexes: readonly number[],
  outputNames: readonly string[],
): Promise<PartialWrite> {
  const { table, undoable, rows } = upsert;
  const commands = indexes.map((index): TableCommand => ({
    kind: 'update',
    table,
    undoable,
    where: buildConflictFilter(upsert, rows[index]!),
    set: listAssignments(upsert, rows[index]!),
    expectRows: { min: 1, max: 1 },
  }));
  const { contents, sideEffects } = await runMonitoredWrites(transaction, database.decode, commands);
  const skippedOffset = contents.findIndex(({ rowCount }) => rowCount !== 1);
  if (skippedOffset >= 0) {
    throw createStepFailure(
      `The update for row ${indexes[skippedOffset]} of the payload changed ${contents[skippedOffset]!.rowCount} rows ` +
        `of "${table.name}" instead of 1. A trigger or policy may have prevented it.`,
    );
  }
  const changes = contents.flatMap((content, offset) => listRowChanges(commands[offset]!, content));
  return {
    outputRows: contents.map((content, offset) => [
      indexes[offset]!,
      projectRows(content.rows, content.columns, outputNames)[0],
    ]),
    rowCount: contents.length,
    // The undo applies changes in list order, and an update may have taken a unique value that an earlier one freed.
    changes: mergeUpdates(changes).reverse(),
    sideEffects,
  };
}

/** Merges consecutive updates that assign the same columns, so that the undo restores their rows together. */
function mergeUpdates(changes: readonly RowChange[]): RowChange[] {
  const groups: RowChange[][] = [];
  for (const change of changes) {
    if (JSON.stringify(change.set) !== JSON.stringify(groups.at(-1)?.[0]!.set)) groups.push([]);
    groups.at(-1)!.push(change);
  }
  return groups.map((group) => ({
    ...group[0]!,
    rows: group.flatMap(({ rows }) => rows),
    before: group[0]!.before && group.flatMap(({ before }) => before!),
  }));
}
