import type { Assignment, TableSchema } from '#connector';
import { MAX_OUTPUT_ROWS } from '../base/limits.ts';
import type { RowHistory } from '../base/row-history.ts';

// The stored format of a document write: the content of a MongoDB or Redis receipt, and the `undoData` in a saga's log
// for a source without receipts. Every property below is a stored JSON key, and must not be renamed.

/**
 * A whole row by field name, including fields that are not columns. Each value is a cell: text from which the store
 * restores the value exactly. It is stored as an array of `[field, cell]` pairs.
 */
export type RowImage = ReadonlyMap<string, string>;

/** A change to one row. An insert has no `before`, and a delete has no `after`. */
export interface Edit {
  /** The row's id. Undefined until the source has generated the key of an inserted row. */
  readonly id?: string;
  /** The row before the write. */
  readonly before?: RowImage;
  /** The row after the write. */
  readonly after?: RowImage;
  /**
   * Whether the source accepted the insert but a read did not return the row, so that a later miss does not prove a
   * deletion.
   */
  readonly isUnseen?: boolean;
  /** Whether the response to the insert leaves it uncertain that the row is new. */
  readonly isUnproven?: boolean;
  /** Updated fields that did not show the new value afterwards. `after` has the value that was sent. */
  readonly unconfirmedFields?: readonly string[];
  /** Overwritten or deleted fields whose value in `before` is partly masked, such as `****1234`. */
  readonly maskedFields?: readonly string[];
  /** The row's history record before the write. Absent if the write is not in the history. */
  readonly history?: RowHistory;
  /** In an undo: `after` is exactly the row that the store held before the write. */
  readonly isOriginal?: boolean;
  /** For an existing row of an upsert: the columns that it assigned, which can be none. */
  readonly set?: DocumentChange['set'];
}

/** The edits of one write or undo to one table. */
export interface DocumentChange {
  /** The schema of the table at the time of the write. */
  readonly table: TableSchema;
  readonly edits: readonly Edit[];
  /** The columns that an update assigned. If undefined, an edit without its own `set` replaces its whole row. */
  readonly set?: readonly Pick<Assignment, 'column' | 'operator'>[];
  /** For an upsert: the columns by which it found the existing rows. */
  readonly conflictColumns?: readonly string[];
}

/** A change as stored in a receipt or in the saga's log. */
export interface SavedChange extends DocumentChange {
  /** The number of rows that the write changed. */
  readonly rowCount: number;
  /** If false, `edits` has only the rows of the step's output. */
  readonly isUndoable: boolean;
}

export function encodeChange(change: DocumentChange, isUndoable: boolean): string {
  const edits = change.edits
    .slice(0, isUndoable ? undefined : MAX_OUTPUT_ROWS)
    .map(({ before, after, ...edit }) => ({ ...edit, before: before && [...before], after: after && [...after] }));
  return JSON.stringify({ ...change, edits, rowCount: change.edits.length, isUndoable });
}

export function decodeChange(text: string): SavedChange {
  const savedChange = JSON.parse(text) as SavedChange;
  const edits = savedChange.edits.map(({ before, after, ...edit }) => ({
    ...edit,
    before: before && new Map(before),
    after: after && new Map(after),
  }));
  return { ...savedChange, edits };
}
