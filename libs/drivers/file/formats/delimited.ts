import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { type Options, parse } from 'csv-parse';
import { quoteText } from '#connector';
import { FabricError } from '#errors';
import { buildReadCsvSql, listCellColumns, type Row, type Workspace } from '../convert/workspace.ts';
import { createUnreadableFileError, quoteExcerpt } from '../errors.ts';
import type { Cells, LayoutOptions, UploadedFile } from '../tables.ts';
import { createEncodingError, streamText } from '../text/decode.ts';
import { buildParserOptions, findDelimiter, type HeadRow, parseHeadRows } from '../text/dialect.ts';
import { writeGridCells } from '../text/grid.ts';
import { findHeader, getNonBlankCells, HEAD_ROWS } from '../text/header.ts';
import {
  assertNoEnclosedRows,
  hasBackslashEscapes,
  hasLiteralQuotes,
  type Quoting,
  toStandardQuoting,
} from '../text/quoting.ts';

const HEAD_LENGTH = 1 << 20;
const BATCH_ROWS = 1000;

interface Layout {
  readonly parserOptions: Options;
  readonly header: Row;
  /** The first rows below the header. */
  readonly firstRows: readonly Row[];
  /** The last row that is not data. */
  readonly lastPreambleRow: Pick<HeadRow, 'number' | 'end'>;
  readonly width: number;
}

/** Reads a CSV or TSV file. */
export async function readDelimited(workspace: Workspace, file: UploadedFile, options: LayoutOptions): Promise<Cells> {
  const { quoting, delimiter } = await detectDialect(file, options);
  const readText = (): AsyncIterable<string> =>
    toStandardQuoting(streamText(file.path, options.encoding), quoting, delimiter);
  const layout = detectLayout(await readHead(readText(), options), delimiter, options);
  const { parserOptions, lastPreambleRow, width } = layout;
  const bodyPath = await workspace.writeTempFile(skipBytes(lastPreambleRow.end, readText()));

  // DuckDB is many times faster than csv-parse, but accepts only well-formed text and gives poor error messages.
  const relation = buildReadCsvSql(
    bodyPath,
    listCellColumns(width),
    `delim = ${quoteText(parserOptions.delimiter as string)}`,
  );
  let cells: Cells | undefined;
  try {
    if (!parserOptions.ltrim) cells = await writeGridCells(workspace, layout, { relation, width }, options);
  } catch (error) {
    if (error instanceof FabricError) throw error;
  }
  cells ??= await writeGridCells(
    workspace,
    layout,
    await workspace.loadRows(parseBodyRows(bodyPath, layout, options), width),
    options,
  );
  return { ...cells, hasSemicolons: delimiter === ';', hasTabs: delimiter === '\t' };
}

async function detectDialect(
  { path, format }: UploadedFile,
  options: LayoutOptions,
): Promise<{ quoting: Quoting; delimiter: string }> {
  const { headerRow } = options;
  const explicitQuoting = options.quoting ?? (options.isLegacy ? 'double' : undefined);
  const quoting = explicitQuoting ?? ((await hasBackslashEscapes(path, options)) ? 'backslash' : 'double');
  // The style `none` cannot be rewritten before the delimiter is known.
  const texts = toStandardQuoting(streamText(path, options.encoding), quoting === 'none' ? 'double' : quoting, '');
  const head = await readHead(texts, options);
  const parseHead = (delimiter: string, text = head): HeadRow[] =>
    parseHeadRows(text, buildParserOptions(delimiter), (headerRow ?? 0) + HEAD_ROWS).slice((headerRow || 1) - 1);
  const parseWithoutQuotes = (delimiter: string): HeadRow[] => parseHead(delimiter, head.replaceAll('"', "'"));
  const delimiter =
    options.delimiter ??
    findDeclaredDelimiter(head) ??
    findDelimiter(quoting === 'none' ? parseWithoutQuotes : parseHead, format === 'Tsv' ? '\t' : ',');
  if (explicitQuoting || quoting === 'backslash') return { quoting, delimiter };

  const lines = parseWithoutQuotes(delimiter);
  const fieldCount = lines.find(({ cells }) => cells.length > 1)?.cells.length ?? 1;
  // A writer that quotes the header also quotes values.
  const hasQuotedHeader = /^"[^"]*"[\t|]/.test(head);
  const isUnquoted = !hasQuotedHeader && (await hasLiteralQuotes(path, options, delimiter, fieldCount));
  if (!isUnquoted) assertNoEnclosedRows(parseHead(delimiter), lines, delimiter);
  return { quoting: isUnquoted ? 'none' : quoting, delimiter };
}

/** Reads the line `sep=;`, with which a file names its delimiter for Excel. */
function findDeclaredDelimiter(head: string): string | undefined {
  return /^"?sep=(.)"?[\r\n]/i.exec(head)?.[1];
}

async function readHead(texts: AsyncIterable<string>, { encoding }: LayoutOptions): Promise<string> {
  let head = '';
  for await (const text of texts) {
    head += text;
    if (head.length > HEAD_LENGTH) break;
  }
  if (/^[^\r\n]*\0/.test(head)) throw createEncodingError(encoding ?? 'utf-8');
  return head;
}

function detectLayout(head: string, delimiter: string, options: LayoutOptions): Layout {
  const { headerRow } = options;
  const skippedRowCount = findDeclaredDelimiter(head) ? 1 : 0;
  const parseRows = (parserOptions: Options): HeadRow[] =>
    parseHeadRows(head, parserOptions, (headerRow ?? 0) + HEAD_ROWS);

  const [firstSplitRow, nextSplitRow] = parseRows(buildParserOptions(delimiter)).filter(
    ({ number, cells }) => number >= (headerRow ?? 0) && cells.length > 1,
  );
  // The first row alone may be a title with a comma in it.
  const isSpacedBelow = (nextSplitRow?.cells[1] || ' ').startsWith(' ');
  const isSpaced =
    delimiter !== '\t' && isSpacedBelow && !!firstSplitRow?.cells.slice(1).every((cell) => cell!.startsWith(' '));
  const parserOptions = buildParserOptions(delimiter, isSpaced);
  const rows = parseRows(parserOptions);
  const header = findHeader(rows.slice(skippedRowCount), headerRow);
  const widthRow =
    header.number > 0 ? header : rows.slice(skippedRowCount).find(({ cells }) => getNonBlankCells(cells).length > 0)!;
  const lastPreambleRow = rows[(header.number || skippedRowCount) - 1] ?? { number: 0, end: 0 };
  const firstRows = rows.slice(lastPreambleRow.number).map(({ cells }) => cells);
  return { parserOptions, header: header.cells, firstRows, lastPreambleRow, width: widthRow.cells.length };
}

async function* skipBytes(start: number, texts: AsyncIterable<string>): AsyncIterable<Buffer> {
  let position = 0;
  for await (const text of texts) {
    const bytes = Buffer.from(text);
    yield bytes.subarray(Math.max(start - position, 0));
    position += bytes.length;
  }
}

/** Parses the rows below the header. Rejects a row with the wrong field count, which is misaligned or truncated. */
async function* parseBodyRows(bodyPath: string, layout: Layout, options: LayoutOptions): AsyncIterable<Row[]> {
  const { parserOptions, header, lastPreambleRow, width } = layout;
  const { skipAfterHeader = 0, skipAtEnd = 0 } = options;
  const minFieldCount = header.findLastIndex((name) => name?.trim()) + 1 || width;
  let [number, count] = [lastPreambleRow.number, 0];
  let firstRaggedRow: { count: number; error: Error } | undefined;
  let batch: Row[] = [];
  try {
    for await (const cells of pipeline(createReadStream(bodyPath), parse(parserOptions), () => {}) as AsyncIterable<
      string[]
    >) {
      number++;
      if (getNonBlankCells(cells).length === 0) continue;
      if (cells.some(hasUnclosedQuote)) throw createUnclosedQuoteError(number);
      if (
        ++count > skipAfterHeader &&
        (cells.length < minFieldCount || getNonBlankCells(cells.slice(width)).length > 0)
      ) {
        firstRaggedRow ??= { count, error: createFieldCountError(number, cells, layout) };
      }
      if (firstRaggedRow && count - firstRaggedRow.count >= skipAtEnd) throw firstRaggedRow.error;
      batch.push(cells.slice(0, width).map((cell) => cell || null));
      if (batch.length < BATCH_ROWS) continue;
      yield batch;
      batch = [];
    }
  } catch (error) {
    if ((error as { code?: string }).code !== 'CSV_QUOTE_NOT_CLOSED') throw error;
    throw createUnclosedQuoteError(number + 1);
  }
  yield batch;
}

/** Whether `cell` starts with a stray quote and extends over several lines to the next quote. */
function hasUnclosedQuote(cell: string): boolean {
  return cell.startsWith('"') && /[\r\n]/.test(cell) && cell.split('"').length % 2 === 0;
}

function createUnclosedQuoteError(rowNumber: number): Error {
  return createUnreadableFileError(
    `A quote that opens near row ${rowNumber} is never closed.`,
    'The file may be truncated. If quotes are ordinary characters in it, set the option "quoting" to "none".',
  );
}

function createFieldCountError(number: number, cells: readonly string[], { parserOptions, width }: Layout): Error {
  return createUnreadableFileError(
    `Row ${number} has ${cells.length} field(s) where the table has ${width}: ${quoteExcerpt(cells.join(parserOptions.delimiter as string))}.`,
    'Quote any value that contains the delimiter. The options "delimiter", "headerRow" and "skipAtEnd" locate the table in the file.',
  );
}
