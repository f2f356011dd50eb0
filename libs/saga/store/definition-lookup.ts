import type { Principal } from '#auth';
import type { DefinitionCache } from './definition-cache.ts';
import { listStoredNames } from './definition-names.ts';
import type { Definition } from './definition.repository.ts';

export type DefinitionFinder = Pick<DefinitionCache, 'findDefinition'>;

/** Returns the definition that `name` refers to for `caller`: the latest version, unless `version` is set. */
export async function findVisibleDefinition(
  cache: DefinitionFinder,
  caller: Principal,
  name: string,
  version?: number,
): Promise<Definition | undefined> {
  const storedNames = listStoredNames(name, caller);
  if (storedNames.length === 1) return cache.findDefinition(storedNames[0]!, version);
  // A team's definition hides all versions of a shared one with its name.
  const latestVersions = await Promise.all(storedNames.map((storedName) => cache.findDefinition(storedName)));
  const index = latestVersions.findIndex(Boolean);
  const latest = latestVersions[index];
  if (!latest || version === undefined || version === latest.version) return latest;
  return cache.findDefinition(storedNames[index]!, version);
}
