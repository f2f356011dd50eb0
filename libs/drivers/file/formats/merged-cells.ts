import type { SheetRow, VerticalMerge } from './workbook.ts';

/**
 * Returns a function that copies the text or date of a merged cell into each non-empty row that the cell spans. It must
 * get the rows in order. A number stays in its first row only, so that a sum counts it once.
 */
export function createMergeFiller(merges: readonly VerticalMerge[]): (row: SheetRow) => SheetRow {
  const mergesByFirstRow = Map.groupBy(merges, ({ firstRow }) => firstRow);
  const activeMerges = new Map<number, { text: string; lastRow: number }>();
  return (row) => {
    if (row.cells.length === 0) return row;
    const cells = [...row.cells];
    for (const [columnIndex, { text, lastRow }] of activeMerges) {
      if (row.number > lastRow) activeMerges.delete(columnIndex);
      else cells[columnIndex] ??= text;
    }
    for (const { column, lastRow } of mergesByFirstRow.get(row.number) ?? []) {
      const text = cells[column];
      const isNumber = row.numericColumns.includes(column) && String(Number(text)) === text;
      if (text && !isNumber) activeMerges.set(column, { text, lastRow });
    }
    return { ...row, cells };
  };
}
