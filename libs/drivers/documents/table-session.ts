import type { TableCommand } from '../base/commands.ts';
import type { RowHistory } from '../base/row-history.ts';
import type { DocumentChange, Edit } from './change-format.ts';
import type { Collection } from './store.ts';

export interface WriteResult {
  /** The change as stored. */
  readonly change: DocumentChange;
  readonly order: number;
  readonly undoData?: string;
}

export interface PlannedUndo {
  /** The write to undo. */
  readonly saved: DocumentChange;
  /** The change that reverts `saved`. */
  readonly reversal: DocumentChange;
  readonly historyById: ReadonlyMap<string, RowHistory>;
  readonly force: boolean;
}

/** A row whose undo was sent, but that does not hold what it held before the write. */
export interface UnrestoredRow {
  readonly id: string;
  readonly current?: Edit['after'] | null;
  /** Completes a sentence whose subject is the row. */
  readonly reason: string;
}

export interface UndoResult {
  /** The edits of the reversal as stored, in the same order. */
  readonly edits: readonly Edit[];
  readonly unrestoredRows: readonly UnrestoredRow[];
}

/** One attempt's access to one table. It stores the row history together with each write and undo. */
export interface TableSession {
  readonly collection: Collection;
  withRowLocks<T>(ids: readonly string[], operation: () => Promise<T>): Promise<T>;
  /** Returns the history record of each of `ids`, in order. */
  readHistory(ids: readonly string[]): Promise<RowHistory[]>;
  write(plannedChange: DocumentChange, command: TableCommand): Promise<WriteResult>;
  undo(plannedUndo: PlannedUndo): Promise<UndoResult>;
}
