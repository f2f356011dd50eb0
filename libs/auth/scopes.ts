import { applyDecorators, createParamDecorator, type ExecutionContext } from '@nestjs/common';
import { RouteConfig } from '@nestjs/platform-fastify';
import { ApiBearerAuth, ApiExtension } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { FabricError } from '#errors';

export const SCOPES = ['query', 'saga', 'rawsql', 'files', 'define', 'operate', 'admin'] as const;
export type Scope = (typeof SCOPES)[number];

/** The identity and permissions of a request's API key. */
export interface Principal {
  readonly name: string;
  readonly scopes: readonly Scope[];
  readonly areas: readonly string[];
  /** The team whose sagas, uploads and queries it sees. All teams if absent. policy.ts interprets this and the next fields. */
  readonly team?: string;
  /** The team of the definitions and virtual tables that it saves. Absent for an admin, whose are shared. */
  readonly ownerTeam?: string;
  readonly sources?: readonly string[];
  readonly definitions?: readonly string[];
  readonly inlineSteps?: boolean;
}

declare module 'fastify' {
  interface FastifyContextConfig {
    /** The required scope; `admin` by default. `any` accepts every valid key. */
    scope?: Scope | 'any' | 'public';
    /** Accepted in place of `scope`. The route limits what such a key sees. */
    alternativeScope?: Scope;
    /** Lets a browser send the key as a Basic password. */
    allowsBasic?: boolean;
    /** The response cannot be limited to one team. */
    showsAllTeams?: boolean;
  }
  interface FastifyRequest {
    principal?: Principal;
    /** The query parameter `team`, which every route accepts. */
    requestedTeam?: string;
  }
}

export function Requires(scope: Scope | 'any', alternativeScope?: Scope): MethodDecorator {
  return applyDecorators(RouteConfig({ scope, alternativeScope }), ApiBearerAuth(), ApiExtension('x-scope', scope));
}

/** Like `Requires`, for a route whose response cannot be limited to one team. */
export function RequiresAllTeams(scope: Scope): MethodDecorator {
  return applyDecorators(Requires(scope), RouteConfig({ scope, showsAllTeams: true }));
}

export function Public(): MethodDecorator {
  return RouteConfig({ scope: 'public' });
}

export const Caller = createParamDecorator(
  (_data: unknown, context: ExecutionContext) => context.switchToHttp().getRequest<FastifyRequest>().principal,
);

export function hasScope({ scopes }: Principal, scope: Scope): boolean {
  return scopes.includes(scope) || scopes.includes('admin');
}

export function createMissingScopeError({ name }: Principal, scope: Scope, pointer?: string): FabricError {
  return new FabricError('MISSING_SCOPE', `The key "${name}" lacks the scope "${scope}".`, {
    hint: 'An admin can create a key with that scope: POST /api/keys.',
    pointer,
  });
}
