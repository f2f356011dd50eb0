import { APPLIED_OUTCOME, matchFailure, createStepRunner } from '../drivers/postgres/target.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { matchUnrestored } from './undo-triggers.ts';

const ORDERS_SQL = `CREATE TABLE orders (id int PRIMARY KEY, total int, secret int); INSERT INTO orders VALUES (1, 10, 7);
  CREATE TABLE items (id int PRIMARY KEY, order_id int, amount int,
    FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE); INSERT INTO items VALUES (1, 1, 10);
  CREATE TABLE audit (row_id int)`;

/** Defines the undo tests that depend on the character sets and privileges of MySQL and MariaDB. */
export function defineMysqlUndoCases({ createDatabase, connect }: SqlSuite) {
  /** Connects as a new user with `grants`, such as `SELECT ON orders`, and access to the receipts table. */
  async function connectWithGrants(db: Awaited<ReturnType<typeof createDatabase>>, ...grants: string[]) {
    await db.writer.prepare();
    const url = new URL(db.url);
    const user = `${url.pathname.slice(1)}@'127.0.0.1'`;
    await db.query(`CREATE USER ${user} IDENTIFIED BY 'pencil'`);
    for (const grant of [...grants, 'SELECT, INSERT, UPDATE, DELETE ON kiwi_saga_receipts']) {
      await db.query(`GRANT ${grant} TO ${user}`);
    }
    return createStepRunner(
      await connect(Object.assign(url, { username: url.pathname.slice(1), password: 'pencil' }).href),
    );
  }

  it.each([
    ['varchar(9) CHARACTER SET cp1251', "_cp1251 X'D098'"],
    ['text CHARACTER SET ascii', "_ascii X'41FF'"],
    ['char(4) CHARACTER SET cp932', "_cp932 X'8790'"],
    ['varchar(9) CHARACTER SET utf8mb3', "_utf8mb3 X'EDA080'"],
    ['varchar(9) CHARACTER SET ucs2', "_ucs2 X'D800'"],
    ["enum('a', 'b')", "'invalid'"],
  ])('restores the bytes of a %s that contains %s', async (type, value) => {
    const db = await createDatabase(
      `CREATE TABLE t (id int PRIMARY KEY, value ${type}); INSERT INTO t VALUES (1, ${value})`,
    );
    const dumpBefore = await db.dump('t');

    expect(await (await db.delete('t', { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await (await db.update('t', { value: 'a' }, { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);

    expect(await db.dump('t')).toEqual(dumpBefore);
  });

  it('stores text that resembles an encoded byte string unchanged', async () => {
    const db = await createDatabase('CREATE TABLE t (id int PRIMARY KEY, value text)');
    const row = { id: 1, value: '\u{10FFFF}41:b' };

    expect((await db.insert('t', row)).output.rows).toEqual([row]);

    expect(await db.query('SELECT id, value FROM t')).toEqual([row]);
  });

  it('rejects a delete by a user who cannot see every table that could cascade', async () => {
    const db = await createDatabase(ORDERS_SQL);
    const restrictedUser = await connectWithGrants(db, 'SELECT, INSERT, UPDATE, DELETE ON orders');

    expect(await restrictedUser.delete('orders', { id: 1 })).toMatchObject(
      matchFailure(/lacks SELECT on .*\.\*.*could be hidden/),
    );

    expect(await db.query('SELECT id FROM items')).toEqual([{ id: 1 }]);
  });

  it('rejects a delete that cascades into a table which the user may only read', async () => {
    const db = await createDatabase(ORDERS_SQL);
    const restrictedUser = await connectWithGrants(db, 'SELECT ON *', 'INSERT, DELETE ON orders');

    expect(await restrictedUser.delete('orders', { id: 1 })).toMatchObject(matchFailure(/items.*could not be undone/));
  });

  it('rejects a write whose undo needs a privilege that the user lacks', async () => {
    const db = await createDatabase(ORDERS_SQL);
    await db.query('CREATE TABLE ledger (id int PRIMARY KEY)');
    const restrictedUser = await connectWithGrants(
      db,
      'SELECT, UPDATE ON *',
      'INSERT, DELETE ON orders',
      'INSERT ON ledger',
    );

    expect(await restrictedUser.delete('orders', { id: 1 })).toMatchObject(matchFailure(/lacks INSERT on .*items/));
    expect(await restrictedUser.insert('ledger', { id: 1 })).toMatchObject(matchFailure(/lacks DELETE on .*ledger/));
    expect(await restrictedUser.insert('ledger', { id: 1 }, { undoable: false })).toMatchObject(APPLIED_OUTCOME);
  });

  it('updates and undoes a column under column privileges', async () => {
    const db = await createDatabase(ORDERS_SQL);
    const restrictedUser = await connectWithGrants(db, 'SELECT (id, total), UPDATE (total) ON orders');

    const step = await restrictedUser.update(
      { ...(await restrictedUser.getTableSchema('orders')), key: ['id'] },
      { total: 5 },
      { id: 1 },
    );

    expect(step.output.rows).toEqual([{ id: 1, total: 5 }]);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.query('SELECT total FROM orders')).toEqual([{ total: 10 }]);
  });

  it('distinguishes an audit trail from a total when the user cannot read the triggers', async () => {
    const db = await createDatabase(`${ORDERS_SQL};
      CREATE TRIGGER log AFTER UPDATE ON items FOR EACH ROW INSERT INTO audit VALUES (NEW.id);
      CREATE TRIGGER total AFTER INSERT ON items FOR EACH ROW UPDATE orders SET total = total + NEW.amount`);
    const restrictedUser = await connectWithGrants(db, 'SELECT, INSERT, UPDATE, DELETE ON *');

    expect(await (await restrictedUser.update('items', { amount: 5 }, { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await (await restrictedUser.insert('items', { id: 2, order_id: 1, amount: 5 })).undo()).toMatchObject(
      matchUnrestored(/cannot read/),
    );
  });

  it('detects writes of a procedure that a trigger calls', async () => {
    const db = await createDatabase(`${ORDERS_SQL};
      CREATE PROCEDURE add_amount(target int, amount int) UPDATE orders SET total = total + amount WHERE id = target;
      CREATE TRIGGER total AFTER INSERT ON items FOR EACH ROW CALL add_amount(NEW.order_id, NEW.amount)`);

    expect(await (await db.insert('items', { id: 2, order_id: 1, amount: 5 })).undo()).toMatchObject(
      matchUnrestored(/orders/, { rows: [{ before: { total: 10 }, current: { total: 15 } }] }),
    );
  });
}
