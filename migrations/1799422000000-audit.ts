import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Audit1799422000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_audit_entries (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        created_at timestamptz NOT NULL DEFAULT date_trunc('milliseconds', clock_timestamp()),
        actor text NOT NULL,
        action text NOT NULL,
        target text NOT NULL,
        changed_fields text[] NOT NULL DEFAULT '{}',
        details json
      );
      CREATE INDEX kiwi_audit_entries_created_at ON kiwi_audit_entries (created_at);
      CREATE INDEX kiwi_audit_entries_actor ON kiwi_audit_entries (actor, id);
      CREATE INDEX kiwi_audit_entries_action ON kiwi_audit_entries (action, id);
      CREATE INDEX kiwi_audit_entries_target ON kiwi_audit_entries (target, id);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_audit_entries');
  }
}
