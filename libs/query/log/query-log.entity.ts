import { Column, Entity, PrimaryColumn } from 'typeorm';

export const QUERY_STATUSES = ['succeeded', 'failed', 'cancelled'] as const;
export type QueryStatus = (typeof QUERY_STATUSES)[number];

/** `summary` and `detail` are JSON text, which can hold any character and any number. */
@Entity('kiwi_query_log')
export class QueryLogEntity {
  /** A UUIDv7, so ids sort by start time. */
  @PrimaryColumn('uuid') id!: string;
  @Column('text') team!: string;
  @Column('text') status!: QueryStatus;
  @Column('text') summary!: string;
  @Column('text') detail!: string;
}
