import type { FastifyReply, FastifyRequest } from 'fastify';
import { FabricError } from '#errors';
import type { ApiKeyService } from './api-key.service.ts';
import { assertCanSeeAllTeams, selectTeam } from './policy.ts';
import { hasScope, createMissingScopeError } from './scopes.ts';

/**
 * Returns a Fastify hook that checks the API key. Unlike a Nest guard, a hook runs before the body is read and also
 * covers routes outside Nest.
 */
export function createAuthenticationHook(
  apiKeyService: ApiKeyService,
): (request: FastifyRequest, reply: FastifyReply) => Promise<void> {
  return async (request, reply) => {
    const { scope = 'admin', alternativeScope, allowsBasic = false, showsAllTeams } = request.routeOptions.config;
    if (scope === 'public' || request.is404) return;
    const key = parseApiKey(request.headers.authorization, allowsBasic);
    const principal = key === undefined ? undefined : await apiKeyService.findPrincipal(key);
    if (!principal) {
      reply.header(
        'www-authenticate',
        allowsBasic ? 'Basic realm="Kiwi Fabric (the password is your API key)"' : 'Bearer',
      );
      throw new FabricError(
        'UNAUTHENTICATED',
        key === undefined ? 'No API key was sent.' : 'The API key is not valid, or has expired.',
        {
          hint: 'Send the header "Authorization: Bearer KEY".',
        },
      );
    }
    if (scope !== 'any' && !hasScope(principal, scope) && !(alternativeScope && hasScope(principal, alternativeScope)))
      throw createMissingScopeError(principal, scope);
    if (showsAllTeams) assertCanSeeAllTeams(principal);
    const query = request.query as { team?: string };
    request.principal = query.team === undefined ? principal : selectTeam(principal, query.team);
    if (query.team === undefined) return;
    request.requestedTeam = query.team;
    // The DTOs of routes do not declare it.
    delete query.team;
  };
}

function parseApiKey(authorization: string | undefined, allowsBasic: boolean): string | undefined {
  const [, scheme, credentials] = /^(bearer|basic) +(\S+)$/i.exec(authorization ?? '') ?? [];
  if (scheme?.toLowerCase() !== 'basic') return credentials;
  if (!allowsBasic) return undefined;
  const userAndPassword = Buffer.from(credentials!, 'base64').toString();
  return userAndPassword.slice(userAndPassword.indexOf(':') + 1);
}
