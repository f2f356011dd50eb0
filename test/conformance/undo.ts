import { APPLIED_OUTCOME, matchConflict, matchFailure, buildSqlCommand } from '../drivers/postgres/target.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { defineSchemaUndoCases } from './undo-schemas.ts';
import { defineTriggerIdiomCases } from './undo-trigger-idioms.ts';
import { defineTriggerUndoCases } from './undo-triggers.ts';
import { defineUserSqlUndoCases } from './undo-user-sql.ts';
import { STOCK_SQL } from './writes.ts';

const buildOrdersSchema = (
  action: string,
) => `CREATE TABLE orders (id int PRIMARY KEY, code varchar(9) UNIQUE, total int DEFAULT 0);
  CREATE TABLE items (id int PRIMARY KEY, order_id int, amount int, FOREIGN KEY (order_id) REFERENCES orders (id) ${action})`;

export function defineUndoCases(suite: SqlSuite) {
  const { adapter, createDatabase, itIfSupported } = suite;
  defineSchemaUndoCases(suite);
  defineUserSqlUndoCases(suite);
  // The cases' triggers are not written in T-SQL.
  if (adapter.name !== 'SQL Server') {
    defineTriggerUndoCases(suite);
    defineTriggerIdiomCases(suite);
  }

  it('keeps an inserted row that another client has changed or references', async () => {
    const db = await createDatabase(buildOrdersSchema('ON DELETE CASCADE'));
    const [changedRowStep, referencedRowStep] = [
      await db.insert('orders', { id: 1 }),
      await db.insert('orders', { id: 2 }),
    ];
    await db.query('UPDATE orders SET total = 5 WHERE id = 1; INSERT INTO items VALUES (1, 2, 0)');
    await db.sql("UPDATE orders SET code = 'ours' WHERE id = 1");
    const rowsAfterConcurrentWrite = await db.dump('orders', 'items');

    expect(await changedRowStep.undo()).toMatchObject(matchConflict(/Another transaction has since changed/));
    expect(await referencedRowStep.undo()).toMatchObject(matchConflict(/items.* now refer/));

    expect(await db.dump('orders', 'items')).toEqual(rowsAfterConcurrentWrite);
  });

  it("does not treat the saga's own triggers and SQL as concurrent changes", async () => {
    const db = await createDatabase(`${buildOrdersSchema('')}; ${adapter.sql.totalTrigger}`);
    const order = await db.insert('orders', { id: 1 });
    const item = await db.insert('items', { id: 1, order_id: 1, amount: 5 });
    const rawSqlStep = await db.sql("UPDATE orders SET code = 'paid'");

    expect(await rawSqlStep.undo({ command: buildSqlCommand("UPDATE orders SET code = 'refunded'") })).toMatchObject(
      APPLIED_OUTCOME,
    );
    expect([await item.undo(), await order.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);

    expect(await db.dump('orders', 'items')).toEqual([[], []]);
  });

  it('ignores a database-maintained timestamp', async () => {
    const db = await createDatabase(adapter.sql.stampedNotes);
    const step = await db.insert('notes', { id: 1, body: 'ours' });
    const rowsAfterInsert = await db.dump('notes');
    await db.query("UPDATE notes SET body = 'theirs'; UPDATE notes SET body = 'ours'");
    expect(await db.dump('notes')).not.toEqual(rowsAfterInsert);

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);

    expect(await db.dump('notes')).toEqual([[]]);
  });

  it('restores a generated key and a generated column', async () => {
    const db =
      await createDatabase(`CREATE TABLE t (id ${adapter.sql.serial}, n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
      INSERT INTO t (n) VALUES (1), (2), (3)`);
    const dumpBefore = await db.dump('t');

    expect(await (await db.delete('t', { n: { $lte: 2 } })).undo()).toEqual(APPLIED_OUTCOME);

    expect(await db.dump('t')).toEqual(dumpBefore);
  });

  it('reports a conflict with the before image when a deleted unique value is in use again', async () => {
    const db = await createDatabase(`${buildOrdersSchema('')}; INSERT INTO orders VALUES (1, 'x', 5)`);
    const step = await db.delete('orders', { id: 1 });
    await db.query("INSERT INTO orders VALUES (2, 'x', 0)");

    expect(await step.undo()).toMatchObject({
      ...matchConflict(/rejects the undo/),
      details: { rows: [{ before: { id: 1, code: 'x', total: 5 } }] },
    });
  });

  it.each(['CASCADE', 'SET NULL'])('restores the rows that ON DELETE %s affected', async (action) => {
    const db = await createDatabase(`${buildOrdersSchema(`ON DELETE ${action}`)};
      CREATE TABLE parts (item_id int, n int, FOREIGN KEY (item_id) REFERENCES items (id) ON DELETE CASCADE);
      INSERT INTO orders (id) VALUES (1), (2); INSERT INTO items VALUES (1, 1, 5), (2, 1, 6), (3, 2, 7);
      INSERT INTO parts VALUES (1, 1), (1, 1), (3, 1)`);
    const dumpBefore = await db.dump('orders', 'items', 'parts');

    const step = await db.delete('orders', { id: 1 });
    expect(await db.query('SELECT id FROM items WHERE order_id IS NOT NULL')).toEqual([{ id: 3 }]);

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('orders', 'items', 'parts')).toEqual(dumpBefore);
  });

  const actions = adapter.unsupportedFeatures.includes('self-referencing cascades') ? [''] : ['', 'ON DELETE CASCADE'];
  it.each(actions)('handles rows that refer to each other, in any order: %s', async (action) => {
    const db = await createDatabase(
      `CREATE TABLE tree (id int PRIMARY KEY, up int, FOREIGN KEY (up) REFERENCES tree (id) ${action})`,
    );
    const insertOutcome = await db.insert('tree', [
      { id: 2, up: null },
      { id: 3, up: 2 },
      { id: 1, up: 3 },
    ]);
    const dumpBefore = await db.dump('tree');

    expect(await (await db.delete('tree', { id: { $gt: 0 } })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('tree')).toEqual(dumpBefore);

    expect(await insertOutcome.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('tree')).toEqual([[]]);
  });

  it('undoes a key update, or rejects it before it commits', async () => {
    const db = await createDatabase(STOCK_SQL);
    const dumpBefore = await db.dump('stock');

    const step = await db.update('stock', { sku: 'c' }, { sku: 'a' });

    const isRejected = adapter.unsupportedFeatures.includes('key updates');
    expect(isRejected ? step : await step.undo()).toMatchObject(
      isRejected ? matchFailure(/changes the key/) : APPLIED_OUTCOME,
    );
    expect(await db.dump('stock')).toEqual(dumpBefore);
  });

  it('rejects an update that would set referencing foreign keys to NULL', async () => {
    const db = await createDatabase(`${buildOrdersSchema('')};
      CREATE TABLE labels (id int PRIMARY KEY, code varchar(9), FOREIGN KEY (code) REFERENCES orders (code) ON UPDATE SET NULL);
      INSERT INTO orders VALUES (1, 'x', 0); INSERT INTO labels VALUES (1, 'x')`);

    expect(await db.update('orders', { code: 'y' }, { id: 1 })).toMatchObject(
      matchFailure(/would reset a foreign key/),
    );
  });

  itIfSupported('deferred constraints')('reports a conflict when a deferred constraint fails at commit', async () => {
    const db = await createDatabase(buildOrdersSchema('DEFERRABLE INITIALLY DEFERRED'));
    const step = await db.insert('orders', { id: 1 });
    await db.query('INSERT INTO items VALUES (1, 1, 0)');

    expect(await step.undo()).toMatchObject(matchConflict(/rejects the undo/));
  });

  it('undoes writes of many rows with a composite key', async () => {
    const db = await createDatabase('CREATE TABLE grid (x int, y varchar(9), n int, PRIMARY KEY (x, y))');
    const insertOutcome = await db.insert(
      'grid',
      Array.from({ length: 1100 }, (_, n) => ({ x: n % 7, y: `y${n}`, n })),
    );
    const dumpBefore = await db.dump('grid');
    const allRowsFilter = { x: { $gte: 0 } };

    const steps = [
      await db.update('grid', { n: { $increment: 1 } }, allRowsFilter),
      await db.update('grid', { n: 0 }, allRowsFilter),
      await db.delete('grid', allRowsFilter),
    ];
    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('grid')).toEqual(dumpBefore);

    expect(await insertOutcome.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('grid')).toEqual([[]]);
  });
}
