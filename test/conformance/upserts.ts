import { setTimeout as sleep } from 'node:timers/promises';
import { APPLIED_OUTCOME, createStepRunner, matchFailure } from '../drivers/postgres/target.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { createTriggerBuilder } from './triggers.ts';

const BY_EMAIL = { conflictColumns: ['email'] };
const ITEMS = `CREATE TABLE items (id int PRIMARY KEY, amount int); INSERT INTO items VALUES (1, 5);
  CREATE TABLE totals (id int PRIMARY KEY, total int); INSERT INTO totals VALUES (1, 5);`;
const ITEM_ROWS = [
  { id: 1, amount: 7 },
  { id: 2, amount: 30 },
];

/** Defines the upsert tests that need SQL: other unique keys, collations, open transactions and triggers. */
export function defineSqlUpsertCases({ adapter, createDatabase }: SqlSuite) {
  const { isPostgres, isSqlite, buildAfterTrigger } = createTriggerBuilder(adapter);
  const itWithTriggers = adapter.name === 'SQL Server' ? it.skip : it;

  /** `email` is nullable, and compares without regard to case. */
  async function createCustomers() {
    const collationSql = `CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);`;
    const db = await createDatabase(`${isPostgres ? collationSql : ''}
      CREATE TABLE customers (id ${adapter.sql.serial}, email varchar(40) ${isPostgres || isSqlite ? 'COLLATE nocase' : ''} UNIQUE,
        phone varchar(20) UNIQUE, visits int);
      INSERT INTO customers (email, phone, visits) VALUES ('ada@example.com', '1', 1)`);
    const selectCustomers = () => db.query('SELECT email, visits FROM customers ORDER BY id');
    return { ...db, selectCustomers, initialRows: await db.dump('customers') };
  }

  it('finds rows by a nullable unique column under its collation, and keeps their spelling', async () => {
    const db = await createCustomers();
    const rows = [
      { email: 'bob@example.com', visits: 1 },
      { email: 'ADA@example.com', visits: 2 },
    ];

    const step = await db.upsert('customers', rows, undefined, BY_EMAIL);

    expect((await db.getTableSchema('customers')).uniqueKeys!.map(String).toSorted()).toEqual(['email', 'id', 'phone']);
    expect(step.output.rows).toEqual([
      { id: 2, email: 'bob@example.com', phone: null, visits: 1 },
      { id: 1, email: 'ada@example.com', phone: '1', visits: 2 },
    ]);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('customers')).toEqual(db.initialRows);
  });

  it.each([
    ['two spellings of an existing value', [{ email: 'ada@example.com' }, { email: 'ADA@example.com' }]],
    ['two spellings of a new value', [{ email: 'bob@example.com' }, { email: 'BOB@example.com' }]],
    ['a new row that violates another unique key', [{ email: 'bob@example.com', phone: '1' }]],
  ])('fails with no effect for %s', async (_description, rows) => {
    const db = await createCustomers();

    expect(await db.upsert('customers', rows, { visits: { $increment: 1 } }, BY_EMAIL)).toMatchObject(
      matchFailure(/same row|duplicate|unique/i),
    );
    expect(await db.dump('customers')).toEqual(db.initialRows);
  });

  it.each([
    ['COMMIT', 8, [{ email: 'bob@example.com', visits: 7 }]],
    ['ROLLBACK', 1, []],
  ])("waits for another program's insert of its row, which ends in %s", async (endSql, visits, remainingRows) => {
    const db = await createCustomers();
    await db.writer.prepare();
    const otherClient = await db.connectClient();
    const begin = adapter.name === 'SQL Server' ? 'BEGIN TRANSACTION' : 'BEGIN';
    await otherClient.query(
      `${begin}; INSERT INTO customers (email, phone, visits) VALUES ('bob@example.com', '2', 7)`,
    );

    const row = { email: 'bob@example.com', phone: '2', visits: 1 };
    const pendingStep = db.upsert('customers', row, { visits: { $increment: 1 } }, BY_EMAIL);
    expect(await Promise.race([pendingStep, sleep(300, 'blocked')])).toBe('blocked');
    await otherClient.query(endSql);
    const step = await pendingStep;

    expect(step.output.rows).toMatchObject([{ visits }]);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect((await db.selectCustomers()).slice(1)).toEqual(remainingRows);
  });

  it('finds 450 rows by a composite key given in another order', async () => {
    const db = await createDatabase('CREATE TABLE cells (x int, y int, amount int, PRIMARY KEY (x, y))');
    const rows = Array.from({ length: 450 }, (_, index) => ({ x: index % 3, y: index, amount: index }));
    await db.insert(
      'cells',
      rows.filter(({ y }) => y % 2).map((row) => ({ ...row, amount: 0 })),
    );
    const initialRows = await db.dump('cells');

    const step = await db.upsert('cells', rows, undefined, { conflictColumns: ['y', 'x'] });

    expect(step.output).toEqual({ rowCount: 450, rows });
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('cells')).toEqual(initialRows);
  });

  it('is undone from its undoData on a source without receipts, after a conflict has cleared', async () => {
    const db = await createDatabase(ITEMS, { options: { receipts: false } });
    const step = await db.upsert('items', ITEM_ROWS);
    const laterStep = await createStepRunner(db.connector).upsert('items', { id: 2 });

    expect((await step.undo()).kind).toBe('conflict');
    expect([await laterStep.undo(), await step.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.query('SELECT * FROM items')).toEqual([{ id: 1, amount: 5 }]);
  });

  it('points an existing row at an inserted one, and undoes that without a cascade', async () => {
    const action = adapter.name === 'SQL Server' ? '' : 'ON DELETE CASCADE';
    const db = await createDatabase(`CREATE TABLE staff (id int PRIMARY KEY, manager_id int,
      FOREIGN KEY (manager_id) REFERENCES staff (id) ${action}); INSERT INTO staff VALUES (1, NULL)`);

    const step = await db.upsert('staff', [{ id: 1, manager_id: 2 }, { id: 2 }]);

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.query('SELECT * FROM staff')).toEqual([{ id: 1, manager_id: null }]);
  });

  it('does not let the undo of an earlier insert cascade to a row that it only updated', async () => {
    const db = await createDatabase(`CREATE TABLE teams (id int PRIMARY KEY);
      CREATE TABLE staff (id int PRIMARY KEY, team_id int, FOREIGN KEY (team_id) REFERENCES teams (id) ON DELETE CASCADE);
      INSERT INTO staff VALUES (1, NULL)`);
    const teamStep = await db.insert('teams', { id: 1 });
    await db.upsert('staff', [{ id: 1, team_id: 1 }, { id: 2 }], undefined, { undoable: false });

    expect((await teamStep.undo()).kind).toBe('conflict');
  });

  it("still undoes its updates after the saga's raw SQL has changed an inserted row", async () => {
    const db = await createDatabase(ITEMS);
    const step = await db.upsert('items', ITEM_ROWS);
    await db.sql('UPDATE items SET amount = 31 WHERE id = 2');

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.query('SELECT * FROM items')).toEqual([{ id: 1, amount: 5 }]);
  });

  itWithTriggers.each([
    ['reverse both its insert and its update', true, 'NEW.amount - OLD.amount', 5],
    ['do not reverse its insert', false, 'NEW.amount - OLD.amount', 35],
    ['do not reverse its update', true, '100', 205],
    ['reverse neither', false, '100', 235],
  ])('reports a gap unless the total is restored, with triggers that %s', async (_name, onDelete, addend, total) => {
    const buildAddition = (amount: string) => `UPDATE totals SET total = total + ${amount} WHERE id = 1`;
    const db = await createDatabase(
      ITEMS +
        buildAfterTrigger('INSERT', 'items', buildAddition('NEW.amount')) +
        buildAfterTrigger('UPDATE', 'items', buildAddition(addend)) +
        (onDelete ? buildAfterTrigger('DELETE', 'items', buildAddition('(-OLD.amount)')) : ''),
    );
    const step = await db.upsert('items', ITEM_ROWS);

    const { kind, unrestored } = await step.undo();

    expect(await db.writer.describeSideEffects!(await db.getTableSchema('items'), 'upsert')).toMatch(/totals/);
    expect([kind, unrestored?.details.tables]).toEqual([
      'applied',
      total === 5 ? undefined : [expect.stringMatching(/totals/)],
    ]);
    expect(await db.query('SELECT total FROM totals')).toEqual([{ total }]);
  });
}
