import { type ErrorCode, FabricError } from '#errors';
import { hasScope, type Principal, type Scope } from './scopes.ts';

// Every decision about teams and grants. Services apply these functions, and do not interpret a key's fields.

/** The team of what was stored before teams existed, and of what a key without a team creates. */
export const DEFAULT_TEAM = 'default';

/** The part of the catalog that exists for a principal. Stored in the plan of a `query` step. */
export interface CatalogGrants {
  /** The team whose virtual tables and `File` sources exist besides the shared ones. */
  readonly team?: string;
  /** If absent, all sources except those of other teams. */
  readonly sources?: readonly string[];
}

/** The stored fields of a key that decide its access. Null stands for no restriction. */
export interface KeyGrants {
  readonly scopes: readonly Scope[];
  readonly areas: readonly string[];
  readonly team: string | null;
  readonly sources: readonly string[] | null;
  readonly definitions: readonly string[] | null;
  readonly inlineSteps: boolean;
}

/** An error whose message names something that only some principals may know of. Others get `redactedDetail`. */
export class RedactableError extends FabricError {
  constructor(
    code: ErrorCode,
    detail: string,
    private readonly redactedDetail: string,
    private readonly isVisibleTo: (principal: Principal) => boolean,
    hint?: string,
  ) {
    super(code, detail, { hint });
  }

  getDetailFor(principal: Principal | undefined): string {
    return principal && this.isVisibleTo(principal) ? this.message : this.redactedDetail;
  }
}

export function isTeamName(value: unknown): value is string {
  return typeof value === 'string' && /^[a-z\d][\w.-]{0,63}$/i.test(value);
}

export const TEAM_NAME_RULE = '1 to 64 letters, digits, "_", "." and "-", starting with a letter or digit';

/** Whether a key with `scopes` may have no team, and then sees all teams. */
export function maySpanTeams(scopes: readonly Scope[]): boolean {
  return scopes.includes('admin') || scopes.includes('operate');
}

export function toPrincipal(key: KeyGrants & { readonly name: string }): Principal {
  const { name, scopes, areas, inlineSteps } = key;
  const team = key.team ?? (maySpanTeams(scopes) ? undefined : DEFAULT_TEAM);
  return {
    name,
    scopes,
    areas,
    team,
    ownerTeam: scopes.includes('admin') ? undefined : (team ?? DEFAULT_TEAM),
    sources: key.sources ?? undefined,
    definitions: key.definitions ?? undefined,
    inlineSteps,
  };
}

/** Returns `principal` as a member of `team`, which `?team=` requests. Throws a 404 if it belongs to another team. */
export function selectTeam(principal: Principal, team: unknown): Principal {
  if (!isTeamName(team)) throw new FabricError('INVALID_FIELD', `"team" must be ${TEAM_NAME_RULE}.`);
  if (canSeeTeam(principal, team)) return { ...principal, team, ownerTeam: team };
  throw new FabricError('NOT_FOUND', `There is no team "${team}" for the key "${principal.name}".`, {
    hint: `The key belongs to the team "${principal.team}". Omit "team".`,
  });
}

/** Whether `principal` sees what belongs to `team`. An undefined `team` stands for all teams together. */
export function canSeeTeam(principal: Principal, team: string | undefined): boolean {
  return principal.team === undefined || principal.team === team;
}

/** Returns the condition on the `team` of the sagas, uploads and queries that `principal` sees. */
export function getTeamFilter({ team }: Principal): { team?: string } {
  return team === undefined ? {} : { team };
}

/** Returns the team of the sagas, uploads and queries that `principal` creates. */
export function getOwningTeam({ team }: Principal): string {
  return team ?? DEFAULT_TEAM;
}

/** Throws for a key of one team, which must not read a route that reports on all teams. An admin can grant itself any access. */
export function assertCanSeeAllTeams(principal: Principal): void {
  if (canSeeTeam(principal, undefined) || hasScope(principal, 'admin')) return;
  throw createMissingGrantError(principal, `belongs to the team "${principal.team}", and this route shows all teams`);
}

/** Whether `principal` sees a definition or virtual table of `ownerTeam`, which is undefined for a shared one. */
export function canSeeOwnedBy(principal: Principal, ownerTeam: string | undefined): boolean {
  return ownerTeam === undefined || ownerTeam === principal.ownerTeam;
}

/** Throws unless `principal` may change the visible definition or virtual table of `ownerTeam`. */
export function assertOwner(principal: Principal, ownerTeam: string | undefined, description: string): void {
  if (ownerTeam === principal.ownerTeam) return;
  throw new FabricError('MISSING_GRANT', `The ${description} is shared by all teams, so a team cannot change it.`, {
    hint: 'An admin key changes it, without "?team=".',
  });
}

export function getCatalogGrants({ ownerTeam, sources }: Principal): CatalogGrants {
  return { team: ownerTeam, sources };
}

/** Source names match in any letter case, as they do in the catalog. */
export function canUseSource({ sources }: Pick<CatalogGrants, 'sources'>, sourceName: string): boolean {
  const lowerCaseName = sourceName.toLowerCase();
  return sources?.some((name) => name.toLowerCase() === lowerCaseName) ?? true;
}

/** Whether a source exists for `grants`. One that another team owns exists only if `sources` names it. */
export function canSeeSource(
  grants: CatalogGrants,
  { name, ownerTeam }: { readonly name: string; readonly ownerTeam?: string | null },
): boolean {
  if (grants.sources) return canUseSource(grants, name);
  return !ownerTeam || grants.team === undefined || grants.team === ownerTeam;
}

export function canSeeAllSources({ sources }: Principal): boolean {
  return sources === undefined;
}

/** In a pattern of `definitions`, `*` matches any text. */
export function canUseDefinition({ definitions }: Principal, name: string): boolean {
  return definitions?.some((pattern) => matchesPattern(name, pattern)) ?? true;
}

export function assertMaySendSteps(principal: Principal): void {
  if (principal.inlineSteps === false)
    throw createMissingGrantError(principal, 'has "inlineSteps": false, so it can only run definitions', '/steps');
}

/** `reason` completes the sentence 'The key "name" …'. */
export function createMissingGrantError({ name }: Principal, reason: string, pointer?: string): FabricError {
  return new FabricError('MISSING_GRANT', `The key "${name}" ${reason}.`, {
    hint: 'An admin can change its grants: PUT /api/keys/{id}.',
    pointer,
  });
}

function matchesPattern(name: string, pattern: string): boolean {
  const [prefix = '', ...parts] = pattern.split('*');
  const suffix = parts.pop();
  if (suffix === undefined) return name === prefix;
  if (!name.startsWith(prefix)) return false;
  let offset = prefix.length;
  for (const part of parts) {
    const index = name.indexOf(part, offset);
    if (index < 0) return false;
    offset = index + part.length;
  }
  return name.slice(offset).endsWith(suffix);
}
