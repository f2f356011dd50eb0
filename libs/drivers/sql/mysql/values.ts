import { isJsonNumber, type Json, parseJsonNumber, stringifyJson } from '#json';
import { createStepFailure } from '../../base/errors.ts';
import { convertBase64ToHex, NUMBER_PATTERN, toText } from '../../base/values.ts';
import type { TableColumn } from '../multi-statement/dialect.ts';
import {
  convertHexToBase64,
  toDecimalLiteral,
  decodeJson,
  convertTextToHex,
  toIsoTimestamp,
  toNumberText,
  toShortestFloat,
} from '../values.ts';
import type { EncodedColumn, ValueCodec } from '../receipt-content.ts';
import { buildTextImageSql, BYTES_IMAGE, encodeText, getCharset } from './charsets.ts';
import {
  buildInstantSql,
  toEpochSeconds,
  buildEpochSecondsSql,
  parseIsoAsUtc,
  formatEpochSeconds,
} from './instants.ts';

const TIME_PATTERN = /^-?\d{1,3}:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?$/;

/** The properties that encoding needs, which both a column and a procedure parameter have. */
interface TypedColumn extends EncodedColumn {
  readonly schemaColumn: { readonly nativeType?: string };
}

export function quoteIdentifier(name: string): string {
  return `\`${name.replaceAll('`', '``')}\``;
}

/**
 * Returns a literal for `text` that has the same value under every `sql_mode`. Backslashes and empty strings depend on
 * the mode, so they are written in hex.
 */
export function buildTextLiteral(text: string): string {
  return /^$|[\\\0]/.test(text) ? buildHexTextLiteral(text) : `'${text.replaceAll("'", "''")}'`;
}

function buildHexTextLiteral(text: string): string {
  return `_utf8mb4 X'${convertTextToHex(text)}'`;
}

/**
 * Wraps `sql` so that its value is returned exactly. The server prints a FLOAT with only six digits, and a BIT as
 * bytes.
 */
export function buildExactValueSql(sql: string, nativeType = ''): string {
  if (/^(?:float|double)/.test(nativeType)) return `${sql} * 1e0`;
  return nativeType.startsWith('bit') ? `CAST(${sql} AS UNSIGNED)` : sql;
}

export function buildImageSql({ sql, codec, schemaColumn }: TableColumn): string {
  const charset = getCharset(codec, schemaColumn.nativeType);
  if (charset) return buildTextImageSql(sql, charset);
  return codec === 'instant' ? buildEpochSecondsSql(sql) : buildExactValueSql(sql, schemaColumn.nativeType);
}

export function buildImageLiteral(image: string, { codec, schemaColumn }: TypedColumn): string {
  const [, bytes] = BYTES_IMAGE.exec(image) ?? [];
  const charset = bytes === undefined ? undefined : getCharset(codec, schemaColumn.nativeType);
  if (charset) return `_${charset} X'${bytes}'`;
  if (codec === 'binary' && /^[\da-f]*$/.test(image)) return `_binary X'${image}'`;
  if (codec === 'json' && schemaColumn.nativeType === 'json') return `CAST(${buildTextLiteral(image)} AS JSON)`;
  if (!NUMBER_PATTERN.test(image)) return buildTextLiteral(image);
  if (codec === 'instant') return buildInstantSql(image);
  if (codec === 'float' || codec === 'double') return /e/i.test(image) ? image : `${image}e0`;
  return codec === 'number' || codec === 'bool' ? image : buildTextLiteral(image);
}

/** Converts `value` to its image. Throws on a malformed value, which the server would coerce to zero in a filter. */
export function encodeValue(value: Json, { name, codec, schemaColumn }: TypedColumn): string {
  if (codec === 'json') return stringifyJson(value);
  if (codec === 'binary') return convertBase64ToHex(value, name);
  const text = toText(value, name);
  if (schemaColumn.nativeType?.startsWith('time') && codec === 'text' && !TIME_PATTERN.test(text)) {
    throw createStepFailure(`The value of "${name}" must be a time, such as 13:30:00.`);
  }
  if (codec === 'text') return encodeText(text, getCharset(codec, schemaColumn.nativeType), name);
  if (codec === 'date' || codec === 'datetime' || codec === 'instant') {
    const utc = parseIsoAsUtc(text);
    if (!utc) throw createStepFailure(`The value of "${name}" must be a date or a time in ISO 8601.`);
    return codec === 'instant' ? toEpochSeconds(utc) : codec === 'date' ? text.slice(0, 'YYYY-MM-DD'.length) : utc;
  }
  return toNumberText(value, name, codec === 'float');
}

export function decodeValue(text: string | null, codec: ValueCodec): Json {
  if (text === null) return null;
  switch (codec) {
    case 'bool':
      return text === '0' || text === '1' ? text === '1' : decodeValue(text, 'number');
    case 'double':
      return Number(text);
    case 'number':
      // ZEROFILL pads a number.
      return parseJsonNumber(text.replace(/^0+(?=\d)/, ''));
    case 'float':
      return toShortestFloat(Number(text));
    case 'bits':
      return parseJsonNumber(BigInt(`0x0${text}`).toString());
    case 'binary':
      return convertHexToBase64(text);
    case 'json':
      return decodeJson(text);
    case 'datetime':
      return toIsoTimestamp(text);
    case 'instant':
      return `${decodeValue(formatEpochSeconds(text), 'datetime') as string}Z`;
    case 'text':
      return text.replace(BYTES_IMAGE, '');
    default:
      return text;
  }
}

/**
 * Returns the literal for a parameter of user SQL. The literal contains only digits, keywords and hex, so it needs no
 * escaping.
 */
export function buildParameterLiteral(value: Json, name: string): string {
  if (isJsonNumber(value)) return toDecimalLiteral(stringifyJson(value));
  if (value === null || typeof value === 'boolean') return stringifyJson(value);
  return buildHexTextLiteral(toText(value, name));
}
