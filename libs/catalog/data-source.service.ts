import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { v7 as uuid } from 'uuid';
import { listChangedFields, type Principal, recordAuditEntry } from '#auth';
import { MASK, type SourceConfig } from '#connector';
import { FabricError, appendPointer } from '#errors';
import { isJsonObject, type Json, type JsonObject } from '#json';
import { assertEntityTagMatches, assertNameAvailable, computeEntityTag } from '#http/server';
import { CapabilityService } from './capability.service.ts';
import { CatalogOptions } from './catalog-options.ts';
import { type CatalogEdit, isSourceCurrent } from './catalog-rows.ts';
import { Catalog } from './catalog.ts';
import { assertCredentialChangesApply } from './credential-changes.ts';
import { CapabilityEntity, DataSourceEntity } from './entities.ts';
import { createInUseError, createNotFoundError } from './errors.ts';
import { canChangeSource, canReadSource } from './authorization.ts';
import type { Source } from './snapshot.ts';
import { SourceOpener } from './source-opener.ts';
import type { NewSourceDto, SourceChangeDto, SourceDto, SourceTestDto } from './sources.dto.ts';

/** Registers, changes and removes data sources. */
@Injectable()
export class DataSourceService {
  constructor(
    private readonly catalog: Catalog,
    private readonly opener: SourceOpener,
    private readonly catalogOptions: CatalogOptions,
    private readonly capabilities: CapabilityService,
  ) {}

  async list(caller: Principal): Promise<SourceDto[]> {
    return (await this.catalog.refresh()).sources.filter((source) => canReadSource(caller, source)).map(toSourceDto);
  }

  async get(name: string): Promise<SourceDto> {
    return toSourceDto(await this.getSource(name));
  }

  async getSource(name: string): Promise<Source> {
    const snapshot = await this.catalog.refresh();
    const source = snapshot.findSource(name);
    if (!source) throw createNotFoundError('data source', name, snapshot.sources);
    return source;
  }

  async create(body: NewSourceDto, caller: Principal): Promise<SourceDto> {
    const { source, edit } = await this.prepareCreate(body, caller);
    await this.catalog.applyChange(edit);
    return toSourceDto(source);
  }

  /** Starts again if the source changes meanwhile, so that it reverts no field that `change` omits. */
  async update(name: string, change: SourceChangeDto, caller: Principal, ifMatch?: string): Promise<SourceDto> {
    const before = await this.getChangeableSource(name, caller);
    assertEntityTagMatches(ifMatch, computeSourceTag(before.row), `data source "${before.name}"`);
    const isApplied = await this.catalog.applyChangeIfCurrent(
      (manager) => isSourceCurrent(manager, before.row),
      await this.prepareUpdate(before, change, caller),
    );
    return isApplied ? this.get(name) : this.update(name, change, caller, ifMatch);
  }

  async delete(name: string, caller: Principal, includesCapabilities = false): Promise<void> {
    const source = await this.getChangeableSource(name, caller);
    const edit: CatalogEdit = async (manager) => {
      const rows = includesCapabilities ? await manager.findBy(CapabilityEntity, { dataSourceName: source.name }) : [];
      const tableNames = rows.map(({ tableName }) => tableName);
      if (tableNames.length > 0) await this.capabilities.prepareDelete(tableNames, caller)(manager);
      await this.prepareDelete(source, caller)(manager);
    };
    const isApplied = await this.catalog.applyChangeIfCurrent((manager) => isSourceCurrent(manager, source.row), edit);
    if (!isApplied) await this.delete(name, caller, includesCapabilities);
  }

  /** Validates `body`, and returns the new source, whose connector is closed, with the edit that stores it. */
  async prepareCreate(body: NewSourceDto, caller: Principal): Promise<{ source: Source; edit: CatalogEdit }> {
    const source = await this.validateSourceConfig(uuid(), body);
    const edit: CatalogEdit = async (manager) => {
      const names = (await manager.find(DataSourceEntity, { select: { name: true } })).map(({ name }) => name);
      assertNameAvailable('data source', body.name, names, '/name');
      // A `File` source reveals the content of an upload, which only its team may see.
      const ownerTeam = source.row.type === 'File' ? caller.ownerTeam : undefined;
      await manager.insert(DataSourceEntity, { ...source.row, ownerTeam });
      await source.throttle.limiter?.storeTokens(manager);
      for (const hook of this.catalogOptions.sourceHooks) await hook(source, manager);
      await recordAuditEntry(manager, caller, { action: 'source_created', target: source.name });
    };
    return { source, edit };
  }

  /** Validates `body`, and returns the edit that replaces all the fields of `before` with it. */
  async prepareReplace(
    before: Source,
    body: NewSourceDto,
    caller: Principal,
    isActive?: boolean,
  ): Promise<{ source: Source; edit: CatalogEdit }> {
    const after = await this.validateSourceConfig(before.row.id, body);
    assertCredentialChangesApply(before.config, after.config);
    const edit: CatalogEdit = async (manager) => {
      if (!isSameKind(before, after)) await assertNoCapabilities(before, 'changed to another kind of source', manager);
      const breakingChangeText = describeBreakingChange(before, after);
      if (breakingChangeText)
        await this.catalog.assertNotInUse({ kind: 'source', names: [before.name] }, breakingChangeText, manager);
      await updateRow(manager, before, after, isActive, caller);
      await after.throttle.limiter?.storeTokens(manager);
      for (const hook of this.catalogOptions.sourceHooks) await hook(after, manager);
    };
    return { source: after, edit };
  }

  prepareDelete(source: Source, caller: Principal): CatalogEdit {
    return async (manager) => {
      await assertNoCapabilities(source, 'deleted', manager);
      await this.catalog.assertNotInUse({ kind: 'source', names: [source.name] }, 'deleted', manager);
      const { affected } = await manager.delete(DataSourceEntity, { name: source.name });
      if (affected) await recordAuditEntry(manager, caller, { action: 'source_deleted', target: source.name });
    };
  }

  async test(name: string): Promise<SourceTestDto> {
    const { connector } = await this.getSource(name);
    try {
      await connector.testConnection();
      return { ok: true, message: 'The source responded.' };
    } catch (error) {
      if (error instanceof FabricError) return { ok: false, message: error.message };
      throw error;
    }
  }

  private async getChangeableSource(name: string, caller: Principal): Promise<Source> {
    const source = await this.getSource(name);
    if (!canChangeSource(caller, source)) throw createNotFoundError('data source', name, []);
    return source;
  }

  private async prepareUpdate(before: Source, change: SourceChangeDto, caller: Principal): Promise<CatalogEdit> {
    if (change.name !== undefined && change.name.toLowerCase() !== before.name.toLowerCase()) {
      throw new FabricError('INVALID_FIELD', 'A data source cannot be renamed.', { pointer: '/name' });
    }
    const { isActive, id: _id, lastError: _lastError, etag: _etag, ...fields } = change;
    // A pause alone keeps the connector open, and must also succeed for a source that cannot be opened.
    if (isActive !== undefined && Object.values(fields).every((value) => value === undefined))
      return (manager) => updateRow(manager, before, before, isActive, caller);
    return (await this.prepareReplace(before, mergeSourceChange(before, change), caller, isActive)).edit;
  }

  /**
   * Validates `body` by opening a connector with its driver. The connector is closed again before it makes a
   * connection.
   */
  private async validateSourceConfig(id: string, body: NewSourceDto): Promise<Source> {
    const {
      name,
      type = 'File',
      description = null,
      connectionStringTemplate,
      username,
      password,
      options = {},
    } = body;
    const { subType = null } = this.opener.selectDriver(type, body.subType, connectionStringTemplate);
    const encryptedConfig = this.opener.encryptConfig({ name, connectionStringTemplate, username, password, options });
    const row = { id, name, type, subType, description, encryptedConfig, isPaused: false, revision: 0 };
    const source = await this.opener.open(row);
    await source.connector.close();
    return source;
  }
}

/** Stores `after`, unless it is `before` itself, and `isActive`, unless it is undefined. */
async function updateRow(
  manager: EntityManager,
  before: Source,
  after: Source,
  isActive: boolean | undefined,
  caller: Principal,
): Promise<void> {
  const { name, row } = before;
  const columns = {
    ...(after !== before && after.row),
    ...(after.row.type !== 'File' && { ownerTeam: null }),
    isPaused: isActive === undefined ? undefined : !isActive,
    revision: () => 'revision + 1',
  };
  // The source may have been deleted, or replaced by another with the same name, since it was read.
  const { affected } = await manager.update(DataSourceEntity, { id: row.id }, columns);
  if (!affected) throw createNotFoundError('data source', name, []);
  const changedFields = listChangedFields(
    { ...toSourceBody(before), isActive: !row.isPaused },
    { ...toSourceBody(after), isActive: isActive ?? !row.isPaused },
  );
  await recordAuditEntry(manager, caller, { action: 'source_updated', target: name, changedFields });
}

/** Returns the request body that creates `source`. Its secrets are not masked. */
export function toSourceBody({ row: { type, subType, description }, config }: Source): NewSourceDto {
  return { type, subType: subType ?? undefined, description: description ?? undefined, ...config };
}

async function assertNoCapabilities({ name }: Source, change: string, manager: EntityManager): Promise<void> {
  const capability = await manager.findOneBy(CapabilityEntity, { dataSourceName: name });
  if (capability) throw createInUseError(name, change, `the capability "${capability.tableName}"`);
}

/**
 * Whether both sources use the same driver, which alone can interpret their capabilities. All file formats share one
 * driver.
 */
function isSameKind({ row: before }: Source, { row: after }: Source): boolean {
  return before.type === after.type && (before.type === 'File' || before.subType === after.subType);
}

/**
 * Describes a change that would break an unfinished saga, or returns undefined. A source that fails to open cannot be
 * compared, and must stay editable so that it can be fixed.
 */
function describeBreakingChange({ connector: before }: Source, { connector: after }: Source): string | undefined {
  if (before.unavailableReason) return undefined;
  if (after.location !== before.location) return 'pointed at other data';
  return after.writer?.guarantee === before.writer?.guarantee ? undefined : 'changed to another guarantee';
}

function mergeSourceChange({ row, config, connector }: Source, change: SourceChangeDto): NewSourceDto {
  const type = change.type ?? row.type;
  const template = change.connectionStringTemplate;
  const keepsTemplate = template === undefined || template === connector.publicConfig.connectionStringTemplate;
  if (!keepsTemplate && template.includes(MASK)) {
    throw new FabricError(
      'INVALID_FIELD',
      'The connection string has changed, so its masked secret must be specified again.',
      {
        pointer: '/connectionStringTemplate',
      },
    );
  }
  const mergedConfig: SourceConfig = {
    name: row.name,
    connectionStringTemplate: keepsTemplate ? config.connectionStringTemplate : template,
    username: (change.username === MASK ? config.username : (change.username ?? config.username)) || undefined,
    password: (change.password === MASK ? config.password : (change.password ?? config.password)) || undefined,
    options: restoreMaskedValues(change.options ?? config.options, config.options, '/options') as JsonObject,
  };
  // A URL or an upload path implies the subtype. A list of settings such as "Host=…" could belong to any database.
  const templateImpliesSubType = !keepsTemplate && (type === 'File' || /^\s*[\w+]+:\/\//.test(template));
  const subType =
    change.subType ?? (type === row.type && !templateImpliesSubType ? (row.subType ?? undefined) : undefined);
  return { ...mergedConfig, type, subType, description: change.description ?? row.description ?? undefined };
}

function restoreMaskedValues(input: Json, storedValue: Json | undefined, pointer: string): Json {
  if (input === MASK) {
    if (storedValue !== undefined) return storedValue;
    throw new FabricError('INVALID_FIELD', 'The value is masked, and the source has no stored value for this field.', {
      pointer,
    });
  }
  if (!isJsonObject(input)) return input;
  const storedMembers = isJsonObject(storedValue) ? storedValue : {};
  return Object.fromEntries(
    Object.entries(input).map(([name, value]) => [
      name,
      restoreMaskedValues(value, storedMembers[name], appendPointer(pointer, name)),
    ]),
  );
}

export function toSourceDto({ row, config, connector, throttle }: Source): SourceDto {
  const { id, name, type, subType, description } = row;
  const { connectionStringTemplate, options } = connector.publicConfig;
  // Many services take an API key as a user name with no password.
  const username = config.username && (type === 'Rest' || type === 'Soap') && !config.password ? MASK : config.username;
  return {
    id,
    name,
    type,
    subType,
    description,
    username,
    connectionStringTemplate,
    // The catalog reads these two options, so the driver does not know them.
    options: {
      ...options,
      ...(throttle.limiter && { rateLimit: config.options.rateLimit! }),
      ...('allowTests' in config.options && { allowTests: config.options.allowTests }),
    },
    isActive: !row.isPaused,
    lastError: connector.unavailableReason,
    etag: computeSourceTag(row),
  };
}

function computeSourceTag({ id, revision }: DataSourceEntity): string {
  return computeEntityTag(id, revision);
}
