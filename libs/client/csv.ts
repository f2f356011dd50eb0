import { isJsonNumber } from '#json';
import type { QueryResult } from './api-types.ts';
import type { Bytes } from './streams.ts';
import { type Json, stringifyJson } from './values.ts';

// A spreadsheet evaluates a cell that starts with one of these characters as a formula, unless an apostrophe precedes
// it.
const FORMULA_PREFIXES = '=+-@\t\r\n＝＋－＠';
const NEGATIVE_NUMBER = /^-\d+(\.\d+)?(e[+-]?\d+)?$/i;

const [LINE_FEED, QUOTE, COMMA] = [10, 34, 44];
const MAY_START_FORMULA = new Uint8Array(256);
for (const start of FORMULA_PREFIXES) MAY_START_FORMULA[new TextEncoder().encode(start)[0]!] = 1;
const APOSTROPHE = 39;
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** Formats a value for display. NULL becomes the empty string. */
export function textOfValue(value: Json | undefined): string {
  if (value === null || value === undefined) return '';
  return typeof value === 'object' && !isJsonNumber(value) ? stringifyJson(value) : String(value);
}

/**
 * Formats a result as CSV, with formulas escaped. With a tab as `delimiter`, the text can be pasted into a spreadsheet.
 */
export function toCsv({ columns, rows }: Pick<QueryResult, 'columns' | 'rows'>, delimiter: ',' | '\t' = ','): string {
  const lines = [columns.map(({ name }) => name), ...rows.map((row) => columns.map(({ name }) => row[name]))];
  return lines.map((values) => `${values.map((value) => formatCell(value, delimiter)).join(delimiter)}\n`).join('');
}

function formatCell(value: Json | undefined, delimiter: string): string {
  const unescapedText = textOfValue(value);
  const text = isFormula(unescapedText) ? `'${unescapedText}` : unescapedText;
  return value === '' || text.includes(delimiter) || /["\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function isFormula(text: string): boolean {
  return text !== '' && FORMULA_PREFIXES.includes(text[0]!) && !NEGATIVE_NUMBER.test(text);
}

/**
 * Escapes formulas in the server's CSV stream, as `toCsv` does for rows. Operates on bytes to keep up with the network.
 */
export async function* escapeFormulas(csv: Bytes): Bytes {
  let pendingChunks: Uint8Array[] = [];
  const cursor = { isQuoted: false };
  for await (const chunk of csv) {
    const end = findLastRecordEnd(chunk, cursor);
    if (end > 0) {
      yield prefixFormulas(concatBytes([...pendingChunks, chunk.subarray(0, end)]));
      pendingChunks = [];
    }
    pendingChunks.push(chunk.subarray(end));
  }
  yield prefixFormulas(concatBytes(pendingChunks));
}

/**
 * Returns the offset after the last record that ends in `chunk`, or 0 if none does. Updates `cursor` to the chunk's
 * end.
 */
function findLastRecordEnd(chunk: Uint8Array, cursor: { isQuoted: boolean }): number {
  for (let offset = chunk.indexOf(QUOTE); offset >= 0; offset = chunk.indexOf(QUOTE, offset + 1))
    cursor.isQuoted = !cursor.isQuoted;
  for (let offset = chunk.length - 1, { isQuoted } = cursor; offset >= 0; offset--) {
    if (chunk[offset] === QUOTE) isQuoted = !isQuoted;
    else if (chunk[offset] === LINE_FEED && !isQuoted) return offset + 1;
  }
  return 0;
}

/** Inserts an apostrophe before each formula. `records` must hold complete CSV records. */
function prefixFormulas(records: Uint8Array): Uint8Array {
  const formulaOffsets = findFormulaOffsets(records);
  if (formulaOffsets.length === 0) return records;
  const result = new Uint8Array(records.length + formulaOffsets.length).fill(APOSTROPHE);
  [0, ...formulaOffsets].forEach((start, index) =>
    result.set(records.subarray(start, formulaOffsets[index]), start + index),
  );
  return result;
}

/** Returns the offset of the first byte of each formula in `records`. */
function findFormulaOffsets(records: Uint8Array): number[] {
  const offsets: number[] = [];
  const { length } = records;
  for (let offset = 0; offset < length; offset++) {
    const start = records[offset] === QUOTE ? offset + 1 : offset;
    let isQuoted = false;
    for (; offset < length; offset++) {
      const byte = records[offset]!;
      if (byte > COMMA) continue;
      if (byte === QUOTE) isQuoted = !isQuoted;
      else if (!isQuoted && (byte === COMMA || byte === LINE_FEED)) break;
    }
    if (
      offset > start &&
      MAY_START_FORMULA[records[start]!] &&
      isFormula(decoder.decode(records.subarray(start, offset)))
    )
      offsets.push(start);
  }
  return offsets;
}

function concatBytes(parts: Uint8Array[]): Uint8Array {
  const result = new Uint8Array(parts.reduce((length, part) => length + part.length, 0));
  parts.reduce((offset, part) => (result.set(part, offset), offset + part.length), 0);
  return result;
}
