import type { Row } from '../convert/workspace.ts';
import { createAmbiguousFileError, quoteExcerpt } from '../errors.ts';
import type { LayoutOptions } from '../tables.ts';
import { isMissingValueMarker } from '../type-inference/missing-values.ts';
import { findUnit } from '../type-inference/units.ts';
import { getNonBlankCells, isValue } from './header.ts';

// Detects rows below the header that may not be data. A table of the legacy reader version gets only the checks that
// it passed when it was registered.

type Cell = Row[number];

const TOTAL_PATTERN =
  '(grand |sub-?)?(totals?|sum|summe|gesamt(summe|ergebnis)?|totaal|totale|total général|итого|合计|合計)';
const TOTAL_LABEL = new RegExp(`^${TOTAL_PATTERN}:?$`, 'i');
const QUALIFIED_TOTAL_LABEL = new RegExp(`^${TOTAL_PATTERN}[ :]|(^| )${TOTAL_PATTERN}:?$`, 'i');
const PLACEHOLDER_PATTERN = /^(n\/?a|null|none|nan|-?inf(inity)?|unknown|tbd|[-–—?]+|[#=].*)$/i;

/** Throws if the first row has no numbers, and has a word above a column of numbers. */
export function assertNoUnitsRow([firstRow, ...rest]: readonly Row[], options: LayoutOptions): void {
  if (!firstRow || rest.length === 0 || firstRow.some((cell) => isNumeric(cell, options))) return;
  const isNumericColumn = (index: number): boolean => {
    const cells = rest.map((row) => row[index]);
    if (options.isLegacy) return cells.every(isValue);
    const values = cells.filter((cell) => !isMissing(cell));
    // A note or a second extra row does not hide the units.
    return 2 * values.filter((cell) => isNumeric(cell, options)).length > values.length;
  };
  const unit = firstRow.find(
    (cell, index) => !isMissing(cell) && !PLACEHOLDER_PATTERN.test(cell!.trim()) && isNumericColumn(index),
  );
  if (!unit) return;
  const detail = `The row below the header has ${quoteExcerpt(unit)} above a column of numbers, so it may be a row of units or of names.`;
  throw createAmbiguousFileError('skipAfterHeader', detail, 'to 1 to leave it out, or to 0 if it is data');
}

/** Throws if the last row is a total, which would be counted twice, or a note, which would turn numbers into text. */
export function assertNoFooter([previousRow, lastRow]: readonly Row[], options: LayoutOptions): void {
  const [label, ...otherCells] = getNonBlankCells(lastRow!);
  if (label === undefined) return;
  const isTotal =
    isTotalRow(lastRow!, options) || (!options.isLegacy && isQualifiedTotalRow(lastRow!, previousRow!, options));
  const isNote =
    otherCells.length === 0 &&
    getNonBlankCells(previousRow!).length > 1 &&
    !isNumeric(label, options) &&
    (isTotalRow(previousRow!, options) || isNumeric(previousRow![lastRow!.indexOf(label)], options));
  if (!isTotal && !isNote) return;
  const detail = `The last row, ${quoteExcerpt(getNonBlankCells(lastRow!).join(', '))}, looks like ${isTotal ? 'totals' : 'a note'}.`;
  throw createAmbiguousFileError('skipAtEnd', detail, 'to the number of rows to leave out, or to 0 if it is data');
}

function isTotalRow(row: Row, options: LayoutOptions, labelPattern = TOTAL_LABEL): boolean {
  const [label = '', ...otherCells] = getNonBlankCells(row);
  const isAggregate = (cell: string): boolean =>
    isNumeric(cell, options) || cell[0] === '=' || (!options.isLegacy && isMissing(cell));
  return labelPattern.test(label.trim()) && otherCells.length > 0 && otherCells.every(isAggregate);
}

/** A label such as `Total sales` may also be a name, so it counts only in a row with fewer cells than `previousRow`. */
function isQualifiedTotalRow(row: Row, previousRow: Row, options: LayoutOptions): boolean {
  return (
    getNonBlankCells(row).length < getNonBlankCells(previousRow).length &&
    isTotalRow(row, options, QUALIFIED_TOTAL_LABEL)
  );
}

function isNumeric(cell: Cell, { isLegacy }: LayoutOptions): boolean {
  return isValue(cell) || (!isLegacy && findUnit(cell?.trim() ?? '') !== undefined);
}

function isMissing(cell: Cell): boolean {
  const text = cell?.trim();
  return !text || isMissingValueMarker(text);
}
