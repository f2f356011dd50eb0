import {
  describeConcurrentChange,
  describeLaterSagaWrite,
  describeOutOfOrderUndo,
  ignoreConfirmedConflict,
} from '../../base/conflicts.ts';
import { EMPTY_HISTORY, findDeletingSaga, findLaterWrites, type LaterWrites } from '../../base/row-history.ts';
import type { RowComparison } from '../database.ts';
import { listRowIds } from '../history-recorder.ts';
import { findConcurrentChanges } from './concurrent-changes.ts';
import { type ConflictingRow, createConflict } from './conflict.ts';
import type { UndoTarget } from './target.ts';

/**
 * Locks the rows of a change and compares them. Throws a conflict if the undo would revert another transaction's write.
 */
export async function checkPreconditions(target: UndoTarget): Promise<RowComparison> {
  if (target.force && target.isConflictConfirmed) {
    const ignoreIfConfirmed = (error: unknown): void => ignoreConfirmedConflict(error, target);
    // The unforced check locks the rows, so they cannot change between it and the forced undo.
    await compareAndCheckRows({ ...target, force: false }).catch(ignoreIfConfirmed);
    await assertNoDependentRows(target).catch(ignoreIfConfirmed);
  }
  const comparison = await compareAndCheckRows(target);
  if (!target.force) await assertNoDependentRows(target);
  return comparison;
}

async function compareAndCheckRows(target: UndoTarget): Promise<RowComparison> {
  const { change, table, force } = target;
  const isChecked = change.kind === 'delete' ? change.key.length > 0 && !force : change.set?.length !== 0;
  if (!isChecked) return { matchCounts: [], differences: [] };
  const comparison = await table.compareRows(change);
  const laterWrites = force ? new Map<number, LaterWrites>() : await findLaterWritesByRow(target, comparison);
  const currentImages = new Map(comparison.differences.map(({ row, current }) => [row, current]));
  const rejectRows = (rowIndexes: readonly number[], message: string): void => {
    if (rowIndexes.length === 0) return;
    const rows = [...new Set([...rowIndexes, ...laterWrites.keys()])].map((rowIndex): ConflictingRow => ({
      row: rowIndex,
      current: comparison.matchCounts[rowIndex] === 0 ? null : (currentImages.get(rowIndex) ?? change.rows[rowIndex]),
    }));
    throw createConflict(target, message, rows, [...new Set(laterWrites.values().flatMap(({ sagas }) => sagas))]);
  };
  const listRows = (test: (matchCount: number) => boolean): number[] =>
    comparison.matchCounts.flatMap((matchCount, rowIndex) => (test(matchCount) ? [rowIndex] : []));

  const missingRows = listRows((count) => count === 0);
  if (change.kind === 'delete') {
    rejectRows(
      listRows((count) => count > 0),
      `Another row of ${change.table} now has the key of a deleted row.`,
    );
  } else {
    rejectRows(
      listRows((count) => count > 1),
      `Several rows of ${change.table} now have the key of a row that the step wrote.`,
    );
    if (force) return comparison;
    const columns = change.set?.filter((name) => !change.incremented?.includes(name)) ?? change.columns;
    const changedRows = (await findConcurrentChanges(target, comparison.differences, columns)).map(({ row }) => row);
    // An inserted row that is already deleted needs no undo, unless another undo can restore it.
    rejectRows(
      change.kind === 'insert' ? changedRows : [...changedRows, ...missingRows],
      describeConcurrentChange(change.table, changedRows.length > 0 ? 'changed' : 'deleted'),
    );
  }
  rejectRows([...laterWrites.keys()], describeLaterSagaWrite(change.table));
  if (change.kind === 'insert' && target.isOutOfOrder) {
    rejectRows(missingRows, describeOutOfOrderUndo(change.table));
  }
  return comparison;
}

async function assertNoDependentRows(target: UndoTarget): Promise<void> {
  const { change, table } = target;
  if (change.kind === 'delete' || change.set?.length === 0) return;
  const dependentTables = await table.listDependentTables(change);
  if (dependentTables.length > 0) {
    throw createConflict(
      target,
      `Rows of ${dependentTables.join(', ')} now refer to what the step wrote to ${change.table}.`,
    );
  }
}

/** Returns the writes of other sagas that block the undo, by the index of the row in the change. */
async function findLaterWritesByRow(
  target: UndoTarget,
  { matchCounts }: RowComparison,
): Promise<Map<number, LaterWrites>> {
  const { rowHistory, change, saga, previousHistory } = target;
  const laterWritesByRow = new Map<number, LaterWrites>();
  const rowIds = listRowIds(change);
  const records = await rowHistory.readRecords(rowIds.map(([, id]) => id));
  const unfinishedSagas = new Map<string, Promise<boolean>>();
  for (const [index, [rowIndex, id]] of rowIds.entries()) {
    const [current, previous] = [records[index]!, previousHistory?.[id] ?? EMPTY_HISTORY];
    const isDeleted = change.kind === 'insert' && matchCounts[rowIndex] === 0;
    // A missing row can also have moved to another key.
    const laterWrites = findLaterWrites(
      isDeleted ? { kind: 'update', set: change.key } : change,
      saga,
      current,
      previous,
    );
    if (!laterWrites) continue;
    const deletingSaga = isDeleted ? findDeletingSaga(saga, current, previous) : undefined;
    if (
      deletingSaga === undefined ||
      (await unfinishedSagas.getOrInsertComputed(deletingSaga, target.isSagaUnfinished))
    ) {
      laterWritesByRow.set(rowIndex, laterWrites);
    }
  }
  return laterWritesByRow;
}
