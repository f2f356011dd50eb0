import { ExactNumber } from '#json';
import { APPLIED_OUTCOME, matchConflict, matchFailure, buildSqlCommand, usePostgres } from './target.ts';

const postgres = usePostgres();
const SHOP = `
  CREATE TABLE items (id serial PRIMARY KEY, name varchar(5) DEFAULT 'new', stock int DEFAULT 10 CHECK (stock >= 0), data bytea);
  INSERT INTO items (name) VALUES ('a'), ('b'), (NULL)`;
const getRowIds = (step: any) => step.output.rows.map((row: any) => row.id);

describe.each([
  ['with receipts', {}],
  ['without receipts', { receipts: false }],
])('table writes %s', (_name, options) => {
  it('inserts, updates and deletes, and undoes each', async () => {
    const db = await postgres.createTarget(SHOP, { options });
    const dumpBefore = await db.dump('items');

    const insertOutcome = await db.insert('items', [{ name: 'c' }, {}, { stock: 1, name: null }]);
    const updateOutcome = await db.update('items', { name: 'x', stock: { $increment: -3 } }, { id: 1 });
    const deletion = await db.delete('items', { id: 2 });

    expect(insertOutcome.output).toEqual({
      rowCount: 3,
      rows: [
        { id: 4, name: 'c', stock: 10, data: null },
        { id: 5, name: 'new', stock: 10, data: null },
        { id: 6, name: null, stock: 1, data: null },
      ],
    });
    expect(updateOutcome.output).toEqual({ rowCount: 1, rows: [{ id: 1, name: 'x', stock: 7, data: null }] });
    expect(deletion.output).toEqual({ rowCount: 1, rows: [{ id: 2, name: 'b', stock: 10, data: null }] });
    expect(updateOutcome.order).toBeGreaterThan(insertOutcome.order);
    for (const step of [deletion, updateOutcome, insertOutcome]) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('items')).toEqual(dumpBefore);
  });

  it('filters with every operator', async () => {
    const db = await postgres.createTarget(SHOP, { options });
    const findMatchingIds = async (filter: object) =>
      getRowIds(await db.update('items', { stock: 5 }, filter, { expectRows: { min: 0 } })).sort();

    expect(await findMatchingIds({ name: null })).toEqual([3]);
    expect(await findMatchingIds({ name: { $ne: null }, id: { $gt: 1 } })).toEqual([2]);
    expect(await findMatchingIds({ name: { $ne: 'a' } })).toEqual([2]);
    expect(await findMatchingIds({ id: { $gte: 2 }, stock: { $lte: 10 } })).toEqual([2, 3]);
    expect(await findMatchingIds({ id: { $lt: 2 } })).toEqual([1]);
    expect(await findMatchingIds({ name: { $in: ['a', null, '"\\'] } })).toEqual([1, 3]);
    expect(await findMatchingIds({ name: { $in: [] } })).toEqual([]);
    expect(await findMatchingIds({ name: "a' OR '1'='1" })).toEqual([]);
  });

  it('rolls back a rejected write and reports the cause', async () => {
    const db = await postgres.createTarget(SHOP, { options, maxUndoRows: 2 });
    const dumpBefore = await db.dump('items');

    expect(await db.update('items', { stock: 1 }, { id: 9 })).toMatchObject(
      matchFailure(/0 rows; expectRows.min is 1/),
    );
    expect(await db.delete('items', { id: { $lt: 3 } }, { expectRows: { min: 1, max: 1 } })).toMatchObject(
      matchFailure(/2 rows; expectRows.max is 1/),
    );
    expect(await db.update('items', { stock: 1 }, { stock: 10 })).toMatchObject(
      matchFailure(/more than 2 rows, the limit/),
    );
    expect(await db.delete('items', { stock: 10 })).toMatchObject(matchFailure(/more than 2 rows, the limit/));
    expect(await db.insert('items', [{}, {}, {}])).toMatchObject(matchFailure(/more than 2 rows, the limit/));
    expect(await db.delete('items', {})).toMatchObject(matchFailure(/filter is empty/));
    expect(await db.insert('items', { name: 'too long' })).toMatchObject(matchFailure(/too long/));
    expect(await db.insert('items', { id: 1 })).toMatchObject(matchFailure(/Key \(id\)=\(1\) already exists/));
    expect(await db.insert('items', { name: 'a\0' })).toMatchObject(matchFailure(/NUL/));
    expect(await db.insert('items', { data: 'not base64!' })).toMatchObject(matchFailure(/"data" must be base64/));
    expect(await db.update('items', { stock: { $increment: -11 } }, { id: 1 })).toMatchObject(
      matchFailure(/check constraint/),
    );
    expect(await db.dump('items')).toEqual(dumpBefore);
    expect((await db.update('items', { stock: 1 }, { stock: 10 }, { undoable: false })).output.rowCount).toBe(3);
  });

  it('outputs only the registered columns, and restores all columns', async () => {
    const db = await postgres.createTarget(SHOP, { options });
    const table = await db.getTableSchema('items');
    const dumpBefore = await db.dump('items');

    const step = await db.delete({ ...table, columns: table.columns.slice(0, 1) }, { id: 1 });

    expect(step.output.rows).toEqual([{ id: 1 }]);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('items')).toEqual(dumpBefore);
  });

  it('truncates the output at 10,000 rows and still undoes all rows', async () => {
    const db = await postgres.createTarget(SHOP, { options });
    const rows = Array.from({ length: 16_000 }, (_, stock) => ({ name: "'\\", stock }));

    const insertOutcome = await db.insert('items', rows);
    const updateOutcome = await db.update('items', { name: 'z' }, { name: "'\\" });

    for (const { output } of [insertOutcome, updateOutcome]) {
      expect([output.rowCount, output.rows.length, output.truncated]).toEqual([16_000, 10_000, true]);
    }
    expect([await updateOutcome.undo(), await insertOutcome.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.dump('items')).toHaveLength(3);
  });
});

describe('raw SQL', () => {
  it('binds each parameter as a literal of its JSON type', async () => {
    const db = await postgres.createTarget(SHOP);
    const largeInteger = new ExactNumber('9007199254740993');

    const step = await db.sql(
      `SELECT @n AS n, @big AS big, @text AS text, @yes AS yes, 3 * @half AS product, @doc::jsonb @> '{"a": 1}' AS has,
        @bytes::bytea AS bytes, concat(@text, '@n') AS joined, ARRAY(SELECT id FROM items WHERE id = ANY (@ids)) AS ids -- @none
       WHERE @nothing IS NULL`,
      {
        n: 5,
        big: largeInteger,
        text: "'; --",
        yes: true,
        half: 0.5,
        doc: { a: 1 },
        bytes: 'AP8=',
        ids: [1, 3],
        nothing: null,
      },
    );

    expect(step.output).toEqual({
      rowCount: 1,
      rows: [
        {
          n: 5,
          big: largeInteger,
          text: "'; --",
          yes: true,
          product: 1.5,
          has: true,
          bytes: 'AP8=',
          joined: "'; --@n",
          ids: [1, 3],
        },
      ],
    });
    expect((await db.sql('SELECT id FROM items WHERE name = @n', { n: 5 })).output.rowCount).toBe(0);
  });

  it('runs several statements as one transaction', async () => {
    const db = await postgres.createTarget(SHOP);

    const step = await db.sql(
      'UPDATE items SET stock = @n WHERE id < 3; DELETE FROM items WHERE id = @n RETURNING id;',
      { n: 3 },
    );

    expect(step.output).toEqual({ rowCount: 3, rows: [{ id: 3 }] });
    expect(await db.sql('DELETE FROM items; SELEC 1')).toMatchObject(matchFailure(/syntax error/));
    expect(await db.sql('DELETE FROM items', {}, { min: 0, max: 1 })).toMatchObject(
      matchFailure(/expectRows.max is 1/),
    );
    expect(await db.dump('items')).toHaveLength(2);
  });

  it.each([
    ['COMMIT', /cannot contain COMMIT/],
    ['/* a /* b */ */ end', /cannot contain END/],
    ["PREPARE TRANSACTION 'x'", /cannot contain PREPARE/],
    ['DO $$ BEGIN COMMIT; END $$', /invalid transaction termination/],
    ['CALL commits()', /invalid transaction termination/],
    ['COPY items FROM STDIN', /cannot contain COPY/],
    ['SELECT $1', /@name/],
    ['SELECT @unknown', /@unknown has no value/],
  ])('commits nothing of a text that ends in %s', async (sqlSuffix, message) => {
    const db = await postgres.createTarget(
      `${SHOP}; CREATE PROCEDURE commits() LANGUAGE plpgsql AS $$ BEGIN COMMIT; END $$`,
    );

    expect(await db.sql(`DELETE FROM items; ${sqlSuffix}`)).toMatchObject(matchFailure(message));
    expect((await db.sql('SELECT * FROM items')).output.rowCount).toBe(3);
  });

  it('leaves no session state behind', async () => {
    const db = await postgres.createTarget(SHOP);
    const sessionStateSql = `SELECT pg_backend_pid() AS pid, current_user AS role, current_setting('search_path') AS path, to_regclass('pg_temp.items') AS temp,
      (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory') AS locks, (SELECT count(*) FROM pg_cursors WHERE is_holdable) AS cursors`;
    const stateBefore = (await db.sql(sessionStateSql)).output;

    const step = await db.sql(`CREATE TEMP TABLE items (a int); DECLARE c CURSOR WITH HOLD FOR SELECT 1;
      SELECT pg_advisory_lock(1); SET search_path = nowhere; SET ROLE pg_monitor`);

    expect(step).toMatchObject(APPLIED_OUTCOME);
    expect((await db.sql(sessionStateSql)).output).toEqual(stateBefore);
  });

  it('truncates a result at 10,000 rows', async () => {
    const db = await postgres.createTarget(SHOP);

    const { output } = await db.sql('SELECT generate_series(1, 10001) AS n');

    expect([output.rowCount, output.rows.length, output.truncated]).toEqual([10_001, 10_000, true]);
  });

  it('does not apply expectRows to a compensation that reports no row count', async () => {
    const db = await postgres.createTarget(SHOP);
    const step = await db.sql('UPDATE items SET stock = 0');

    const command = buildSqlCommand('DO $$ BEGIN UPDATE items SET stock = 10; END $$', {}, { min: 1 });

    expect(await step.undo({ command })).toMatchObject(APPLIED_OUTCOME);
  });

  it('compensates once, and reports an unexpected row count as a conflict', async () => {
    const db = await postgres.createTarget(SHOP);
    const step = await db.sql('UPDATE items SET stock = stock - 1 WHERE id = 1');
    const buildCompensation = (id: number) =>
      buildSqlCommand('UPDATE items SET stock = stock + 1 WHERE id = @id', { id }, { min: 1 });

    expect(await step.undo({ command: buildCompensation(9) })).toMatchObject(matchConflict(/0 rows/));
    const outcomes = await Promise.all([1, 2, 3].map(() => step.undo({ command: buildCompensation(1) })));

    expect(outcomes).toMatchObject([APPLIED_OUTCOME, APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.query('SELECT stock FROM items WHERE id = 1')).toEqual([{ stock: 10 }]);
  });
});

describe('calls', () => {
  const ROUTINES_SQL = `${SHOP};
    CREATE PROCEDURE take(item int, OUT remaining int, INOUT note text DEFAULT 'none', amount smallint DEFAULT 1) LANGUAGE plpgsql
      AS $$ BEGIN UPDATE items SET stock = stock - amount WHERE id = item RETURNING stock INTO remaining; note := note || '!'; END $$;
    CREATE FUNCTION listed(VARIADIC item_ids int[]) RETURNS TABLE (id int, name text) LANGUAGE sql
      AS 'SELECT id, name FROM items WHERE id = ANY (item_ids) ORDER BY 1';
    CREATE FUNCTION halves(numeric, OUT low numeric, OUT high numeric) LANGUAGE sql AS 'SELECT floor($1 / 2), ceil($1 / 2)';
    CREATE FUNCTION clear() RETURNS void LANGUAGE sql AS 'DELETE FROM items'`;

  it('returns OUT parameters and result rows', async () => {
    const db = await postgres.createTarget(ROUTINES_SQL);

    expect((await db.call('take', { item: 1, amount: 3 })).output).toEqual({
      rowCount: 0,
      rows: [],
      out: { remaining: 7, note: 'none!' },
    });
    expect((await db.call('listed', { item_ids: [2] })).output).toEqual({
      rowCount: 1,
      rows: [{ id: 2, name: 'b' }],
      out: {},
    });
    expect((await db.call('halves', { $1: 5 })).output.out).toEqual({ low: 2, high: 3 });
    expect(await db.call('take')).toMatchObject(matchFailure(/needs the parameter "item"/));
    expect((await db.call('clear')).output).toEqual({ rowCount: 0, rows: [], out: {} });
    expect(await db.dump('items')).toEqual([]);
  });
});
