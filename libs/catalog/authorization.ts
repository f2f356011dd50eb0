import { applyDecorators, type CanActivate, type ExecutionContext, Injectable, UseGuards } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import { DataSource } from 'typeorm';
import {
  canSeeSource,
  canUseSource,
  createMissingGrantError,
  getCatalogGrants,
  hasScope,
  createMissingScopeError,
  type Principal,
  Requires,
} from '#auth';
import { isJsonObject } from '#json';
import { Catalog } from './catalog.ts';
import { CatalogOptions } from './catalog-options.ts';
import { createNotFoundError } from './errors.ts';
import type { CatalogSnapshot, Source } from './snapshot.ts';
import { getVisibleCatalog } from './visible-catalog.ts';

type CatalogRequest = FastifyRequest<{ Params: { name?: string; tableName?: string } }>;

// Hides the sources that do not exist for a key, and restricts a key that has only the `files` scope to the type `File`.
@Injectable()
class SourceScopeGuard implements CanActivate {
  constructor(
    private readonly catalog: Catalog,
    private readonly options: CatalogOptions,
    private readonly database: DataSource,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<CatalogRequest>();
    const { principal, method, params, body } = request;
    if (hasScope(principal!, 'admin')) return true;
    const snapshot = await this.catalog.refresh();
    assertEntriesVisible(snapshot, request);
    const scopeForAllSources = method === 'GET' || method === 'HEAD' ? 'query' : 'admin';
    if (hasScope(principal!, scopeForAllSources)) return true;

    const { type, name, dataSourceName, connectionStringTemplate: template } = isJsonObject(body) ? body : {};
    const sourceTypes = [
      type,
      params.name && snapshot.findSource(params.name)?.row.type,
      params.tableName && snapshot.findTable(params.tableName)?.source.row.type,
      typeof dataSourceName === 'string' && snapshot.findSource(dataSourceName)?.row.type,
    ];
    if (sourceTypes.some((sourceType) => typeof sourceType === 'string' && sourceType.toLowerCase() !== 'file')) {
      throw createMissingScopeError(principal!, scopeForAllSources);
    }
    if (typeof name === 'string' && !canUseSource(principal!, name))
      throw createMissingGrantError(principal!, `does not have "${name}" in its "sources"`, '/name');
    const storedTemplate = params.name && snapshot.findSource(params.name)?.config.connectionStringTemplate;
    if (typeof template === 'string' && template !== storedTemplate)
      for (const check of this.options.sourceAccessChecks ?? [])
        await check(template, principal!, this.database.manager);
    return true;
  }
}

/** Throws the error for an unknown name, with a hint from the caller's part of `completeSnapshot`, if the request names a hidden entry. */
function assertEntriesVisible(
  completeSnapshot: CatalogSnapshot,
  { principal, params: { name, tableName }, body }: CatalogRequest,
): void {
  const snapshot = getVisibleCatalog(completeSnapshot, principal!);
  if (!snapshot.grants) return;
  if (name !== undefined && !snapshot.findSource(name))
    throw createNotFoundError('data source', name, snapshot.sources);
  // A capability can still be managed while a virtual table of the team hides its name.
  const table = tableName === undefined ? undefined : completeSnapshot.findTable(tableName);
  if (tableName !== undefined && !(table && snapshot.sources.includes(table.source)))
    throw createNotFoundError('capability', tableName, snapshot.tables);
  const { dataSourceName } = isJsonObject(body) ? body : {};
  if (typeof dataSourceName === 'string' && !snapshot.findSource(dataSourceName))
    throw createNotFoundError('data source', dataSourceName, snapshot.sources, {
      code: 'UNKNOWN_SOURCE',
      pointer: '/dataSourceName',
    });
}

/** Marks a route that changes the catalog. The scope `files` suffices if every affected source has type `File`. */
export function RequiresCatalogWrite(): MethodDecorator {
  return applyDecorators(Requires('files'), UseGuards(SourceScopeGuard));
}

/** Marks a route that reads the catalog. The scope `files` suffices for `File` sources and their tables. */
export function RequiresCatalogRead(): MethodDecorator {
  return applyDecorators(Requires('query', 'files'), UseGuards(SourceScopeGuard));
}

/** Whether `caller`, which has passed `RequiresCatalogRead`, may see `source`. */
export function canReadSource(caller: Principal, source: Source): boolean {
  return (
    canSeeSource(getCatalogGrants(caller), source.row) && (source.row.type === 'File' || hasScope(caller, 'query'))
  );
}

/**
 * Whether `caller`, which has passed `RequiresCatalogWrite`, may change `source` and its capabilities. The guard checked
 * an earlier snapshot, in which the name may have belonged to another source.
 */
export function canChangeSource(caller: Principal, { row }: Source): boolean {
  return hasScope(caller, 'admin') || (row.type === 'File' && canSeeSource(getCatalogGrants(caller), row));
}
