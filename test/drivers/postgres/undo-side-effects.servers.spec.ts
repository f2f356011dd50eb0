import { matchUnrestored } from '../../conformance/undo-triggers.ts';
import {
  APPLIED_OUTCOME,
  connect,
  matchFailure,
  createAttemptContext,
  buildSqlCommand,
  createStepRunner,
  type Target,
  usePostgres,
} from './target.ts';
import { buildTriggerSql } from './undo-fixtures.ts';

const postgres = usePostgres();

const SHOP_SQL = `CREATE TABLE orders (id int PRIMARY KEY, total int, note text, secret text);
  INSERT INTO orders SELECT generate_series(1, 3000), 10;
  CREATE TABLE items (id int PRIMARY KEY, order_id int, amount int); CREATE TABLE audit (row_id int);`;
const ITEM = { id: 1, order_id: 1, amount: 5 };

/** Connects as a new user with `grants`, such as `SELECT ON orders`, and with all privileges on the receipts table. */
async function connectWithGrants(db: Target, ...grants: string[]) {
  await db.writer.prepare();
  const url = new URL(db.url);
  const username = url.pathname.slice(1);
  await db.query(`CREATE ROLE ${username} LOGIN PASSWORD 'pencil'`);
  for (const grant of [...grants, 'ALL ON kiwi_saga_receipts']) await db.query(`GRANT ${grant} TO ${username}`);
  return createStepRunner(
    postgres.closeAfterTest(await connect(Object.assign(url, { username, password: 'pencil' }).href)),
  );
}

describe('triggers', () => {
  it('finds the changed rows through variables and function calls', async () => {
    const db = await postgres.createTarget(`${SHOP_SQL}
      CREATE FUNCTION add_amount(target int, amount int) RETURNS void LANGUAGE sql
        AS 'UPDATE orders SET total = total + amount WHERE id = target';
      ${buildTriggerSql(
        'items',
        'AFTER INSERT OR DELETE',
        `DECLARE order_key int := coalesce(NEW.order_id, OLD.order_id);
        BEGIN PERFORM add_amount(order_key, coalesce(NEW.amount, -OLD.amount)); RETURN NULL; END`,
      )}`);

    expect(await (await db.insert('items', ITEM)).undo()).toEqual(APPLIED_OUTCOME);
  });

  it.each([
    ["format('INSERT INTO %I VALUES (1)', 'audit')", APPLIED_OUTCOME],
    [
      "'UPDATE orders SET total = 0 WHERE id = 1'",
      matchUnrestored(/may have changed public.orders/, expect.anything()),
    ],
  ])('counts the writes of the dynamic SQL %s', async (statement, expected) => {
    const db = await postgres.createTarget(
      SHOP_SQL + buildTriggerSql('items', 'AFTER INSERT OR DELETE', `EXECUTE ${statement}; RETURN NULL`),
    );

    expect(await (await db.insert('items', ITEM)).undo()).toEqual(expected);
  });

  it('sees the writes of BEFORE triggers and deferred triggers', async () => {
    const triggerBody = 'UPDATE orders SET total = total + 1 WHERE id = NEW.order_id; RETURN NEW';
    const db =
      await postgres.createTarget(`${SHOP_SQL} CREATE TABLE later (LIKE items INCLUDING ALL); ${buildTriggerSql('items', 'BEFORE INSERT', triggerBody)}
      CREATE CONSTRAINT TRIGGER act AFTER INSERT ON later INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION act()`);

    for (const table of ['items', 'later']) {
      expect(await (await db.insert(table, ITEM)).undo()).toMatchObject(matchUnrestored(/changed public.orders/));
    }
  });

  it('notices that a trigger function was replaced', async () => {
    const db = await postgres.createTarget(SHOP_SQL + buildTriggerSql('items', 'BEFORE INSERT', 'RETURN NEW'));
    for (const id of [2, 3]) await db.insert('items', { ...ITEM, id });
    await db.query(`CREATE OR REPLACE FUNCTION act() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO audit VALUES (1); RETURN NEW; END'`);

    expect(await (await db.insert('items', ITEM)).undo()).toMatchObject(matchUnrestored(/audit/));
  });

  it('opens no gap for an audit trail in a schema that the user cannot see', async () => {
    const db = await postgres.createTarget(`${SHOP_SQL} CREATE SCHEMA private; CREATE TABLE private.log (row_id int);
      ${buildTriggerSql('items', 'AFTER INSERT OR DELETE', 'INSERT INTO private.log VALUES (1); RETURN NULL')}
      ALTER FUNCTION act() SECURITY DEFINER`);
    const restrictedUser = await connectWithGrants(db, 'ALL ON items');

    expect(await (await restrictedUser.insert('items', ITEM)).undo()).toEqual(APPLIED_OUTCOME);
  });

  it('writes when a policy that the trigger bypasses raises an error for the user', async () => {
    const db = await postgres.createTarget(`${SHOP_SQL} ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
      CREATE POLICY tenant ON orders USING (note = current_setting('app.tenant'));
      ${buildTriggerSql('items', 'AFTER INSERT', 'UPDATE orders SET total = 0 WHERE id = NEW.order_id; RETURN NULL')}
      ALTER FUNCTION act() SECURITY DEFINER`);
    const restrictedUser = await connectWithGrants(db, 'ALL ON items, orders');

    const step = await restrictedUser.insert('items', ITEM);

    expect(step).toMatchObject(APPLIED_OUTCOME);
    expect(await step.undo()).toMatchObject(matchUnrestored(/may have changed public.orders/));
  });

  it('writes when a trigger deletes from a table that a hidden schema refers to', async () => {
    const db = await postgres.createTarget(`${SHOP_SQL} CREATE SCHEMA private;
      CREATE TABLE private.notes (order_id int REFERENCES orders ON DELETE CASCADE);
      ${buildTriggerSql('items', 'AFTER DELETE', 'DELETE FROM orders WHERE id = OLD.order_id AND total = 0; RETURN NULL')}`);
    const restrictedUser = await connectWithGrants(db, 'ALL ON items, orders');

    const step = await restrictedUser.insert('items', ITEM);

    expect(step).toMatchObject(APPLIED_OUTCOME);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
  });

  it('opens no gap for a dynamic audit trail of a table with an inheritance child', async () => {
    const db = await postgres.createTarget(`${SHOP_SQL} CREATE TABLE old_items (PRIMARY KEY (id)) INHERITS (items);
      INSERT INTO items VALUES (1); INSERT INTO old_items VALUES (2);
      ${buildTriggerSql('items', 'AFTER INSERT OR DELETE', "EXECUTE 'INSERT INTO audit VALUES (1)'; RETURN NULL")}`);

    expect(await (await db.delete('items', { id: { $gt: 0 } })).undo()).toEqual(APPLIED_OUTCOME);
  });

  it('opens no gap for an audit trail of a partitioned table', async () => {
    const db =
      await postgres.createTarget(`${SHOP_SQL} CREATE TABLE parts (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
      CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10); CREATE TABLE high PARTITION OF parts DEFAULT;
      ${buildTriggerSql('parts', 'AFTER INSERT OR UPDATE OR DELETE', 'INSERT INTO audit VALUES (1); RETURN NULL')}`);
    const steps = [
      await db.insert('parts', { id: 1 }),
      await db.insert('low', { id: 2 }),
      await db.update('parts', { id: 20 }, { id: 1 }),
      await db.delete('parts', { id: 2 }),
    ];

    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
  });
});

describe('a rule', () => {
  const SOFT_DELETE_SQL = `${SHOP_SQL} CREATE RULE soft AS ON DELETE TO orders
    DO INSTEAD UPDATE orders SET note = 'deleted' WHERE id = old.id RETURNING old.*`;

  it('that turns a delete into an update works with compensationSql, and rejects automatic undo', async () => {
    const db = await postgres.createTarget(SOFT_DELETE_SQL);

    expect(await db.delete('orders', { id: 1 })).toMatchObject(matchFailure(/a rule of public.orders rewrites/));
    const step = await db.delete('orders', { id: 1 }, { undoable: false });

    expect(step.output).toMatchObject({ rowCount: 1, rows: [{ id: 1 }] });
    expect(await db.query("SELECT id FROM orders WHERE note = 'deleted'")).toEqual([{ id: 1 }]);
    expect(await step.undo({ command: buildSqlCommand('UPDATE orders SET note = NULL WHERE id = 1') })).toMatchObject(
      APPLIED_OUTCOME,
    );
  });

  it('that keeps the undo from deleting a row rejects the insert', async () => {
    const db = await postgres.createTarget(SOFT_DELETE_SQL);

    expect(await db.insert('orders', { id: 0 })).toMatchObject(matchFailure(/a rule of public.orders rewrites/));
  });
});

describe('privileges', () => {
  it('on columns allow an update and its undo, and reject a delete', async () => {
    const db = await postgres.createTarget(SHOP_SQL);
    const restrictedUser = await connectWithGrants(
      db,
      'SELECT (id, note), UPDATE (note) ON orders',
      'INSERT, DELETE ON orders',
    );

    const step = await restrictedUser.update('orders', { note: 'paid' }, { id: 1 });

    expect(step.output.rows).toEqual([{ id: 1, note: 'paid' }]);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await (await restrictedUser.insert('orders', { id: 0, note: 'new' })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await restrictedUser.delete('orders', { id: 1 })).toMatchObject(matchFailure(/lacks table-level SELECT/));
    expect(await db.query('SELECT FROM orders WHERE note IS NULL')).toHaveLength(3000);
  });

  it('that the undo would need are required before the write', async () => {
    const db = await postgres.createTarget(SHOP_SQL);
    const restrictedUser = await connectWithGrants(db, 'SELECT, INSERT ON items', 'SELECT, UPDATE, DELETE ON orders');

    expect(await restrictedUser.insert('items', ITEM)).toMatchObject(matchFailure(/lacks DELETE on public.items/));
    expect(await restrictedUser.delete('orders', { id: 1 })).toMatchObject(
      matchFailure(/lacks INSERT on public.orders/),
    );
    expect(await restrictedUser.insert('items', ITEM, { undoable: false })).toMatchObject(APPLIED_OUTCOME);
  });

  it('on WAL functions are not needed, and new writes are ordered after any stored WAL position', async () => {
    const db = await postgres.createTarget(
      `${SHOP_SQL} REVOKE EXECUTE ON FUNCTION pg_current_wal_insert_lsn() FROM PUBLIC`,
    );
    const restrictedUser = await connectWithGrants(db, 'ALL ON orders');
    const fourPebibytes = 2 ** 52;

    const commitOrders = [
      (await restrictedUser.update('orders', { total: 1 }, { id: 1 })).order,
      (await restrictedUser.sql('UPDATE orders SET total = 2 WHERE id = 1')).order,
    ];

    expect(commitOrders[0]).toBeGreaterThan(fourPebibytes);
    expect(commitOrders[1]).toBeGreaterThan(commitOrders[0]);
    expect(commitOrders.every(Number.isSafeInteger)).toBe(true);
  });
});

describe('row history', () => {
  it('of an earlier row with the same generated key blocks no undo', async () => {
    const db = await postgres.createTarget('CREATE TABLE notes (id serial PRIMARY KEY, body text, n int DEFAULT 0)');
    await db.insert('notes', { body: 'a' });
    await createStepRunner(db.connector).update('notes', { body: 'b', n: { $increment: 1 } }, { id: 1 });
    await db.query('TRUNCATE notes RESTART IDENTITY');

    expect(await (await db.insert('notes', { body: 'a' })).undo()).toEqual(APPLIED_OUTCOME);
  });

  it('counts every increment that waits for the same row, whatever its key', async () => {
    const db =
      await postgres.createTarget(`CREATE TABLE stock (sku char(6), place text, n int, PRIMARY KEY (sku, place));
      INSERT INTO stock VALUES ('Zoë', 'a"\\', 0)`);
    const setOutcome = await db.update('stock', { n: 5 }, { sku: 'Zoë' });
    const command = await db.commands.update('stock', { n: { $increment: 0 } }, { sku: 'Zoë' });
    const increments = await Promise.all(Array.from({ length: 20 }, () => db.run(command, createAttemptContext())));
    const lastIncrement = increments.pop()!;

    for (const increment of increments) await increment.undo();
    expect(await setOutcome.undo()).toMatchObject({ kind: 'conflict' });
    await lastIncrement.undo();
    expect(await setOutcome.undo()).toEqual(APPLIED_OUTCOME);
  });
});
