import type { MigrationInterface, QueryRunner } from 'typeorm';

const TABLES = ['kiwi_data_sources', 'kiwi_capabilities', 'kiwi_virtual_tables', 'kiwi_saga_definitions', 'kiwi_files'];

/** `apply_set` is in the resource's own row, so a resource that is deleted and created again by hand is in no set. */
export class ApplySets1799422100000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    for (const table of TABLES) await runner.query(`ALTER TABLE ${table} ADD apply_set text`);
  }

  async down(runner: QueryRunner): Promise<void> {
    for (const table of TABLES) await runner.query(`ALTER TABLE ${table} DROP apply_set`);
  }
}
