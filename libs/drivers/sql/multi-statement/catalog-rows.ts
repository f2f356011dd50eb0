import { type Trigger, WRITE_KINDS } from '../side-effects/catalog.ts';
import type { RowImage } from '../receipt-content.ts';

/**
 * Groups rows by their first `keyLength` values, joined by NUL. With a `keyLength` of 1, the key is the value itself.
 */
export function groupRows(rows: readonly RowImage[], keyLength: number): Map<string, RowImage[]> {
  return Map.groupBy(rows, (row) => row.slice(0, keyLength).join('\0'));
}

/** Converts a catalog row of table, lower-case event and definition. */
export function toTrigger([, event, body]: RowImage): Trigger {
  return { events: WRITE_KINDS.filter((kind) => event?.includes(kind)), body: body || null };
}
