import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Triggers1799424000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_saga_triggers (
        name text PRIMARY KEY,
        data_source text NOT NULL,
        queue text NOT NULL,
        consumer_error text,
        consumer_error_at timestamptz,
        last_rejection text,
        UNIQUE (data_source, queue)
      )
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_saga_triggers');
  }
}
