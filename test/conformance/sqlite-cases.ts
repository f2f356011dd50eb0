import { existsSync } from 'node:fs';
import { rename } from 'node:fs/promises';
import { DatabaseSync } from 'node:sqlite';
import { SourceError } from '../../libs/drivers/base/errors.ts';
import { SqliteConnection } from '../../libs/drivers/sql/sqlite/connection.ts';
import { RowCollector } from '../../libs/drivers/sql/multi-statement/connection.ts';
import { APPLIED_OUTCOME, matchFailure, createAttemptContext, buildSqlCommand } from '../drivers/postgres/target.ts';
import type { Api } from '../support/api.ts';
import { registerDatabase } from './queries.ts';
import { getDatabasePath } from './sqlite.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { readQuantities, STOCK_SQL } from './writes.ts';

/** Defines the tests specific to SQLite. */
export function defineSqliteCases({ createDatabase, connect, closeAfterTest }: SqlSuite, getApi: () => Promise<Api>) {
  it('fails on a duplicate instead of replacing the row under ON CONFLICT REPLACE', async () => {
    const db = await createDatabase(
      'CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE ON CONFLICT REPLACE); INSERT INTO t VALUES (1, 1), (2, 2)',
    );

    expect(await db.insert('t', { id: 3, n: 1 })).toMatchObject(matchFailure(/UNIQUE/));
    expect(await db.update('t', { n: 1 }, { id: 2 })).toMatchObject(matchFailure(/UNIQUE/));
  });

  it("restores a cascade that follows the parent's collation and type", async () => {
    const db = await createDatabase(`PRAGMA journal_mode = WAL;
      CREATE TABLE a (id integer PRIMARY KEY, code text COLLATE NOCASE UNIQUE);
      CREATE TABLE b (code text REFERENCES A (CODE) ON DELETE CASCADE, id REFERENCES a ON DELETE CASCADE);
      INSERT INTO a VALUES (1, 'x'); INSERT INTO b VALUES ('X', NULL), (NULL, '1')`);
    const dumpBefore = await db.dump('a', 'b');

    const step = await db.delete('a', { id: 1 });
    expect(await db.dump('b')).toEqual([[]]);

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump('a', 'b')).toEqual(dumpBefore);
  });

  it('aborts a statement that exceeds its timeout, and releases the file lock', async () => {
    const db = await createDatabase(STOCK_SQL);
    await db.writer.prepare();
    const slowSql =
      'WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 2e9) SELECT max(n) FROM up';

    expect(await db.run(buildSqlCommand(`DELETE FROM stock; ${slowSql}`), createAttemptContext(200))).toMatchObject({
      kind: 'not_applied',
    });

    expect(await db.update('stock', { quantity: 1 }, { sku: 'a' })).toMatchObject(APPLIED_OUTCOME);
    expect(await readQuantities(db)).toEqual([1, 20]);
  });

  it('reads a file that has been replaced, and finds text that is stored as a blob', async () => {
    const [db, replacement] = [
      await createDatabase(STOCK_SQL),
      await createDatabase(`${STOCK_SQL}; UPDATE stock SET note = CAST('new' AS blob)`),
    ];
    const { query } = await registerDatabase(await getApi(), `sqlite://${getDatabasePath(db.url)}`);
    const countRows = async () => (await query("SELECT sku FROM #stock WHERE note = 'new'")).rowCount;
    expect(await countRows()).toBe(0);

    await rename(getDatabasePath(replacement.url), getDatabasePath(db.url));

    expect(await countRows()).toBe(2);
  });

  it('matches a pattern against the whole of a string that contains NUL', async () => {
    const db = await createDatabase(String.raw`CREATE TABLE t (id int, s text);
      INSERT INTO t VALUES (1, 'a' || char(0) || 'b'), (2, 'a'), (3, char(0) || '\u0000"b')`);
    const { query } = await registerDatabase(await getApi(), `sqlite://${getDatabasePath(db.url)}`);
    const selectIdsLike = async (pattern: string) => {
      const { rows, sourceSummaries } = await query(`SELECT id FROM #t WHERE s LIKE '${pattern}' ORDER BY id`);
      expect(sourceSummaries[0].rowsFetched).toBe(rows.length);
      return rows.map(({ id }: any) => id);
    };

    expect(await Promise.all(['%b', 'a_b', 'a', String.raw`_\u0000"b`].map(selectIdsLike))).toEqual([
      [1, 3],
      [1],
      [2],
      [3],
    ]);
  });

  it('suggests a refresh for a dropped column, but not for an invalid value', async () => {
    const db = await createDatabase(`CREATE TABLE t (s text, n int); INSERT INTO t VALUES ('{', 1);
      CREATE VIEW v AS SELECT json_extract(s, '$.a') AS a FROM t`);
    const { expandTableNames } = await registerDatabase(await getApi(), `sqlite://${getDatabasePath(db.url)}`);
    const getQueryError = async (sql: string) =>
      (await (await getApi()).post('/api/query', { sql: expandTableNames(sql) })).body;
    new DatabaseSync(getDatabasePath(db.url)).exec('ALTER TABLE t DROP COLUMN n');

    const [missingColumn, invalidValue] = [
      await getQueryError('SELECT n FROM #t'),
      await getQueryError('SELECT a FROM #v'),
    ];

    expect([missingColumn.detail, missingColumn.hint]).toEqual([
      expect.stringMatching(/no such column/),
      expect.stringMatching(/refresh/),
    ]);
    expect([invalidValue.detail, invalidValue.hint]).toEqual([
      expect.stringMatching(/malformed JSON/),
      expect.not.stringMatching(/PUT/),
    ]);
  });

  it('reports a file locked by another connection as a transient error', async () => {
    const db = await createDatabase(STOCK_SQL);
    const connection = new SqliteConnection(getDatabasePath(db.url));
    closeAfterTest({ close: () => connection.end(new SourceError('disconnected', 'Done.')) });
    const runSql = (text: string) => connection.send(text, new RowCollector());
    await runSql('SELECT * FROM stock');
    await runSql('PRAGMA busy_timeout = 0');

    await db.query('BEGIN EXCLUSIVE');
    for (const text of ['SELECT * FROM stock', 'DELETE FROM stock']) {
      await expect(runSql(text)).rejects.toMatchObject({ kind: 'transient' });
    }
    await db.query('COMMIT');

    await runSql('SELECT * FROM stock');
    expect(await db.query('BEGIN EXCLUSIVE; COMMIT')).toEqual([]);
  });

  it('does not create a missing database file', async () => {
    const url = `${(await createDatabase(STOCK_SQL)).url}.missing`;

    await expect((await connect(url)).testConnection()).rejects.toThrow(/Cannot open the database/);

    expect(existsSync(getDatabasePath(url))).toBe(false);
  });
}
