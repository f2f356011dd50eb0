import { APPLIED_OUTCOME, matchFailure, createStepRunner } from '../drivers/postgres/target.ts';
import type { Api } from '../support/api.ts';
import { defineMysqlUndoCases } from './mysql-undo-cases.ts';
import { registerDatabase } from './queries.ts';
import { defineKnownPitfallCases } from './known-pitfall-cases.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { readQuantities, STOCK_SQL } from './writes.ts';

/** Defines the tests specific to MySQL and MariaDB. */
export function defineMysqlCases(suite: SqlSuite, getApi: () => Promise<Api>) {
  const { createDatabase, connect } = suite;
  defineKnownPitfallCases(suite, getApi, ['decimal(65,0)', '1e40']);
  defineMysqlUndoCases(suite);

  const COMMITTING_PROCEDURE = `${STOCK_SQL}; CREATE PROCEDURE commits() BEGIN
    UPDATE stock SET quantity = 0; COMMIT; SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'Too late'; END`;

  it('rejects DDL and a procedure that commits, before any change is committed', async () => {
    const db = await createDatabase(COMMITTING_PROCEDURE);

    expect(db.writer.validateSql!('DELETE FROM stock; /*! TRUNCATE stock */')).toMatch(/one transaction/);
    expect(await db.sql('DELETE FROM stock; CREATE TABLE t (n int)')).toMatchObject(
      matchFailure(/may commit at CREATE/),
    );
    expect(await db.call('commits')).toMatchObject(matchFailure(/cannot commit/));
    expect(await db.sql('CALL commits()')).toMatchObject(matchFailure(/cannot commit/));
    expect(await db.sql('DELETE FROM stock; SET autocommit = 0; SET @`a` = 1, autocommit = 1')).toMatchObject({
      kind: 'failed',
    });

    expect(await readQuantities(db)).toEqual([10, 20]);
  });

  it('allows DDL and commits without receipts, and reports a failure after a commit as unknown', async () => {
    const db = await createDatabase(COMMITTING_PROCEDURE, { options: { receipts: false } });

    expect(await db.sql('CREATE TABLE t (n int)')).toMatchObject(APPLIED_OUTCOME);
    expect(await db.sql('DELETE FROM stock; SELECT nothing_such')).toMatchObject(matchFailure(/nothing_such/));
    expect(await db.call('commits')).toMatchObject({ kind: 'unknown', message: expect.stringMatching(/Too late/) });

    expect(await readQuantities(db)).toEqual([0, 0]);
  });

  it('keeps a decimal exact when JSON writes an amount with an exponent', async () => {
    const db = await createDatabase(`CREATE TABLE t (id int PRIMARY KEY, coins decimal(30,8));
      INSERT INTO t VALUES (1, 123456789012.12345678)`);
    const readCoins = async () => (await db.sql('SELECT CAST(coins AS CHAR) AS coins FROM t')).output.rows[0].coins;

    await db.update('t', { coins: { $increment: 1e-8 } }, { id: 1 });
    expect(await readCoins()).toBe('123456789012.12345679');
    await db.sql('UPDATE t SET coins = coins + @amount', { amount: 1e21 });
    expect(await readCoins()).toBe('1000000000123456789012.12345679');
  });

  it('rejects a time or date in a filter that the server would coerce to zero', async () => {
    const db = await createDatabase(`CREATE TABLE t (id int PRIMARY KEY, at time, day datetime);
      INSERT INTO t VALUES (1, '00:00:00', '2020-01-01'), (2, '100:30:00', '2020-01-01')`);
    const filters = [
      ...['noon', '', '00:00 or so'].map((timeText) => ({ at: timeText })),
      ...['2024-31-12', '2024-02-30', '2024-12-01T25:00'].map(($gt) => ({ day: { $gt } })),
    ];

    for (const filter of filters) {
      expect({ filter, ...(await db.delete('t', filter)) }).toMatchObject({ filter, ...matchFailure(/must be a/) });
    }
    expect((await db.update('t', { day: '0001-01-01' }, { day: { $gt: '0000-00-00' } })).output.rowCount).toBe(2);
    expect((await db.delete('t', { at: '100:30' })).output.rows).toEqual([
      { id: 2, at: '100:30:00', day: '0001-01-01T00:00:00' },
    ]);
  });

  it('resets the session state between steps', async () => {
    const db = await createDatabase(STOCK_SQL);

    await db.sql('SET @`left` = 1, time_zone = @zone', { zone: '+09:00' });

    const { output } = await db.sql('SELECT @`left` AS variable, @@time_zone AS zone');
    expect(output.rows).toEqual([{ variable: null, zone: 'SYSTEM' }]);
  });

  it('rejects writes to a non-transactional table', async () => {
    const db = await createDatabase('CREATE TABLE t (id int PRIMARY KEY) ENGINE=MyISAM');

    expect((await db.getTableSchema('t')).isWritable).toBe(false);
    expect(await db.insert('t', { id: 1 })).toMatchObject(matchFailure(/MyISAM, which has no transactions/));
    expect(await db.dump('t')).toEqual([[]]);
  });

  const MYISAM_SCHEMA = `${STOCK_SQL}; CREATE TABLE Log (n int) ENGINE=MyISAM; CREATE VIEW seen AS SELECT n FROM Log;
    CREATE PROCEDURE note() INSERT INTO Log VALUES (1); CREATE PROCEDURE outer_note() CALL note()`;

  it('rejects SQL and procedures that write to a non-transactional table, and allows reads', async () => {
    const db = await createDatabase(MYISAM_SCHEMA);

    for (const step of [
      await db.sql('DELETE FROM stock; INSERT INTO `Log` VALUES (1)'),
      await db.sql('INSERT INTO seen VALUES (1)'),
      await db.call('outer_note'),
    ]) {
      expect(step).toMatchObject(matchFailure(/Log`, which has no transactions/));
    }
    expect(await db.dump('Log')).toEqual([[]]);

    const readOnlySql =
      "SELECT (SELECT replace(n, 1, 2) FROM Log) FROM stock FOR UPDATE; UPDATE stock SET note = 'Log' -- Log";
    expect(await db.sql(readOnlySql)).toMatchObject(APPLIED_OUTCOME);
  });

  it('writes to a non-transactional table without receipts, and reports a later failure as unknown', async () => {
    const db = await createDatabase(MYISAM_SCHEMA, { options: { receipts: false } });

    expect(await db.call('note')).toMatchObject(APPLIED_OUTCOME);
    expect(await db.sql('CALL note(); SELECT nothing_such')).toMatchObject({ kind: 'unknown' });

    expect(await db.query('SELECT n FROM Log')).toEqual([{ n: 1 }, { n: 1 }]);
  });

  it('plans exactly_once only for steps that can run in one transaction', async () => {
    const db = await createDatabase(MYISAM_SCHEMA);
    const fabric = await getApi();
    await fabric.addDatabase('strict', db.url, { prefix: 'strict_' });
    await fabric.addDatabase('loose', db.url, { prefix: 'loose_', options: { receipts: false } });
    const buildRawSqlStep = (dataSource: string, actionSql: string) => ({
      id: dataSource,
      operation: 'rawsql',
      dataSource,
      actionSql,
    });
    const insertStep = { id: 'log', operation: 'insert', table: 'strict_Log', payload: { n: 1 }, compensation: 'none' };

    const plan = await fabric.requestOk('POST', '/api/sagas/plan', {
      steps: [buildRawSqlStep('strict', 'DELETE FROM stock'), buildRawSqlStep('loose', 'TRUNCATE stock')],
    });
    const rejection = await fabric.post('/api/sagas/plan', {
      steps: [buildRawSqlStep('strict', 'TRUNCATE stock'), insertStep],
    });

    expect(plan.steps.map(({ guarantee }: any) => guarantee)).toEqual(['exactly_once', 'at_most_once']);
    expect(plan.possibleGaps).toContainEqual(expect.objectContaining({ stepId: 'loose', reason: 'outcome_unknown' }));
    expect(rejection.body.errors.map(({ code }: any) => code)).toEqual(['INVALID_FIELD', 'READ_ONLY_TABLE']);
  });

  it('rejects a cascade that skips triggers which its undo would run, or that forms a cycle', async () => {
    const db =
      await createDatabase(`CREATE TABLE a (id int PRIMARY KEY, other int, FOREIGN KEY (other) REFERENCES a (id) ON DELETE CASCADE);
      CREATE TABLE b (id int PRIMARY KEY, a int, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
      CREATE TRIGGER counted AFTER INSERT ON b FOR EACH ROW SET @count = 1;
      INSERT INTO a VALUES (1, NULL), (2, NULL), (3, 2); UPDATE a SET other = 3 WHERE id = 2; INSERT INTO b VALUES (1, 1)`);

    expect(await db.delete('a', { id: 1 })).toMatchObject(matchFailure(/triggers a cascade skips/));
    expect(await db.delete('a', { id: 2 })).toMatchObject(matchFailure(/in a cycle/));
  });

  it('restores a row whose AUTO_INCREMENT key is zero', async () => {
    const db = await createDatabase('CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY); INSERT INTO t VALUES (0)');

    await (await db.delete('t', { id: 0 })).undo();

    expect(await db.query('SELECT id FROM t')).toEqual([{ id: 0 }]);
  });

  it('rejects values that the server would coerce to zero or NULL', async () => {
    const db = await createDatabase(
      'CREATE TABLE t (id int PRIMARY KEY, at timestamp NULL); INSERT INTO t VALUES (0, NULL)',
    );

    expect(await db.delete('t', { id: 'abc' })).toMatchObject(matchFailure(/must be a number/));
    for (const timeText of ['9999-01-01T00:00:00Z', '1960-01-01T00:00:00Z', '2024-02-30T00:00:00Z', 'soon']) {
      expect(await db.insert('t', { id: 1, at: timeText })).toMatchObject({ kind: 'failed' });
    }
  });

  it('reads a TIMESTAMP as the same instant, and fills a DATETIME default in the server time zone', async () => {
    const db =
      await createDatabase(`CREATE TABLE t (id int PRIMARY KEY, at timestamp NULL, local datetime DEFAULT current_timestamp);
      INSERT INTO t (id, at) VALUES (1, '2024-07-01 12:00:00')`);
    const { query } = await registerDatabase(await getApi(), db.url);

    const { rows } = await query("SELECT at FROM #t WHERE at = '2024-07-01T12:00:00'");
    expect(rows).toEqual([{ at: expect.stringMatching(/^2024-07-01T12:00:00Z?$/) }]);
    expect((await db.sql('SELECT at FROM t')).output.rows).toEqual([{ at: '2024-07-01T12:00:00Z' }]);

    const [{ local }] = (await db.insert('t', { id: 2, at: '2024-07-01T12:00:00Z' })).output.rows;
    expect([4, 5]).toContain(Math.round((Date.now() - Date.parse(`${local}Z`)) / 3_600_000));
  });

  it('queries a procedure, and fails the query if the procedure writes', async () => {
    const db = await createDatabase(
      `${COMMITTING_PROCEDURE}; CREATE PROCEDURE above(least int) SELECT sku, quantity FROM stock WHERE quantity > least`,
    );
    const { name } = await registerDatabase(await getApi(), db.url);
    for (const sourceName of ['above', 'commits']) {
      const columns = [{ name: 'quantity', type: 'int' }];
      await (
        await getApi()
      ).requestOk('POST', '/api/capabilities', {
        dataSourceName: name,
        tableName: sourceName,
        kind: 'SpRead',
        columns,
      });
    }

    const { rows } = await (
      await getApi()
    ).requestOk('POST', '/api/query', { sql: 'SELECT * FROM above', parameters: { least: 15 } });
    expect(rows).toEqual([{ quantity: 20 }]);
    expect((await (await getApi()).post('/api/query', { sql: 'SELECT * FROM commits' })).body.code).toBe(
      'QUERY_FAILED',
    );
  });

  it('reports the DDL when the user cannot create the receipts table, and then needs only DML privileges', async () => {
    const db = await createDatabase(STOCK_SQL);
    const url = Object.assign(new URL(db.url), { username: 'app_user', password: 'pencil' });
    await db.query(`CREATE USER app_user@'127.0.0.1' IDENTIFIED BY 'pencil';
      GRANT SELECT, INSERT, UPDATE, DELETE ON ${url.pathname.slice(1)}.* TO app_user@'127.0.0.1'`);
    const restrictedUser = createStepRunner(await connect(url.href));

    const error = await restrictedUser.writer.prepare().catch((reason) => reason);
    expect(error.code).toBe('RECEIPTS_UNAVAILABLE');
    await db.query(/CREATE TABLE [^;]*/.exec(error.message)![0]);

    expect(await (await restrictedUser.delete('stock', { sku: 'a' })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await readQuantities(db)).toEqual([10, 20]);
  });
}
