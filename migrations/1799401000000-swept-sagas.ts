import type { MigrationInterface, QueryRunner } from 'typeorm';

/** `swept_at` is when the sweeper last enqueued the saga's lost tasks, or found none. */
export class SweptSagas1799401000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_sagas ADD swept_at timestamptz');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_sagas DROP swept_at');
  }
}
