/** A row lock that is requested, and perhaps not yet granted. */
export interface RowLock {
  /** Resolves when the lock is granted. Call it again before each write: it rejects if the lock was lost since. */
  waitUntilHeld(): Promise<void>;
  /** Releases the lock, or cancels the request. */
  release(): void;
}

/** A compare-and-set of one history record. Both records are JSON text. */
export interface HistoryUpdate {
  /** A UUID that identifies the row. */
  readonly rowKey: string;
  readonly expected: string;
  readonly next: string;
}

/** Row locks and row history in Kiwi Fabric's own database, for sources without receipts. All nodes share them. */
export interface RowCoordinator {
  /** Requests one exclusive lock on all `rowKeys`. Requests are granted in order, and expire after `leaseMs`. */
  lockRows(rowKeys: readonly string[], leaseMs: number): RowLock;
  /** Returns the records that exist, by row key. */
  readHistory(rowKeys: readonly string[]): Promise<Map<string, string>>;
  /** Stores `next`, unless a record exists that is not `expected`. Returns whether it was stored. */
  updateHistory(update: HistoryUpdate): Promise<boolean>;
}
