import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '#errors';
import { readImages } from './change.ts';
import type { DocumentChange, Edit, RowImage } from './change-format.ts';
import { listChangedFields } from './compare.ts';
import { getTableColumn } from './matching.ts';
import { type Collection, type EditTarget, setCell } from './store.ts';
import type { UnrestoredRow } from './table-session.ts';

/** The pause before each read, because a service can serve reads from a replica that lags. */
const READ_DELAYS_MS = [0, 100, 500];

interface SentEdit {
  readonly planned: Edit;
  readonly stored: Edit;
}

/**
 * Reads back the rows that `reversal` wrote, and returns those that differ from it. `storedEdits` are the results of
 * its edits. A row that was inserted again gets one corrective update, because services apply defaults to new rows.
 */
export async function findUnrestoredRows(
  { collection, waitForLock }: EditTarget,
  reversal: DocumentChange,
  storedEdits: readonly Edit[],
): Promise<UnrestoredRow[]> {
  if (!collection.isService) return [];
  const sentEdits = reversal.edits.map((plannedEdit, index) => ({ planned: plannedEdit, stored: storedEdits[index]! }));
  const rekeyedRows = sentEdits
    .filter(({ planned, stored }) => planned.id !== stored.id)
    .map(({ planned, stored }) => ({ id: planned.id!, current: stored.after, reason: 'has another key' }));
  const pendingEdits = sentEdits.filter(({ planned, stored }) => planned.id === stored.id);
  let unrestoredRows: UnrestoredRow[] = [];
  for (const delayMs of READ_DELAYS_MS) {
    if (pendingEdits.length === 0) break;
    if (delayMs > 0) await sleep(delayMs);
    const ids = pendingEdits.map(({ planned }) => planned.id!);
    let currentRows: Map<string, RowImage>;
    try {
      currentRows = await readImages(collection, ids);
    } catch (error) {
      unrestoredRows = ids.map((id) => ({ id, reason: `could not be read back (${getErrorMessage(error)})` }));
      continue;
    }
    unrestoredRows = [];
    for (const sentEdit of pendingEdits.splice(0)) {
      const { id, before, after } = sentEdit.planned;
      const currentImage = currentRows.get(id!);
      const fields = after && currentImage ? listAlteredFields(collection, reversal, sentEdit, currentImage) : [];
      if (!after === !currentImage && fields.length === 0) continue;
      pendingEdits.push(sentEdit);
      const reason = !currentImage
        ? 'is missing'
        : !after
          ? 'still exists'
          : `has other values in ${fields.join(', ')}`;
      unrestoredRows.push({ id: id!, current: currentImage ?? null, reason });
      if (before || !currentImage || delayMs > 0) continue;
      const correctedImage = new Map(currentImage);
      for (const field of fields) setCell(correctedImage, field, after!.get(field));
      // The next read shows whether the correction worked.
      await waitForLock()
        .then(() => collection.applyEdit({ id, before: currentImage, after: correctedImage }, crypto.randomUUID()))
        .catch(() => undefined);
    }
  }
  return [...rekeyedRows, ...unrestoredRows];
}

/** Lists the fields that the edit wrote and whose value in `currentImage` is not the one written. */
function listAlteredFields(
  collection: Collection,
  { table, set }: DocumentChange,
  sentEdit: SentEdit,
  currentImage: RowImage,
): string[] {
  const { before, after } = sentEdit.planned;
  const alteredFields = listChangedFields(collection, table, after!, currentImage).filter(
    (field) => !collection.isMaintained?.(field),
  );
  if (alteredFields.length === 0) return [];
  if (!before) {
    // An unregistered field that the row did not have is a default that the service has added since.
    const registeredNames = new Set(table.columns.map(({ name }) => name.toLowerCase()));
    return alteredFields.filter((field) => after!.has(field) || registeredNames.has(field.toLowerCase()));
  }
  const writtenFields = new Set(listChangedFields(collection, table, before, after!));
  // Other clients can increment a counter before it is read back, so the response to the write confirms an increment.
  const unconfirmedFields = listChangedFields(collection, table, after!, sentEdit.stored.after!);
  for (const { column, operator } of set ?? []) {
    const field = collection.getFieldName(after!, getTableColumn(table, column));
    const isConfirmed = !unconfirmedFields.includes(field) && !sentEdit.stored.unconfirmedFields?.includes(field);
    if (operator === 'increment' && isConfirmed) writtenFields.delete(field);
  }
  return alteredFields.filter((field) => writtenFields.has(field));
}
