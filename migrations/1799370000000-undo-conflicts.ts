import type { MigrationInterface, QueryRunner } from 'typeorm';

export class UndoConflicts1799370000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE kiwi_undo_conflicts (
        saga uuid NOT NULL,
        step integer NOT NULL,
        database text NOT NULL,
        fingerprint text NOT NULL,
        seen_at timestamptz NOT NULL,
        blocking_sagas uuid[] NOT NULL,
        is_triggered boolean NOT NULL,
        retry_count integer NOT NULL DEFAULT 0,
        not_before timestamptz NOT NULL DEFAULT now(),
        revision integer NOT NULL DEFAULT 0,
        PRIMARY KEY (saga, step)
      );
      CREATE INDEX kiwi_undo_conflicts_waiting ON kiwi_undo_conflicts (database, seen_at) WHERE NOT is_triggered;
      CREATE INDEX kiwi_undo_conflicts_polled ON kiwi_undo_conflicts (not_before)
        WHERE is_triggered OR blocking_sagas <> '{}';
    `);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP TABLE kiwi_undo_conflicts');
  }
}
