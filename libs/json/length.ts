import { ExactNumber, type Json } from './json.ts';
import { listJsonKeys } from './keys.ts';

/** Caching shorter values would cost more than traversing them again. */
const MIN_CACHED_LENGTH = 512;
const lengthsByValue = new WeakMap<object, number>();

/**
 * Returns a lower bound of `stringifyJson(value).length` without building the text. The result is cached for large
 * arrays and objects, which must not change afterwards.
 */
export function estimateJsonLength(value: Json): number {
  if (typeof value === 'string') return value.length + 2;
  if (typeof value !== 'object' || value === null) return 1;
  if (value instanceof ExactNumber) return value.text.length;
  const cachedLength = lengthsByValue.get(value);
  if (cachedLength !== undefined) return cachedLength;
  let length = 1;
  if (Array.isArray(value)) for (const item of value) length += estimateJsonLength(item) + 1;
  else for (const key of listJsonKeys(value)) length += key.length + estimateJsonLength(value[key]!) + 4;
  if (length >= MIN_CACHED_LENGTH) lengthsByValue.set(value, length);
  return length;
}
