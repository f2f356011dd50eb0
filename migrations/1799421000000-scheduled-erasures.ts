import type { MigrationInterface, QueryRunner } from 'typeorm';

/** A row for each saga with `retentionDays`. `due_at` is the earliest time at which it can be erased. */
export class ScheduledErasures1799421000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_scheduled_erasures (saga uuid PRIMARY KEY, retention interval NOT NULL, due_at timestamptz NOT NULL);
      CREATE INDEX kiwi_scheduled_erasures_due ON kiwi_scheduled_erasures (due_at);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_scheduled_erasures');
  }
}
