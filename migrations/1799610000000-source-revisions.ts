import type { MigrationInterface, QueryRunner } from 'typeorm';

/** `revision` counts the changes to a source, for its `ETag`. */
export class SourceRevisions1799610000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_data_sources ADD revision integer NOT NULL DEFAULT 0');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_data_sources DROP revision');
  }
}
