import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { Principal } from '#auth';

/** One immutable version of a saga definition. */
@Entity('kiwi_saga_definitions')
export class DefinitionEntity {
  /** The stored name, which definition-names.ts explains. */
  @PrimaryColumn('text') name!: string;
  @PrimaryColumn('integer') version!: number;
  @Column('timestamptz', { name: 'created_at' }) createdAt!: Date;
  @Column('text', { name: 'created_by' }) createdBy!: string;
  /** Null for a shared definition, which an admin wrote. */
  @Column('json', { name: 'author_grants', nullable: true })
  authorGrants!: Pick<Principal, 'scopes' | 'sources' | 'definitions'> | null;
  /** JSON, with its secrets masked. */
  @Column('text') body!: string;
  @Column('text', { name: 'sealed_headers', nullable: true }) encryptedSecrets!: string | null;
}

/** The state of the schedule of a definition's latest version. */
@Entity('kiwi_saga_schedules')
export class ScheduleEntity {
  @PrimaryColumn('text') name!: string;
  /** Null if the cron expression has no further run. */
  @Column('timestamptz', { name: 'next_run_at', nullable: true }) nextRunAt!: Date | null;
  /** Encoded as a JSON string, because a text column cannot hold every character. */
  @Column('text', { name: 'last_error', nullable: true }) lastError!: string | null;
}
