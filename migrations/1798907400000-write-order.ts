import type { MigrationInterface, QueryRunner } from 'typeorm';

export class WriteOrder1798907400000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    // The sequence starts above the microsecond timestamps that unfinished sagas may have stored as commit order.
    await runner.query(`CREATE SEQUENCE kiwi_write_order START ${2 ** 52}`);
  }

  async down(runner: QueryRunner): Promise<void> {
    await runner.query('DROP SEQUENCE kiwi_write_order');
  }
}
