import type { MigrationInterface, QueryRunner } from 'typeorm';

export class RowCoordination1799371000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      -- For sources without receipts. row_key is a hash of the source's location, the table and the row's key.
      CREATE TABLE kiwi_row_history (row_key uuid PRIMARY KEY, history text NOT NULL, changed_at timestamptz NOT NULL);
      CREATE TABLE kiwi_row_locks (
        row_key uuid NOT NULL,
        ticket bigint NOT NULL,
        request uuid NOT NULL,
        node integer NOT NULL,
        expires_at timestamptz NOT NULL,
        PRIMARY KEY (row_key, ticket)
      );
      CREATE INDEX ON kiwi_row_locks (request);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_row_locks, kiwi_row_history');
  }
}
