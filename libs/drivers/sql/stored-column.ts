import type { EncodedColumn } from './receipt-content.ts';

/** The current definition of a column, as far as an undo needs it. */
export interface StoredColumn extends EncodedColumn {
  readonly isGenerated: boolean;
  readonly isTemporal: boolean;
  /** Whether the column is a floating-point type, whose arithmetic can round. */
  readonly isFloat: boolean;
  /** Whether the database sets the column at every update, as with ON UPDATE CURRENT_TIMESTAMP. */
  readonly isAutoUpdated?: boolean;
  /**
   * The value of the column in rows that existed before it was added. Undefined if unknown, as for a volatile default.
   */
  readonly initial?: string | null;
}
