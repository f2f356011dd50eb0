import type { Row } from '../convert/workspace.ts';
import { createAmbiguousFileError, createUnreadableFileError, quoteExcerpt } from '../errors.ts';

/** A row of a text file or a sheet, with its 1-based row number. */
export interface NumberedRow {
  readonly number: number;
  readonly cells: Row;
}

/** The number of rows that header detection examines, in addition to those that `headerRow` skips. */
export const HEAD_ROWS = 200;

/** A metadata row above an exported table has a label and a value. */
const METADATA_ROW_WIDTH = 2;
const MAX_METADATA_ROWS = 20;

export function getNonBlankCells(cells: Row): string[] {
  return cells.filter((cell): cell is string => !!cell && cell.trim() !== '');
}

/** Whether `cell` looks like a number, a date, a time, a boolean or a formula error, and so is not a column name. */
export function isValue(cell: string | null | undefined): boolean {
  return /^(?:[-+−(.]?\d[\d\s.,:/'()TZ+-]*(?:e[+-]?\d+)?|true|false|#[a-z/0]+[!?]|#n\/a)$/i.test(cell?.trim() ?? '');
}

/** Returns the row that names the columns, below any titles. Without a header, returns row number 0 with no cells. */
export function findHeader(head: readonly NumberedRow[], headerRow: number | undefined): NumberedRow {
  const rows = head.filter(({ cells }) => getNonBlankCells(cells).length > 0);
  if (rows.length === 0) throw createUnreadableFileError('There are no rows to read.');
  if (headerRow === 0) return { number: 0, cells: [] };
  if (headerRow !== undefined) {
    const explicitHeader = rows.find(({ number }) => number === headerRow);
    if (!explicitHeader) throw createUnreadableFileError(`Row ${headerRow}, which "headerRow" names, is empty.`);
    return explicitHeader;
  }

  const header = guessHeader(rows);
  const isFirst = header === rows[0];
  if (isFirst && getNonBlankCells(header.cells).every(isValue)) return { number: 0, cells: [] };
  if (!hasOnlyNames(header) || (!isFirst && header === rows.at(-1))) throw createAmbiguousHeaderError(rows[0]!, header);
  return header;
}

/** Returns the first row with several cells, unless that row is a title or metadata above a wider table. */
function guessHeader(rows: readonly NumberedRow[]): NumberedRow {
  const numbers = new Set(rows.map(({ number }) => number));
  const [firstRow = rows[0]!, ...laterRows] = rows.filter((row) => countNonBlankCells(row) > 1);
  let maxWidth = countNonBlankCells(firstRow);
  let mayBeMetadata = maxWidth === METADATA_ROW_WIDTH;
  for (const [index, row] of laterRows.entries()) {
    const startsTable = mayBeMetadata && !numbers.has(row.number - 1) && hasValueBelow(row, laterRows[index + 1]);
    const isWider = countNonBlankCells(row) > maxWidth;
    const mayBeUnderTitle = index === 0 && isSplitTitle(firstRow) && !isSplitTitle(row);
    const isUnderTitle = mayBeUnderTitle && hasValueBelow(row, laterRows[1]);
    if (hasOnlyNames(row) && (startsTable || isUnderTitle) && isWider) return row;
    if (hasOnlyNames(row) && (startsTable || isWider || mayBeUnderTitle))
      throw createAmbiguousHeaderError(firstRow, row);
    maxWidth = Math.max(maxWidth, countNonBlankCells(row));
    mayBeMetadata &&=
      maxWidth === METADATA_ROW_WIDTH && index < MAX_METADATA_ROWS && !isValue(getNonBlankCells(row.cells)[0]);
  }
  return firstRow;
}

function hasValueBelow(row: NumberedRow, nextRow: NumberedRow | undefined): boolean {
  return nextRow?.number === row.number + 1 && nextRow.cells.some(isValue);
}

/** Whether the row looks like a title that was split at its commas: each later cell starts with a space. */
function isSplitTitle({ cells }: NumberedRow): boolean {
  return getNonBlankCells(cells)
    .slice(1)
    .every((cell) => cell.startsWith(' ') && !cell.endsWith(' '));
}

function countNonBlankCells({ cells }: NumberedRow): number {
  return getNonBlankCells(cells).length;
}

/** Whether every cell can be a column name. A year can, after the first column, as in `region, 2023, 2024`. */
function hasOnlyNames({ cells }: NumberedRow): boolean {
  return getNonBlankCells(cells).every(
    (cell, index) => !isValue(cell) || (index > 0 && /^\s*(19|20)\d\d\s*$/.test(cell)),
  );
}

function createAmbiguousHeaderError(...candidates: NumberedRow[]): Error {
  const rows = [...new Set(candidates)].map(
    ({ number, cells }) => `row ${number} is ${quoteExcerpt(getNonBlankCells(cells).join(', '))}`,
  );
  const detail = `It is not clear which row names the columns: ${rows.join(', and ')}.`;
  return createAmbiguousFileError('headerRow', detail, "to that row's number, or to 0 if there is none");
}
