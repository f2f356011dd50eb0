import { randomBytes } from 'node:crypto';
import { FabricError } from '#errors';
import { findCaseInsensitive } from '#http/server';
import type { ApiKeyEntity } from './api-key.entity.ts';
import type { KeyChangeDto } from './keys.dto.ts';
import { maySpanTeams } from './policy.ts';
import { SCOPES } from './scopes.ts';

/** The fields of a key that a request can set. */
export type KeySettings = Pick<ApiKeyEntity, keyof KeyChangeDto>;

/** Like `KeyChangeDto`, with null for a field that gets its default again. */
export type KeyChange = { [Field in keyof KeyChangeDto]: KeyChangeDto[Field] | null };

export const DEFAULT_KEY_SETTINGS: KeySettings = {
  name: '',
  scopes: [],
  areas: [],
  team: null,
  sources: null,
  definitions: null,
  inlineSteps: true,
  expiresAt: null,
};

/** Returns `before` with `change`. Throws if the result is contradictory. */
export function applyKeyChange(before: KeySettings, change: KeyChange): KeySettings {
  const scopes = [...new Set((change.scopes ?? before.scopes).map((scope) => findCaseInsensitive(SCOPES, scope)!))];
  const { areas, team, sources, definitions, inlineSteps, expiresAt } = { ...before, ...change };
  const after = {
    name: change.name ?? before.name,
    scopes,
    areas: [...(areas ?? [])],
    team: team ?? (maySpanTeams(scopes) ? null : `team-${randomBytes(6).toString('hex')}`),
    sources: sources ? [...sources] : null,
    definitions: definitions ? [...definitions] : null,
    inlineSteps: inlineSteps ?? true,
    expiresAt: expiresAt ? new Date(expiresAt) : null,
  };
  const limitedField = (['sources', 'definitions', 'inlineSteps'] as const).find(
    (field) => after[field] !== DEFAULT_KEY_SETTINGS[field],
  );
  if (limitedField && scopes.includes('admin')) {
    const detail = `"${limitedField}" cannot limit a key with the scope "admin", which can change its own grants.`;
    throw new FabricError('INVALID_FIELD', detail, { pointer: `/${limitedField}` });
  }
  return after;
}
