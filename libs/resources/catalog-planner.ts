import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { listChangedFields, type Principal } from '#auth';
import {
  type CapabilityEntity,
  CapabilityService,
  type CatalogDraft,
  type CatalogEdit,
  DataSourceService,
  DiscoveryService,
  insertCapabilities,
  type Source,
} from '#catalog';
import { findByName } from '#connector';
import { assertNameAvailable } from '#http/server';
import { StagedUploadService } from '#files';
import { VirtualTableService } from '#query';
import { listUnassignedCapabilities, listUndeclaredMembers, type SetMembers } from './apply-sets.ts';
import { sortByDependencies } from './dependency-order.ts';
import type { ParsedResources } from './parse-resources.ts';
import { mapResources, runAtPointer, withPointer } from './resource-issues.ts';
import { toSourceState } from './resource-state.ts';
import type { ResourceKind, SourceResourceDto } from './resources.dto.ts';

/** The state of one attempt to apply resources. */
export interface ApplyContext {
  readonly resources: ParsedResources;
  readonly caller: Principal;
  /** The set whose undeclared members are deleted, if any are. */
  readonly prunedSet?: string;
  readonly draft: CatalogDraft;
  /** Collects the stored name of each resource that is declared or discovered. */
  readonly members: SetMembers;
  /** Is disposed of after the commit or the rollback. */
  readonly disposables: AsyncDisposableStack;
}

/** Has neither field if the capability is unchanged. */
interface CapabilityChange {
  readonly newRow?: CapabilityEntity;
  readonly edit?: CatalogEdit;
}

/** How many tables are described at once. It is low because steps use the same connections to a source. */
const DESCRIBE_CONCURRENCY = 4;

/** Adds the edits of sources, capabilities and virtual tables to a draft. Each kind is checked against those before it. */
@Injectable()
export class CatalogPlanner {
  constructor(
    private readonly sources: DataSourceService,
    private readonly capabilities: CapabilityService,
    private readonly discovery: DiscoveryService,
    private readonly virtualTables: VirtualTableService,
    private readonly uploads: StagedUploadService,
    private readonly database: DataSource,
  ) {}

  async planCatalog(context: ApplyContext): Promise<void> {
    const { draft, prunedSet } = context;
    await draft.addEdits(await this.planSources(context));
    await draft.addEdits(await this.planCapabilities(context));
    await draft.addEdits(await this.planDiscoveries(context));
    await draft.addEdits(await this.planVirtualTables(context));
    if (prunedSet !== undefined) await draft.addEdits(await this.planDeletions(context));
  }

  private async planSources(context: ApplyContext): Promise<CatalogEdit[]> {
    const { resources, draft, members, caller } = context;
    const edits = await mapResources(resources.sources, async (resource, pointer) => {
      const before = draft.base.findSource(resource.name);
      const { connectionStringTemplate, uploadEdit } = await this.resolveConnectionString(context, resource, before);
      const body = { ...resource, name: before?.name ?? resource.name, connectionStringTemplate };
      members.DataSource.push(body.name);
      const { source, edit } = await (before
        ? this.sources.prepareReplace(before, body, caller)
        : this.sources.prepareCreate(body, caller));
      // An unchanged source keeps its open connections.
      if (before && isDeepStrictEqual(toSourceState(before).fields, toSourceState(source).fields)) return [];
      return [uploadEdit ?? [], withPointer(pointer, edit)].flat();
    });
    return edits.flat();
  }

  private async resolveConnectionString(
    { caller, members, disposables }: ApplyContext,
    { connectionStringTemplate, file, contentBase64, subType }: SourceResourceDto,
    before: Source | undefined,
  ): Promise<{ connectionStringTemplate: string; uploadEdit?: CatalogEdit }> {
    if (file === undefined) return { connectionStringTemplate: connectionStringTemplate! };
    const content = { fileName: file, format: subType ?? null, contentBase64: contentBase64! };
    const currentPath = before?.row.type === 'File' ? before.config.connectionStringTemplate : undefined;
    const upload = disposables.use(await this.uploads.stageUpload(content, currentPath, caller));
    members.File.push(upload.id);
    return { connectionStringTemplate: upload.relativePath, uploadEdit: upload.edit };
  }

  private async planCapabilities({ resources, draft, members, caller }: ApplyContext): Promise<CatalogEdit[]> {
    const virtualTableNames = draft.snapshot.virtualTables.map(({ name }) => name);
    const changes = await mapResources(
      resources.capabilities,
      async ({ kind: _kind, capabilityKind, ...fields }, pointer): Promise<CapabilityChange> => {
        const before = draft.snapshot.findTable(fields.tableName);
        const body = { ...fields, kind: capabilityKind, tableName: before?.name ?? fields.tableName };
        members.Capability.push(body.tableName);
        // As in a PUT, declared columns keep the way in which their file was read at registration.
        const keepsColumns =
          Boolean(body.columns?.length) &&
          before?.source.name === draft.snapshot.findSource(body.dataSourceName)?.name &&
          before?.schema.sourceName === (body.sourceName ?? body.tableName);
        const row = await this.capabilities.buildRowFromSource(
          draft.snapshot,
          body,
          keepsColumns ? before.schema : undefined,
        );
        if (before) {
          const isChanged = listChangedFields(before.row, row).length > 0;
          return isChanged ? { edit: withPointer(pointer, this.capabilities.prepareReplace(row, caller)) } : {};
        }
        assertNameAvailable('virtual table', row.tableName, virtualTableNames, '/tableName');
        return { newRow: row };
      },
      DESCRIBE_CONCURRENCY,
    );
    const edits = changes.flatMap(({ edit }) => edit ?? []);
    const newRows = changes.flatMap(({ newRow }) => newRow ?? []);
    // Each call of `insertCapabilities` reads all the stored names, so one call inserts all the rows.
    const insertRows: CatalogEdit = (manager) => insertCapabilities(manager, newRows, caller);
    return newRows.length > 0 ? [...edits, insertRows] : edits;
  }

  private async planDiscoveries({ resources, draft, members, caller }: ApplyContext): Promise<CatalogEdit[]> {
    // A table that was registered outside an apply joins no set by being discovered, so it is never pruned.
    const unassignedNames = await listUnassignedCapabilities(this.database.manager);
    const edits = await mapResources(resources.sources, async ({ name, discover }, pointer) => {
      if (!discover) return [];
      const request = discover === true ? { register: true } : { register: true, ...discover };
      const source = draft.snapshot.findSource(name)!;
      const { rows, edit } = await runAtPointer('/discover', () =>
        this.discovery.prepareDiscovery(draft.snapshot, source, request, caller),
      );
      const emptyTableNames = await this.discovery.listEmptyTableNames(draft.snapshot, source, request, rows);
      for (const tableName of [...rows.map((row) => row.tableName), ...emptyTableNames])
        if (request.register && !unassignedNames.has(tableName)) members.Capability.push(tableName);
      return edit ? [withPointer(`${pointer}/discover`, edit)] : [];
    });
    return edits.flat();
  }

  private async planVirtualTables(context: ApplyContext): Promise<CatalogEdit[]> {
    const { resources, draft, members, caller } = context;
    const declarations = resources.virtualTables.map(({ pointer, body: { name, description = null, sql } }) => {
      const before = findByName(draft.snapshot.virtualTables, name);
      return { pointer, before, table: { name: before?.name ?? name, description, sql } };
    });
    members.VirtualTable = declarations.map(({ table }) => table.name);
    const prunedNames = await this.listPrunedNames(context, 'VirtualTable');
    // A table that is about to be pruned must not block a change to a table that it reads.
    const prunedTables = draft.snapshot.virtualTables.filter(({ name }) => prunedNames.includes(name));
    const tables = [...prunedTables, ...declarations.map(({ table }) => table)];
    return declarations.map(({ pointer, before, table }) =>
      withPointer(
        pointer,
        before
          ? this.virtualTables.prepareUpdate(table.name, table, caller, tables)
          : this.virtualTables.prepareCreate(table, caller, tables),
      ),
    );
  }

  private async planDeletions(context: ApplyContext): Promise<CatalogEdit[]> {
    const { draft, caller } = context;
    const virtualTableNames = new Set(await this.listPrunedNames(context, 'VirtualTable'));
    const virtualTables = sortByDependencies(
      draft.snapshot.virtualTables,
      ({ name }) => name,
      ({ uses }) => uses,
    ).filter(({ name }) => virtualTableNames.has(name));
    const tableNames = await this.listPrunedNames(context, 'Capability');
    const sourceNames = await this.listPrunedNames(context, 'DataSource');
    return [
      ...virtualTables.reverse().map(({ name }) => this.virtualTables.prepareDelete(name, caller)),
      ...(tableNames.length > 0 ? [this.capabilities.prepareDelete(tableNames, caller)] : []),
      ...draft.snapshot.sources
        .filter(({ name }) => sourceNames.includes(name))
        .map((source) => this.sources.prepareDelete(source, caller)),
    ].map((edit) => withPointer('/prune', edit));
  }

  /** `context.members` must already have the declared names of `kind`. */
  private async listPrunedNames({ prunedSet, members }: ApplyContext, kind: ResourceKind): Promise<string[]> {
    return prunedSet === undefined ? [] : listUndeclaredMembers(this.database.manager, prunedSet, kind, members[kind]);
  }
}
