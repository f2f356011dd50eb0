import pLimit from 'p-limit';
import { APPLIED_OUTCOME, matchConflict, matchFailure, createStepRunner } from '../drivers/postgres/target.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { createTriggerBuilder } from './triggers.ts';

const ORDERS_SQL = `CREATE TABLE orders (id int PRIMARY KEY, total int, state varchar(9));
  CREATE TABLE items (id int PRIMARY KEY, order_id int, amount int); CREATE TABLE audit (row_id int);
  INSERT INTO orders VALUES (1, 10, 'new'), (2, 20, 'new');`;
const ADD_AMOUNT_SQL = 'UPDATE orders SET total = total + NEW.amount WHERE id = NEW.order_id';
const SUBTRACT_AMOUNT_SQL = 'UPDATE orders SET total = total - OLD.amount WHERE id = OLD.order_id';
const buildOrdersInsert = (count: number) =>
  `INSERT INTO orders VALUES ${Array.from({ length: count }, (_, index) => `(${index + 3}, 0, 'new')`).join()};`;

export const matchUnrestored = (message: RegExp, details = {}) => ({
  kind: 'applied',
  unrestored: { message: expect.stringMatching(message), details },
});

export function defineTriggerUndoCases({ adapter, createDatabase }: SqlSuite) {
  const triggers = createTriggerBuilder(adapter);
  const { buildAfterTrigger, buildAssignment, buildAudit, buildConditional } = triggers;
  const buildTotalTriggers = () =>
    buildAfterTrigger('INSERT', 'items', ADD_AMOUNT_SQL) +
    buildAfterTrigger('DELETE', 'items', SUBTRACT_AMOUNT_SQL) +
    buildAfterTrigger('UPDATE', 'items', `${SUBTRACT_AMOUNT_SQL}; ${ADD_AMOUNT_SQL}`);

  it('opens a conflict when a trigger alters a restored value, and keeps a gap when the undo is forced', async () => {
    const db = await createDatabase(`CREATE TABLE users (id int PRIMARY KEY, secret varchar(99));
      INSERT INTO users VALUES (1, 'old'), (2, 'old');
      ${['INSERT', 'UPDATE'].map((event: any) => buildAssignment(event, 'users', 'secret', "replace(NEW.secret, 'o', 'oo')")).join('')}`);
    const steps = [await db.update('users', { secret: 'new' }, { id: 1 }), await db.delete('users', { id: 2 })];
    const rowsAfterWrite = await db.dump('users');

    for (const step of steps) {
      expect(await step.undo()).toMatchObject({
        ...matchConflict(/alters the column "secret"/),
        details: { rows: [{ before: { secret: 'old' } }] },
      });
    }
    expect(await db.dump('users')).toEqual(rowsAfterWrite);

    const gap = matchUnrestored(/"secret"/, { rows: [{ before: { secret: 'old' }, current: { secret: 'oold' } }] });
    expect(await steps[0]!.undo({ force: true })).toMatchObject(gap);
    expect(await steps[0]!.undo()).toMatchObject(gap);
  });

  it('opens a conflict when a trigger alters the reversal of an increment', async () => {
    const db = await createDatabase(`CREATE TABLE stock (id int PRIMARY KEY, n int); INSERT INTO stock VALUES (1, 10);
      ${buildAssignment('UPDATE', 'stock', 'n', 'CASE WHEN NEW.n < 0 THEN 0 ELSE NEW.n END')}`);
    const step = await db.update('stock', { n: { $increment: 5 } }, { id: 1 });
    await db.query('UPDATE stock SET n = n - 13');

    expect(await step.undo()).toMatchObject(matchConflict(/alters the column "n"/));
  });

  it('restores a trigger-maintained count of cascaded rows, or rejects the delete', async () => {
    const db = await createDatabase(`CREATE TABLE posts (id int PRIMARY KEY, reply_count int);
      CREATE TABLE replies (id int PRIMARY KEY, post_id int, FOREIGN KEY (post_id) REFERENCES posts (id) ON DELETE CASCADE);
      ${buildAfterTrigger('INSERT', 'replies', 'UPDATE posts SET reply_count = reply_count + 1 WHERE id = NEW.post_id')}
      ${buildAfterTrigger('DELETE', 'replies', 'UPDATE posts SET reply_count = reply_count - 1 WHERE id = OLD.post_id')}
      INSERT INTO posts VALUES (1, 0); INSERT INTO replies VALUES (1, 1), (2, 1)`);
    const dumpBefore = await db.dump('posts', 'replies');

    const step = await db.delete('posts', { id: 1 });

    const isRestored = triggers.isPostgres || triggers.isSqlite;
    expect(isRestored ? await step.undo() : step).toEqual(
      isRestored ? APPLIED_OUTCOME : expect.objectContaining(matchFailure(/triggers a cascade skips/)),
    );
    expect(await db.dump('posts', 'replies')).toEqual(dumpBefore);
  });

  it('opens a gap when a trigger inserts rows in addition to the restored rows', async () => {
    const db = await createDatabase(`CREATE TABLE users (id int PRIMARY KEY);
      CREATE TABLE credits (user_id int, amount int, FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE);
      ${buildAfterTrigger('INSERT', 'users', 'INSERT INTO credits VALUES (NEW.id, 5)')} INSERT INTO users VALUES (1)`);

    expect(await (await db.insert('users', { id: 2 })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await (await db.delete('users', { id: 1 })).undo()).toMatchObject(matchUnrestored(/changed .*credits/));
  });

  // MariaDB's triggers cannot skip a row, or write to their own table.
  (triggers.isPostgres || triggers.isSqlite ? it : it.skip)(
    'rejects an insert that a trigger merges into a row',
    async () => {
      const mergeSql = 'UPDATE cart SET quantity = quantity + NEW.quantity WHERE sku = NEW.sku';
      const skipRowSql = triggers.isPostgres ? 'RETURN NULL' : 'SELECT RAISE(IGNORE)';
      const db = await createDatabase(`CREATE TABLE cart (id int PRIMARY KEY, sku varchar(9), quantity int);
      INSERT INTO cart VALUES (1, 'a', 5); ${triggers.buildTrigger('BEFORE', 'INSERT', 'cart', `${mergeSql}; ${skipRowSql}`)}`);

      expect(await db.insert('cart', { id: 2, sku: 'a', quantity: 2 })).toMatchObject(
        matchFailure(/skips rows of the insert/),
      );

      expect(await db.query('SELECT quantity FROM cart')).toEqual([{ quantity: 5 }]);
    },
  );

  it('opens a gap for a total that no trigger reverts, and reports the side effect', async () => {
    const db = await createDatabase(ORDERS_SQL + buildAfterTrigger('INSERT', 'items', ADD_AMOUNT_SQL));
    const step = await db.insert('items', { id: 1, order_id: 1, amount: 5 });

    expect(await step.undo()).toMatchObject(
      matchUnrestored(/changed .*orders/, {
        rows: [{ key: { id: 1 }, before: { total: 10 }, current: { total: 15 } }],
      }),
    );

    expect(await db.dump('items')).toEqual([[]]);
    expect(await db.writer.describeSideEffects!(await db.getTableSchema('items'), 'insert')).toMatch(
      /can write to .*orders/,
    );
    expect(await db.writer.describeSideEffects!(await db.getTableSchema('items'), 'update')).toBeUndefined();
  });

  it('detects a trigger that is created after the first write', async () => {
    const db = await createDatabase(ORDERS_SQL);
    for (const id of [1, 2]) await db.insert('items', { id, order_id: 1, amount: 5 });
    await db.query(buildAfterTrigger('INSERT', 'items', ADD_AMOUNT_SQL));

    expect(await (await db.insert('items', { id: 3, order_id: 1, amount: 5 })).undo()).toMatchObject(
      matchUnrestored(/orders/),
    );
  });

  it('opens no gap for totals that triggers revert, in a large table with concurrent writes', async () => {
    const db = await createDatabase(
      `${ORDERS_SQL} ${buildOrdersInsert(2500)} ${buildTotalTriggers()} INSERT INTO items VALUES (9, 2, 1)`,
    );
    const steps = [
      await db.insert(
        'items',
        [1, 2].map((id) => ({ id, order_id: 1, amount: 5 })),
      ),
      await db.update('items', { order_id: 1, amount: 7 }, { id: 9 }),
      await db.delete('items', { id: 9 }),
    ];
    await createStepRunner(db.connector).insert('items', { id: 3, order_id: 1, amount: 100 });

    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);

    expect(await db.query('SELECT total FROM orders WHERE id < 3 ORDER BY id')).toEqual([
      { total: 110 },
      { total: 21 },
    ]);
  });

  it('opens no gap for an aggregate that triggers recompute', async () => {
    const buildRecomputeSql = (row: string) =>
      `UPDATE orders SET total = (SELECT max(amount) FROM items WHERE order_id = ${row}.order_id) WHERE id = ${row}.order_id`;
    const db = await createDatabase(
      ORDERS_SQL +
        buildAfterTrigger('INSERT', 'items', buildRecomputeSql('NEW')) +
        buildAfterTrigger('DELETE', 'items', buildRecomputeSql('OLD')),
    );
    const step = await db.insert('items', { id: 1, order_id: 1, amount: 5 });
    await db.query('INSERT INTO items VALUES (2, 1, 9)');

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
  });

  it('follows a chain of triggers, and checks a table without a key', async () => {
    const db =
      await createDatabase(`${ORDERS_SQL} ${buildTotalTriggers()} CREATE TABLE turnover (amount int); INSERT INTO turnover VALUES (0);
      ${buildAfterTrigger('UPDATE', 'orders', 'UPDATE turnover SET amount = amount + abs(NEW.total - OLD.total)')}`);

    const outcome = await (await db.insert('items', { id: 1, order_id: 1, amount: 5 })).undo();

    expect(outcome).toMatchObject(
      matchUnrestored(/turnover/, { rows: [{ before: { amount: 0 }, current: { amount: 10 } }] }),
    );
    expect(outcome.unrestored.details.tables).toHaveLength(1);
  });

  it('opens a gap when a trigger writes to rows of a large table that cannot be predicted', async () => {
    const db = await createDatabase(`${ORDERS_SQL} ${buildOrdersInsert(2500)}
      ${buildAfterTrigger('INSERT', 'items', "UPDATE orders SET state = 'open' WHERE id + 0 = NEW.order_id")}`);

    expect(await (await db.insert('items', { id: 1, order_id: 1 })).undo()).toMatchObject(
      matchUnrestored(/may have changed .*orders/),
    );
  });

  it('opens no gap for timestamps, version numbers and audit trails', async () => {
    const now = triggers.isSqlite ? "strftime('%Y-%m-%d %H:%M:%f', 'now')" : triggers.isPostgres ? 'now()' : 'now(6)';
    const db = await createDatabase(`CREATE TABLE audit (row_id int);
      CREATE TABLE notes (id int PRIMARY KEY, body varchar(9), version int, updated_at timestamp(6) NULL);
      INSERT INTO notes VALUES (1, 'a', 1, '2020-01-01 00:00:00');
      ${buildAssignment('INSERT', 'notes', 'updated_at', now)} ${buildAssignment('UPDATE', 'notes', 'updated_at', now)}
      ${buildAudit('notes')}`);
    if (!triggers.isSqlite) await db.query(buildAssignment('UPDATE', 'notes', 'version', 'OLD.version + 1'));
    const steps = [
      await db.insert('notes', { id: 2, body: 'a', version: 1 }),
      await db.update('notes', { body: 'b', version: 2, updated_at: '2021-01-01T00:00:00' }, { id: 1 }),
    ];

    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await (await db.delete('notes', { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);

    expect(await db.query('SELECT id, body FROM notes')).toEqual([{ id: 1, body: 'a' }]);
    expect(await db.writer.describeSideEffects!(await db.getTableSchema('notes'), 'insert')).toBeUndefined();
  });

  it('opens no gap for a history table of updates and deletes when an insert is undone', async () => {
    const db = await createDatabase(ORDERS_SQL + buildAudit('items', ['UPDATE', 'DELETE']));

    expect(await (await db.insert('items', { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
  });

  it('opens a gap for a row that a trigger appends on the write but not on the undo, despite an audit trail', async () => {
    const db = await createDatabase(`${ORDERS_SQL} CREATE TABLE invoices (order_id int); ${buildAudit('orders')}
      ${buildConditional('UPDATE', 'orders', "NEW.state = 'paid'", 'INSERT INTO invoices SELECT NEW.id')}`);

    expect(await (await db.update('orders', { state: 'held' }, { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await (await db.update('orders', { state: 'paid' }, { id: 1 })).undo()).toMatchObject(
      matchUnrestored(/invoices/),
    );
  });

  it('undoes 200 concurrent checkouts of one stock row that has a timestamp and an audit trail', async () => {
    const db = await createDatabase(`CREATE TABLE audit (row_id int);
      CREATE TABLE stock (id int PRIMARY KEY, quantity int, updated_at timestamp NULL); INSERT INTO stock VALUES (1, 500, NULL);
      ${buildAssignment('UPDATE', 'stock', 'updated_at', 'CURRENT_TIMESTAMP')} ${buildAudit('stock', ['UPDATE'])}`);
    const table = await db.getTableSchema('stock');
    const runCheckout = async () =>
      (await createStepRunner(db.connector).update(table, { quantity: { $increment: -1 } }, { id: 1 })).undo();

    // A node runs as many steps at once as the source has connections.
    expect(await pLimit(20).map(Array.from({ length: 200 }), runCheckout)).toEqual(Array(200).fill(APPLIED_OUTCOME));

    expect(await db.query('SELECT quantity FROM stock')).toEqual([{ quantity: 500 }]);
  });
}
