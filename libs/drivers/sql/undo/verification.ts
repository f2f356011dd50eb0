// Reads back what an undo wrote, since triggers, rules and a column's current type can alter it.
import { isJsonNumber, type Json } from '#json';
import { isCurrentTime, isReversedIncrement } from '../cell-values.ts';
import type { RowComparison } from '../database.ts';
import { isModificationTimeName } from '../side-effects/timestamps.ts';
import { canSetCurrentTime } from '../side-effects/trigger-analysis.ts';
import { type TableChange, type RowImage, projectRows } from '../receipt-content.ts';
import type { ConflictingRow } from './conflict.ts';
import { type Cell, isCellChanged, listCells, type UndoTarget } from './target.ts';

/** A row that differs from what the undo intended to store. `current` is the image that the undo would commit. */
export interface MismatchedRow extends ConflictingRow {
  readonly columns: readonly string[];
}

/** Allows for the rounding of a 32-bit float that is much larger than its increment. */
const FLOAT_TOLERANCE = 1e-2;
const MAX_KEYLESS_ROWS = 1_000_000;

/** Verifies the undo of one change. `beforeUndo` holds the rows as `checkPreconditions` found them. */
export class UndoVerifier {
  private readonly restoredChange: TableChange;
  private readonly cells: readonly Cell[];
  private readonly imagesBeforeUndo: ReadonlyMap<number, RowImage>;
  /** The rows as they were before the correction, which is an update and fires triggers of its own. */
  private imagesBeforeCorrection?: ReadonlyMap<number, RowImage>;

  constructor(
    private readonly target: UndoTarget,
    private readonly beforeUndo: RowComparison,
  ) {
    const { change } = target;
    this.restoredChange = { ...change, rows: change.before ?? change.rows };
    this.cells = listCells(target, change.set ?? change.columns);
    this.imagesBeforeUndo = new Map(beforeUndo.differences.map(({ row, current }) => [row, current]));
  }

  /** Writes restored rows again if an insert trigger treated them as new, and so changed a timestamp or counter. */
  async correctRows(): Promise<void> {
    const { transaction, table, change, decode } = this.target;
    if (change.kind !== 'delete' || change.key.length === 0) return;
    const { matchCounts, differences } = await table.compareRows(change);
    const columns = this.cells.filter((cell) => differences.some((row) => isCellChanged(row, cell, decode)));
    if (columns.length === 0 || matchCounts.some((count) => count > 1)) return;
    this.imagesBeforeCorrection = new Map(differences.map(({ row, current }) => [row, current]));
    await transaction.runInSavepoint(async () => {
      const rows = differences.map(({ expected }) => expected);
      const storedImages = await table.overwriteColumns(
        { ...change, rows },
        columns.map(({ name }) => name),
      );
      return rows.some((expected, rowIndex) =>
        columns.some(
          (cell) =>
            isCellChanged(differences[rowIndex]!, cell, decode) &&
            !isCellChanged({ expected, current: storedImages.get(rowIndex) ?? [] }, cell, decode),
        ),
      );
    });
  }

  async findMismatches(): Promise<MismatchedRow[]> {
    const { table, change, decode } = this.target;
    if (change.set?.length === 0 || (change.kind === 'insert' && !table.hasTriggers)) return [];
    if (change.key.length === 0) return this.findKeylessMismatches();
    const { matchCounts, differences } = await table.compareRows(this.restoredChange);
    if (change.kind === 'insert')
      return matchCounts.flatMap((count, rowIndex) => (count > 0 ? [{ row: rowIndex, columns: [] }] : []));

    const timeColumns = differences.length > 0 ? await this.listTimeColumns() : [];
    const differencesByRow = new Map(differences.map((difference) => [difference.row, difference]));
    return matchCounts.flatMap((count, rowIndex): MismatchedRow[] => {
      // Only a forced undo continues when the row is missing, and it skips that row.
      if (this.beforeUndo.matchCounts[rowIndex] === 0 && change.kind === 'update') return [];
      if (count === 0) return [{ row: rowIndex, current: null, columns: [] }];
      const savedImage = this.restoredChange.rows[rowIndex]!;
      const difference = differencesByRow.get(rowIndex) ?? { expected: savedImage, current: savedImage };
      const cells = this.cells.filter((cell) =>
        this.isIncrementedByOthers(rowIndex, cell)
          ? !this.isIncrementReversed(rowIndex, cell, difference.current)
          : isCellChanged(difference, cell, decode) &&
            !this.isMaintained(rowIndex, cell, difference.current, timeColumns),
      );
      return cells.length > 0
        ? [{ row: rowIndex, current: difference.current, columns: cells.map(({ name }) => name) }]
        : [];
    });
  }

  /** Lists the columns in which a recent timestamp can be database-maintained, and not one that a trigger preserved. */
  private async listTimeColumns(): Promise<readonly Cell[]> {
    const { transaction, change } = this.target;
    // The restored rows of another table can fire triggers that set a timestamp here.
    if (change.kind === 'delete') return this.cells;
    const catalog = transaction.triggerCatalog;
    const triggers = (await catalog.openTable(change.table))?.triggers ?? [];
    return this.cells.filter(
      ({ name }) =>
        isModificationTimeName(name) ||
        triggers.some((trigger) => canSetCurrentTime(trigger, name, catalog.hasBackslashEscapes)),
    );
  }

  private isIncrementedByOthers(rowIndex: number, cell: Cell): boolean {
    const { change, decode } = this.target;
    const currentImage = this.imagesBeforeUndo.get(rowIndex);
    if (!currentImage || !change.incremented?.includes(cell.name)) return false;
    return isCellChanged({ expected: change.rows[rowIndex]!, current: currentImage }, cell, decode);
  }

  private isIncrementReversed(rowIndex: number, cell: Cell, storedImage: RowImage): boolean {
    const { change, table } = this.target;
    const images = [change.before![rowIndex], change.rows[rowIndex], this.imagesBeforeUndo.get(rowIndex), storedImage];
    const [originalValue, writtenValue, currentValue, finalValue] = images.map((image) => this.decodeCell(image, cell));
    // The database computed the difference, and without a trigger nothing has altered it.
    if (!table.hasTriggers || ![originalValue, writtenValue, currentValue].every((value) => isJsonNumber(value)))
      return true;
    return isReversedIncrement(
      originalValue,
      writtenValue,
      currentValue,
      finalValue,
      cell.isFloat ? FLOAT_TOLERANCE : 0,
    );
  }

  /** Whether the database keeps the column as a timestamp, or as a version number that each update raises by one. */
  private isMaintained(rowIndex: number, cell: Cell, storedImage: RowImage, timeColumns: readonly Cell[]): boolean {
    const { change } = this.target;
    if (cell.isAutoUpdated || (timeColumns.includes(cell) && isCurrentTime(this.decodeCell(storedImage, cell))))
      return true;
    const isIncrementedByOne = (from?: RowImage, to?: RowImage): boolean => {
      const [before, after] = [this.decodeCell(from, cell), this.decodeCell(to, cell)];
      return typeof before === 'number' && after === before + 1;
    };
    if (change.kind === 'update') {
      const beforeUndo = this.imagesBeforeUndo.get(rowIndex) ?? change.rows[rowIndex];
      return (
        isIncrementedByOne(change.before![rowIndex], change.rows[rowIndex]) &&
        isIncrementedByOne(beforeUndo, storedImage)
      );
    }
    const beforeCorrection = this.imagesBeforeCorrection?.get(rowIndex);
    return (
      beforeCorrection?.[cell.index] === change.rows[rowIndex]![cell.index] &&
      isIncrementedByOne(beforeCorrection, storedImage)
    );
  }

  /**
   * Finds the mismatches in a table without a key. Rows are selected by their integer columns, and compared as a
   * multiset.
   */
  private async findKeylessMismatches(): Promise<MismatchedRow[]> {
    const { transaction, change, table } = this.target;
    const observedTable = table.hasTriggers ? await transaction.triggerCatalog.openTable(change.table) : undefined;
    const conditions = this.cells.flatMap((cell) => {
      const value = [...new Set(change.rows.map((image) => this.decodeCell(image, cell)))];
      return value.every(Number.isSafeInteger) ? [{ column: cell.name, operator: 'in' as const, value }] : [];
    });
    const lockedRows = await observedTable?.lockRows(conditions, MAX_KEYLESS_ROWS);
    if (!observedTable || !lockedRows) return [];
    const images = projectRows(
      lockedRows,
      observedTable.columns.map(({ name }) => name),
      change.columns,
    );
    const cells = this.cells.filter((cell) => !images.some((image) => isCurrentTime(this.decodeCell(image, cell))));
    const toText = (image: RowImage): string => JSON.stringify(cells.map(({ index }) => image[index]));
    const unmatchedImages = Map.groupBy(images, toText);
    return change.rows.flatMap((image, rowIndex) =>
      unmatchedImages.get(toText(image))?.pop() ? [] : [{ row: rowIndex, columns: [] }],
    );
  }

  private decodeCell(image: RowImage | undefined, { index, codec }: Cell): Json {
    return this.target.decode(image?.[index] ?? null, codec);
  }
}
