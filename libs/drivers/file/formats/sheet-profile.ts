import type { Row } from '../convert/workspace.ts';
import type { Field, LayoutOptions } from '../tables.ts';
import type { Formula, SheetRow } from './workbook.ts';

interface CellPosition {
  /** The row number in the sheet. */
  readonly rowNumber: number;
  /** The index among the non-empty rows below the header. */
  readonly rowIndex: number;
}

/** Records how the cells of each column are stored, which their text does not show. */
export class SheetProfile {
  /** By column, whether a stored number has a fraction. Undefined for a column with no stored number. */
  private readonly hasFractions: (boolean | undefined)[] = [];
  /** For each kind of formula result, its first cell in each column. */
  private readonly firstFormulas: Record<Formula['result'], Map<number, CellPosition>> = {
    calculated: new Map(),
    missing: new Map(),
    placeholder: new Map(),
  };
  private rowCount = 0;

  constructor(private readonly options: LayoutOptions) {}

  /** Records a row below the header, and returns its cells. */
  addRow({ number, cells, numericColumns, formulas }: SheetRow): Row {
    if (cells.length === 0) return cells;
    const rowIndex = this.rowCount++;
    for (const columnIndex of numericColumns) {
      this.hasFractions[columnIndex] ||= cells[columnIndex]!.includes('.');
    }
    if (rowIndex < (this.options.skipAfterHeader ?? 0)) return cells;
    for (const { column, result } of formulas) {
      this.firstFormulas[result].getOrInsert(column, { rowNumber: number, rowIndex });
    }
    return cells;
  }

  describeField(field: Field): Field {
    const columnIndex = Number(field.storedAs.slice(1));
    return {
      ...field,
      hasFractions: this.hasFractions[columnIndex],
      hasOnlyTextCells: this.hasFractions[columnIndex] === undefined,
      uncalculatedCell: this.options.isLegacy ? undefined : this.findUncalculatedCell(columnIndex),
    };
  }

  private findUncalculatedCell(columnIndex: number): string | undefined {
    const { calculated, missing, placeholder } = this.firstFormulas;
    // A writer that calculated one formula calculated them all, so its zeros are results.
    const cell = missing.get(columnIndex) ?? (calculated.size === 0 ? placeholder.get(columnIndex) : undefined);
    const isDataRow = cell && cell.rowIndex < this.rowCount - (this.options.skipAtEnd ?? 0);
    return isDataRow ? `${formatColumnLetters(columnIndex)}${cell.rowNumber}` : undefined;
  }
}

function formatColumnLetters(index: number): string {
  return index < 0 ? '' : formatColumnLetters(Math.floor(index / 26) - 1) + String.fromCharCode(65 + (index % 26));
}
