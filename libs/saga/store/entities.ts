import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { SagaStatus } from '../core/index.ts';

/** A summary of a saga's log, for listing and sweeping. The row is kept narrow because it is updated. */
@Entity('kiwi_sagas')
export class SagaEntity {
  @PrimaryColumn('uuid') id!: string;
  @Column('timestamptz', { name: 'created_at' }) createdAt!: Date;
  /** Set while the saga is inactive. */
  @Column('timestamptz', { name: 'ended_at', nullable: true }) endedAt!: Date | null;
  /** When the sweeper next visits the saga. Null while only a signal or an operator can advance it. */
  @Column('timestamptz', { name: 'due_at', nullable: true }) dueAt!: Date | null;
  /** When the saga's next timer fires: its start time, its deadline, a step's timer, or a webhook retry. */
  @Column('timestamptz', { name: 'wake_at', nullable: true }) wakeAt!: Date | null;
  /** Whether the saga is idle: none of its tasks is running or queued. */
  @Column('boolean', { name: 'is_dormant' }) isDormant!: boolean;
  /** The node that accepted the saga, where its caller may be waiting. */
  @Column('integer') node!: number;
  @Column('integer', { name: 'open_gaps' }) openGaps!: number;
  @Column('text') team!: string;
  /** saga-ids.ts explains it. */
  @Column('text', { name: 'saga_id', unique: true }) storedSagaId!: string;
  @Column('text', { nullable: true }) name!: string | null;
  @Column('text') status!: SagaStatus;
  /** Encoded as a JSON string, because a text column cannot hold every character. */
  @Column('text', { name: 'error_message', nullable: true }) errorMessage!: string | null;
  /** The usage keys of the saga's sources and tables: "source:NAME" and "table:NAME". */
  @Column('jsonb') uses!: string[];
}

/**
 * One commit of one saga. The primary key lets only one node write each version, which serializes the saga's
 * transitions.
 */
@Entity('kiwi_saga_log')
export class SagaLogEntity {
  @PrimaryColumn('uuid') saga!: string;
  @PrimaryColumn('integer') version!: number;
  @Column('integer') node!: number;
  /** JSON in the format of initial-entry-codec.ts at version 0, and of log-codec.ts after that. */
  @Column('text') entry!: string;
}

/** Returns the element of `SagaEntity.uses` for a source or table. */
export function toUsageKey(kind: 'source' | 'table', name = ''): string {
  return `${kind}:${name}`;
}
