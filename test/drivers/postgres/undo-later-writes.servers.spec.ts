import { APPLIED_OUTCOME, matchConflict, buildSqlCommand, usePostgres } from './target.ts';
import { expectRoundTrip, ITEMS_SQL, ORDERS_SQL, buildTriggerSql } from './undo-fixtures.ts';

const postgres = usePostgres();

describe('undo after writes by other transactions', () => {
  it('restores only the columns that were set, and reports a conflict in them', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    const [first, second] = [
      await db.update('items', { name: 'x' }, { id: 1 }),
      await db.update('items', { name: 'y' }, { id: 2 }),
    ];
    await db.query(`UPDATE items SET stock = 1 WHERE id = 1; UPDATE items SET name = 'theirs' WHERE id = 2`);

    expect(await first.undo()).toEqual(APPLIED_OUTCOME);
    expect((await second.undo()).details).toEqual({
      table: 'public.items',
      rowCount: 1,
      rows: [
        {
          key: { id: 2 },
          before: { id: 2, name: 'b' },
          written: { id: 2, name: 'y' },
          current: { id: 2, name: 'theirs' },
        },
      ],
    });
    expect(await second.undo({ force: true })).toEqual(APPLIED_OUTCOME);
    expect(await db.query('SELECT name, stock FROM items ORDER BY id')).toEqual([
      { name: 'a', stock: 1 },
      { name: 'b', stock: 10 },
    ]);
  });

  it('undoes all the rows of a step or none', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    const step = await db.update('items', { stock: 5 }, { stock: 10 });
    await db.query('DELETE FROM items WHERE id = 2');

    expect(await step.undo()).toMatchObject({
      ...matchConflict(/deleted/),
      details: { rows: [{ key: { id: 2 }, current: null }] },
    });
    expect(await db.query('SELECT stock FROM items')).toEqual([{ stock: 5 }]);
  });

  it('subtracts an increment, and reports a conflict if that violates a check constraint', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    const incrementStock = (amount: number) => db.update('items', { stock: { $increment: amount } }, { id: 1 });
    const firstDecrement = await incrementStock(-3);
    await incrementStock(-2);

    expect(await firstDecrement.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.query('SELECT stock FROM items WHERE id = 1')).toEqual([{ stock: 8 }]);
    const delivery = await incrementStock(5);
    await incrementStock(-13);
    expect(await delivery.undo()).toMatchObject(matchConflict(/check constraint/));
  });

  it('keeps an inserted row that another transaction has changed, unless forced', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    const [changedRowStep, deletedRowStep] = [await db.insert('items', { id: 3 }), await db.insert('items', { id: 4 })];
    await db.query('UPDATE items SET stock = 1 WHERE id = 3; DELETE FROM items WHERE id = 4');

    expect(await changedRowStep.undo()).toMatchObject({
      kind: 'conflict',
      details: { rows: [{ written: { stock: 10 }, current: { stock: 1 } }] },
    });
    expect(await deletedRowStep.undo()).toEqual(APPLIED_OUTCOME);
    expect(await changedRowStep.undo({ force: true })).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('items')).toHaveLength(2);
  });

  it('reports the before image of a deleted row when its unique value or key was reused', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    const [first, second] = [await db.delete('items', { id: 1 }), await db.delete('items', { id: 2 })];
    await db.query(`INSERT INTO items (id, name) VALUES (2, 'a')`);

    expect(await first.undo({ force: true })).toMatchObject({
      ...matchConflict(/unique/),
      details: { rows: [{ before: { id: 1, name: 'a' } }] },
    });
    expect((await second.undo()).details.rows).toMatchObject([
      { before: { name: 'b' }, written: null, current: { name: 'a' } },
    ]);
  });

  it('does not cascade into a child, even one that commits during the undo', async () => {
    const db = await postgres.createTarget(ORDERS_SQL);
    const step = await db.insert('orders', { id: 1 });
    const runInOtherSession = await db.openSession();
    await runInOtherSession('BEGIN; INSERT INTO lines (order_id) VALUES (1)');

    const pendingUndo = step.undo();
    await db.waitUntilBlocked();
    await runInOtherSession('COMMIT');

    expect(await pendingUndo).toMatchObject(matchConflict(/public.lines now refer/));
    expect(await db.dump('lines')).toHaveLength(1);
    expect(await step.undo({ force: true })).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('orders', 'lines')).toEqual([]);
  });

  it('saves the value that a concurrent update left', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    const runInOtherSession = await db.openSession();
    await runInOtherSession('BEGIN; UPDATE items SET id = 5, stock = 7 WHERE id = 1');

    const pendingWrite = db.update('items', { stock: 0 }, { name: 'a' });
    await db.waitUntilBlocked();
    await runInOtherSession('COMMIT');

    expect(await (await pendingWrite).undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.query(`SELECT id, stock FROM items WHERE name = 'a'`)).toEqual([{ id: 5, stock: 7 }]);
  });

  it('reports a conflict when a trigger prevents a changed value from being restored', async () => {
    const db = await postgres.createTarget(
      ITEMS_SQL + buildTriggerSql('items', 'BEFORE UPDATE', 'NEW.stock := greatest(OLD.stock, NEW.stock); RETURN NEW'),
    );
    const step = await db.insert('items', { id: 3 });
    await db.query('UPDATE items SET stock = 11');

    expect(await step.undo()).toMatchObject(matchConflict(/Another transaction has since changed/));
  });
});

describe('undo after later writes by the same saga', () => {
  it.each([
    ['always', 'NEW.at := clock_timestamp()'],
    ['to the hour', "NEW.at := date_trunc('hour', now())"],
    ['when the row changes', 'IF NEW <> OLD THEN NEW.at := clock_timestamp(); END IF'],
    ['unless it is given', 'IF NEW.at IS NOT DISTINCT FROM OLD.at THEN NEW.at := clock_timestamp(); END IF'],
  ])('ignores a timestamp that a trigger sets %s', async (_when, body) => {
    const db = await postgres.createTarget(
      ITEMS_SQL + buildTriggerSql('items', 'BEFORE UPDATE', `${body}; RETURN NEW`),
    );
    const insertOutcome = await db.insert('items', { id: 3, name: 'c' });
    await db.query('UPDATE items SET stock = 1 WHERE id = 3');

    expect(await insertOutcome.undo()).toMatchObject(matchConflict(/Another transaction has since changed/));
    await db.query('UPDATE items SET stock = 10 WHERE id = 3');
    const updateOutcome = await db.update('items', { name: 'x' }, { id: 3 });
    expect([await updateOutcome.undo(), await insertOutcome.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.dump('items')).toHaveLength(2);
  });

  const ORDERS_WITH_EDIT_COUNTER =
    ORDERS_SQL + buildTriggerSql('lines', 'AFTER INSERT OR DELETE', 'UPDATE orders SET edits = edits + 1; RETURN NULL');

  it("removes a row that the saga's non-undoable update, SQL and triggers changed", async () => {
    const db = await postgres.createTarget(ORDERS_WITH_EDIT_COUNTER);
    const insertOutcome = await db.insert('orders', { id: 1 });
    await db.update('orders', { note: 'waived' }, { id: 1 }, { undoable: false });
    const sqlStep = await db.sql(`UPDATE orders SET note = note || '!'`);
    const line = await db.insert('lines', { order_id: 1 });
    await db.insert('lines', { order_id: 1 }, { undoable: false });

    expect(await line.undo()).toEqual(APPLIED_OUTCOME);
    expect(await sqlStep.undo({ command: buildSqlCommand(`UPDATE orders SET note = 'cancelled'`) })).toMatchObject(
      APPLIED_OUTCOME,
    );
    expect(await db.writer.resolveInDoubtWrite(insertOutcome.key)).toMatchObject({
      output: insertOutcome.output,
      order: insertOutcome.order,
    });
    expect(await insertOutcome.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('orders', 'lines')).toEqual([]);
  });

  it("removes a child row that the insert's trigger created", async () => {
    const db = await postgres.createTarget(
      ORDERS_SQL +
        buildTriggerSql('orders', 'AFTER INSERT', 'INSERT INTO lines (order_id) VALUES (NEW.id); RETURN NULL'),
    );

    await expectRoundTrip(db, ['orders', 'lines'], () => db.insert('orders', { id: 1 }));
  });

  it.each(['before', 'during'])(
    "detects a change that another transaction made %s the saga's update",
    async (timing) => {
      const db = await postgres.createTarget(ORDERS_SQL);
      const insertOutcome = await db.insert('orders', { id: 1 });
      const runInOtherSession = await db.openSession();
      await runInOtherSession(`BEGIN; UPDATE orders SET note = 'theirs'`);
      if (timing === 'before') await runInOtherSession('COMMIT');

      const pendingWrite = db.sql(`UPDATE orders SET note = note || '!'`);
      if (timing === 'during') await db.waitUntilBlocked().then(() => runInOtherSession('COMMIT'));

      expect(await pendingWrite).toMatchObject(APPLIED_OUTCOME);
      expect(await insertOutcome.undo()).toMatchObject(matchConflict(/Another transaction has since changed/));
    },
  );

  it('lets a SQL step truncate a table that the saga has inserted into', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    await db.insert('items', { id: 3 });

    expect(await db.sql('TRUNCATE items')).toMatchObject(APPLIED_OUTCOME);
  });
});
