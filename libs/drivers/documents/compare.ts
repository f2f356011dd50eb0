import type { Column, TableSchema } from '#connector';
import { type Collection, listDifferingFields } from './store.ts';
import type { RowImage } from './change-format.ts';
import { compareValues, isNumeric, toComparable } from './values.ts';

/**
 * Lists the fields whose values differ. Numbers and times are compared by their column's type, so a migration that
 * only changes their representation, such as "9.00" to "9.0000", is not a difference.
 */
export function listChangedFields(
  collection: Collection,
  table: TableSchema,
  left: RowImage,
  right: RowImage,
): string[] {
  const changedFields = new Set(listDifferingFields(collection, left, right));
  if (changedFields.size === 0) return [];
  for (const column of table.columns.filter(hasSeveralRepresentations)) {
    const field = collection.getFieldName(left, column);
    if (!changedFields.has(field)) continue;
    const [leftValue, rightValue] = [left, right].map((image) => {
      const value = collection.getValue(image, column);
      return value === null ? undefined : toComparable(value, column);
    });
    if (leftValue === undefined || rightValue === undefined) continue;
    if (compareValues(leftValue, rightValue) === 0) changedFields.delete(field);
  }
  return [...changedFields];
}

function hasSeveralRepresentations(column: Column): boolean {
  // A path such as `address.floor` has no field of its own.
  return !column.name.includes('.') && (isNumeric(column) || column.type === 'DateTime' || column.type === 'Time');
}
