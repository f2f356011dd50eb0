import { ExactNumber } from '#json';
import { APPLIED_OUTCOME, matchConflict, matchFailure, usePostgres } from './target.ts';
import { expectRoundTrip, ITEMS_SQL, ORDERS_SQL, buildTriggerSql } from './undo-fixtures.ts';

const postgres = usePostgres();

describe('schema edge cases', () => {
  it('handles quoted names, a composite key, and identity and generated columns', async () => {
    const table = `"O'dd ""s"".$1"."Ta ble\\"`;
    const db = await postgres.createTarget(`CREATE SCHEMA "O'dd ""s"".$1";
      CREATE TABLE ${table} ("select" int GENERATED ALWAYS AS IDENTITY, "a""b" text, t int, "__proto__" int,
        written int GENERATED ALWAYS AS (t * 2) STORED, PRIMARY KEY ("a""b", "select"));
      INSERT INTO ${table} ("a""b", t) VALUES ('x', 1), ('x', 2)`);

    await expectRoundTrip(
      db,
      [table],
      () => db.insert(table, JSON.parse('{"a\\"b": "y", "__proto__": 1}')),
      () => db.update(table, { t: 5 }, { 'a"b': 'x' }),
      () => db.delete(table, { select: 2 }),
    );
  });

  it('does not write to a row whose bigint key rounds to the same double', async () => {
    const db = await postgres.createTarget(`CREATE TABLE big (id bigint PRIMARY KEY, v text);
      INSERT INTO big VALUES (9007199254740992, 'a'), (9007199254740993, 'b')`);
    const getRowVersions = () => db.query('SELECT xmin FROM big WHERE id = 9007199254740992');
    const versionsBefore = await getRowVersions();

    await expectRoundTrip(db, ['big'], () => db.update('big', { v: 'c' }, { id: new ExactNumber('9007199254740993') }));

    expect(await getRowVersions()).toEqual(versionsBefore);
  });

  it('restores what a delete cascades into or nulls', async () => {
    const db = await postgres.createTarget(`${ORDERS_SQL} INSERT INTO orders VALUES (1), (2);
      INSERT INTO lines (order_id) VALUES (1), (1), (2); INSERT INTO notes (line_id) VALUES (1), (3);
      CREATE TABLE tags (order_id int REFERENCES orders ON DELETE CASCADE, line_id int REFERENCES lines ON DELETE CASCADE);
      INSERT INTO tags VALUES (1, 1), (1, 1), (2, 2)`);

    await expectRoundTrip(
      db,
      ['orders', 'lines', 'notes', 'tags'],
      () => db.delete('orders', { id: 1 }),
      () => db.delete('lines', { order_id: 1 }),
    );
  });

  it('undoes a key change, and rejects one that cannot be undone', async () => {
    const db = await postgres.createTarget(`${ORDERS_SQL} INSERT INTO orders VALUES (1), (2);
      INSERT INTO lines (order_id) VALUES (1); INSERT INTO notes (line_id) VALUES (1)`);

    await expectRoundTrip(db, ['orders', 'lines'], () => db.update('orders', { id: { $increment: 10 } }, { edits: 0 }));
    expect(await db.update('lines', { id: 5 }, { id: 1 })).toMatchObject(
      matchFailure(/reset a foreign key in rows of public.notes/),
    );
    await db.query('CLUSTER orders USING orders_pkey');
    expect(await db.update('orders', { id: { $increment: -1 } }, { edits: 0 })).toMatchObject(
      matchFailure(/key that another row had/),
    );
  });

  it('handles self-references and deferred constraints', async () => {
    const db = await postgres.createTarget(`
      CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
      INSERT INTO tree VALUES (1, 3), (2, 1), (3, 2), (4, NULL)`);

    await expectRoundTrip(
      db,
      ['tree'],
      () => db.delete('tree', { id: 2 }),
      () =>
        db.insert('tree', [
          { id: 5, parent: 6 },
          { id: 6, parent: 5 },
        ]),
    );
    expect(await db.insert('tree', { id: 9, parent: 99 })).toMatchObject(matchFailure(/foreign key/));
    const step = await db.update('tree', { parent: 4 }, { id: 1 });
    await db.query('DELETE FROM tree WHERE id = 3');
    expect(await step.undo()).toMatchObject(matchConflict(/foreign key/));
  });

  it('follows rows between partitions', async () => {
    const db =
      await postgres.createTarget(`CREATE TABLE parts (id int, zone text, v int, PRIMARY KEY (id, zone)) PARTITION BY LIST (zone);
      CREATE TABLE north PARTITION OF parts FOR VALUES IN ('n'); CREATE TABLE south PARTITION OF parts DEFAULT;
      CREATE TABLE uses (id int, zone text, FOREIGN KEY (id, zone) REFERENCES parts ON DELETE CASCADE ON UPDATE CASCADE);
      INSERT INTO parts VALUES (1, 'n'), (2, 's'); INSERT INTO uses VALUES (1, 'n'), (2, 's')`);

    await expectRoundTrip(
      db,
      ['parts', 'uses'],
      () => db.insert('parts', { id: 3, zone: 'n' }),
      () => db.update('parts', { zone: 's' }, { id: 1 }),
      () => db.delete('parts', { v: null }),
      () => db.delete('north', { id: 1 }),
    );
  });

  it('restores rows to the inheritance child that they came from', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    await expectRoundTrip(db, ['items'], () => db.delete('items', { id: 1 }));
    await db.query(
      `CREATE TABLE books (pages int) INHERITS (items); INSERT INTO books (id, pages) VALUES (3, 99), (1, 5)`,
    );

    await expectRoundTrip(
      db,
      ['items', 'books'],
      () => db.delete('items', { id: { $in: [1, 3] } }),
      () => db.update('items', { name: 'x' }, { id: 3 }),
      () => db.insert('items', { id: 3 }),
    );
    expect(await db.update('items', { stock: 1 }, { name: 'a' })).toMatchObject(
      matchFailure(/does not uniquely identify/),
    );
  });

  it("undoes values that triggers wrote, and resets the trigger's timestamp on a restored row", async () => {
    const db = await postgres.createTarget(`${ITEMS_SQL}
      ${buildTriggerSql('items', 'BEFORE INSERT', 'NEW.at := clock_timestamp(); RETURN NEW', 'stamp')}
      ${buildTriggerSql('items', 'AFTER INSERT OR UPDATE', 'UPDATE items SET name = lower(name) WHERE id = NEW.id AND name <> lower(name); RETURN NULL')}`);

    await expectRoundTrip(
      db,
      ['items'],
      () => db.insert('items', { id: 3, name: 'LOUD' }),
      () => db.update('items', { name: 'LOUD' }, { id: 1 }),
      () => db.delete('items', { id: 1 }),
    );
  });

  it('rejects a write whose undo could not be exact', async () => {
    const db = await postgres.createTarget(`${ITEMS_SQL} CREATE VIEW names AS SELECT id, name FROM items;
      ${buildTriggerSql('items', 'BEFORE DELETE', 'UPDATE items SET at = now() WHERE id = OLD.id; RETURN NULL')}`);
    const view = { ...(await db.getTableSchema('names')), key: ['id'] };

    await expectRoundTrip(db, ['items'], () => db.update(view, { name: 'x' }, { id: 1 }));
    expect(await db.delete(view, { id: 1 })).toMatchObject(matchFailure(/only part of each row/));
    expect(await db.delete('items', { id: 1 }, { expectRows: { min: 0 } })).toMatchObject(matchFailure(/trigger/));
  });

  it('touches no other row when the key is not unique', async () => {
    const db = await postgres.createTarget(
      `CREATE TABLE log (ref int, v text); INSERT INTO log VALUES (1, 'a'), (1, 'b'), (2, 'c'), (NULL, 'd')`,
    );
    const log = { ...(await db.getTableSchema('log')), key: ['ref'] };

    await expectRoundTrip(
      db,
      ['log'],
      () => db.update(log, { v: 'x' }, { ref: 2 }),
      () => db.delete(log, { v: 'a' }),
    );
    for (const step of [
      await db.update(log, { v: 'x' }, { v: 'a' }),
      await db.update(log, { v: 'x' }, { v: 'd' }),
      await db.insert(log, { ref: 2 }),
    ]) {
      expect(step).toMatchObject(matchFailure(/does not uniquely identify/));
    }
    const insertOutcome = await db.insert(log, { ref: 3 });
    await db.query('INSERT INTO log VALUES (3)');
    expect(await insertOutcome.undo({ force: true })).toMatchObject(matchConflict(/Several rows/));
    expect(await db.dump('log')).toHaveLength(6);
  });
});

it('updates and undoes 100,000 rows within the timeout when the planner statistics are stale', async () => {
  const db =
    await postgres.createTarget(`CREATE TABLE big (id int PRIMARY KEY, batch int, v int) WITH (autovacuum_enabled = off);
    CREATE INDEX ON big (batch); INSERT INTO big SELECT -n, 1, n FROM generate_series(1, 10000) n; ANALYZE big;
    INSERT INTO big SELECT n, 2, n FROM generate_series(1, 100000) n`);

  const step = await db.update('big', { v: 0 }, { batch: 2 });

  expect(step.output?.rowCount).toBe(100_000);
  expect(await step.undo()).toEqual(APPLIED_OUTCOME);
  expect(await db.query('SELECT FROM big WHERE v <> abs(id)')).toEqual([]);
});

describe('a schema that changes', () => {
  it('saves a column and a cascade that were added after the first write', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    const deleteItem = () => db.delete('items', { id: 1 });

    await expectRoundTrip(db, ['items'], deleteItem);
    await db.query(`ALTER TABLE items DROP at, ADD extra text; UPDATE items SET extra = 'kept'`);
    await expectRoundTrip(db, ['items'], deleteItem, deleteItem);
    await db.query('CREATE TABLE uses (item int REFERENCES items ON DELETE CASCADE); INSERT INTO uses VALUES (1)');
    await expectRoundTrip(db, ['items', 'uses'], deleteItem);
  });

  it('detects the change in a statement that it has not run before', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    await db.insert('items', { id: 3 });
    await db.query(`ALTER TABLE items ADD extra text; UPDATE items SET extra = 'kept'`);

    await expectRoundTrip(db, ['items'], () => db.delete('items', { id: 1 }));
  });

  it('follows a change of type', async () => {
    const db = await postgres.createTarget('CREATE TABLE codes (id serial PRIMARY KEY, code int)');
    await db.insert('codes', { code: 1 });
    await db.query('ALTER TABLE codes ALTER code TYPE text');

    expect((await db.insert('codes', { code: '007' })).output.rows).toMatchObject([{ code: '007' }]);
    await db.query('DROP TABLE codes');
    expect(await db.insert('codes', { code: 1 })).toMatchObject(matchFailure(/does not exist/));
  });

  it('reports a conflict when a column that was added or renamed before the undo would lose data', async () => {
    const db = await postgres.createTarget(ITEMS_SQL);
    const [unchangedRowStep, changedRowStep, deleteStep] = [
      await db.insert('items', { id: 3 }),
      await db.insert('items', { id: 4 }),
      await db.delete('items', { id: 1 }),
    ];
    await db.query(
      `ALTER TABLE items ADD extra bool DEFAULT true; UPDATE items SET extra = false WHERE id = 4; ALTER TABLE items RENAME at TO seen`,
    );

    expect(await unchangedRowStep.undo()).toEqual(APPLIED_OUTCOME);
    expect(await changedRowStep.undo()).toMatchObject(matchConflict(/Another transaction has since changed/));
    expect(await deleteStep.undo()).toMatchObject(matchConflict(/no longer has the column "at"/));
    expect(await deleteStep.undo({ force: true })).toMatchObject({
      ...APPLIED_OUTCOME,
      unrestored: { details: { rowCount: 1 } },
    });
  });
});
