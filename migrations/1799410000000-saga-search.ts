import type { MigrationInterface, QueryRunner } from 'typeorm';

/** The indexes by label and by table, which libs/saga/store/saga-search.ts reads, and the links to reruns. */
export class SagaSearch1799410000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_saga_labels (label text COLLATE "C" NOT NULL, saga uuid NOT NULL, PRIMARY KEY (label, saga));
      -- A hash index has no order, so the planner cannot prefer it to the primary key for a search.
      CREATE INDEX kiwi_saga_labels_by_saga ON kiwi_saga_labels USING hash (saga);

      CREATE TABLE kiwi_saga_buckets (
        usage_key text COLLATE "C" NOT NULL,
        start_ms bigint NOT NULL,
        node integer NOT NULL,
        PRIMARY KEY (usage_key, start_ms, node)
      );
      INSERT INTO kiwi_saga_buckets
      SELECT DISTINCT usage_key, ('x' || left(replace(id::text, '-', ''), 12))::bit(48)::bigint / 64 * 64, 0
      FROM kiwi_sagas, jsonb_array_elements_text(uses) AS usage_key WHERE starts_with(usage_key, 'table:');

      CREATE TABLE kiwi_saga_reruns (saga uuid PRIMARY KEY, rerun_saga_id text NOT NULL);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_saga_reruns, kiwi_saga_buckets, kiwi_saga_labels');
  }
}
