import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { SourceType, TableKind, TableSchema } from '#connector';

export const PREDICATE_CAPABILITIES = ['None', 'Partial', 'Full'] as const;
export type PredicateCapabilities = (typeof PREDICATE_CAPABILITIES)[number];

export interface StoredSchema extends TableSchema {
  /** True if the columns were read from the source and not declared. Absent where that was not recorded. */
  readonly hasAllColumns?: boolean;
}

@Entity('kiwi_data_sources')
export class DataSourceEntity {
  @PrimaryColumn('text') name!: string;
  @Column('uuid') id!: string;
  @Column('text') type!: SourceType;
  @Column('text', { name: 'sub_type', nullable: true }) subType!: string | null;
  @Column('text', { nullable: true }) description!: string | null;
  /** The whole `SourceConfig`, encrypted, so that a secret is protected in any field. */
  @Column('text', { name: 'sealed_config' }) encryptedConfig!: string;
  @Column('boolean', { name: 'is_paused' }) isPaused!: boolean;
  /** Counts the changes. Unlike `encryptedConfig`, it is not changed by a key rotation. */
  @Column('integer') revision!: number;
  /** The team that registered this `File` source. Null for a shared source. */
  @Column('text', { name: 'owner_team', nullable: true }) ownerTeam?: string | null;
}

@Entity('kiwi_capabilities')
export class CapabilityEntity {
  @PrimaryColumn('text', { name: 'table_name' }) tableName!: string;
  @Column('text', { name: 'data_source_name' }) dataSourceName!: string;
  @Column('text') kind!: TableKind;
  @Column('text', { nullable: true }) description!: string | null;
  @Column('json') shape!: StoredSchema;
  @Column('text', { name: 'predicate_capabilities' }) predicateCapabilities!: PredicateCapabilities;
  @Column('boolean', { name: 'supports_projection' }) supportsProjection!: boolean;
  @Column('boolean', { name: 'supports_paging' }) supportsPaging!: boolean;
  @Column('json') options!: object;
}

/** The `team` of a virtual table that all teams see. */
export const SHARED_TEAM = '';

/** A saved query. The query module checks and stores it. */
@Entity('kiwi_virtual_tables')
export class VirtualTableEntity {
  @PrimaryColumn('text') name!: string;
  @PrimaryColumn('text') team!: string;
  @Column('text', { nullable: true }) description!: string | null;
  @Column('text') sql!: string;
  /** The capabilities and virtual tables that `sql` references. */
  @Column('text', { array: true }) uses!: string[];
}

/** A single row whose `version` increments with every change to the catalog. */
@Entity('kiwi_catalog_version')
export class CatalogVersionEntity {
  @PrimaryColumn('integer') version!: number;
}
