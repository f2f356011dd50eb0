import type { Assignment, Predicate, TableSchema } from '#connector';
import type { TableCommand } from '../base/commands.ts';
import { createStepFailure, createUndoLimitError } from '../base/errors.ts';
import { readImages } from './change.ts';
import type { DocumentChange, Edit, RowImage } from './change-format.ts';
import { createMatcher, getTableColumn } from './matching.ts';
import { type Collection, setCell } from './store.ts';
import { addExactly, fitValueToColumn } from './values.ts';
import { describeUnexpectedRowCount } from '../base/row-count.ts';

type InsertCommand = Extract<TableCommand, { kind: 'insert' }>;
type FilteredCommand = Exclude<TableCommand, InsertCommand>;

/** Every row is loaded into this node's memory, even if the step has no undo. */
const MAX_ROWS_PER_STEP = 1_000_000;

export function planInsert(collection: Collection, command: InsertCommand, maxUndoRows: number): DocumentChange {
  assertUndoRowLimit(command.rows.length, command, maxUndoRows);
  const edits = command.rows.map((row): Edit => {
    const set = Object.entries(row).map(([column, value]) => ({ column, value, operator: 'set' as const }));
    const inputImage = applyAssignments(collection, command.table, new Map(), set);
    const after = collection.completeInsert?.(inputImage) ?? inputImage;
    return { id: collection.getRowId(after), after };
  });
  const ids = edits.flatMap(({ id }) => id ?? []);
  if (new Set(ids).size < ids.length)
    throw createStepFailure(`Two rows of the insert into "${command.table.sourceName}" have a duplicate key.`);
  return { table: command.table, edits };
}

export async function collectCandidateIds(collection: Collection, filters: readonly Predicate[]): Promise<string[]> {
  const ids = new Set<string>();
  for await (const batch of collection.findCandidateIds(filters)) {
    for (const id of batch) ids.add(id);
    if (ids.size > MAX_ROWS_PER_STEP)
      throw createStepFailure(`The step's filter matches more than ${MAX_ROWS_PER_STEP} rows, the limit for one step.`);
  }
  return [...ids];
}

/** Reads the candidate rows `ids`, and plans the edits of those that still match `filters`. */
export async function planUpdateOrDelete(
  collection: Collection,
  command: FilteredCommand,
  { ids, filters, maxUndoRows }: { ids: readonly string[]; filters: readonly Predicate[]; maxUndoRows: number },
): Promise<DocumentChange> {
  const { table } = command;
  const matches = createMatcher(filters);
  const rows = [...(await readImages(collection, ids))].filter(([, image]) =>
    matches((column) => collection.getValue(image, column)),
  );
  const mismatchMessage = describeUnexpectedRowCount(command, rows.length);
  if (mismatchMessage) throw createStepFailure(mismatchMessage);
  assertUndoRowLimit(rows.length, command, maxUndoRows);
  if (command.kind === 'delete') return { table, edits: rows.map(([id, before]) => ({ id, before })) };

  const edits = rows.map(([id, before]) => planRowUpdate(collection, table, { id, before }, command.set));
  return { table, edits, set: command.set.map(({ column, operator }) => ({ column, operator })) };
}

export function planRowUpdate(
  collection: Collection,
  table: TableSchema,
  { id, before }: { id: string; before: RowImage },
  set: readonly Assignment[],
): Edit {
  const after = applyAssignments(collection, table, before, set);
  if (collection.getRowId(after) === collection.getRowId(before)) return { id, before, after };
  throw createStepFailure(
    `The update changes the key of a row of ${table.sourceName}. Delete the row and insert another instead.`,
  );
}

export function assertUndoable(collection: Collection, { table, edits }: DocumentChange): void {
  for (const edit of edits) {
    const blocker = collection.findUndoBlocker?.(edit);
    if (blocker === undefined) continue;
    throw createStepFailure(
      `The write to "${table.sourceName}" could not be undone: ${blocker}. Set "compensation": "none" to run it anyway.`,
    );
  }
}

function applyAssignments(
  collection: Collection,
  table: TableSchema,
  before: RowImage,
  set: readonly Assignment[],
): RowImage {
  const after = new Map(before);
  for (const { column: name, operator, value } of set) {
    const column = getTableColumn(table, name);
    const nextValue = operator === 'set' ? value : addExactly(column, collection.getValue(before, column), value);
    if (nextValue === undefined)
      throw createStepFailure(`"${name}" does not hold a number, so it cannot be incremented.`);
    const field = collection.getFieldName(before, column);
    setCell(after, field, collection.encodeCell(fitValueToColumn(nextValue, column), column, before.get(field)));
  }
  return after;
}

function assertUndoRowLimit(rowCount: number, { undoable }: TableCommand, maxUndoRows: number): void {
  if (undoable && rowCount > maxUndoRows) throw createUndoLimitError(maxUndoRows);
}
