import type { UpsertCommand } from '../base/commands.ts';
import { assertDistinctRows, listAssignments } from '../base/upsert.ts';
import { readImages } from './change.ts';
import type { DocumentChange, Edit, RowImage } from './change-format.ts';
import { getTableColumn } from './matching.ts';
import { type Collection, createWriteConflictError, isFieldEqual } from './store.ts';
import { planRowUpdate } from './write.ts';

/**
 * Plans an upsert from `inserts`, the edits that would insert its payload rows, and `matches`, the existing row that was
 * found for each. It reads those rows again, because they were found before they were locked.
 */
export async function planUpsert(
  collection: Collection,
  command: UpsertCommand,
  inserts: readonly Edit[],
  matches: readonly (RowImage | undefined)[],
): Promise<DocumentChange> {
  const { table, rows, conflictColumns } = command;
  const ids = matches.map((match) => match && collection.getRowId(match));
  assertDistinctRows(command, ids);
  const currentRows = await readImages(
    collection,
    ids.filter((id) => id !== undefined),
  );
  const edits = inserts.map((insert, index): Edit => {
    const [id, match] = [ids[index], matches[index]];
    if (id === undefined || !match) return insert;
    const before = currentRows.get(id);
    const fields = conflictColumns.map((name) => collection.getFieldName(match, getTableColumn(table, name)));
    if (!before || !fields.every((field) => isFieldEqual(collection, field, match, before)))
      throw createWriteConflictError();
    const set = listAssignments(command, rows[index]!);
    return {
      ...planRowUpdate(collection, table, { id, before }, set),
      set: set.map(({ column, operator }) => ({ column, operator })),
    };
  });
  return { table, edits, conflictColumns };
}
