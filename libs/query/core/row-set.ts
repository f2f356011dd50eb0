import type { ColumnType } from '#connector';
import type { CsvTable } from './csv-table.ts';

/** The row index of the missing side in a row of a left join. */
export const NO_ROW = -1;

/** Rows by reference: the row at a position joins the row `rowIndexes[position]` of each scan's `table`. */
export type RowSet = readonly { readonly table: CsvTable; readonly rowIndexes: readonly number[] }[];

/** The location of a column in a `RowSet`. */
export interface RowField {
  readonly scanIndex: number;
  readonly columnIndex: number;
  readonly type: ColumnType;
}
/** By column id. */
export type RowFields = ReadonlyMap<number, RowField>;

export function createRowSet(table: CsvTable): RowSet {
  return [{ table, rowIndexes: listIndexes(table.rowCount) }];
}

export function countRows(rows: RowSet): number {
  return rows[0]!.rowIndexes.length;
}

export function listPositions(rows: RowSet): number[] {
  return listIndexes(countRows(rows));
}

export function readField(rows: RowSet, position: number, { scanIndex, columnIndex }: RowField): string | null {
  const { table, rowIndexes } = rows[scanIndex]!;
  const rowIndex = rowIndexes[position]!;
  return rowIndex === NO_ROW ? null : table.readValue(rowIndex, columnIndex);
}

/** Returns the rows at `positions`. The position `NO_ROW` gives a row of NULLs. */
export function pickRows(rows: RowSet, positions: readonly number[]): RowSet {
  return rows.map(({ table, rowIndexes }) => ({
    table,
    rowIndexes: positions.map((position) => (position === NO_ROW ? NO_ROW : rowIndexes[position]!)),
  }));
}

/** Returns the length of `rows` as CSV. */
export function measureCsvLength(rows: RowSet): number {
  let length = 0;
  for (const { table, rowIndexes } of rows)
    for (const rowIndex of rowIndexes) length += rowIndex === NO_ROW ? 1 : table.getRowLength(rowIndex);
  return length;
}

function listIndexes(count: number): number[] {
  // `Array.from` takes ten times as long.
  const indexes = [];
  for (let index = 0; index < count; index++) indexes.push(index);
  return indexes;
}
