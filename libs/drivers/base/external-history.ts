import { hash } from 'node:crypto';
import type { AttemptContext } from '#connector';
import { getErrorMessage } from '#errors';
import { awaitWithDeadline } from './deadline.ts';
import { SourceError } from './errors.ts';
import { formatUuid, type RowHistory } from './row-history-format.ts';

// The row history of a source without receipts, which is stored in Kiwi Fabric's own database.

export const EMPTY_HISTORY_TEXT = '{}';

/**
 * Returns a UUID for the row that `parts` identify, such as the source's location, the table and the row's key. The
 * result is stored, so it must not change.
 */
export function computeRowKey(...parts: string[]): string {
  return formatUuid(hash('sha256', JSON.stringify(parts)));
}

/** Returns the record of each of `rowKeys`, in order. */
export async function readExternalHistory(
  { rowCoordinator }: AttemptContext,
  rowKeys: readonly string[],
  deadline: number,
): Promise<RowHistory[]> {
  if (rowKeys.length === 0) return [];
  const texts = await awaitCoordinator(rowCoordinator.readHistory(rowKeys), 'Reading the row history', deadline);
  return rowKeys.map((rowKey) => JSON.parse(texts.get(rowKey) ?? EMPTY_HISTORY_TEXT) as RowHistory);
}

/**
 * Replaces the record of each of `rowKeys` with `transform(current, index)`, and returns the replaced records in order.
 * Each replacement is atomic, so it needs no row lock. After a `SourceError`, any of them may have been made.
 */
export async function updateExternalHistory(
  attempt: AttemptContext,
  rowKeys: readonly string[],
  deadline: number,
  transform: (current: RowHistory, index: number) => RowHistory,
): Promise<RowHistory[]> {
  const previousRecords: RowHistory[] = [];
  for (let pendingIndexes = [...rowKeys.keys()]; pendingIndexes.length > 0;) {
    const pendingKeys = pendingIndexes.map((index) => rowKeys[index]!);
    const records = await readExternalHistory(attempt, pendingKeys, deadline);
    const updates = pendingIndexes.map((index, pendingIndex) => {
      const current = (previousRecords[index] = records[pendingIndex]!);
      const [expected, next] = [JSON.stringify(current), JSON.stringify(transform(current, index))];
      return attempt.rowCoordinator.updateHistory({ rowKey: rowKeys[index]!, expected, next });
    });
    const isStored = await awaitCoordinator(Promise.all(updates), 'Updating the row history', deadline);
    pendingIndexes = pendingIndexes.filter((_index, pendingIndex) => !isStored[pendingIndex]);
  }
  return previousRecords;
}

/** Converts a failure or a timeout of `result` to a retryable `SourceError` that names `operation`. */
export function awaitCoordinator<T>(result: Promise<T>, operation: string, deadline: number): Promise<T> {
  return awaitWithDeadline(result, deadline).catch((error: unknown) => {
    const reason =
      error instanceof SourceError ? "exceeded the step's timeoutMs." : `failed: ${getErrorMessage(error)}`;
    throw new SourceError('unavailable', `${operation} in Kiwi Fabric's own database ${reason}`);
  });
}
