import { MASK } from '#connector';
import { type JsonObject, stringifyJson } from '#json';
import type { RowDifferenceDto } from '../api/dto/saga-tests.dto.ts';

/**
 * Keeps only the table and the names of the columns that differ. A procedure or a trigger can derive any column from a
 * sensitive value, so no value is safe to return.
 */
export function maskDifference({ key, before, after, ...names }: RowDifferenceDto): RowDifferenceDto {
  const isChanged = (column: string): boolean => stringifyJson([before?.[column]]) !== stringifyJson([after?.[column]]);
  const maskColumns = (columns: readonly string[]): JsonObject =>
    Object.fromEntries(columns.map((name) => [name, MASK]));
  const changedColumns = maskColumns(Object.keys({ ...before, ...after }).filter(isChanged));
  return {
    ...names,
    key: maskColumns(Object.keys(key)),
    before: before && changedColumns,
    after: after && changedColumns,
  };
}
