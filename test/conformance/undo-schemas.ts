import { APPLIED_OUTCOME, matchConflict } from '../drivers/postgres/target.ts';
import { waitUntil } from '../support/wait-until.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { createTriggerBuilder } from './triggers.ts';
import { matchUnrestored } from './undo-triggers.ts';

export function defineSchemaUndoCases({ adapter, createDatabase, itIfSupported }: SqlSuite) {
  const { isPostgres, isSqlite } = createTriggerBuilder(adapter);

  itIfSupported('DDL')('does not create the receipts table to prune row history', async () => {
    const db = await createDatabase('CREATE TABLE t (id int PRIMARY KEY)');

    expect(await db.writer.pruneRowHistory!(0)).toBeUndefined();

    await expect(db.query('SELECT step FROM kiwi_saga_receipts')).rejects.toThrow(/kiwi_saga_receipts/);
  });

  it('prunes row history in batches once it is older than minAgeMs', async () => {
    const db = await createDatabase('CREATE TABLE t (id int PRIMARY KEY)');
    const countAfterPruning = async (minAgeMs: number) => {
      let cursor: string | undefined;
      do cursor = await db.writer.pruneRowHistory!(minAgeMs, cursor);
      while (cursor !== undefined);
      return (await db.query('SELECT step FROM kiwi_saga_receipts')).length;
    };
    const step = await db.insert(
      't',
      Array.from({ length: 2100 }, (_, id) => ({ id })),
    );

    expect(await countAfterPruning(600_000)).toBe(2101);
    await waitUntil(async () => expect(await countAfterPruning(0)).toBe(1));

    expect([await step.undo(), await db.dump('t')]).toEqual([APPLIED_OUTCOME, [[]]]);
  });

  it.each([2, 300])('undoes an increment that shifted %i unique values', async (rowCount) => {
    const rows = Array.from({ length: rowCount }, (_, index) => `(${index}, ${index + 2})`);
    const db = await createDatabase(
      `CREATE TABLE menu (id int PRIMARY KEY, sort_order int UNIQUE); INSERT INTO menu VALUES ${rows.join()}`,
    );
    const dumpBefore = await db.dump('menu');
    // Databases scan in different orders, and the write itself must not collide.
    await db.query('UPDATE menu SET sort_order = sort_order + 1000');
    await db.query('UPDATE menu SET sort_order = sort_order - 1000');

    const step = await db.update('menu', { sort_order: { $increment: -1 } }, { id: { $gte: 0 } });

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('menu')).toEqual(dumpBefore);
  });

  // SQLite cannot change a column's type.
  (isSqlite ? it.skip : it)('finds no conflict in values whose columns were widened', async () => {
    const type = isPostgres ? 'timestamp' : 'datetime';
    const db =
      await createDatabase(`CREATE TABLE t (id int PRIMARY KEY, amount numeric(8,2), day date, seen ${type}(0));
      INSERT INTO t VALUES (1, 1, NULL, NULL), (2, 2.5, '2020-01-01', '2020-01-01 10:00:00')`);
    const values = { amount: 9, day: '2020-02-02', seen: '2020-02-02T10:00:00' };
    const steps = [
      await db.update('t', values, { id: 1 }),
      await db.delete('t', { id: 2 }),
      await db.insert('t', { id: 3, ...values }),
    ];
    const buildAlterColumn = (column: string, newType: string) =>
      isPostgres ? `ALTER ${column} TYPE ${newType}` : `MODIFY ${column} ${newType}`;
    await db.query(
      `ALTER TABLE t ${buildAlterColumn('amount', 'numeric(12,4)')}, ${buildAlterColumn('day', type)}, ${buildAlterColumn('seen', `${type}(6)`)}`,
    );

    for (const step of steps) expect(await step.undo()).toEqual(APPLIED_OUTCOME);

    expect(await db.query('SELECT amount FROM t ORDER BY id')).toEqual([{ amount: '1.0000' }, { amount: '2.5000' }]);
  });

  it('finds a conflict in an added column only if it differs from its default', async () => {
    const db = await createDatabase('CREATE TABLE t (id int PRIMARY KEY)');
    const [unchangedRowStep, changedRowStep] = [await db.insert('t', { id: 1 }), await db.insert('t', { id: 2 })];
    const columns = ["label varchar(9) DEFAULT 'it''s'", 'price numeric(6,2) NOT NULL DEFAULT 1.5', 'note text'];
    if (!isSqlite) columns.push('seen timestamp NULL DEFAULT CURRENT_TIMESTAMP');
    for (const column of columns) await db.query(`ALTER TABLE t ADD ${column}`);
    await db.query("UPDATE t SET label = 'theirs' WHERE id = 2");

    expect(await unchangedRowStep.undo()).toEqual(APPLIED_OUTCOME);
    expect(await changedRowStep.undo()).toMatchObject(matchConflict(/Another transaction has since/));
  });

  it('keeps the value of a renamed column in a gap when the undo is forced', async () => {
    const db = await createDatabase(
      "CREATE TABLE t (id int PRIMARY KEY, note varchar(9)); INSERT INTO t VALUES (1, 'text')",
    );
    const step = await db.delete('t', { id: 1 });
    await db.query('ALTER TABLE t RENAME COLUMN note TO remark');

    expect(await step.undo()).toMatchObject(matchConflict(/no longer has the column "note"/));
    expect(await step.undo({ force: true })).toMatchObject(
      matchUnrestored(/"note"/, { rows: [{ key: { id: 1 }, before: { note: 'text' } }] }),
    );
  });
}
