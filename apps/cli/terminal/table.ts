import measureWidth from 'fast-string-truncated-width';
import { ExactNumber, type Json, textOfValue } from '#client';
import { countDecimals, padDecimals } from '#client/formatting';
import { applyStyle, escapeLine, type Style } from './text.ts';

/** `null` is printed as NULL, and `undefined` as a blank. */
export type Cell = Json | undefined;

export interface Table {
  readonly headings: readonly string[];
  readonly rows: readonly (readonly Cell[])[];
}

const COLUMN_SEPARATOR = '  ';
/** The length of a UUID, so that an id is never truncated and can always be copied. */
const MIN_TRUNCATED_WIDTH = 36;
const STYLE_BY_STATUS: Record<string, Style> = {
  succeeded: 'green',
  failed: 'red',
  needs_attention: 'red',
  unknown: 'yellow',
  compensated: 'yellow',
  compensated_with_gaps: 'yellow',
  running: 'cyan',
  compensating: 'cyan',
  waiting: 'cyan',
};

function getStatusStyle(status: string): Style {
  return Object.hasOwn(STYLE_BY_STATUS, status) ? STYLE_BY_STATUS[status]! : 'dim';
}

/**
 * Lays out a table in columns, truncating long text to fit `maxWidth`. `fits` is false if the table is still too wide.
 */
export function formatTable({ headings, rows }: Table, maxWidth: number): { lines: string[]; fits: boolean } {
  const columns = headings.map((heading, index) => {
    const isNumeric = rows.some((row) => isNumber(row[index])) && rows.every((row) => isNumber(row[index] ?? 0));
    const values = rows.map((row) => formatCell(row[index]));
    const decimalCount = isNumeric ? values.reduce((max, value) => Math.max(max, countDecimals(value)), 0) : 0;
    const texts = [escapeLine(heading), ...values.map((value) => padDecimals(value, decimalCount))];
    const cells = texts.map((text) => ({ text, width: measureWidth(text).width }));
    const width = cells.reduce((max, cell) => Math.max(max, cell.width), 0);
    return { cells, isNumeric, width, isStatus: heading === 'STATUS' };
  });
  const computeWidths = (maxColumnWidth: number): number[] =>
    columns.map(({ width, isNumeric }) => (isNumeric ? width : Math.min(width, maxColumnWidth)));
  const fitsWithin = (maxColumnWidth: number): boolean =>
    computeWidths(maxColumnWidth).reduce((sum, width) => sum + COLUMN_SEPARATOR.length + width) <= maxWidth;
  let maxColumnWidth = maxWidth;
  while (maxColumnWidth > MIN_TRUNCATED_WIDTH && !fitsWithin(maxColumnWidth)) maxColumnWidth--;
  const widths = computeWidths(maxColumnWidth);

  const lines = [headings, ...rows].map((row, lineIndex) =>
    columns
      .map(({ cells, isNumeric, isStatus }, index) => {
        const cell = cells[lineIndex]!;
        const { text, width } = cell.width > widths[index]! ? truncateText(cell.text, widths[index]!) : cell;
        const style =
          lineIndex === 0 ? 'bold' : row[index] === null ? 'dim' : isStatus ? getStatusStyle(text) : undefined;
        const styledText = applyStyle(style, text);
        const padding = ' '.repeat(Math.max(0, widths[index]! - width));
        return isNumeric ? padding + styledText : styledText + padding;
      })
      .join(COLUMN_SEPARATOR)
      .trimEnd(),
  );
  return { lines, fits: fitsWithin(maxColumnWidth) };
}

/** Formats `fields` as one `name  value` line each, without truncation. */
export function formatRecord(fields: readonly (readonly [string, Cell])[]): string[] {
  const definedFields = fields.flatMap(([name, cell]) =>
    cell === undefined ? [] : [{ name: escapeLine(name), cell }],
  );
  const nameWidth = Math.max(...definedFields.map(({ name }) => measureWidth(name).width));
  return definedFields.map(
    ({ name, cell }) =>
      `${applyStyle('dim', name)}${' '.repeat(nameWidth - measureWidth(name).width)}${COLUMN_SEPARATOR}${formatCell(cell)}`,
  );
}

function truncateText(text: string, limit: number): { text: string; width: number } {
  const { width, index } = measureWidth(text, { limit, ellipsis: '…' });
  return { text: `${text.slice(0, index)}…`, width: width + 1 };
}

function formatCell(cell: Cell): string {
  return cell === null ? 'NULL' : escapeLine(textOfValue(cell));
}

function isNumber(cell: Cell): boolean {
  return typeof cell === 'number' || cell instanceof ExactNumber;
}
