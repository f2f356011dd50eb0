import { findByName, type TableSchema } from '#connector';
import { areJsonCellsEqual } from '../documents/json-cells.ts';
import { setCell } from '../documents/store.ts';
import type { Edit, RowImage } from '../documents/change-format.ts';

// What a service's responses show about the values that it stores.

/** Cells such as `"********"`. */
const FULL_MASK = /^"[*•]{4,}"$/;
/** Also cells such as `"**** **** 1234"` and `"a***@example.com"`. */
const PARTIAL_MASK = /^"[^*•\s]{0,12}[*•]{3}[*• -]*[^*•\s]{0,32}"$/;
const METADATA_NAME =
  /^[_@]?(?:(?:date|last)?_?(?:created|updated|modified)(?:_?(?:at|on|date|time))?|(?:create|update)_?time|(?:odata\.)?etag)$|^_(?:rev|ts)$/i;
const COUNTER_NAME = /^_*(?:(?:lock|row)?_?version|revision|v)$/i;

/** Returns whether `field` has a conventional name for a timestamp, an entity tag or a revision counter. */
export function isConventionallyMaintained(field: string, { columns }: TableSchema): boolean {
  if (METADATA_NAME.test(field)) return true;
  return COUNTER_NAME.test(field) && ['int', 'long', undefined].includes(findByName(columns, field)?.type);
}

/**
 * Returns `edit` as the service stored it. `response` is the row in the response to `patch`, and can be partial or
 * absent. `readRow` is called only if it lacks a patched field.
 */
export async function resolveStoredUpdate(
  edit: Edit,
  patch: RowImage,
  response: RowImage | undefined,
  readRow: () => Promise<RowImage | undefined>,
): Promise<Edit> {
  const before = edit.before!;
  const after = new Map([...edit.after!, ...(response ?? [])]);
  const missingFields = [...patch.keys()].filter((field) => !response?.has(field) && patch.get(field) !== 'null');
  const currentRow = missingFields.length > 0 ? await readRow() : undefined;
  // An unchanged value can be a stale read, a write-only field or a rejected value.
  const unconfirmedFields = missingFields.filter(
    (field) => !currentRow || areJsonCellsEqual(currentRow.get(field), before.get(field)),
  );
  for (const field of missingFields)
    if (!unconfirmedFields.includes(field)) setCell(after, field, currentRow!.get(field));
  const maskedFields = [...patch]
    .filter(
      ([field, cell]) =>
        PARTIAL_MASK.test(before.get(field) ?? '') && (cell === 'null' || !areJsonCellsEqual(cell, after.get(field))),
    )
    .map(([field]) => field);
  return {
    ...edit,
    after,
    ...(unconfirmedFields.length > 0 && { unconfirmedFields }),
    ...(maskedFields.length > 0 && { maskedFields }),
  };
}

/** Returns the delete `edit` with its masked fields listed. */
export function resolveStoredDelete(edit: Edit): Edit {
  const maskedFields = [...edit.before!].filter(([, cell]) => PARTIAL_MASK.test(cell)).map(([field]) => field);
  return maskedFields.length > 0 ? { ...edit, maskedFields } : edit;
}

/** Returns a field that `edit` overwrites or deletes, and whose current value the service hides behind a mask. */
export function findFullyMaskedField({ before, after }: Edit): string | undefined {
  return [...(before ?? [])].find(([field, cell]) => after?.get(field) !== cell && FULL_MASK.test(cell))?.[0];
}
