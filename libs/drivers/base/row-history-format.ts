// The stored format of row history, which all drivers share. Records are in users' databases, or in Kiwi Fabric's own
// for a source without receipts, and receipts contain copies. `row-history.ts` has the rule that uses them.

/**
 * A history record, or a patch to one.
 *
 * | Key       | Value                                                      |
 * | --------- | ---------------------------------------------------------- |
 * | `row`     | The id of the last write that inserted or deleted the row  |
 * | `=COLUMN` | The id of the last write that set the column               |
 * | `+COLUMN` | The number of increments of the column that are not undone |
 */
export type RowHistory = Readonly<Record<string, string | number>>;

export const ROW_KEY = 'row';

export function getSetKey(column: string): string {
  return `=${column}`;
}

export function getIncrementKey(column: string): string {
  return `+${column}`;
}

/** Returns the id of a write: the saga's internal id, a colon and the step's index. */
export function getWriteId({ saga, step }: { readonly saga: string; readonly step: number }): string {
  return `${saga}:${step}`;
}

export function parseSagaId(writeId: string): string {
  return writeId.slice(0, writeId.lastIndexOf(':'));
}

/** Formats the first 32 of `hexDigits` as a UUID. Records are stored under such a hash of their row's identity. */
export function formatUuid(hexDigits: string): string {
  return hexDigits.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}
