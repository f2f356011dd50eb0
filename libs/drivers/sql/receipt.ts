import type { PruneMode } from '#connector';
import { FabricError } from '#errors';
import { createStepFailure } from '../base/errors.ts';
import { MAX_STEP_BYTES, STEP_TOO_LARGE_MESSAGE } from '../base/limits.ts';
import { type ReceiptState, TOMBSTONE_STATE } from '../base/receipts.ts';
import type { Receipt } from './database.ts';
import { decodeReceiptContent, encodeReceiptContent } from './receipt-format.ts';
import type { RowImage, ReceiptContent } from './receipt-content.ts';

/** The maximum size of a receipt's content. It leaves space for the rest of the response that returns the receipt. */
export const MAX_CONTENT_BYTES = MAX_STEP_BYTES - 65_536;
// Limits on the insert receipts that a step reads and amends. They bound the cost of each step in a long saga.
export const MAX_TRACKED_STEPS = 100;
export const MAX_TRACKED_RECEIPT_BYTES = 1024 * 1024;

/** Parses a row that starts with the columns `state`, `write_order` and `content`. */
export function parseReceiptRow([state, order, content]: RowImage): Receipt {
  if (!content) return { state: state as ReceiptState };
  return { state: state as ReceiptState, order: Number(order), content: decodeReceiptContent(content) };
}

/** Returns the value of a receipt's `content` column. Fails the step if it exceeds `MAX_CONTENT_BYTES`. */
export function serializeReceiptContent(content: ReceiptContent): string {
  const json = encodeReceiptContent(content);
  if (Buffer.byteLength(json) > MAX_CONTENT_BYTES) throw createStepFailure(STEP_TOO_LARGE_MESSAGE);
  return json;
}

/** Returns the statement that prunes receipts, without its WHERE clause. */
export function buildPruneSql(table: string, mode: PruneMode): string {
  if (mode === 'remove') return `DELETE FROM ${table}`;
  return `UPDATE ${table} SET state = '${TOMBSTONE_STATE}', write_order = NULL, content = NULL`;
}

export function createReceiptsUnavailableError(
  sourceName: string,
  table: string,
  cause: string,
  ddl: string,
): FabricError {
  return new FabricError(
    'RECEIPTS_UNAVAILABLE',
    `Source "${sourceName}" needs the table ${table}: ${cause} Have a DBA run: ${ddl}`,
    { hint: 'Or register the source with "receipts": false. A write with an unknown outcome then becomes a gap.' },
  );
}
