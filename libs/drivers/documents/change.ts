import type { TableSchema } from '#connector';
import type { JsonObject } from '#json';
import { createStepFailure } from '../base/errors.ts';
import { buildGapDetails } from '../base/gap-details.ts';
import { MAX_STEP_BYTES, MAX_OUTPUT_ROWS, STEP_TOO_LARGE_MESSAGE } from '../base/limits.ts';
import { type Collection, splitIntoBatches } from './store.ts';
import type { DocumentChange, Edit, RowImage } from './change-format.ts';

const ROWS_PER_READ = 1000;

export function buildStepOutput(
  collection: Collection,
  { table, edits }: DocumentChange,
  rowCount = edits.length,
): JsonObject {
  const rows = edits
    .slice(0, MAX_OUTPUT_ROWS)
    .map(({ before, after }) => toRowObject(collection, table, after ?? before));
  return { rowCount, rows, ...(rowCount > MAX_OUTPUT_ROWS && { truncated: true }) };
}

/** Builds the details that an operator needs to repair `edits`. `current` is null if no row has the key. */
export function buildConflictDetails(
  collection: Collection,
  table: TableSchema,
  edits: readonly (Edit & { readonly current?: RowImage | null })[],
): JsonObject {
  const keySchema = { ...table, columns: table.columns.filter(({ name }) => table.key.includes(name)) };
  const rows = edits.slice(0, MAX_OUTPUT_ROWS).map(({ before, after, current }) => ({
    key: toRowObject(collection, keySchema, after ?? before),
    before: toRowObject(collection, table, before),
    written: toRowObject(collection, table, after),
    ...(current !== undefined && { current: toRowObject(collection, table, current) }),
  }));
  return buildGapDetails([{ table: table.sourceName, rowCount: edits.length, rows }]);
}

function toRowObject(collection: Collection, { columns }: TableSchema, image?: RowImage | null): JsonObject | null {
  if (!image) return null;
  const storedColumns = columns.filter(({ isGenerated }) => !isGenerated);
  return Object.fromEntries(storedColumns.map((column) => [column.name, collection.getValue(image, column)]));
}

/** Reads the rows `ids`. Throws a step failure if their before and after images together would exceed `MAX_STEP_BYTES`. */
export async function readImages(collection: Collection, ids: readonly string[]): Promise<Map<string, RowImage>> {
  const images = new Map<string, RowImage>();
  let totalLength = 0;
  for (const batch of splitIntoBatches(ids, ROWS_PER_READ)) {
    for (const [id, image] of await collection.readRows(batch)) {
      images.set(id, image);
      for (const [field, cell] of image) totalLength += field.length + cell.length;
    }
    if (2 * totalLength > MAX_STEP_BYTES) throw createStepFailure(STEP_TOO_LARGE_MESSAGE);
  }
  return images;
}
