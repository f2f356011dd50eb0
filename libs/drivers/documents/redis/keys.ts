import { isUtf8 } from 'node:buffer';
import type { Column, Predicate } from '#connector';
import { FabricError } from '#errors';
import { type Json, parseJson, parseJsonNumber, stringifyJson } from '#json';
import { getEqualityValues } from '../matching.ts';
import { isNumeric, toComparable } from '../values.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { NUMBER_PATTERN } from '../../base/values.ts';

// Redis stores bytes. The driver represents them as byte strings: Latin-1 text with one character for each byte.

const KEY_PATTERN_SYNTAX = /^(.*)\{([^{}]+)\}([^{}]*)$/s;
const INTEGER_PATTERN = /^(?:0|-?[1-9]\d*)$/;

export function toByteString(text: string): string {
  return Buffer.from(text).toString('latin1');
}

export function toBuffer(bytes: string): Buffer {
  return Buffer.from(bytes, 'latin1');
}

/** Decodes `bytes` as UTF-8, or returns base64 if they are not valid UTF-8. */
export function decodeByteString(bytes: string): string {
  return toBuffer(bytes).toString(isUtf8(toBuffer(bytes)) ? 'utf8' : 'base64');
}

export function decodeRedisCell(cell: string | undefined, column: Column): Json {
  if (cell === undefined) return null;
  if (column.type === 'Binary') return toBuffer(cell).toString('base64');
  const text = decodeByteString(cell);
  if (isNumeric(column)) return NUMBER_PATTERN.test(text) && !/^-?0\d/.test(text) ? parseJsonNumber(text) : text;
  if (column.type === 'bool') return [false, true][toComparable(text, column) as number] ?? text;
  try {
    return column.type === 'Json' ? parseJson(text, 500) : text;
  } catch {
    return text;
  }
}

export function encodeRedisCell(value: Json, column: Column): string | undefined {
  if (value === null) return undefined;
  if (column.type === 'Binary') return Buffer.from(value as string, 'base64').toString('latin1');
  // HINCRBY accepts only integers with no fraction or exponent.
  if (column.type === 'int' || column.type === 'long') return String(toComparable(value, column));
  return toByteString(typeof value === 'string' && column.type !== 'Json' ? value : stringifyJson(value));
}

/**
 * The keys of one table, such as `stock:{sku}`. The text in place of `{sku}` is a row's id and the value of that
 * column.
 */
export class KeyPattern {
  readonly column: string;
  private readonly prefix: string;
  private readonly suffix: string;

  constructor(readonly sourceName: string) {
    const [, prefix, column, suffix] = KEY_PATTERN_SYNTAX.exec(sourceName)!;
    [this.prefix, this.column, this.suffix] = [toByteString(prefix!), column!, toByteString(suffix!)];
  }

  /** Parses `name`: `stock:{sku}`, `stock:*`, or `stock`, which means `stock:*`. A `*` gets the name `column`. */
  static from(name: string, column: string): KeyPattern {
    if (KEY_PATTERN_SYNTAX.test(name) && !name.includes('*')) return new KeyPattern(name);
    const [prefix, suffix, ...extraParts] = (name.includes('*') ? name : `${name}:*`).split('*');
    if (extraParts.length === 0 && !/[{}]/.test(suffix + column))
      return new KeyPattern(`${prefix}{${column}}${suffix}`);
    throw new FabricError('INVALID_FIELD', 'A key pattern has one wildcard, as in stock:* or stock:{sku}.', {
      pointer: '/sourceName',
    });
  }

  get glob(): string {
    return [this.prefix, this.suffix].map((part) => part.replace(/[\\*?[\]]/g, '\\$&')).join('*');
  }

  /** Returns the key of the row `id`, or undefined if that key is reserved for receipts. */
  buildKey(id: string): Buffer | undefined {
    const key = this.prefix + id + this.suffix;
    return key.startsWith(`${RECEIPTS_TABLE}:`) ? undefined : toBuffer(key);
  }

  extractId(key: Buffer): string {
    return key.toString('latin1', this.prefix.length, key.length - this.suffix.length);
  }

  /**
   * The integer 7 is looked up as `7`, so the id `007` must not equal it. Such an id yields its whole key, a type
   * mismatch.
   */
  decodeId(id: string, column: Column): Json {
    const isNonCanonical = (column.type === 'int' || column.type === 'long') && !INTEGER_PATTERN.test(id);
    return isNonCanonical ? decodeByteString(this.prefix + id + this.suffix) : decodeRedisCell(id, column);
  }

  /** Returns the ids that an equality filter on the key column lists, or undefined if there is no such filter. */
  getFilteredIds(filters: readonly Predicate[], columns: readonly Column[]): string[] | undefined {
    const type = columns.find(({ name }) => name === this.column)?.type ?? '';
    return ['string', 'int', 'long'].includes(type)
      ? getEqualityValues(filters, this.column)?.map(toByteString)
      : undefined;
  }
}
