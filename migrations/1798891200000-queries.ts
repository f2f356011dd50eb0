import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Queries1798891200000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_virtual_tables (
        name text PRIMARY KEY,
        description text,
        sql text NOT NULL,
        uses text[] NOT NULL
      );

      CREATE TABLE kiwi_query_log (
        id uuid PRIMARY KEY,
        status text NOT NULL,
        summary text NOT NULL,
        detail text NOT NULL
      );
      CREATE INDEX kiwi_query_log_unsuccessful ON kiwi_query_log (status, id) WHERE status <> 'succeeded';
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_query_log, kiwi_virtual_tables');
  }
}
