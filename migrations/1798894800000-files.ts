import type { MigrationInterface, QueryRunner } from 'typeorm';

export class Files1798894800000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_files (
        id uuid PRIMARY KEY,
        original_name text NOT NULL,
        size_bytes bigint NOT NULL,
        format text NOT NULL,
        uploaded_at timestamptz NOT NULL
      );

      CREATE TABLE kiwi_file_uses (
        data_source_name text PRIMARY KEY REFERENCES kiwi_data_sources ON DELETE CASCADE,
        file_id uuid NOT NULL REFERENCES kiwi_files
      );

      CREATE TABLE kiwi_storages (
        id text PRIMARY KEY,
        location text NOT NULL,
        areas json NOT NULL
      );
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_storages, kiwi_file_uses, kiwi_files');
  }
}
