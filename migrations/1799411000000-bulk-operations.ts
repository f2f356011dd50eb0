import type { MigrationInterface, QueryRunner } from 'typeorm';

export class BulkOperations1799411000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_bulk_operations (
        id uuid PRIMARY KEY,
        created_at timestamptz NOT NULL DEFAULT now(),
        ended_at timestamptz,
        due_at timestamptz NOT NULL DEFAULT now(),
        node integer,
        action text NOT NULL,
        note text,
        filter json NOT NULL,
        principal json NOT NULL,
        matched_count integer NOT NULL,
        succeeded_count integer NOT NULL DEFAULT 0,
        failed_count integer NOT NULL DEFAULT 0
      );
      CREATE INDEX kiwi_bulk_operations_due ON kiwi_bulk_operations (due_at) WHERE ended_at IS NULL;

      CREATE TABLE kiwi_bulk_matches (
        operation uuid NOT NULL,
        ordinal integer NOT NULL,
        saga uuid NOT NULL,
        saga_id text NOT NULL,
        gap json,
        PRIMARY KEY (operation, ordinal)
      );

      CREATE TABLE kiwi_bulk_failures (
        operation uuid NOT NULL REFERENCES kiwi_bulk_operations ON DELETE CASCADE,
        ordinal integer NOT NULL,
        failure text NOT NULL,
        PRIMARY KEY (operation, ordinal)
      );
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_bulk_failures, kiwi_bulk_matches, kiwi_bulk_operations');
  }
}
