import { RECEIPTS_TABLE } from '../../base/receipts.ts';

// The Redis keys and hash fields that the driver stores, and its values in row images and table schemas. None of them
// may change. The Lua scripts in commit-script.ts and receipts.ts use the same layout.

/** The counter that gives each write its order. */
export const ORDER_KEY = `${RECEIPTS_TABLE}:order`;

/** A hash with a field for each row key. Its value is the time of the last change in ms, a space and the record. */
export const HISTORY_KEY = `${RECEIPTS_TABLE}:history`;

/**
 * A saga's receipts are one hash. Each step has the fields `STEP` (`applied`, `undone`, or `barred` for a tombstone),
 * `STEP:order` and `STEP:content` (the text from `encodeChange`).
 */
export function getReceiptsKey(saga: string): string {
  return `${RECEIPTS_TABLE}:${saga}`;
}

// Pseudo-fields of a row image. They cannot collide with hash fields, whose names have only Latin-1 characters.

/** The pseudo-field with the row's id. */
export const ID_FIELD = '→id';

/** The pseudo-field with the key's expiry time in epoch milliseconds. */
export const EXPIRES_FIELD = '→expires';

/** Redis cannot store an empty hash, so a row with only NULLs has one field with an empty name. */
export const PLACEHOLDER_FIELD: [string, string] = ['', ''];

/** The `nativeType` of a key column that the hashes also have as a field. */
export const KEY_AND_FIELD_TYPE = 'key and field';
