import { quoteText } from '#connector';
import { listCellColumns, type Row, type TextRows, type Workspace } from '../convert/workspace.ts';
import { normalizeColumnNames } from '../names.ts';
import type { Cells, LayoutOptions } from '../tables.ts';
import { assertNoFooter, assertNoUnitsRow } from './extra-rows.ts';
import { getNonBlankCells, isValue } from './header.ts';

const UNITS_SAMPLE_ROWS = 20;

interface GridHead {
  readonly header: Row;
  /** The first rows below the header. */
  readonly firstRows: readonly Row[];
}

/** Writes the rows below a header as a table, without empty rows and empty unnamed columns. */
export async function writeGridCells(
  workspace: Workspace,
  head: GridHead,
  { relation, width }: TextRows,
  options: LayoutOptions,
): Promise<Cells> {
  const { header } = head;
  const columns = listCellColumns(width);
  const isRepeatedHeader = options.isLegacy ? 'false' : buildRepeatedHeaderCondition(head, columns);
  const table = await workspace.writeTable(
    `FROM ${relation}
     WHERE if(${isRepeatedHeader}, false, if(c0 > '!', true, regexp_matches(concat(${columns.join(', ')}), '\\S')))`,
  );
  const { counts } = await workspace.queryOne<{ counts: string[] }>(
    `SELECT [count(*), ${columns.map((column) => `count(${column})`).join(', ')}] AS counts FROM ${table}`,
  );
  const [rowCount = 0, ...nonNullCounts] = counts.map(Number);
  const readRows = async (offset: number, limit: number): Promise<Row[]> => {
    const select = `FROM ${table} WHERE file_row_number >= ${offset} LIMIT ${limit}`;
    return (await workspace.query<Record<string, string | null>>(select)).map((row) => Object.values(row));
  };
  const { skipAfterHeader, skipAtEnd } = options;
  if (skipAfterHeader === undefined && header.length > 0)
    assertNoUnitsRow(await readRows(0, UNITS_SAMPLE_ROWS), options);
  if (skipAtEnd === undefined && rowCount > 1) assertNoFooter(await readRows(rowCount - 2, 2), options);

  const usedIndexes = columns.flatMap((_, index) => (header[index]?.trim() || nonNullCounts[index] ? [index] : []));
  const names = normalizeColumnNames(usedIndexes.map((index) => header[index]));
  const offset = skipAfterHeader ?? 0;
  const count = Math.max(rowCount - offset - (skipAtEnd ?? 0), 0);
  return {
    fields: usedIndexes.map((index, position) => ({ name: names[position]!, storedAs: columns[index]! })),
    range: count < rowCount ? { offset, count } : undefined,
  };
}

/**
 * Builds SQL that matches a copy of the header, as concatenated files and printed reports have. Such a row can be told
 * from data only if the table has a column of numbers or dates.
 */
function buildRepeatedHeaderCondition({ header, firstRows }: GridHead, columns: readonly string[]): string {
  const hasValues = firstRows.some((row) => row.some((cell, index) => isValue(cell) && !isValue(header[index])));
  if (getNonBlankCells(header).length < 2 || !hasValues) return 'false';
  return header.flatMap((name, index) => (name ? `${columns[index]} = ${quoteText(name)}` : [])).join(' AND ');
}
