import type { AttemptContext } from '#connector';
import { computeRowKey, readExternalHistory, updateExternalHistory } from '../base/external-history.ts';
import { EMPTY_HISTORY, type RowHistory } from '../base/row-history.ts';
import type { RowHistoryTable } from './database.ts';

/** Reads and updates row history. Both methods return one record for each of `rowIds`, in order. */
export interface RowHistoryStore {
  readRecords(rowIds: readonly string[]): Promise<RowHistory[]>;
  /** Returns the records that it replaced. */
  updateRecords(
    rowIds: readonly string[],
    transform: (current: RowHistory, index: number) => RowHistory,
  ): Promise<RowHistory[]>;
}

/** Creates the store of a source with receipts. Its changes commit with the transaction. */
export function createTransactionalStore(table: RowHistoryTable): RowHistoryStore {
  const existingRecords = new Map<string, RowHistory>();
  const lockedIds = new Set<string>();
  async function readRecords(rowIds: readonly string[]): Promise<RowHistory[]> {
    const newIds = rowIds.filter((id) => !lockedIds.has(id));
    for (const [id, record] of await table.lockRecords(newIds)) existingRecords.set(id, record);
    for (const id of newIds) lockedIds.add(id);
    return rowIds.map((id) => existingRecords.get(id) ?? EMPTY_HISTORY);
  }
  return {
    readRecords,
    async updateRecords(rowIds, transform) {
      const previousRecords = await readRecords(rowIds);
      const records = new Map(rowIds.map((id, index) => [id, transform(previousRecords[index]!, index)]));
      await table.saveRecords(records, existingRecords);
      for (const [id, record] of records) existingRecords.set(id, record);
      return previousRecords;
    },
  };
}

/**
 * Creates the store of a source without receipts. The records are in Kiwi Fabric's own database, so a rollback does not
 * revert them.
 */
export function createExternalStore(location: string, attempt: AttemptContext, deadline: number): RowHistoryStore {
  const toRowKeys = (rowIds: readonly string[]): string[] => rowIds.map((id) => computeRowKey(location, id));
  return {
    readRecords: (rowIds) => readExternalHistory(attempt, toRowKeys(rowIds), deadline),
    updateRecords: (rowIds, transform) => updateExternalHistory(attempt, toRowKeys(rowIds), deadline, transform),
  };
}
