import { isDeepStrictEqual } from 'node:util';
import { appendPointer } from '#errors';
import { isJsonObject, type Json } from '#json';
import type { ResourceState } from './resource-state.ts';
import type { FieldDifferenceDto, ResourceChangeDto } from './resources.dto.ts';

/** A value that is compared, and its form in a response. */
type MaskedValue = readonly [value: Json | undefined, maskedValue: Json | undefined];

/** Lists the creations and updates in the order of `after`, and then the deletions, dependents first. */
export function listChanges(before: readonly ResourceState[], after: readonly ResourceState[]): ResourceChangeDto[] {
  const remainingStates = new Map(before.map((state) => [`${state.kind} ${state.name}`, state]));
  const changes: ResourceChangeDto[] = [];
  for (const { kind, name, document, fields, maskedFields } of after) {
    const previous = remainingStates.get(`${kind} ${name}`);
    remainingStates.delete(`${kind} ${name}`);
    const differences = previous
      ? listDifferences([previous.fields, previous.maskedFields], [fields, maskedFields], '')
      : listDifferences([{}, {}], [document, document], '');
    if (differences.length > 0) changes.push({ kind, name, action: previous ? 'update' : 'create', differences });
  }
  for (const { kind, name } of [...remainingStates.values()].reverse())
    changes.push({ kind, name, action: 'delete', differences: [] });
  return changes;
}

/** Descends only as far as the masked values do, so that no pointer reveals the structure of a secret. */
function listDifferences(before: MaskedValue, after: MaskedValue, pointer: string): FieldDifferenceDto[] {
  if (isDeepStrictEqual(before[0], after[0])) return [];
  const values = [...before, ...after];
  if (!values.every(isJsonObject) && !values.every(Array.isArray))
    return [{ pointer, before: before[1], after: after[1] }];
  const names = new Set([...Object.keys(before[1]!), ...Object.keys(after[1]!)]);
  const differences = [...names].flatMap((name) =>
    listDifferences(getMember(before, name), getMember(after, name), appendPointer(pointer, name)),
  );
  return differences.length > 0 ? differences : [{ pointer, before: before[1], after: after[1] }];
}

function getMember([value, maskedValue]: MaskedValue, name: string): MaskedValue {
  const getOwn = (parent: unknown): Json | undefined => Object.getOwnPropertyDescriptor(parent, name)?.value as Json;
  return [getOwn(value), getOwn(maskedValue)];
}
