import { startEmbeddedDatabase } from '../../support/embedded-database.ts';
import { APPLIED_OUTCOME, matchFailure, openTarget, buildSqlCommand } from './target.ts';

it('writes to the embedded database exactly once, and undoes it', async () => {
  const embeddedDatabase = await startEmbeddedDatabase();
  const db = await openTarget(
    embeddedDatabase.url,
    `CREATE TABLE orders (id serial PRIMARY KEY, total numeric); INSERT INTO orders (total) VALUES (1.50);
     CREATE TABLE lines (order_id int REFERENCES orders ON DELETE CASCADE); INSERT INTO lines VALUES (1);
     CREATE PROCEDURE twice(INOUT n int) LANGUAGE sql AS 'SELECT n * 2'`,
  );
  try {
    const dumpBefore = await db.dump('orders', 'lines');
    const increment = await db.commands.update('orders', { total: { $increment: 1 } }, { id: 1 });

    const inserts = await Promise.all([1, 2, 3, 4].map((total) => db.insert('orders', { total })));
    const updateOutcome = await db.run(increment);
    const sqlStep = await db.sql('UPDATE orders SET total = total + @n', { n: 2 });
    const deletion = await db.delete('orders', { id: 1 });

    expect((await db.run(increment, updateOutcome.key)).output).toEqual({ rowCount: 1, rows: [{ id: 1, total: 2.5 }] });
    expect((await db.call('twice', { n: 2 })).output.out).toEqual({ n: 4 });
    expect(await db.insert('orders', { total: 'x' })).toMatchObject(matchFailure(/invalid input/));
    expect(await deletion.undo()).toEqual(APPLIED_OUTCOME);
    expect(
      await sqlStep.undo({ command: buildSqlCommand('UPDATE orders SET total = total - 2 WHERE id = 1') }),
    ).toMatchObject(APPLIED_OUTCOME);
    for (const step of [updateOutcome, ...inserts]) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('orders', 'lines')).toEqual(dumpBefore);
    expect((await db.connector.discoverTables()).map(({ name }) => name)).toEqual(['lines', 'orders']);
  } finally {
    await db.close();
    await embeddedDatabase.destroy();
  }
});
