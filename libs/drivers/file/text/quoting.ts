import { createReadStream } from 'node:fs';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { CsvError, parse } from 'csv-parse';
import type { FileOptions } from '../options.ts';
import { createAmbiguousFileError } from '../errors.ts';
import { streamText } from './decode.ts';
import { buildParserOptions, DELIMITERS } from './dialect.ts';
import { getNonBlankCells, type NumberedRow } from './header.ts';

// The CSV parsers read one quoting style, that of RFC 4180. Text in another style is detected and rewritten here.

export type Quoting = NonNullable<FileOptions['quoting']>;

const SCAN_CHUNK_BYTES = 1 << 20;
/** Delimiters that are rare in text, so that many writers never quote a field. */
const UNQUOTED_DELIMITERS = ['\t', '|'];

/** Whether the file escapes quotes as `\"`: it is well formed with that escape, and malformed with `""`. */
export async function hasBackslashEscapes(path: string, { encoding, delimiter }: FileOptions): Promise<boolean> {
  if (!(await containsByte(path, '\\'))) return false;
  const isWellFormed = async (escape: string): Promise<boolean> => {
    const parser = parse({
      ...buildParserOptions(''),
      delimiter: delimiter ?? DELIMITERS,
      escape,
      relax_quotes: false,
    });
    try {
      await pipeline(
        streamText(path, encoding),
        parser,
        new Writable({ objectMode: true, write: (_, __, done) => done() }),
      );
      return true;
    } catch (error) {
      if (error instanceof CsvError) return false;
      throw error;
    }
  };
  for await (const text of alignToLines(streamText(path, encoding))) {
    if (text.includes('\\"')) return (await isWellFormed('\\')) && !(await isWellFormed('"'));
  }
  return false;
}

/**
 * Whether quotes are ordinary characters: some field has a quote that encloses nothing, and every line with such a
 * field is a complete row of `fieldCount` fields. A line of a quoted multi-line field is incomplete.
 */
export async function hasLiteralQuotes(
  path: string,
  { encoding }: FileOptions,
  delimiter: string,
  fieldCount: number,
): Promise<boolean> {
  if (fieldCount < 2 || !UNQUOTED_DELIMITERS.includes(delimiter) || !(await containsByte(path, '"'))) return false;
  // Matches a field that has a quote and is not a quoted field.
  const [separator, fieldCharacter] = [RegExp.escape(delimiter), `[^${delimiter}\\r\\n"]`];
  const quotedField = ` *"${fieldCharacter}*(?:""${fieldCharacter}*)*" *(?![^${delimiter}\\r\\n])`;
  const strayQuote = new RegExp(`(?:^|${separator})(?!${quotedField})${fieldCharacter}*"`, 'm');
  let hasStrayQuote = false;
  for await (const text of alignToLines(streamText(path, encoding))) {
    if (!text.includes('"') || !strayQuote.test(text)) continue;
    const strayLines = text.split(/[\r\n]/).filter((line) => strayQuote.test(line));
    if (strayLines.some((line) => line.split(delimiter).length !== fieldCount)) return false;
    hasStrayQuote ||= strayLines.length > 0;
  }
  return hasStrayQuote;
}

/**
 * Throws if a quoted field of `rows` encloses a whole line, and all `lines`, which are parsed without regard to quotes,
 * have the same number of fields. The field's quotes may then be two stray characters with rows between them.
 */
export function assertNoEnclosedRows(
  rows: readonly NumberedRow[],
  lines: readonly NumberedRow[],
  delimiter: string,
): void {
  const fieldCounts = new Set(
    lines.filter(({ cells }) => getNonBlankCells(cells).length > 0).map(({ cells }) => cells.length),
  );
  if (fieldCounts.size > 1) return;
  const enclosesLine = (cell: string): boolean =>
    cell
      .split('\n')
      .slice(1, -1)
      .some((line) => line.includes(delimiter));
  const row = rows.find(({ cells }) => getNonBlankCells(cells).some(enclosesLine));
  if (!row) return;
  const detail = `A quote in row ${row.number} encloses lines that each have the fields of a complete row.`;
  throw createAmbiguousFileError('quoting', detail, 'to "none" if they are rows, or to "double" if they are one value');
}

/** Rewrites text from the style `quoting` to RFC 4180. The style `none` needs the `delimiter`. */
export async function* toStandardQuoting(
  texts: AsyncIterable<string>,
  quoting: Quoting,
  delimiter: string,
): AsyncIterable<string> {
  if (quoting === 'double') return yield* texts;
  const field = new RegExp(`[^${RegExp.escape(delimiter)}\\r\\n]+`, 'g');
  const quoteField = (value: string): string => (value.includes('"') ? `"${value.replaceAll('"', '""')}"` : value);
  let isInQuotes = false;
  const unescapeToken = (token: string): string => {
    if (token === '"') isInQuotes = !isInQuotes;
    if (token === '"' || !isInQuotes) return token;
    return token === '\\"' ? '""' : '\\';
  };
  for await (const text of alignToLines(texts)) {
    yield quoting === 'none' ? text.replace(field, quoteField) : text.replace(/\\["\\]|"/g, unescapeToken);
  }
}

/** Yields chunks that end at a line end, so that no field or escape of one line spans two chunks. */
async function* alignToLines(texts: AsyncIterable<string>): AsyncIterable<string> {
  let partialLine = '';
  for await (const text of texts) {
    const end = Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
    if (end > 0) yield partialLine + text.slice(0, end);
    partialLine = end > 0 ? text.slice(end) : partialLine + text;
  }
  yield partialLine;
}

/** Rules out an ASCII character without decoding the file. */
async function containsByte(path: string, character: string): Promise<boolean> {
  for await (const bytes of createReadStream(path, { highWaterMark: SCAN_CHUNK_BYTES }) as AsyncIterable<Buffer>) {
    if (bytes.includes(character)) return true;
  }
  return false;
}
