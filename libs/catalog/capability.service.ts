import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import {
  canSeeSource,
  getCatalogGrants,
  listChangedFields,
  type Principal,
  recordAuditEntries,
  recordAuditEntry,
} from '#auth';
import type { TableSchema } from '#connector';
import { FabricError } from '#errors';
import { assertEntityTagMatches } from '#http/server';
import type { JsonObject } from '#json';
import type { CapabilityChangeDto, CapabilityDto, NewCapabilityDto } from './capabilities.dto.ts';
import { buildCapabilityRow, getTableKind, toCapabilityDto, toCapabilityFields } from './capability-row.ts';
import { type CatalogEdit, isSourceCurrent } from './catalog-rows.ts';
import { Catalog } from './catalog.ts';
import { CapabilityEntity, DataSourceEntity, SHARED_TEAM, VirtualTableEntity } from './entities.ts';
import { createNotFoundError } from './errors.ts';
import { canChangeSource, canReadSource } from './authorization.ts';
import type { CatalogSnapshot, Table } from './snapshot.ts';
import { assertNotUsedByVirtualTable } from './virtual-table-usage.ts';

/** Keeps a statement far below PostgreSQL's limit of 65,535 parameters. */
const MAX_ROWS_PER_INSERT = 200;

const DELETE_CAPABILITIES = `
  WITH deleted AS (DELETE FROM kiwi_capabilities WHERE table_name = ANY ($1) RETURNING table_name AS name)
  TABLE deleted ORDER BY name`;

/** Registers, changes and removes the tables and procedures that sagas and queries can name. */
@Injectable()
export class CapabilityService {
  constructor(private readonly catalog: Catalog) {}

  async list(caller: Principal): Promise<CapabilityDto[]> {
    const { tables } = await this.catalog.refresh();
    return tables.filter(({ source }) => canReadSource(caller, source)).map(({ row }) => toCapabilityDto(row));
  }

  async get(name: string): Promise<CapabilityDto> {
    return toCapabilityDto((await this.getTable(name)).row);
  }

  async create(body: NewCapabilityDto, caller: Principal): Promise<CapabilityDto> {
    const row = await this.buildRowFromSource(await this.catalog.refresh(), body);
    const snapshot = await this.catalog.applyChange((manager) => insertCapabilities(manager, [row], caller));
    return toCapabilityDto(snapshot.findTable(row.tableName)?.row ?? row);
  }

  /** Starts again if the capability changes meanwhile, so that it reverts no field that `change` omits. */
  async update(name: string, change: CapabilityChangeDto, caller: Principal, ifMatch?: string): Promise<CapabilityDto> {
    const table = await this.getChangeableTable(name, caller);
    const before = table.row;
    assertEntityTagMatches(ifMatch, toCapabilityDto(before).etag, `capability "${before.tableName}"`);
    if (change.tableName !== undefined && change.tableName.toLowerCase() !== before.tableName.toLowerCase()) {
      throw new FabricError('INVALID_FIELD', 'A capability cannot be renamed.', { pointer: '/tableName' });
    }
    const { shape, description, options, ...unchangedFields } = before;
    const isSameTable = (change.sourceName ?? shape.sourceName) === shape.sourceName;
    // A response that is sent back has the key in both `identityColumn` and `keyColumns`. The edited field takes
    // precedence.
    const isKeyUnchanged = (key: readonly unknown[] = shape.key): boolean => isDeepStrictEqual(key, shape.key);
    const identityColumn =
      isKeyUnchanged([change.identityColumn]) && !isKeyUnchanged(change.keyColumns) ? undefined : change.identityColumn;
    const body = {
      ...unchangedFields,
      sourceName: shape.sourceName,
      columns: isSameTable ? [...shape.columns] : undefined,
      keyColumns: isSameTable ? [...shape.key] : undefined,
      description: description ?? undefined,
      options: options as JsonObject,
      ...change,
      identityColumn,
      tableName: before.tableName,
    };
    const keepsColumns = isSameTable && body.dataSourceName === before.dataSourceName && !!body.columns?.length;
    const after = await this.buildRowFromSource(await this.catalog.refresh(), body, keepsColumns ? shape : undefined);
    // The stored columns were passed as declared columns, which reset `hasAllColumns`.
    if (isSameTable && change.columns === undefined) {
      after.shape = { ...after.shape, hasAllColumns: shape.hasAllColumns };
    }
    const isApplied = await this.applyIfCurrent(table, this.prepareReplace(after, caller));
    return isApplied ? this.get(name) : this.update(name, change, caller, ifMatch);
  }

  async delete(name: string, caller: Principal): Promise<void> {
    const table = await this.getChangeableTable(name, caller);
    const isApplied = await this.applyIfCurrent(table, this.prepareDelete([table.name], caller));
    if (!isApplied) await this.delete(name, caller);
  }

  /** Returns the edit that replaces the stored capability that has the name of `row`. */
  prepareReplace(row: CapabilityEntity, caller: Principal): CatalogEdit {
    const { tableName } = row;
    return async (manager) => {
      // The capability may have been changed or deleted while its source was queried.
      const storedRow = await manager.findOneBy(CapabilityEntity, { tableName });
      if (!storedRow) throw createNotFoundError('capability', tableName, []);
      if (!isDeepStrictEqual(getUndoIdentity(storedRow), getUndoIdentity(row))) {
        await this.catalog.assertNotInUse({ kind: 'table', names: [tableName] }, 'pointed at other data', manager);
      }
      await updateCapability(manager, storedRow, row, caller);
    };
  }

  prepareDelete(tableNames: readonly string[], caller: Principal): CatalogEdit {
    return async (manager) => {
      await this.catalog.assertNotInUse({ kind: 'table', names: tableNames }, 'deleted', manager);
      await assertNotUsedByVirtualTable(tableNames, manager);
      const deletedRows = await manager.query<{ name: string }[]>(DELETE_CAPABILITIES, [tableNames]);
      const changes = deletedRows.map(({ name }) => ({ action: 'capability_deleted' as const, target: name }));
      await recordAuditEntries(manager, caller, changes);
    };
  }

  private async getTable(name: string): Promise<Table> {
    const snapshot = await this.catalog.refresh();
    const table = snapshot.findTable(name);
    if (!table) throw createNotFoundError('capability', name, snapshot.tables);
    return table;
  }

  private async getChangeableTable(name: string, caller: Principal): Promise<Table> {
    const table = await this.getTable(name);
    if (!canChangeSource(caller, table.source)) throw createNotFoundError('capability', name, []);
    return table;
  }

  /** Returns false, without running `edit`, if the capability or its source has changed since `table` was read. */
  private applyIfCurrent(table: Table, edit: CatalogEdit): Promise<boolean> {
    return this.catalog.applyChangeIfCurrent(async (manager) => {
      const storedRow = await manager.findOneBy(CapabilityEntity, { tableName: table.name });
      const isRowCurrent = storedRow !== null && toCapabilityDto(storedRow).etag === toCapabilityDto(table.row).etag;
      return isRowCurrent && isSourceCurrent(manager, table.source.row);
    }, edit);
  }

  /** Builds the row of `body` from the schema that its source in `snapshot` reports. Stores nothing. */
  async buildRowFromSource(
    snapshot: CatalogSnapshot,
    body: NewCapabilityDto,
    storedSchema?: TableSchema,
  ): Promise<CapabilityEntity> {
    const source = snapshot.findSource(body.dataSourceName);
    if (!source) {
      throw createNotFoundError('data source', body.dataSourceName, snapshot.sources, {
        code: 'UNKNOWN_SOURCE',
        pointer: '/dataSourceName',
      });
    }
    const { sourceName = body.tableName } = body;
    const sourceSchema = await source.connector.describeTable(sourceName, getTableKind(body), {
      ...body,
      storedSchema,
    });
    if (!sourceSchema) {
      const noun = getTableKind(body) === 'Table' ? 'table' : 'procedure';
      throw new FabricError('UNKNOWN_TABLE', `Source "${source.name}" has no ${noun} "${sourceName}".`, {
        pointer: body.sourceName === undefined ? '/tableName' : '/sourceName',
        hint: 'Set "sourceName" to its name at the source, and a procedure\'s "kind" to SpRead or SpWrite.',
      });
    }
    return buildCapabilityRow({ ...body, dataSourceName: source.name }, sourceSchema);
  }
}

/** Inserts `rows`, or throws `NAME_TAKEN`. Capabilities and virtual tables share one case-insensitive namespace. */
export async function insertCapabilities(
  manager: EntityManager,
  rows: readonly CapabilityEntity[],
  caller: Principal,
): Promise<void> {
  const capabilities = await manager.find(CapabilityEntity, { select: { tableName: true, dataSourceName: true } });
  const virtualTables = await manager.find(VirtualTableEntity, {
    select: { name: true },
    where: { team: SHARED_TEAM },
  });
  const ownersByName = new Map([
    ...capabilities.map(
      ({ tableName, dataSourceName }) =>
        [tableName.toLowerCase(), `"${tableName}" of source "${dataSourceName}"`] as const,
    ),
    ...virtualTables.map(({ name }) => [name.toLowerCase(), `the virtual table "${name}"`] as const),
  ]);
  for (const row of rows) {
    const owner = ownersByName.get(row.tableName.toLowerCase());
    if (owner !== undefined) {
      // The owner of the name may be hidden from a key that does not see every source.
      const sources = await manager.find(DataSourceEntity, { select: { name: true, ownerTeam: true } });
      const canSeeOwner = sources.every((source) => canSeeSource(getCatalogGrants(caller), source));
      throw new FabricError('NAME_TAKEN', `The name "${row.tableName}" is taken${canSeeOwner ? ` by ${owner}` : ''}.`, {
        hint: 'Choose another "tableName", or discover with a "prefix". Names must differ in more than letter case.',
      });
    }
  }
  await saveCapabilities(manager, rows);
  const changes = rows.map(({ tableName }) => ({ action: 'capability_created' as const, target: tableName }));
  await recordAuditEntries(manager, caller, changes);
}

/** Replaces the row `before` with `after`, which has the same name. */
export async function updateCapability(
  manager: EntityManager,
  before: CapabilityEntity,
  after: CapabilityEntity,
  caller: Principal,
): Promise<void> {
  await saveCapabilities(manager, [after]);
  const changedFields = listChangedFields(toCapabilityFields(before), toCapabilityFields(after));
  await recordAuditEntry(manager, caller, { action: 'capability_updated', target: after.tableName, changedFields });
}

async function saveCapabilities(manager: EntityManager, rows: readonly CapabilityEntity[]): Promise<void> {
  for (const name of new Set(rows.map(({ dataSourceName }) => dataSourceName))) {
    if (!(await manager.existsBy(DataSourceEntity, { name }))) throw createNotFoundError('data source', name, []);
  }
  await manager.save(CapabilityEntity, [...rows], { chunk: MAX_ROWS_PER_INSERT });
}

/** Returns the fields that an unfinished saga depends on to undo its writes. */
function getUndoIdentity({ dataSourceName, kind, shape }: CapabilityEntity): unknown {
  return [dataSourceName, kind, shape.sourceName, shape.key];
}
