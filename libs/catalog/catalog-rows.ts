import type { EntityManager } from 'typeorm';
import {
  CapabilityEntity,
  CatalogVersionEntity,
  DataSourceEntity,
  SHARED_TEAM,
  VirtualTableEntity,
} from './entities.ts';
import { CatalogSnapshot, type Source } from './snapshot.ts';

/** Changes the catalog's tables in the transaction of `manager`. It can run again after a rollback. */
export type CatalogEdit = (manager: EntityManager) => Promise<unknown>;

interface CatalogRows {
  readonly version: number;
  readonly sources: DataSourceEntity[];
  readonly capabilities: CapabilityEntity[];
  readonly virtualTables: VirtualTableEntity[];
}

export async function readCatalogVersion(manager: EntityManager): Promise<number> {
  const [row] = await manager.find(CatalogVersionEntity);
  return row!.version;
}

/** Returns the new version. The row's lock serializes changes across nodes until the transaction ends. */
export async function incrementCatalogVersion(manager: EntityManager): Promise<number> {
  await manager.updateAll(CatalogVersionEntity, { version: () => 'version + 1' });
  return readCatalogVersion(manager);
}

/** Whether the source of `row` has been neither changed nor deleted since `row` was read. */
export function isSourceCurrent(manager: EntityManager, { id, revision }: DataSourceEntity): Promise<boolean> {
  return manager.existsBy(DataSourceEntity, { id, revision });
}

export async function readCatalogRows(manager: EntityManager): Promise<CatalogRows> {
  return {
    version: await readCatalogVersion(manager),
    sources: await manager.find(DataSourceEntity, { order: { name: 'ASC' } }),
    capabilities: await manager.find(CapabilityEntity, { order: { tableName: 'ASC' } }),
    virtualTables: await manager.find(VirtualTableEntity, { order: { name: 'ASC' } }),
  };
}

/** Reuses the connector of each source whose configuration is as in `previous`, and calls `openSource` for the others. */
export async function buildSnapshot(
  rows: CatalogRows,
  previous: CatalogSnapshot,
  openSource: (row: DataSourceEntity) => Promise<Source>,
): Promise<CatalogSnapshot> {
  const sources = await Promise.all(
    rows.sources.map(async (row) => {
      const source = previous.findSource(row.name);
      return source?.row.encryptedConfig === row.encryptedConfig ? { ...source, row } : openSource(row);
    }),
  );
  const tablesByTeam = Map.groupBy(rows.virtualTables, ({ team }) => team);
  return new CatalogSnapshot(rows.version, sources, rows.capabilities, tablesByTeam.get(SHARED_TEAM), tablesByTeam);
}
