import { Injectable } from '@nestjs/common';

import {
  assertOwner,
  getCatalogGrants,
  listChangedFields,
  type Principal,
  recordAuditEntry,
  canSeeAllSources,
} from '#auth';
import {
  Catalog,
  getVisibleCatalog,
  SHARED_TEAM,
  type CatalogEdit,
  createNotFoundError,
  assertNotUsedByVirtualTable,
  type CatalogSnapshot,
  VirtualTableEntity,
} from '#catalog';
import { findByName } from '#connector';
import { FabricError } from '#errors';
import { assertEntityTagMatches, computeEntityTag } from '#http/server';
import { Settings } from '#runtime';
import { isSameName } from '#tsql';
import { bindStatement, buildSelectAllSql } from '../binding.ts';
import type { QueryNamespace } from '../namespace.ts';
import { listReferencedTables } from '../core/lineage.ts';
import { describeResultColumns } from '../core/result-columns.ts';
import { StoredNamespaces } from './stored-namespaces.ts';
import type { NewVirtualTableDto, VirtualTableChangeDto, VirtualTableDto } from './virtual-tables.dto.ts';

export type VirtualTableDraft = Omit<VirtualTableEntity, 'uses' | 'team'>;

/** Manages virtual tables: saved queries that statements can reference like tables. */
@Injectable()
export class VirtualTableService {
  constructor(
    private readonly catalog: Catalog,
    private readonly settings: Settings,
  ) {}

  async list(caller: Principal): Promise<VirtualTableDto[]> {
    const snapshot = getVisibleCatalog(await this.catalog.refresh(), caller);
    return snapshot.virtualTables.map((row) => this.toDto(row, snapshot));
  }

  async get(name: string, caller: Principal): Promise<VirtualTableDto> {
    const snapshot = getVisibleCatalog(await this.catalog.refresh(), caller);
    return this.toDto(getVirtualTable(snapshot.virtualTables, name), snapshot);
  }

  async create({ name, description, sql }: NewVirtualTableDto, caller: Principal): Promise<VirtualTableDto> {
    await this.catalog.applyChange(this.prepareCreate({ name, description: description ?? null, sql }, caller));
    return this.get(name, caller);
  }

  async update(
    name: string,
    change: VirtualTableChangeDto,
    caller: Principal,
    ifMatch?: string,
  ): Promise<VirtualTableDto> {
    await this.catalog.applyChange(this.prepareUpdate(name, change, caller, [], ifMatch));
    return this.get(name, caller);
  }

  async delete(name: string, caller: Principal): Promise<void> {
    await this.catalog.applyChange(this.prepareDelete(name, caller));
  }

  /** Returns the edit that creates `draft`. Its SQL sees `pendingDrafts`, which the same transaction saves. */
  prepareCreate(
    draft: VirtualTableDraft,
    caller: Principal,
    pendingDrafts: readonly VirtualTableDraft[] = [],
  ): CatalogEdit {
    const { name } = draft;
    return async (manager) => {
      const namespaces = await StoredNamespaces.load(manager);
      const namespace = namespaces.select(getCatalogGrants(caller));
      const team = caller.ownerTeam ?? SHARED_TEAM;
      const existingEntry = [
        ...namespace.tables,
        ...namespace.virtualTables,
        ...namespaces.listVirtualTables(team),
      ].find((entry) => isSameName(entry.name, name));
      if (existingEntry) {
        const owner = 'sql' in existingEntry ? 'virtual table' : 'capability';
        throw new FabricError('NAME_TAKEN', `The name "${name}" is taken by a ${owner}.`, { pointer: '/name' });
      }
      await manager.insert(
        VirtualTableEntity,
        this.validateDraft({ ...draft, team }, withEntries(namespace, pendingDrafts)),
      );
      await recordAuditEntry(manager, caller, {
        action: 'virtual_table_created',
        target: name,
        details: describeOwner(caller),
      });
    };
  }

  /** Returns the edit that applies `change`. `pendingDrafts` is as for `prepareCreate`. */
  prepareUpdate(
    name: string,
    change: Partial<VirtualTableDraft>,
    caller: Principal,
    pendingDrafts: readonly VirtualTableDraft[] = [],
    ifMatch?: string,
  ): CatalogEdit {
    return async (manager) => {
      const namespaces = await StoredNamespaces.load(manager);
      const namespace = namespaces.select(getCatalogGrants(caller));
      const before = getOwnVirtualTable(namespace.virtualTables, name, caller);
      assertEntityTagMatches(ifMatch, computeVirtualTableTag(before), `virtual table "${before.name}"`);
      if (change.name !== undefined && !isSameName(change.name, before.name)) {
        throw new FabricError('INVALID_FIELD', 'A virtual table cannot be renamed.', { pointer: '/name' });
      }

      const after = this.validateDraft(
        { ...before, ...change, name: before.name },
        withEntries(namespace, pendingDrafts),
      );
      this.assertDependentsStayValid(after, namespaces, pendingDrafts, caller);
      await manager.save(VirtualTableEntity, after);
      const changedFields = listChangedFields(before, { ...after, uses: before.uses });
      await recordAuditEntry(manager, caller, {
        action: 'virtual_table_updated',
        target: before.name,
        changedFields,
        details: describeOwner(caller),
      });
    };
  }

  prepareDelete(name: string, caller: Principal): CatalogEdit {
    return async (manager) => {
      const { virtualTables } = (await StoredNamespaces.load(manager)).select(getCatalogGrants(caller));
      const row = getOwnVirtualTable(virtualTables, name, caller);
      await assertNotUsedByVirtualTable([row.name], manager, caller.ownerTeam);
      await this.catalog.assertNotInUse(
        { kind: 'table', names: [row.name], team: caller.ownerTeam },
        'deleted',
        manager,
      );
      await manager.delete(VirtualTableEntity, { name: row.name, team: row.team });
      await recordAuditEntry(manager, caller, {
        action: 'virtual_table_deleted',
        target: row.name,
        details: describeOwner(caller),
      });
    };
  }

  /** Checks the dependents of `changed` in its own team or, if it is shared, in all teams. */
  private assertDependentsStayValid(
    changed: VirtualTableEntity,
    namespaces: StoredNamespaces,
    pendingDrafts: readonly VirtualTableDraft[],
    caller: Principal,
  ): void {
    for (const team of changed.team === SHARED_TEAM ? namespaces.listTeams() : [changed.team]) {
      const before = namespaces.select({ team });
      if (findByName(before.virtualTables, changed.name)?.team !== changed.team) continue;
      const after = withEntries(withEntries(before, pendingDrafts), [changed]);
      for (const dependent of listDependents(changed.name, before.virtualTables)) {
        if (dependent.team !== team || pendingDrafts.some((draft) => draft.name === dependent.name)) continue;
        const errorMessage = this.describeColumns(dependent, after).error;
        if (errorMessage === undefined || this.describeColumns(dependent, before).error !== undefined) continue;
        const owner = team === changed.team ? '' : ` of the team "${team}"`;
        // The dependent may read a source that does not exist for the caller.
        const description = canSeeAllSources(caller)
          ? `the virtual table "${dependent.name}"${owner}. ${errorMessage}`
          : 'another virtual table.';
        throw new FabricError('IN_USE', `This change would break ${description}`);
      }
    }
  }

  private validateDraft(draft: Omit<VirtualTableEntity, 'uses'>, namespace: QueryNamespace): VirtualTableEntity {
    const draftNamespace = withEntries(namespace, [draft]);
    const { root } = withoutParameterHint(() => bindStatement(draft.sql, draftNamespace, this.settings));
    // Selecting from it by name adds nesting levels, which must also be within the limit.
    bindStatement(buildSelectAllSql(draft.name), draftNamespace, this.settings);
    return { ...draft, uses: listReferencedTables(root) };
  }

  private toDto(row: VirtualTableEntity, snapshot: CatalogSnapshot): VirtualTableDto {
    const { team: _team, ...fields } = row;
    return {
      ...fields,
      etag: computeVirtualTableTag(row),
      ownerTeam: getOwnerTeam(row),
      ...this.describeColumns(row, snapshot),
    };
  }

  private describeColumns(
    { sql }: VirtualTableEntity,
    namespace: QueryNamespace,
  ): Pick<VirtualTableDto, 'columns' | 'error'> {
    try {
      return { columns: describeResultColumns(bindStatement(sql, namespace, this.settings)) };
    } catch (error) {
      if (error instanceof FabricError) return { columns: [], error: error.message };
      throw error;
    }
  }
}

function computeVirtualTableTag({ sql, description }: VirtualTableEntity): string {
  return computeEntityTag(sql, description);
}

/** Runs `bind`, and replaces the hint to supply a missing parameter, which a virtual table cannot do. */
function withoutParameterHint<Result>(bind: () => Result): Result {
  try {
    return bind();
  } catch (error) {
    if (!(error instanceof FabricError) || error.code !== 'UNKNOWN_PARAMETER') throw error;
    const hint = 'A virtual table has no parameters. Write the value in its SQL, or filter in the query that reads it.';
    throw Object.assign(error, { hint });
  }
}

function withEntries(
  { tables, virtualTables }: QueryNamespace,
  entries: QueryNamespace['virtualTables'],
): QueryNamespace {
  const replacedNames = new Set(entries.map(({ name }) => name));
  return { tables, virtualTables: [...virtualTables.filter(({ name }) => !replacedNames.has(name)), ...entries] };
}

/** Returns the virtual tables that depend on `name`, directly or transitively. */
function listDependents(name: string, virtualTables: readonly VirtualTableEntity[]): VirtualTableEntity[] {
  const reachedNames = new Set([name]);
  for (const usedName of reachedNames)
    for (const row of virtualTables) if (row.uses.includes(usedName)) reachedNames.add(row.name);
  return virtualTables.filter((row) => row.name !== name && reachedNames.has(row.name));
}

function getOwnerTeam({ team }: VirtualTableEntity): string | undefined {
  return team === SHARED_TEAM ? undefined : team;
}

function describeOwner({ ownerTeam }: Principal): { team: string } | undefined {
  return ownerTeam === undefined ? undefined : { team: ownerTeam };
}

function getOwnVirtualTable(rows: readonly VirtualTableEntity[], name: string, caller: Principal): VirtualTableEntity {
  const row = getVirtualTable(rows, name);
  assertOwner(caller, getOwnerTeam(row), `virtual table "${row.name}"`);
  return row;
}

function getVirtualTable(rows: readonly VirtualTableEntity[], name: string): VirtualTableEntity {
  const row = findByName(rows, name);
  if (!row) throw createNotFoundError('virtual table', name, rows);
  return row;
}
