import { compareNumbers, isJsonNumber, stringifyJson } from '#json';
import type { RowImage } from '../receipt-content.ts';
import { listCells, type UndoTarget } from './target.ts';

/**
 * Ends a pass early if a different constraint rejects every row, which a full pass over many rows would be slow to
 * show.
 */
const MAX_REJECTIONS_PER_PASS = 100;

/**
 * Restores the columns that an update set, and returns the number of changed rows. Databases check uniqueness row by
 * row, so a statement fails if a row returns to a value that another row has yet to leave. The rows are then restored
 * one at a time, in passes, starting at the end towards which their values move.
 */
export async function revertUpdate(target: UndoTarget): Promise<number> {
  const { transaction, table, change } = target;
  const revertRows = (rowIndexes: readonly number[]): Promise<number> =>
    table.revertRows({
      ...change,
      rows: rowIndexes.map((rowIndex) => change.rows[rowIndex]!),
      before: rowIndexes.map((rowIndex) => change.before![rowIndex]!),
    });
  let rowCount = 0;
  const tryRevertRows = async (rows: readonly number[]): Promise<boolean> => {
    let isReverted = false;
    await transaction.runInSavepoint(async () => {
      rowCount += await revertRows(rows);
      return (isReverted = true);
    });
    return isReverted;
  };

  let pendingRows = [...change.rows.keys()];
  if (pendingRows.length === 1) return revertRows(pendingRows);
  if (await tryRevertRows(pendingRows)) return rowCount;
  pendingRows = sortByDirection(target, pendingRows);
  for (let hasProgress = true; hasProgress && pendingRows.length > 0;) {
    const rejectedRows: number[] = [];
    for (const rowIndex of pendingRows) {
      if (rejectedRows.length >= MAX_REJECTIONS_PER_PASS || !(await tryRevertRows([rowIndex])))
        rejectedRows.push(rowIndex);
    }
    hasProgress = rejectedRows.length < pendingRows.length;
    pendingRows = rejectedRows.reverse();
  }
  // Reverting the remaining rows outside a savepoint throws the database's error.
  return pendingRows.length > 0 ? rowCount + (await revertRows(pendingRows)) : rowCount;
}

function sortByDirection(target: UndoTarget, rows: readonly number[]): number[] {
  const { change, decode } = target;
  const cells = listCells(target, change.incremented?.length ? change.incremented : (change.set ?? []));
  const compareImages = (left: RowImage, right: RowImage): number => {
    for (const { index, codec } of cells) {
      const [leftValue, rightValue] = [decode(left[index] ?? null, codec), decode(right[index] ?? null, codec)];
      const order =
        isJsonNumber(leftValue) && isJsonNumber(rightValue)
          ? compareNumbers(leftValue, rightValue)
          : stringifyJson(leftValue).localeCompare(stringifyJson(rightValue));
      if (order !== 0) return order;
    }
    return 0;
  };
  const direction = compareImages(change.rows[0]!, change.before![0]!);
  return rows.toSorted((left, right) => direction * compareImages(change.rows[left]!, change.rows[right]!));
}
