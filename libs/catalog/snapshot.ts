import type { CatalogGrants } from '#auth';
import { type Connector, findByName, type SourceConfig, type TableKind, type TableSchema } from '#connector';
import type { CapabilityEntity, DataSourceEntity, VirtualTableEntity } from './entities.ts';
import type { SourceThrottle } from './throttling/source-throttle.ts';

export interface Source {
  readonly name: string;
  readonly row: DataSourceEntity;
  readonly config: SourceConfig;
  readonly concurrency: number;
  readonly connector: Connector;
  readonly throttle: SourceThrottle;
}

export interface Table {
  readonly name: string;
  readonly kind: TableKind;
  readonly schema: TableSchema;
  readonly source: Source;
  readonly row: CapabilityEntity;
}

/** The catalog at one version, or the part of it that `grants` allow. Names match in any letter case, and an exact match wins. */
export class CatalogSnapshot {
  private readonly sourcesByName: ReadonlyMap<string, Source>;
  private readonly tablesByName: ReadonlyMap<string, Table>;
  readonly tables: readonly Table[];
  /** Whether a source is paused or has a rate limit. */
  readonly hasRestrictedSources: boolean;
  /** The teams that own a source. */
  readonly sourceOwnerTeams: ReadonlySet<string>;

  constructor(
    readonly version: number,
    readonly sources: readonly Source[],
    capabilities: readonly CapabilityEntity[],
    /** Of the whole catalog, only the shared ones. */
    readonly virtualTables: readonly VirtualTableEntity[] = [],
    readonly virtualTablesByTeam: ReadonlyMap<string, readonly VirtualTableEntity[]> = new Map(),
    readonly grants?: CatalogGrants,
  ) {
    this.sourcesByName = new Map(sources.map((source) => [source.name, source]));
    this.hasRestrictedSources = sources.some(({ row, throttle }) => row.isPaused || throttle.limiter);
    this.sourceOwnerTeams = new Set(sources.flatMap(({ row }) => row.ownerTeam ?? []));
    this.tables = capabilities.map((row) => {
      const source = this.sourcesByName.get(row.dataSourceName)!;
      return { name: row.tableName, kind: row.kind, schema: row.shape, source, row };
    });
    this.tablesByName = new Map(this.tables.map((table) => [table.name, table]));
  }

  findSource(name: string): Source | undefined {
    return this.sourcesByName.get(name) ?? findByName(this.sources, name);
  }

  findTable(name: string): Table | undefined {
    return this.tablesByName.get(name) ?? findByName(this.tables, name);
  }
}
