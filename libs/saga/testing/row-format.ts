import { parse } from 'csv-parse/sync';
import type { Column, KeyedDocument } from '#connector';
import { isJsonObject, type Json, type JsonObject, parseJson, parseJsonNumber, stringifyJson } from '#json';

/** How a snapshot stores the rows of one table as CSV, with the key first. */
export interface RowFormat {
  readonly keyFieldCount: number;
  decodeRow(csv: Buffer): KeyedDocument;
}

const JSON_NUMBER_PATTERN = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i;
const BOOLEANS = new Map([
  ['t', true],
  ['1', true],
  ['f', false],
  ['0', false],
]);

/** Two fields of JSON: the key, and all fields. */
export const DOCUMENT_FORMAT: RowFormat = {
  keyFieldCount: 1,
  decodeRow(csv) {
    const [key, fields] = parseCsvRow(csv).map((text) => parseJson(text!) as JsonObject);
    return { key: key!, fields: fields! };
  },
};

export function encodeDocuments(documents: readonly KeyedDocument[]): Buffer {
  const encodeField = (value: JsonObject): string => `"${stringifyJson(sortKeys(value)).replaceAll('"', '""')}"`;
  return Buffer.from(documents.map(({ key, fields }) => `${encodeField(key)},${encodeField(fields)}\n`).join(''));
}

/** Returns the format of the CSV that a `Reader` writes for `columns`, of which the first `keyFieldCount` are the key. */
export function createColumnFormat(columns: readonly Column[], keyFieldCount: number): RowFormat {
  return {
    keyFieldCount,
    decodeRow(csv) {
      const texts = parseCsvRow(csv);
      const entries = columns.map((column, index) => [column.name, decodeValue(texts[index] ?? null, column)] as const);
      return { key: Object.fromEntries(entries.slice(0, keyFieldCount)), fields: Object.fromEntries(entries) };
    },
  };
}

/** NULL is an unquoted empty field. */
function parseCsvRow(csv: Buffer): (string | null)[] {
  const [fields = []] = parse(csv, {
    record_delimiter: '\n',
    cast: (text, { quoting }) => (text === '' && !quoting ? null : text),
  }) as (string | null)[][];
  return fields;
}

/** Text that does not fit its column's type stays text, so that different values never become equal. */
function decodeValue(text: string | null, { type }: Column): Json {
  if (text === null) return null;
  if (type === 'bool') return BOOLEANS.get(text) ?? text;
  if (['int', 'long', 'float', 'double', 'decimal'].includes(type))
    return JSON_NUMBER_PATTERN.test(text) ? parseJsonNumber(text) : text;
  return text;
}

/** A store may return the fields of a restored document in another order. */
function sortKeys(value: Json): Json {
  if (Array.isArray(value)) return value.map(sortKeys);
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.keys(value)
      .sort()
      .map((name) => [name, sortKeys(value[name]!)]),
  );
}
