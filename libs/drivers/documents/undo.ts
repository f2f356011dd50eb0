import type { UndoRequest, UnrestoredData } from '#connector';
import {
  createConflictError,
  describeConcurrentChange,
  describeLaterSagaWrite,
  describeOutOfOrderUndo,
  ignoreConfirmedConflict,
} from '../base/conflicts.ts';
import type { AttemptAbortedError } from '../base/errors.ts';
import { buildConflictDetails, readImages } from './change.ts';
import type { DocumentChange, Edit, RowImage } from './change-format.ts';
import { listChangedFields } from './compare.ts';
import type { BlockingWriteFinder } from './history.ts';
import { getTableColumn } from './matching.ts';
import { type Collection, isFieldEqual, listDifferingFields, setCell } from './store.ts';
import type { UnrestoredRow } from './table-session.ts';
import { addExactly } from './values.ts';

export interface UndoContext extends Pick<UndoRequest, 'force' | 'isConflictConfirmed' | 'isOutOfOrder'> {
  readonly collection: Collection;
  /** Returns the image of an inserted row after the same saga's later writes, if it is cached. */
  readonly getExpectedImage?: (id: string) => RowImage | undefined;
  readonly findBlockingWrites?: BlockingWriteFinder;
}

interface UndoPlan {
  readonly reversal: DocumentChange;
  readonly unrestoredRows: UnrestoredRow[];
}

interface RowConflict {
  readonly describeConflict: (table: string) => string;
}

/** The image to restore, or the reason for a conflict. `lostFields` cannot be restored. */
type RowUndoResult = { readonly restored?: RowImage; readonly lostFields?: readonly string[] } | RowConflict;

const ROW_CHANGED_CONFLICT: RowConflict = { describeConflict: (table) => describeConcurrentChange(table, 'changed') };
const ROW_DELETED_CONFLICT: RowConflict = { describeConflict: (table) => describeConcurrentChange(table, 'deleted') };
const OVERWRITTEN_BY_SAGA: RowConflict = { describeConflict: describeLaterSagaWrite };
const OUT_OF_ORDER: RowConflict = { describeConflict: describeOutOfOrderUndo };
const DELETED_BY_SAGA: RowConflict = {
  describeConflict: (table) =>
    `An unfinished saga has deleted, and can still restore, a row that the step inserted into ${table}.`,
};
const ROW_NEVER_RETURNED_CONFLICT: RowConflict = {
  describeConflict: (table) => `The source has never returned the row that the step inserted into ${table}.`,
};
const UNPROVEN_INSERT_CONFLICT: RowConflict = {
  describeConflict: (table) =>
    'The service did not respond with 201, and options.postAlwaysCreates is not set, so the POST may have returned ' +
    `an existing row of ${table}.`,
};
const KEY_REUSED: RowConflict = {
  describeConflict: (table) => `Another row now has the key of a row deleted from ${table}.`,
};

/**
 * Returns the change that reverts `change`, given the current rows, and the rows that it cannot restore completely.
 * Throws a conflict if any row blocks it.
 */
export async function planUndo(context: UndoContext, change: DocumentChange): Promise<UndoPlan> {
  const currentRows = await readImages(context.collection, listRowIds(change));
  if (context.force && context.isConflictConfirmed) {
    await planReversal({ ...context, force: false }, change, currentRows).catch((error: unknown) =>
      ignoreConfirmedConflict(error, context),
    );
  }
  return planReversal(context, change, currentRows);
}

async function planReversal(
  context: UndoContext,
  change: DocumentChange,
  currentRows: ReadonlyMap<string, RowImage>,
): Promise<UndoPlan> {
  const { collection, force, findBlockingWrites } = context;
  const { table, set } = change;
  const edits: Edit[] = [];
  const unrestoredRows: UnrestoredRow[] = [];
  const conflictingRows: (Edit & RowConflict & { current: RowImage | null })[] = [];
  const conflictingSagas = new Set<string>();
  for (const edit of change.edits) {
    if (edit.set?.length === 0) continue;
    const { id, before } = edit;
    const currentImage = id === undefined ? undefined : currentRows.get(id);
    const undoEdit = !before ? undoInsert : (edit.set ?? set) ? undoUpdate : undoReplacement;
    let result = undoEdit(context, change, edit, currentImage);
    const blockingSagas = force ? undefined : await findBlockingWrites?.(edit, currentImage !== undefined);
    for (const saga of blockingSagas ?? []) conflictingSagas.add(saga);
    if (blockingSagas && !('describeConflict' in result))
      result = before || currentImage ? OVERWRITTEN_BY_SAGA : DELETED_BY_SAGA;
    if ('describeConflict' in result) {
      conflictingRows.push({ ...edit, ...result, current: currentImage ?? null });
      continue;
    }
    const { restored, lostFields } = result;
    if (lostFields?.length) {
      const reason = `may be missing the earlier value of ${lostFields.join(', ')}, which the service did not return`;
      unrestoredRows.push({ id: id!, current: currentImage, reason });
    }
    if (isSameRow(collection, currentImage, restored)) continue;
    edits.push({ id, before: currentImage, after: restored, isOriginal: isSameRow(collection, before, restored) });
  }
  // In reverse order, each update gets back unique values that were unused when the write replaced them.
  if (conflictingRows.length === 0)
    return { reversal: { table, edits: set || change.conflictColumns ? edits.reverse() : edits, set }, unrestoredRows };
  const message = conflictingRows[0]!.describeConflict(table.sourceName);
  throw createConflict(collection, { table, edits: conflictingRows }, message, [...conflictingSagas]);
}

export function listRowIds({ edits }: DocumentChange): string[] {
  return edits.flatMap(({ id }) => id ?? []);
}

export function createConflict(
  collection: Collection,
  { table, edits }: DocumentChange,
  message: string,
  conflictingSagas: readonly string[] = [],
): AttemptAbortedError {
  return createConflictError(message, buildConflictDetails(collection, table, edits), conflictingSagas);
}

/** Builds the gap for `rows`, which must not be empty. It shows each row's values before `savedChange`. */
export function describeUnrestoredRows(
  collection: Collection,
  savedChange: DocumentChange,
  rows: readonly UnrestoredRow[],
): UnrestoredData {
  const rowById = new Map<unknown, UnrestoredRow>(rows.map((row) => [row.id, row]));
  const edits = savedChange.edits.flatMap((edit) =>
    rowById.has(edit.id) ? [{ ...edit, current: rowById.get(edit.id)!.current }] : [],
  );
  const summary = `The undo did not restore ${edits.length} of ${savedChange.edits.length} rows of "${savedChange.table.sourceName}"`;
  return {
    message: `${summary}: one ${rows[0]!.reason}.`,
    details: buildConflictDetails(collection, savedChange.table, edits),
  };
}

function undoInsert(
  context: UndoContext,
  { table }: DocumentChange,
  edit: Edit,
  currentImage?: RowImage,
): RowUndoResult {
  const { collection, force, isOutOfOrder, getExpectedImage } = context;
  if (force && edit.id !== undefined) return {};
  if (!currentImage) {
    if (edit.isUnseen) return ROW_NEVER_RETURNED_CONFLICT;
    return isOutOfOrder ? OUT_OF_ORDER : {};
  }
  if (edit.isUnproven) return UNPROVEN_INSERT_CONFLICT;
  const expectedImage = getExpectedImage?.(edit.id!);
  const isExpectedChange = (field: string): boolean =>
    collection.isMaintained?.(field) ||
    (expectedImage !== undefined && isFieldEqual(collection, field, expectedImage, currentImage));
  return listChangedFields(collection, table, edit.after!, currentImage).every(isExpectedChange)
    ? {}
    : ROW_CHANGED_CONFLICT;
}

function undoUpdate(
  { collection, force }: UndoContext,
  { table, set }: DocumentChange,
  edit: Edit,
  currentImage?: RowImage,
): RowUndoResult {
  if (!currentImage) return force ? {} : ROW_DELETED_CONFLICT;
  const [before, after] = [edit.before!, edit.after!];
  const changedFields = listChangedFields(collection, table, after, currentImage);
  const restoredImage = new Map(currentImage);
  const lostFields: string[] = [];
  for (const { column: name, operator } of edit.set ?? set!) {
    const column = getTableColumn(table, name);
    const field = collection.getFieldName(after, column);
    const isChanged = changedFields.includes(field);
    if (edit.maskedFields?.includes(field) || (isChanged && edit.unconfirmedFields?.includes(field))) {
      lostFields.push(field);
      continue;
    }
    let cell = before.get(field);
    if (isChanged) {
      const [currentValue, beforeValue, writtenValue] = [currentImage, before, after].map((image) =>
        collection.getValue(image, column),
      );
      const revertedValue =
        operator === 'increment' && currentValue !== null
          ? addExactly(column, currentValue!, beforeValue!, writtenValue)
          : undefined;
      if (revertedValue !== undefined) cell = collection.encodeCell(revertedValue, column, currentImage.get(field));
      else if (!force && !isFieldEqual(collection, field, currentImage, before)) return ROW_CHANGED_CONFLICT;
    }
    setCell(restoredImage, field, cell);
  }
  return { restored: restoredImage, lostFields };
}

/** Undoes an edit that replaced a whole row: a delete, or a forced undo that is being rolled back. */
function undoReplacement(
  { collection, force }: UndoContext,
  _change: DocumentChange,
  edit: Edit,
  currentImage?: RowImage,
): RowUndoResult {
  const isUnchanged =
    isSameRow(collection, currentImage, edit.after) || isSameRow(collection, currentImage, edit.before);
  return isUnchanged || force ? { restored: edit.before, lostFields: edit.maskedFields } : KEY_REUSED;
}

function isSameRow(collection: Collection, left?: RowImage, right?: RowImage): boolean {
  return left && right ? listDifferingFields(collection, left, right).length === 0 : left === right;
}
