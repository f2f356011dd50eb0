import type { MigrationInterface, QueryRunner } from 'typeorm';

/** The existing sources stay shared. */
export class SourceOwners1799427000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_data_sources ADD owner_team text');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_data_sources DROP owner_team');
  }
}
