import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { Scope } from './scopes.ts';

@Entity('kiwi_api_keys')
export class ApiKeyEntity {
  @PrimaryColumn('uuid') id!: string;
  @Column('text') name!: string;
  /** The key's SHA-256. A slow password hash is unnecessary, because a key is 256 random bits. */
  @Column('text', { unique: true }) hash!: string;
  @Column('text', { array: true }) scopes!: Scope[];
  @Column('text', { array: true }) areas!: string[];
  @Column('text', { nullable: true }) team!: string | null;
  @Column('text', { array: true, nullable: true }) sources!: string[] | null;
  @Column('text', { array: true, nullable: true }) definitions!: string[] | null;
  @Column('boolean', { name: 'inline_steps' }) inlineSteps!: boolean;
  @Column('timestamptz', { name: 'expires_at', nullable: true }) expiresAt!: Date | null;
  /** The first characters of the key. A key from before this column gets it when it is next used. */
  @Column('text', { nullable: true }) prefix!: string | null;
  @Column('timestamptz', { name: 'last_used_at', nullable: true }) lastUsedAt!: Date | null;
  @Column('timestamptz', { name: 'created_at' }) createdAt!: Date;
  @Column('timestamptz', { name: 'revoked_at', nullable: true }) revokedAt!: Date | null;
}
