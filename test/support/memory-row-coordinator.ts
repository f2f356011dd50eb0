import type { RowCoordinator } from '#connector';
import { KeyedMutex } from '#runtime';

/** Returns an in-memory `RowCoordinator`, for driver tests that run without the state database. */
export function createMemoryRowCoordinator(): RowCoordinator {
  const mutex = new KeyedMutex();
  const records = new Map<string, string>();
  return {
    lockRows(rowKeys) {
      const { acquired, release } = mutex.request(rowKeys);
      return { waitUntilHeld: () => acquired, release };
    },
    readHistory: async (rowKeys) =>
      new Map(rowKeys.flatMap((key) => (records.has(key) ? [[key, records.get(key)!]] : []))),
    async updateHistory({ rowKey, expected, next }) {
      if ((records.get(rowKey) ?? expected) !== expected) return false;
      records.set(rowKey, next);
      return true;
    },
  };
}
