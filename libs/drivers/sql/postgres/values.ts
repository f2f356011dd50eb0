import pg from 'pg';
import { ExactNumber, type Json, parseJsonNumber, stringifyJson } from '#json';
import { createStepFailure } from '../../base/errors.ts';
import { convertBase64ToHex } from '../../base/values.ts';
import { decodeJson } from '../values.ts';
import type { ValueCodec } from '../receipt-content.ts';

const TEXT_ARRAY_OID: number = 1009;
const parseArray = pg.types.getTypeParser(TEXT_ARRAY_OID) as (text: string) => TextArray;
type TextArray = (string | null | TextArray)[];

const TIMESTAMP_PATTERN = /^(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d)(\.\d+)?(?:([+-])(\d\d)(?::(\d\d))?(?::(\d\d))?)?$/;

/**
 * Converts PostgreSQL's text for a value to JSON. Returns `text` if the value has no JSON equivalent. Dates must be in
 * the ISO style.
 */
export function decodeValue(text: string | null, codec: ValueCodec): Json {
  if (text === null) return null;
  switch (codec) {
    case 'text':
      return text;
    case 'number':
      if (text === '-0') return new ExactNumber(text);
      return /^-?\d/.test(text) ? parseJsonNumber(text) : text;
    case 'bool':
      return text.startsWith('t');
    case 'json':
    case 'vector':
      return decodeJson(text);
    case 'binary':
      return (pg.types.getTypeParser(pg.types.builtins.BYTEA)(text) as Buffer).toString('base64');
    case 'timestamp':
      return decodeTimestamp(text);
    default:
      return decodeArray(text, codec.slice(0, -'[]'.length));
  }
}

function decodeTimestamp(text: string): string {
  const [, date, time, fraction = '', sign, hours, minutes = 0, seconds = 0] = TIMESTAMP_PATTERN.exec(text) ?? [];
  if (!date) return text;
  if (!sign) return `${date}T${time}${fraction}`;
  const offsetMs = (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds)) * (sign === '-' ? -1000 : 1000);
  if (offsetMs === 0) return `${date}T${time}${fraction}Z`;
  const utc = new Date(Date.parse(`${date}T${time}Z`) - offsetMs).toISOString();
  return /^(?!0000)\d{4}-/.test(utc) ? `${utc.slice(0, 19)}${fraction}Z` : text;
}

function decodeArray(text: string, elementCodec: ValueCodec): Json {
  // Returned as text: JSON cannot express a lower bound, or distinguish a second dimension from an array inside a JSON
  // element.
  if (!text.startsWith('{') || (elementCodec === 'json' && text.startsWith('{{'))) return text;
  const decodeItems = (items: TextArray): Json[] =>
    items.map((item) => (Array.isArray(item) ? decodeItems(item) : decodeValue(item, elementCodec)));
  return decodeItems(parseArray(text));
}

/**
 * Converts `value` to PostgreSQL's text format: the inverse of `decodeValue`. `name` identifies the value in error
 * messages.
 */
export function encodeValue(value: Json, codec: ValueCodec, name: string): string | null {
  if (value === null) return null;
  if (codec === 'json') return stringifyJson(value);
  if (codec === 'binary') return `\\x${convertBase64ToHex(value, name)}`;
  if (Array.isArray(value) && codec.endsWith('[]')) return encodeArray(value, codec.slice(0, -'[]'.length), name);
  if (typeof value !== 'string') return Object.is(value, -0) ? '-0' : stringifyJson(value);
  if (/[\0\p{Surrogate}]/u.test(value)) {
    throw createStepFailure(
      `The value of "${name}" contains a NUL character or an unpaired surrogate, which PostgreSQL cannot store.`,
    );
  }
  return value;
}

export function encodeArray(items: readonly Json[], elementCodec: ValueCodec, name: string): string {
  const texts = items.map((item) =>
    Array.isArray(item) && elementCodec !== 'json' && !elementCodec.endsWith('[]')
      ? encodeArray(item, elementCodec, name)
      : quoteElement(encodeValue(item, elementCodec, name)),
  );
  return `{${texts.join(',')}}`;
}

export function quoteElement(text: string | null): string {
  return text === null ? 'NULL' : `"${text.replace(/["\\]/g, '\\$&')}"`;
}
