import type { MigrationInterface, QueryRunner } from 'typeorm';

export class FollowedSagas1799373000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_sagas ADD is_followed boolean NOT NULL DEFAULT false');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_sagas DROP is_followed');
  }
}
