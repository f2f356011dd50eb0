import { isJsonObject, type Json, stringifyJson } from '#json';
import { parseVerbatim } from '../documents/json-cells.ts';
import type { RowImage } from '../documents/change-format.ts';

/**
 * Returns the cells of `patch` whose merge into `row` (RFC 7386) would retain old members of nested objects, each with
 * a null added for those members.
 */
export function buildRemovalPatch(row: RowImage, patch: RowImage): RowImage {
  const removals = new Map<string, string>();
  for (const [field, cell] of patch) {
    const target = parseVerbatim(cell);
    const cellWithNulls = stringifyJson(addRemovalNulls(parseVerbatim(row.get(field) ?? 'null'), target));
    if (cellWithNulls !== stringifyJson(target)) removals.set(field, cellWithNulls);
  }
  return removals;
}

function addRemovalNulls(current: Json, target: Json): Json {
  if (!isJsonObject(current) || !isJsonObject(target)) return target;
  const members = new Map(Object.entries(target));
  for (const [name, member] of Object.entries(current)) {
    members.set(name, members.has(name) ? addRemovalNulls(member, members.get(name)!) : null);
  }
  return Object.fromEntries(members);
}
