import * as fc from 'fast-check';
import pg from 'pg';
import { waitUntil } from '../../support/wait-until.ts';
import { onRealServers, postgres, runQuery, SEED, stack } from './environment.ts';

export function defineKeyTests() {
  describe('a REST source', () => {
    const PEOPLE = [1, 2, 3, 4].map((id) => ({ id }));
    const sql = 'SELECT p.id FROM things t JOIN people p ON p.id = t.id WHERE t.id IN (1, 3, 9) ORDER BY p.id';

    beforeAll(() =>
      stack.api.requestOk('POST', '/api/capabilities', {
        dataSourceName: 'service',
        tableName: 'people',
        columns: [{ name: 'id', type: 'int' }],
        predicateCapabilities: 'Partial',
      }),
    );

    it('receives one request per join key when it supports only equality filters', async () => {
      stack.service.on('/people', ({ url }) => ({ body: PEOPLE.filter(({ id }) => url.endsWith(`?id=${id}`)) }));

      expect(await runQuery(sql)).toMatchObject({
        rows: [{ id: 1 }, { id: 3 }],
        sourceSummaries: [{}, { rowsFetched: 2 }],
      });
      expect(stack.service.calls).toHaveLength(3);
    });

    it('is read again without a filter when it ignores the key parameter', async () => {
      stack.service.on('/people', () => ({ body: PEOPLE }));

      expect((await runQuery(sql)).rows).toEqual([{ id: 1 }, { id: 3 }]);
      expect(stack.service.calls).toHaveLength(2);
    });
  });

  if (onRealServers) {
    describe('a large lookup that is repeated', () => {
      const buildKeyList = (count: number) => Array.from({ length: count }, (_, index) => index * 7).join();

      beforeAll(async () => {
        await postgres.sql(`CREATE UNLOGGED TABLE entries AS SELECT n AS id, n % 1000 AS account, n % 7 AS amount
            FROM generate_series(1, 40000) n;
          CREATE INDEX ON entries (account); ANALYZE entries;
          CREATE FUNCTION get_statement_hash() RETURNS text STABLE COST 5000 LANGUAGE plpgsql AS 'BEGIN RETURN md5(current_query()); END';
          CREATE VIEW traced_entries AS SELECT *, get_statement_hash() AS statement_hash, pg_current_snapshot()::text AS snapshot FROM entries;
          CREATE TABLE noise (id int);
          CREATE TABLE partitioned_entries (LIKE entries INCLUDING ALL) PARTITION BY RANGE (id);
          ALTER TABLE partitioned_entries ATTACH PARTITION entries DEFAULT;
          CREATE VIEW partitioned_view AS TABLE partitioned_entries`);
        for (const tableName of ['entries', 'traced_entries', 'partitioned_entries', 'partitioned_view']) {
          await stack.api.requestOk('POST', '/api/capabilities', {
            dataSourceName: 'near',
            tableName,
            predicateCapabilities: 'Full',
          });
        }
      });

      it('is split into two statements that read one snapshot, while other transactions commit', async () => {
        const sql = `SELECT statement_hash, snapshot FROM traced_entries WHERE account IN (${buildKeyList(64)})`;
        let isReading = true;
        const writes = (async () => {
          // oxlint-disable-next-line no-unmodified-loop-condition -- cleared after the last query
          while (isReading) await postgres.sql('INSERT INTO noise VALUES (1)');
        })();
        const counts: number[][] = [];
        try {
          for (let runIndex = 0; runIndex < 4; runIndex++) {
            const { rows } = await runQuery(sql);
            counts.push([
              rows.length,
              ...['statement_hash', 'snapshot'].map((name) => new Set(rows.map((row) => row[name])).size),
            ]);
          }
        } finally {
          isReading = false;
          await writes;
        }

        expect(counts).toEqual([1, 2, 2, 2].map((statementCount) => [2560, statementCount, 1]));
      });

      it.each([
        ['a scan', 'SELECT id FROM entries WHERE id <= 2560'],
        ['a scan of a view', 'SELECT id FROM traced_entries WHERE id <= 2560'],
        ['a scan of a parent table', 'SELECT id FROM partitioned_entries WHERE id <= 2560'],
        ['a scan of a view of a parent table', 'SELECT id FROM partitioned_view WHERE id <= 2560'],
        ['a split lookup', `SELECT id, statement_hash FROM traced_entries WHERE account IN (${buildKeyList(64)})`],
      ])('returns all rows from %s that waits for a transaction to truncate and reload the table', async (_, sql) => {
        // The first read of its kind is never split.
        for (let runIndex = 0; runIndex < 2; runIndex++) await runQuery(sql);
        const client = new pg.Client(postgres.url);
        await client.connect();
        try {
          await client.query(`BEGIN; CREATE TEMP TABLE saved_entries AS TABLE entries; TRUNCATE entries;
            INSERT INTO entries TABLE saved_entries; ANALYZE entries`);
          const response = runQuery(sql);
          const blockedSql = "SELECT FROM pg_locks WHERE NOT granted AND relation = 'entries'::regclass";
          await waitUntil(async () => expect((await client.query(blockedSql)).rowCount).toBeGreaterThan(0));
          await client.query('COMMIT');

          expect((await response).rowCount).toBe(2560);
        } finally {
          await client.end();
        }
      });

      it('gives the same rows when it is split', async () => {
        const statement = fc.constantFrom(
          'SELECT id, statement_hash FROM traced_entries WHERE #keys',
          'SELECT account, SUM(amount) AS total, statement_hash FROM traced_entries WHERE #keys GROUP BY account, statement_hash',
          'SELECT amount, COUNT(*) AS n, COUNT(statement_hash) AS hashes FROM traced_entries WHERE #keys GROUP BY amount',
          'SELECT TOP 50 id, statement_hash FROM traced_entries WHERE #keys ORDER BY amount, id',
        );
        const keyList = fc.array(fc.integer({ min: -5, max: 90 }), { minLength: 40, maxLength: 60 });
        const toComparable = (rows: object[]) =>
          rows.map((row) => Object.values({ ...row, statement_hash: 0 }).join()).sort();

        await fc.assert(
          fc.property(statement, keyList, async (sql, keys) => {
            const keyedSql = sql.replace('#keys', `account IN (${keys.join()})`);
            const expected = await postgres.sql(keyedSql.replace(/TOP 50 (.*)/, '$1 LIMIT 50'));
            expect(toComparable((await runQuery(keyedSql)).rows)).toEqual(toComparable(expected));
          }),
          { seed: SEED, numRuns: 20, endOnFailure: true },
        );
      });
    });

    it('sends many join keys in chunks, and returns a row once when the collation matches it to two keys', async () => {
      await postgres.sql(`CREATE TABLE join_words AS SELECT letter || n AS word FROM unnest('{w,W}'::text[]) letter,
      generate_series(1, 6000) n; ANALYZE join_words`);
      await stack.api.requestOk('POST', '/api/capabilities', { dataSourceName: 'near', tableName: 'join_words' });

      const { rows, sourceSummaries } = await runQuery(
        'SELECT COUNT(LEN(a.word) + LEN(b.word)) AS n FROM join_words a JOIN maria_words b ON b.word = a.word',
      );

      expect(rows).toEqual([{ n: 12_000 }]);
      expect(sourceSummaries[1].pushedKeys).toEqual(['word from join_words']);
      expect(sourceSummaries[1].rowsFetched).toBeGreaterThan(12_000);
      expect(sourceSummaries[1].rowsFetched).toBeLessThanOrEqual(24_000);
    });

    it("joins correctly when the database's encoding cannot represent a join key", async () => {
      await postgres.sql("CREATE DATABASE latin TEMPLATE template0 ENCODING 'LATIN1'");
      const url = postgres.url.replace(/\w+$/, 'latin');
      const client = new pg.Client(url);
      await client.connect();
      await client
        .query('CREATE VIEW names AS SELECT n::text AS name FROM generate_series(1, 5000) n')
        .finally(() => client.end());
      await stack.api.addDatabase('latin', url);

      const { rows } = await runQuery("SELECT name FROM names JOIN (VALUES ('7'), (N'𝄞')) v (word) ON word = name");

      expect(rows).toEqual([{ name: '7' }]);
    });
  }
}
