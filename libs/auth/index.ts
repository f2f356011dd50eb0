export { type AuditedChange, listChangedFields, recordAuditEntries, recordAuditEntry } from './audit/audit-log.ts';
export { AuthModule } from './auth.module.ts';
export { createAuthenticationHook } from './authenticate.ts';
export { ApiKeyService } from './api-key.service.ts';
export {
  Caller,
  hasScope,
  createMissingScopeError,
  type Principal,
  Public,
  Requires,
  RequiresAllTeams,
} from './scopes.ts';

export {
  assertMaySendSteps,
  assertOwner,
  canSeeOwnedBy,
  canSeeTeam,
  canUseDefinition,
  canSeeSource,
  canUseSource,
  type CatalogGrants,
  createMissingGrantError,
  DEFAULT_TEAM,
  getCatalogGrants,
  getOwningTeam,
  getTeamFilter,
  isTeamName,
  RedactableError,
  canSeeAllSources,
  selectTeam,
  TEAM_NAME_RULE,
} from './policy.ts';
