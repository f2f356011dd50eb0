export interface LedgerRow {
  readonly transfer: string;
  readonly account: number;
  readonly amount: number;
}

/** A block on a database's write transactions, which lasts until `release` is called. */
export interface Stall {
  /** Resolves when at least `sessionCount` database sessions are blocked. */
  waitUntilBlocked(sessionCount?: number): Promise<void>;
  release(): Promise<void>;
}

/**
 * A target database with the tables `accounts (id, balance)` and `ledger (id, transfer, account, amount)`. The ledger's
 * only key is generated, so a duplicate insert adds a second row instead of failing.
 */
export interface Bank {
  readonly url: string;
  /** Empties the ledger, and recreates `accountCount` accounts with ids from 0. */
  resetAccounts(accountCount: number, balance: number): Promise<void>;
  getBalances(): Promise<number[]>;
  getLedger(): Promise<LedgerRow[]>;
  /** Blocks each write transaction at `point`. Do not call `crash` while a commit is blocked. */
  stallTransactions(point: 'write' | 'commit'): Promise<Stall>;
  /** Terminates the server without a clean shutdown. */
  crash(): Promise<void>;
  start(): Promise<void>;
  destroy(): Promise<void>;
}
