import type { MigrationInterface, QueryRunner } from 'typeorm';

/** `note_sagas` has the matched sagas of an operation with a note, so that erasing one of them can mask the note. */
export class BulkNoteSagas1799530000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_bulk_operations ADD note_sagas uuid[]');
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('ALTER TABLE kiwi_bulk_operations DROP note_sagas');
  }
}
