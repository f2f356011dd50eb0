import type { Principal } from '#auth';
import { suggestClosestName } from '#errors';
import { filterVisibleNames, parseStoredName } from '../store/definition-names.ts';

/** Returns the error for a definition that was not found. `storedNames` are those of all definitions. */
export function describeMissingDefinition(
  storedNames: readonly string[],
  caller: Principal,
  name: string,
  version?: number,
): { detail: string; hint?: string } {
  const existingNames = filterVisibleNames(storedNames, caller).map((storedName) => parseStoredName(storedName).name);
  if (existingNames.includes(name)) return { detail: `The saga definition "${name}" has no version ${version}.` };
  return { detail: `There is no saga definition "${name}".`, hint: suggestClosestName(name, existingNames) };
}
