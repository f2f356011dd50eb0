import { isJsonObject, type Json, type JsonObject } from '#json';
import { parseReference } from './reference.ts';

export type KeyPath = readonly string[];

/** A parsed element of `sensitive`. `stepId` has the form `pay/charge` for a step in a subsaga. */
export type SensitivePath =
  | { readonly root: 'parameters'; readonly path: KeyPath }
  | { readonly root: 'steps'; readonly stepId: string; readonly path: KeyPath };

/** Matches every key of an object and every index of an array. */
export const WILDCARD = '*';

/** Returns undefined if `text` is neither `parameters[.KEY…]` nor `steps.ID.FIELD[.KEY…]`. */
export function parseSensitivePath(text: string): SensitivePath | undefined {
  if (text === 'parameters') return { root: 'parameters', path: [] };
  if (text.split('.').includes('')) return undefined;
  const reference = parseReference(text);
  return reference?.root === 'parameters' || reference?.root === 'steps' ? reference : undefined;
}

/** Ignores letter case, as references do for the names of columns and headers. */
export function matchesKey(pattern: string, key: string): boolean {
  return pattern === WILDCARD || pattern.toLowerCase() === key.toLowerCase();
}

/** Returns a copy of `container` with `mapMember` applied to each member. An array's indexes are passed as text. */
export function mapMembers(container: Json[] | JsonObject, mapMember: (member: Json, key: string) => Json): Json {
  if (Array.isArray(container)) return container.map((member, index) => mapMember(member, String(index)));
  // The spread defines each key as an own property, so the assignment is safe for `__proto__` too.
  const copy = { ...container };
  for (const key of Object.keys(copy)) copy[key] = mapMember(copy[key]!, key);
  return copy;
}

export function isContainer(value: Json | undefined): value is Json[] | JsonObject {
  return Array.isArray(value) || isJsonObject(value);
}

/**
 * Returns `value` with each member that `path` matches replaced by the result of `replace`. Text that contains the next
 * key of `path` also matches, because it can be a body that was not parsed. `location` has the keys of the match.
 */
export function replaceAtPath(
  value: Json,
  path: KeyPath,
  replace: (member: Json, location: KeyPath) => Json,
  location: KeyPath = [],
): Json {
  const pattern = path[location.length];
  if (pattern === undefined) return replace(value, location);
  if (typeof value === 'string') {
    const nextKey = path.slice(location.length).find((key) => key !== WILDCARD);
    return nextKey !== undefined && value.includes(nextKey) ? replace(value, location) : value;
  }
  if (!isContainer(value)) return value;
  return mapMembers(value, (member, key) =>
    matchesKey(pattern, key) ? replaceAtPath(member, path, replace, [...location, key]) : member,
  );
}

/** Like `replaceAtPath` for each of `paths`. An empty path matches each member, so the result is an object. */
export function replaceAtPaths(
  object: JsonObject,
  paths: readonly KeyPath[],
  replace: (member: Json, location: KeyPath) => Json,
): JsonObject {
  return paths.reduce(
    (result, path) => replaceAtPath(result, path.length === 0 ? [WILDCARD] : path, replace) as JsonObject,
    object,
  );
}

/** Returns the paths below `parameters` among the elements of `sensitive`. */
export function listSensitiveParameterPaths(sensitive: readonly string[] = []): KeyPath[] {
  return sensitive.map(parseSensitivePath).flatMap((parsed) => (parsed?.root === 'parameters' ? [parsed.path] : []));
}
