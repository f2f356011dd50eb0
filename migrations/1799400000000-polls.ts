import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Polls1799400000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_polls (
        saga uuid NOT NULL,
        step int NOT NULL,
        fencing_token int NOT NULL,
        due_at timestamptz NOT NULL DEFAULT now(),
        is_queued boolean NOT NULL DEFAULT false,
        node int,
        PRIMARY KEY (saga, step, fencing_token)
      );
      CREATE INDEX kiwi_polls_by_due_at ON kiwi_polls (due_at);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_polls');
  }
}
