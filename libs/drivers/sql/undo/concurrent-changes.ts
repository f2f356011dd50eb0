import type { RowDifference } from '../database.ts';
import type { RowImage } from '../receipt-content.ts';
import { type Cell, isCellChanged, listCells, type UndoTarget } from './target.ts';

/**
 * Returns the differences in `columns` that another transaction made. Differences in database-maintained columns, such
 * as an on-update timestamp, do not count. Such columns are detected by writing the rows back in a savepoint that is
 * then rolled back.
 */
export async function findConcurrentChanges(
  target: UndoTarget,
  differences: readonly RowDifference[],
  columns: readonly string[],
): Promise<RowDifference[]> {
  const { transaction, table, change, decode } = target;
  const cells = listCells(target, columns).filter(({ isAutoUpdated }) => !(isAutoUpdated && change.kind === 'insert'));
  let candidates = differences
    .map((row) => ({ ...row, changedCells: cells.filter((cell) => isCellChanged(row, cell, decode)) }))
    .filter(({ changedCells }) => changedCells.length > 0);

  // Some triggers act only when the row changes, and others only when their column is left as it is.
  for (const side of ['expected', 'current'] as const) {
    if (candidates.length === 0 || !table.hasTriggers) break;
    const names = new Set(candidates.flatMap(({ changedCells }) => changedCells.map(({ name }) => name)));
    let storedImages = new Map<number, RowImage>();
    await transaction.runInSavepoint(async () => {
      storedImages = await table.overwriteColumns({ ...change, rows: candidates.map((row) => row[side]) }, [...names]);
      return false;
    });
    candidates = candidates
      .map((candidate, rowIndex) => {
        const storedImage = storedImages.get(rowIndex);
        // A trigger that keeps the current value may only be rejecting the written one. A timestamp is exempt, because
        // a coarse clock can repeat its value.
        const isMaintained = ({ index, isTemporal }: Cell): boolean =>
          storedImage !== undefined &&
          storedImage[index] !== candidate[side][index] &&
          (isTemporal || storedImage[index] !== candidate.current[index]);
        return { ...candidate, changedCells: candidate.changedCells.filter((cell) => !isMaintained(cell)) };
      })
      .filter(({ changedCells }) => changedCells.length > 0);
  }
  return candidates;
}
