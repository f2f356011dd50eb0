import type { RowRange } from './writer.ts';

/** The maximum number of rows in a step's output. */
export const MAX_OUTPUT_ROWS = 10_000;

/** Returns the end of an error message, such as "0 rows; expectRows.min is 1.", if `rowCount` is outside the range. */
export function describeRowCountViolation(rowCount: number, { min, max = Infinity }: RowRange): string | undefined {
  if (rowCount >= min && rowCount <= max) return undefined;
  const bound = rowCount < min ? `expectRows.min is ${min}` : `expectRows.max is ${max}`;
  return `${rowCount} ${rowCount === 1 ? 'row' : 'rows'}; ${bound}.`;
}
