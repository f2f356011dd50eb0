import type { JsonObject } from './json.ts';

/** V8 sorts the keys of a large object each time that it lists them, which costs more than visiting the values. */
const MIN_CACHED_KEY_COUNT = 10_000;
const keysByObject = new WeakMap<JsonObject, readonly string[]>();

/** `Object.keys` that caches the result for a large object, whose keys must not change afterwards. */
export function listJsonKeys(object: JsonObject): readonly string[] {
  const cachedKeys = keysByObject.get(object);
  if (cachedKeys) return cachedKeys;
  const keys = Object.keys(object);
  if (keys.length >= MIN_CACHED_KEY_COUNT) keysByObject.set(object, keys);
  return keys;
}
