import { CsvError, type Options, parse } from 'csv-parse/sync';
import { createAmbiguousFileError } from '../errors.ts';
import { getNonBlankCells, isValue, type NumberedRow } from './header.ts';

export const DELIMITERS = [',', ';', '\t', '|'];

export interface HeadRow extends NumberedRow {
  /** The UTF-8 byte offset of the end of this row. */
  readonly end: number;
}

export function buildParserOptions(delimiter: string, ltrim = false): Options {
  return { delimiter, ltrim, record_delimiter: ['\r\n', '\n', '\r'], relax_column_count: true, relax_quotes: true };
}

/** Parses up to `maxRows` rows of `head`, which may end in the middle of a row. */
export function parseHeadRows(head: string, parserOptions: Options, maxRows: number): HeadRow[] {
  const rows: HeadRow[] = [];
  try {
    parse(head, {
      ...parserOptions,
      to: maxRows,
      on_record(cells, { bytes }) {
        rows.push({ number: rows.length + 1, cells, end: bytes });
        return cells;
      },
    });
  } catch (error) {
    // An error that is not caused by the truncation of `head` is reported when the whole file is parsed.
    if (!(error instanceof CsvError) || rows.length === 0) throw error;
  }
  return rows;
}

/** Returns the delimiter that splits the most rows into the same number of fields. */
export function findDelimiter(
  parseRows: (delimiter: string) => readonly NumberedRow[],
  defaultDelimiter: string,
): string {
  const candidates = DELIMITERS.map((delimiter) => {
    const rows = parseRows(delimiter).filter(({ cells }) => getNonBlankCells(cells).length > 0);
    return { delimiter, rows, uniformRowCount: countUniformRows(rows) };
  }).sort((a, b) => b.uniformRowCount - a.uniformRowCount);
  const [bestCandidate, secondBestCandidate] = [candidates[0]!, candidates[1]!];
  if (bestCandidate.uniformRowCount === 0)
    return candidates.find(({ rows }) => (rows[0]?.cells.length ?? 0) > 1)?.delimiter ?? defaultDelimiter;

  const name = JSON.stringify(bestCandidate.delimiter);
  if (bestCandidate.uniformRowCount === secondBestCandidate.uniformRowCount) {
    if (
      defaultDelimiter === '\t' &&
      [bestCandidate.delimiter, secondBestCandidate.delimiter].includes(defaultDelimiter)
    )
      return defaultDelimiter;
    const detail = `Both ${name} and ${JSON.stringify(secondBestCandidate.delimiter)} could be the delimiter.`;
    throw createAmbiguousFileError('delimiter', detail, 'to one of them');
  }
  if (mayBeOneColumn(bestCandidate.rows, bestCandidate.delimiter === defaultDelimiter)) {
    const detail = `This may be one column whose values hold ${name}, or several columns below a title.`;
    throw createAmbiguousFileError('delimiter', detail, `to ${name} for several, or to another character for one`);
  }
  return bestCandidate.delimiter;
}

/**
 * Counts the rows with the most common field count. Returns 0 unless they are a majority, counted from the first row
 * with several fields.
 */
function countUniformRows(rows: readonly NumberedRow[]): number {
  const start = rows.findIndex(({ cells }) => cells.length > 1);
  const rowCountsByWidth = new Map<number, number>();
  for (const { cells } of rows) {
    if (cells.length > 1) rowCountsByWidth.set(cells.length, (rowCountsByWidth.get(cells.length) ?? 0) + 1);
  }
  const maxRowCount = Math.max(0, ...rowCountsByWidth.values());
  return 2 * maxRowCount > rows.length - start ? maxRowCount : 0;
}

function mayBeOneColumn([firstRow, ...rest]: readonly NumberedRow[], isDefaultDelimiter: boolean): boolean {
  if (firstRow!.cells.length > 1 || rest[0]?.number !== firstRow!.number + 1) return false;
  const cells = rest.flatMap((row) => getNonBlankCells(row.cells));
  return cells.every(isValue) || (!isDefaultDelimiter && !cells.some(isValue));
}
