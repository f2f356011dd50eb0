import type { Binary, CollationOptions } from 'mongodb';
import type { AttemptContext } from '#connector';
import type { Receipt } from '../store.ts';

// What the MongoDB driver stores: receipts and row history in the source's receipts collection, and its own keys in
// `kiwi_capabilities.shape`. There it also sets `isCapped: true` on a capped collection, and a column's `nativeType` to
// its BSON type name. None of these keys or values may change.

/**
 * A receipt, whose `_id` is `saga/step`. Larger content continues in `saga/step/1` and so on, which have no `state`.
 */
export interface ReceiptDocument {
  readonly _id: string;
  /** `applied`, `undone`, or `barred` for a tombstone. */
  readonly state?: Receipt['state'];
  /** The write's commit order. */
  readonly order?: number;
  /** The number of documents that hold the content. */
  readonly parts?: number;
  /** A chunk of the UTF-8 text from `encodeChange`. */
  readonly content?: Binary | Buffer;
}

export function getReceiptId({ saga, step }: AttemptContext): string {
  return `${saga}/${step}`;
}

/** The `_id` of a history record is this prefix and the row key. */
export const HISTORY_ID_PREFIX = 'row/';

/** The first string after all that start with `HISTORY_ID_PREFIX`. */
export const HISTORY_ID_UPPER_BOUND = 'row0';

/** A row's history record. It is stored in the receipts collection, so the user needs no further privilege. */
export interface HistoryDocument {
  readonly _id: string;
  /** The JSON text of the `RowHistory`. */
  readonly history: string;
  /** The time of the last change, by the clock of Kiwi Fabric's database. */
  readonly changedAt: Date;
}

/** The stored `definition` of a collection whose default collation ignores letter case or accents. */
export interface MongoDefinition {
  readonly collation: CollationOptions;
}

/** The `nativeType` of text in a view whose collation no query can override. */
export const COLLATED = 'collated';
