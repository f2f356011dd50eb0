import { MASK } from '#connector';
import { ExactNumber, isJsonObject, type Json, type JsonObject } from '#json';

/** The placeholder for a value that is not known yet, or that already has an issue. It passes every validation. */
export const UNRESOLVED = new ExactNumber('0');

/** The parsed operand of a `$from`. */
export type Reference =
  | { readonly root: 'saga' }
  | { readonly root: 'parameters'; readonly path: readonly string[] }
  | { readonly root: 'item'; readonly path: readonly string[] }
  | { readonly root: 'signalUrls'; readonly name: string }
  | { readonly root: 'steps'; readonly stepId: string; readonly path: readonly string[] };

/** A reference whose value is known only when the step runs. */
export type RuntimeReference =
  | Extract<Reference, { root: 'steps' | 'item' | 'signalUrls' }>
  // Only an expression reads these. The times are in milliseconds since the epoch.
  | { readonly root: 'outcomes'; readonly stepId: string }
  | { readonly root: 'index' }
  | { readonly root: 'now' }
  | { readonly root: 'createdAt' };

const MAX_CACHED_REFERENCES = 1000;
const MAX_CACHED_REFERENCE_LENGTH = 200;

/** Sagas repeat the same few references, and each reference is parsed both at submission and when its step runs. */
const referenceCache = new Map<string, Reference | undefined>();

/** Returns `value[operator]` if `value` is an object whose only key is `operator`, such as `$from`. */
export function getOperand(value: Json, operator: string): Json | undefined {
  if (!isJsonObject(value) || value[operator] === undefined) return undefined;
  return Object.keys(value).length === 1 ? value[operator] : undefined;
}

/** Whether `value` is a `$from` or a `$cel`. */
export function isComputed(value: Json): boolean {
  return getOperand(value, '$from') !== undefined || getOperand(value, '$cel') !== undefined;
}

/** Whether `value` is a `$from`, a `$cel` or a `$literal`, so that its keys are not data. */
export function isIndirect(value: Json): boolean {
  return isComputed(value) || getOperand(value, '$literal') !== undefined;
}

/** Returns undefined if `text` is not a reference. */
export function parseReference(text: string): Reference | undefined {
  let reference = referenceCache.get(text);
  if (reference) return reference;
  reference = parseUncachedReference(text);
  if (referenceCache.size >= MAX_CACHED_REFERENCES) referenceCache.clear();
  if (text.length <= MAX_CACHED_REFERENCE_LENGTH) referenceCache.set(text, reference);
  return reference;
}

function parseUncachedReference(text: string): Reference | undefined {
  if (text === 'saga.id') return { root: 'saga' };
  const segments = text.split('.');
  const root = segments[0];
  if (root === 'item' || (root === 'parameters' && segments.length > 1)) return { root, path: segments.slice(1) };
  if (root === 'signalUrls' && segments.length > 1) return { root, name: segments.slice(1).join('.') };
  if (root !== 'steps' || segments.length < 3) return undefined;
  return { root, stepId: segments[1]!, path: expandRowAlias(segments.slice(2)) };
}

/** In the path of an output, `row` is short for `rows.0`. */
export function expandRowAlias(path: readonly string[]): readonly string[] {
  const fieldIndex = path[0] === 'items' ? 2 : 0;
  return path[fieldIndex] === 'row' ? path.toSpliced(fieldIndex, 1, 'rows', '0') : path;
}

/**
 * Returns the value at `path`, or undefined. Inherited properties, such as `length`, do not count. Each member of
 * `UNRESOLVED` is `UNRESOLVED`.
 */
export function getValueAtPath(
  root: Json | undefined,
  path: readonly string[],
  caseInsensitiveDepth = -1,
): Json | undefined {
  return path.reduce<Json | undefined>((value, key, depth) => {
    if (Array.isArray(value)) return /^\d+$/.test(key) ? value[Number(key)] : undefined;
    if (!isJsonObject(value)) return value === UNRESOLVED ? value : undefined;
    if (Object.hasOwn(value, key)) return value[key];
    if (depth !== caseInsensitiveDepth) return undefined;
    return Object.entries(value).find(([name]) => name.toLowerCase() === key.toLowerCase())?.[1];
  }, root);
}

/** Returns the value at `path` in a step's output. Column and header names are case-insensitive. */
export function getOutputValue(output: JsonObject | undefined, path: readonly string[]): Json | undefined {
  const [field] = path;
  if (output?.truncated && field === 'rows' && path.length === 1) return undefined;
  const value = getValueAtPath(output, path, field === 'rows' ? 2 : field === 'body' ? -1 : 1);
  // A masked value counts as missing. A step would otherwise write the mask as data.
  return output?.masked && JSON.stringify(value)?.includes(MASK) ? undefined : value;
}
