import { canUseDefinition, DEFAULT_TEAM, type Principal } from '#auth';
import { isSingleLineString } from '#http/server';

// Each team has its own names for definitions. A team's definition is stored under the name `TEAM/NAME`, and a shared
// one under `NAME`. Neither part can contain a slash.

export const MAX_DEFINITION_NAME_LENGTH = 100;
/** Adds a team of up to 64 characters, and the slash. */
export const MAX_STORED_NAME_LENGTH = MAX_DEFINITION_NAME_LENGTH + 65;

export function toStoredName(name: string, ownerTeam: string | undefined): string {
  return ownerTeam === undefined ? name : `${ownerTeam}/${name}`;
}

export function parseStoredName(storedName: string): { name: string; ownerTeam?: string } {
  const index = storedName.indexOf('/');
  return index < 0
    ? { name: storedName }
    : { name: storedName.slice(index + 1), ownerTeam: storedName.slice(0, index) };
}

/** Returns the stored names that `name` can refer to for `caller`. The first that exists applies. */
export function listStoredNames(name: string, caller: Principal): string[] {
  if (!isSingleLineString(name, MAX_DEFINITION_NAME_LENGTH) || name.includes('/') || !canUseDefinition(caller, name))
    return [];
  return caller.ownerTeam === undefined ? [name] : [toStoredName(name, caller.ownerTeam), name];
}

/** Returns those of `storedNames` that `caller` can refer to. */
export function filterVisibleNames(storedNames: readonly string[], caller: Principal): string[] {
  const existingNames = new Set(storedNames);
  const resolveName = (name: string): string | undefined =>
    listStoredNames(name, caller).find((candidate) => existingNames.has(candidate));
  return [...existingNames].filter((storedName) => resolveName(parseStoredName(storedName).name) === storedName);
}

/** Returns the principal that submits the scheduled or triggered runs of a definition. `name` appears in their history. */
export function createRunPrincipal(name: string, storedName: string, body: { readonly team?: string }): Principal {
  const { ownerTeam } = parseStoredName(storedName);
  return { name, scopes: ['saga'], areas: [], team: ownerTeam ?? body.team ?? DEFAULT_TEAM, ownerTeam };
}
