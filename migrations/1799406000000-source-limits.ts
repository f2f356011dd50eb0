import type { MigrationInterface, QueryRunner } from 'typeorm';

/** Paused sources, rate limits, and the index of the tasks that wait for either. */
export class SourceLimits1799406000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      ALTER TABLE kiwi_data_sources ADD is_paused boolean NOT NULL DEFAULT false;

      CREATE TABLE kiwi_rate_tokens (
        source text NOT NULL REFERENCES kiwi_data_sources ON DELETE CASCADE,
        number int NOT NULL,
        version bigint NOT NULL DEFAULT 0,
        available_at timestamptz NOT NULL DEFAULT now(),
        reserved_for text,
        PRIMARY KEY (source, number)
      );
      CREATE INDEX kiwi_rate_tokens_by_available_at ON kiwi_rate_tokens (source, available_at);
      CREATE INDEX kiwi_rate_tokens_by_reserved_for ON kiwi_rate_tokens (reserved_for) WHERE reserved_for IS NOT NULL;

      CREATE TABLE kiwi_source_throttles (
        source text PRIMARY KEY REFERENCES kiwi_data_sources ON DELETE CASCADE,
        backoff_ends_at timestamptz,
        contended_until timestamptz
      );

      CREATE TABLE kiwi_held_tasks (
        saga uuid NOT NULL,
        step int NOT NULL,
        version int NOT NULL,
        source text NOT NULL,
        is_action boolean NOT NULL,
        leased_until timestamptz NOT NULL DEFAULT '-infinity',
        PRIMARY KEY (saga, step, version)
      );
      CREATE INDEX kiwi_held_tasks_by_source ON kiwi_held_tasks (source, is_action, saga, step);
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query(`
      DROP TABLE kiwi_held_tasks, kiwi_source_throttles, kiwi_rate_tokens;
      ALTER TABLE kiwi_data_sources DROP is_paused`);
  }
}
