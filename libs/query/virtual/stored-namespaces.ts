import type { EntityManager } from 'typeorm';
import type { CatalogGrants } from '#auth';
import { CapabilityEntity, DataSourceEntity, selectVisibleTables, SHARED_TEAM, VirtualTableEntity } from '#catalog';
import type { QueryNamespace } from '../namespace.ts';

type StoredTable = QueryNamespace['tables'][number] & { readonly source: { readonly row: DataSourceEntity } };

/** The tables and virtual tables as a transaction sees them, which may be newer than this node's snapshot. */
export class StoredNamespaces {
  private constructor(
    private readonly tables: readonly StoredTable[],
    private readonly virtualTablesByTeam: ReadonlyMap<string, VirtualTableEntity[]>,
  ) {}

  static async load(manager: EntityManager): Promise<StoredNamespaces> {
    const sourcesByName = new Map((await manager.find(DataSourceEntity)).map((row) => [row.name, row]));
    const tables = (await manager.find(CapabilityEntity)).map((row) => ({
      name: row.tableName,
      kind: row.kind,
      schema: row.shape,
      source: { name: row.dataSourceName, row: sourcesByName.get(row.dataSourceName)! },
    }));
    return new StoredNamespaces(
      tables,
      Map.groupBy(await manager.find(VirtualTableEntity), ({ team }) => team),
    );
  }

  /** Includes `SHARED_TEAM` if a shared virtual table exists. */
  listTeams(): string[] {
    return [...this.virtualTablesByTeam.keys()];
  }

  listVirtualTables(team: string): VirtualTableEntity[] {
    return this.virtualTablesByTeam.get(team) ?? [];
  }

  select(grants: CatalogGrants): QueryNamespace & { virtualTables: VirtualTableEntity[] } {
    const { team = SHARED_TEAM, sources } = grants;
    const shared = { tables: this.tables, virtualTables: this.listVirtualTables(SHARED_TEAM) };
    if (team !== SHARED_TEAM) return selectVisibleTables(shared, this.listVirtualTables(team), grants);
    return sources ? selectVisibleTables(shared, [], grants) : shared;
  }
}
