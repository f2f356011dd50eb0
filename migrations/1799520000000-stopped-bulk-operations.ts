import type { MigrationInterface, QueryRunner } from 'typeorm';

export class StoppedBulkOperations1799520000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_bulk_operations ADD is_stop_requested boolean NOT NULL DEFAULT false');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_bulk_operations DROP is_stop_requested');
  }
}
