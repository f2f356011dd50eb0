import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Retries1799372000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_retries (
        saga uuid NOT NULL,
        source text,
        unreachable_target text COLLATE "C",
        retrying_since timestamptz NOT NULL,
        probe_at timestamptz
      );
      CREATE INDEX kiwi_retries_by_saga ON kiwi_retries (saga);
      CREATE INDEX kiwi_retries_by_target ON kiwi_retries (unreachable_target, probe_at);

      ALTER TABLE kiwi_nodes ADD reconnected_at timestamptz;
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_retries; ALTER TABLE kiwi_nodes DROP reconnected_at');
  }
}
