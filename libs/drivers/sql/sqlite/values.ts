// A SQLite column can hold any storage class, so an image starts with a letter: `i` integer, `r` real, `t` text or `b`
// blob. Text and blobs are in hex.
import type { Column, ColumnType } from '#connector';
import { isJsonNumber, type Json, parseJsonNumber, stringifyJson } from '#json';
import { createStepFailure } from '../../base/errors.ts';
import { convertBase64ToHex, NUMBER_PATTERN, toText } from '../../base/values.ts';
import type { TableColumn } from '../multi-statement/dialect.ts';
import { convertHexToBase64, decodeJson, convertTextToHex } from '../values.ts';
import type { EncodedColumn, ValueCodec } from '../receipt-content.ts';

/**
 * Maps a declared type to a column type and a codec. The first four rules are SQLite's own for choosing an affinity.
 */
const TYPE_RULES: readonly [RegExp, ColumnType, ValueCodec][] = [
  [/int/i, 'long', 'number'],
  [/char|clob|text/i, 'string', 'text'],
  [/blob/i, 'Binary', 'binary'],
  [/real|floa|doub/i, 'double', 'number'],
  [/^(?:numeric|decimal)/i, 'decimal', 'number'],
  [/^bool/i, 'bool', 'bool'],
  [/^(?:datetime|timestamp)/i, 'DateTime', 'any'],
  [/^date$/i, 'Date', 'any'],
  [/^time$/i, 'Time', 'any'],
  [/^json$/i, 'Json', 'json'],
];
const IMAGE_PATTERN = /^(?:i-?\d+|r[\w.+-]+|[tb][\da-f]*)$/;

export function parseNativeType(nativeType: string): {
  codec: ValueCodec;
  columnType: Omit<Column, 'name' | 'isNullable'>;
} {
  const [, type = 'string', codec = 'any'] = TYPE_RULES.find(([pattern]) => pattern.test(nativeType)) ?? [];
  const [, precision, scale = 0] = /\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)/.exec(nativeType) ?? [];
  const digits = type === 'decimal' &&
    precision !== undefined && { precision: Number(precision), scale: Number(scale) };
  return { codec, columnType: { type, nativeType, ...digits } };
}

export function quoteText(text: string): string {
  return text.includes('\0') ? buildHexTextSql(convertTextToHex(text)) : `'${text.replaceAll("'", "''")}'`;
}

/**
 * Returns SQL that selects a column's image. Text is hex-encoded in SQL, because a JavaScript string would lose bytes
 * that are not UTF-8.
 */
export function buildImageSql({ sql }: TableColumn): string {
  return `CASE typeof(${sql}) WHEN 'text' THEN 't' || lower(hex(${sql})) ELSE kiwi_image(${sql}) END`;
}

export function formatLiteral(image: string): string {
  if (!IMAGE_PATTERN.test(image)) throw createStepFailure('The receipt contains a value that SQLite did not write.');
  const [kind, value] = [image[0], image.slice(1)];
  if (kind === 'i') return value;
  if (kind === 'r') return `kiwi_real('${value}')`;
  return kind === 't' ? buildHexTextSql(value) : `X'${value}'`;
}

export function encodeValue(value: Json, { name, codec }: EncodedColumn): string {
  if (codec === 'json') return `t${convertTextToHex(stringifyJson(value))}`;
  if (codec === 'binary') return `b${convertBase64ToHex(value, name)}`;
  if (typeof value === 'boolean' && codec !== 'text') return value ? 'i1' : 'i0';
  const text = toText(value, name);
  if (codec === 'text' || (codec === 'any' && !isJsonNumber(value))) return `t${convertTextToHex(text)}`;
  if (!NUMBER_PATTERN.test(text)) throw createStepFailure(`The value of "${name}" must be a number.`);
  return isInteger(text) ? `i${text}` : `r${text}`;
}

export function decodeValue(image: string | null, codec: ValueCodec): Json {
  if (image === null) return null;
  const [kind, value] = [image[0], image.slice(1)];
  if (kind === 'b') return convertHexToBase64(value);
  if (kind === 'i')
    return codec === 'bool' && (value === '0' || value === '1') ? value === '1' : parseJsonNumber(value);
  if (kind === 'r') return Number.isFinite(Number(value)) ? Number(value) : value;
  const text = Buffer.from(value, 'hex').toString();
  return codec === 'json' ? decodeJson(text) : text;
}

export function formatParameter(value: Json, name: string): string {
  return value === null ? 'NULL' : formatLiteral(encodeValue(value, { name, codec: 'any' }));
}

/** Whether `text` is an integer that fits in SQLite's 64 bits. */
export function isInteger(text: string): boolean {
  return /^-?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text);
}

/** Returns SQL for hex-encoded text. Like a literal and unlike a CAST, the expression has no affinity. */
function buildHexTextSql(hex: string): string {
  return `(X'${hex}' || '')`;
}
