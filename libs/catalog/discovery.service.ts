import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import type { Principal } from '#auth';
import { findByName, type TableSchema } from '#connector';
import type { JsonObject } from '#json';
import type { CapabilityDto } from './capabilities.dto.ts';
import { insertCapabilities, updateCapability } from './capability.service.ts';
import { buildCapabilityRow, toCapabilityDto } from './capability-row.ts';
import type { CatalogEdit } from './catalog-rows.ts';
import { Catalog } from './catalog.ts';
import { chooseTableNames } from './discovered-names.ts';
import { CapabilityEntity } from './entities.ts';
import { createNotFoundError } from './errors.ts';
import { isFileSource, refreshSchema } from './schema-refresh.ts';
import type { CatalogSnapshot, Source } from './snapshot.ts';
import type { DiscoveryRequestDto } from './sources.dto.ts';

/** A registered table, and its schema as the source has it now. */
interface SchemaUpdate {
  readonly row: CapabilityEntity;
  readonly currentSchema: TableSchema;
}

/** Lists a source's tables, registers all of them or none, and refreshes the columns of those that are registered. */
@Injectable()
export class DiscoveryService {
  constructor(private readonly catalog: Catalog) {}

  async discover(source: Source, request: DiscoveryRequestDto, caller: Principal): Promise<CapabilityDto[]> {
    const { rows, edit } = await this.prepareDiscovery(await this.catalog.refresh(), source, request, caller);
    const snapshot = edit && (await this.catalog.applyChange(edit));
    return rows.map((row) => toCapabilityDto(snapshot?.findTable(row.tableName)?.row ?? row));
  }

  /** Reads the tables of `source`, and returns their rows with the edit that `request` specifies, if any. */
  async prepareDiscovery(
    snapshot: CatalogSnapshot,
    source: Source,
    request: DiscoveryRequestDto,
    caller: Principal,
  ): Promise<{ rows: CapabilityEntity[]; edit?: CatalogEdit }> {
    const { register, refresh, prefix = '', tables } = request;
    const discoveredSchemas = (await source.connector.discoverTables(tables)).filter(
      ({ columns, parameters }) => columns.length > 0 || parameters,
    );
    const schemas = tables ? await this.selectSchemas(source, discoveredSchemas, tables) : discoveredSchemas;
    const registeredRows = snapshot.tables.map(({ row }) => row).filter((row) => row.dataSourceName === source.name);
    const tableNames = await chooseTableNames(schemas, prefix, source.connector, registeredRows);
    const rows = schemas.map((schema, index) => {
      // The source does not report whether a procedure is read-only, so it is assumed to write.
      const kind = schema.parameters ? 'SpWrite' : 'Table';
      return buildCapabilityRow(
        { dataSourceName: source.name, tableName: tableNames[index]!, kind, predicateCapabilities: 'Full' },
        schema,
      );
    });
    if (!register && !refresh) return { rows };

    const updates = await readSchemaUpdates(source, registeredRows, schemas);
    const edit: CatalogEdit = async (manager) => {
      const storedRows = new Map(
        (await manager.findBy(CapabilityEntity, { dataSourceName: source.name })).map((row) => [row.tableName, row]),
      );
      for (const update of updates) {
        // A concurrent PUT or DELETE takes precedence.
        if (isDeepStrictEqual(storedRows.get(update.row.tableName), update.row))
          await this.saveSchema(source, update, manager, caller);
      }
      const newRows = rows.filter((row) => storedRows.get(row.tableName)?.shape.sourceName !== row.shape.sourceName);
      if (register) await insertCapabilities(manager, newRows, caller);
    };
    return { rows: register ? rows : updates.map(({ row }) => row), edit };
  }

  /**
   * Returns the names of the registered tables that `request` would select if they had rows. Discovery omits an empty
   * table of a schemaless source, because it infers columns from rows.
   */
  async listEmptyTableNames(
    snapshot: CatalogSnapshot,
    source: Source,
    { prefix = '', tables }: DiscoveryRequestDto,
    discoveredRows: readonly CapabilityEntity[],
  ): Promise<string[]> {
    if (source.row.type !== 'NoSql' || tables) return [];
    const sourceNames = new Set(discoveredRows.map(({ shape }) => shape.sourceName));
    const registeredRows = snapshot.tables.map(({ row }) => row).filter((row) => row.dataSourceName === source.name);
    const emptyRows = registeredRows.filter(({ shape }) => !sourceNames.has(shape.sourceName));
    const schemas = emptyRows.map(({ shape }) => shape);
    const tableNames = await chooseTableNames(schemas, prefix, source.connector, registeredRows);
    return tableNames.filter((name, index) => name === emptyRows[index]!.tableName);
  }

  private async saveSchema(
    source: Source,
    { row, currentSchema }: SchemaUpdate,
    manager: EntityManager,
    caller: Principal,
  ): Promise<void> {
    const schema = refreshSchema(row.shape, currentSchema, source.row);
    // An unfinished saga needs the key for its undo, but a table without one has no undo to break.
    if (row.shape.key.length > 0 && !isDeepStrictEqual(schema.key, row.shape.key)) {
      await this.catalog.assertNotInUse({ kind: 'table', names: [row.tableName] }, 'changed to another key', manager);
    }
    if (JSON.stringify(schema) !== JSON.stringify(row.shape))
      await updateCapability(manager, row, { ...row, shape: schema }, caller);
  }

  private async selectSchemas(
    { connector }: Source,
    discoveredSchemas: readonly TableSchema[],
    names: readonly string[],
  ): Promise<TableSchema[]> {
    const selectedSchemas = new Map<string, TableSchema>();
    for (const [index, name] of names.entries()) {
      const schema = findByName(discoveredSchemas, name) ?? (await connector.describeTable(name, 'Table'));
      if (!schema)
        throw createNotFoundError('table', name, discoveredSchemas, {
          code: 'UNKNOWN_TABLE',
          pointer: `/tables/${index}`,
        });
      selectedSchemas.set(schema.sourceName, schema);
    }
    return [...selectedSchemas.values()];
  }
}

/** Pairs each of `registeredRows` that is one of the discovered `schemas` with its current schema. */
async function readSchemaUpdates(
  source: Source,
  registeredRows: readonly CapabilityEntity[],
  schemas: readonly TableSchema[],
): Promise<SchemaUpdate[]> {
  const schemasByName = new Map(schemas.map((schema) => [schema.sourceName, schema]));
  const updates: SchemaUpdate[] = [];
  for (const row of registeredRows) {
    const { sourceName } = row.shape;
    if (row.kind !== 'Table' || !schemasByName.has(sourceName)) continue;
    // Discovery knows neither a capability's options nor how its file was read at registration.
    const currentSchema =
      isFileSource(source.row) || Object.keys(row.options).length > 0
        ? await source.connector.describeTable(sourceName, 'Table', {
            sourceName,
            options: row.options as JsonObject,
            storedSchema: row.shape,
          })
        : schemasByName.get(sourceName);
    if (currentSchema) updates.push({ row, currentSchema });
  }
  return updates;
}
