import { isJsonObject, stringifyJson } from './json.ts';

const CHUNK_LENGTH = 64 * 1024;

/**
 * Yields the text of `stringifyJson(value)` in chunks, so that it never exists as one string. Arrays and objects are
 * split down to `splitDepth` levels. `value` must contain only JSON values and undefined properties.
 */
export function* stringifyJsonInChunks(value: unknown, splitDepth: number): Generator<string, void> {
  let chunk = '';
  for (const fragment of generateFragments(value, splitDepth)) {
    chunk += fragment;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = '';
  }
  if (chunk) yield chunk;
}

function* generateFragments(value: unknown, splitDepth: number): Generator<string> {
  const isArray = Array.isArray(value);
  if (splitDepth === 0 || !(isArray || isJsonObject(value))) return yield stringifyJson(value ?? null);
  yield isArray ? '[' : '{';
  let separator = '';
  for (const [key, member] of isArray ? value.entries() : Object.entries(value)) {
    if (!isArray && member === undefined) continue;
    yield isArray ? separator : `${separator}${JSON.stringify(key)}:`;
    yield* generateFragments(member, splitDepth - 1);
    separator = ',';
  }
  yield isArray ? ']' : '}';
}
