import pg from 'pg';
import { ExactNumber, KiwiFabricClient } from '#client';
import { CLI_SCRIPT, getProcessOutput } from '../client/kiwi.ts';
import { registerDatabase } from '../conformance/queries.ts';
import { waitUntil } from '../support/wait-until.ts';
import { ADMIN_KEY } from '../support/fabric.ts';
import { useStack } from '../support/stack.ts';

const TABLES = `
  CREATE TABLE readings (id int PRIMARY KEY, level float8, small real, amount numeric, sized numeric(6,2),
    valid_until timestamptz, day date, a numeric, b numeric);
  INSERT INTO readings VALUES (1, 'NaN', 'NaN', 'NaN', 'NaN', 'infinity', 'infinity', 0.0000012, 0.5),
    (2, 5, 5, 5, 5, '2001-01-01', '2001-01-01', NULL, NULL),
    (3, '-Infinity', '-Infinity', '-Infinity', 0.5, '-infinity', '-infinity', NULL, NULL);
  CREATE TABLE docs (id int PRIMARY KEY, doc text, divisor int);
  INSERT INTO docs VALUES (1, '[7]', 2), (2, 'not json', 0);
  CREATE VIEW slow AS SELECT 1 AS n FROM pg_sleep(0.5);
  CREATE VIEW endless AS SELECT 1 AS n FROM pg_sleep(60)`;

const stack = useStack();
let database, source;

beforeAll(async () => {
  database = await stack.createDatabase(TABLES);
  source = await registerDatabase(stack.api, database.url);
});

describe.each([true, false])('with pushdown %s', (pushdown) => {
  const selectRows = async (sql) => (await source.query(sql, pushdown)).rows.map(Object.values).flat();
  const getProblem = async (sql) =>
    (await stack.api.post('/api/query', { sql: source.expandTableNames(sql, pushdown) })).body;

  it.each(['level', 'small', 'amount', 'sized'])(
    'compares and sorts NaN in %s as the greatest number',
    async (column) => {
      expect(await selectRows(`SELECT COUNT(*) FROM #readings WHERE ${column} > 1`)).toEqual([2]);
      expect(await selectRows(`SELECT id FROM #readings WHERE ${column} > 1000000.125`)).toEqual([1]);
      expect(await selectRows(`SELECT TOP 2 id FROM #readings ORDER BY ${column} DESC`)).toEqual([1, 2]);
      expect(await selectRows(`SELECT MIN(${column}), COUNT(DISTINCT ${column}) FROM #readings WHERE id < 3`)).toEqual([
        5, 2,
      ]);
      expect(await selectRows(`SELECT SUM(${column} * 2) FROM #readings WHERE ${column} BETWEEN 1 AND 9`)).toEqual([
        10,
      ]);
      expect(
        await selectRows(`SELECT x.id FROM #readings x JOIN #readings y ON x.${column} = y.${column} WHERE y.id = 1`),
      ).toEqual([1]);
    },
  );

  it.each(['valid_until', 'day'])('compares and sorts infinity in %s', async (column) => {
    expect(await selectRows(`SELECT id FROM #readings WHERE ${column} > GETUTCDATE()`)).toEqual([1]);
    expect(await selectRows(`SELECT id FROM #readings WHERE COALESCE(${column}, GETDATE()) < '2000-01-01'`)).toEqual([
      3,
    ]);
    expect(await selectRows(`SELECT id FROM #readings ORDER BY ${column}`)).toEqual([3, 2, 1]);
  });

  it.each([
    'level',
    'amount',
    'sized',
    'valid_until',
    'day',
    'SUM(amount)',
    'AVG(level)',
    'MAX(sized)',
    'sized - 1',
    'YEAR(day)',
  ])('rejects a result that contains or is computed from NaN or infinity: %s', async (value) => {
    expect(await getProblem(`SELECT ${value} FROM #readings`)).toMatchObject({
      code: 'VALUE_DOES_NOT_FIT',
      detail: expect.stringContaining('is NaN or infinite'),
    });
  });

  it('preserves the digits of a product of two decimals without a declared precision', async () => {
    expect(
      (await selectRows('SELECT a * b, SUM(a * b) FROM #readings WHERE id = 1 GROUP BY a, b')).map(Number),
    ).toEqual([6e-7, 6e-7]);
  });

  it.each([
    ['CASE WHEN id = 0 THEN (SELECT id FROM #docs) ELSE 0 END', [0, 0]],
    ['CASE WHEN id > 0 THEN 0 WHEN EXISTS (SELECT * FROM #docs WHERE 1 / divisor = 5) THEN 1 END', [0, 0]],
    ['IIF(id > 0, 0, (SELECT MAX(CAST(doc AS int)) FROM #docs))', [0, 0]],
    ['IIF(ISJSON(doc) = 1, (SELECT COUNT(*) FROM OPENJSON(d.doc)), -1)', [1, -1]],
    ['IIF(divisor <> 0, (SELECT SUM(e.id * 2 / d.divisor) FROM #docs e), -1)', [3, -1]],
    ['COALESCE(id, (SELECT 1 / 0))', [1, 2]],
  ])('does not run the subquery of a branch that is not taken: %s', async (value, expected) => {
    expect(await selectRows(`SELECT ${value} AS v FROM #docs d ORDER BY id`)).toEqual(expected);
  });

  it('fails on the subquery of a branch that is taken', async () => {
    expect(await getProblem('SELECT IIF(id = 2, (SELECT id FROM #docs), 0) FROM #docs')).toMatchObject({
      code: 'QUERY_FAILED',
      detail: expect.stringContaining('more than one row'),
    });
  });
});

it("finds the other rows when a literal has a character that the database's encoding lacks", async () => {
  await database.sql("CREATE DATABASE western TEMPLATE template0 ENCODING 'WIN1252' LOCALE 'C'");
  const url = database.url.replace(/\w+$/, 'western');
  const client = new pg.Client(url);
  await client.connect();
  await client
    .query(
      `SET client_encoding = 'UTF8'; CREATE EXTENSION citext; CREATE TABLE cities (name text, loose citext);
      INSERT INTO cities VALUES ('Oslo', 'Oslo'), ('Köln', 'Köln'), (NULL, NULL)`,
    )
    .finally(() => client.end());
  const { query } = await registerDatabase(stack.api, url);

  for (const column of ['name', 'loose']) {
    const countRows = async (predicate) =>
      (await query(`SELECT COUNT(*) AS n FROM #cities WHERE ${column} ${predicate}`)).rows[0].n;
    expect(await query(`SELECT name FROM #cities WHERE ${column} IN ('Łódź', 'Oslo', '東京')`)).toMatchObject({
      rows: [{ name: 'Oslo' }],
      sourceSummaries: [{ rowsFetched: 1 }],
    });
    const predicates = ["= 'Łódź'", "<> '🥝'", "NOT IN ('Čadca', 'Köln')", "LIKE 'Ж%'", "NOT LIKE '%ş%'"];
    expect(await Promise.all(predicates.map(countRows))).toEqual([0, 2, 1, 0, 2]);
  }
});

it('keeps the parameter 2.0 a decimal in the query log and in an explanation', async () => {
  const client = new KiwiFabricClient(stack.fabric.url, ADMIN_KEY);
  const { requestId } = await client.query('SELECT 3 / @d AS quotient', { d: new ExactNumber('2.0') });

  const { originalSql, parameters } = (await client.getQuery(requestId)) as any;

  expect((await client.query(originalSql, parameters)).rows).toEqual([{ quotient: 1.5 }]);
  expect((await client.explain(originalSql, parameters)).columns).toMatchObject([{ type: 'decimal' }]);
  const env = { KIWI_URL: stack.fabric.url, KIWI_API_KEY: ADMIN_KEY };
  expect(await getProcessOutput(process.execPath, [CLI_SCRIPT, 'fabric', 'query-log', requestId], { env })).toMatch(
    /"d": ?2\.0/,
  );
});

it('logs the queries that are running at a normal shutdown', async () => {
  const statements = ['endless', 'slow'].map((view) => source.expandTableNames(`SELECT n FROM #${view}`));
  const responses = Promise.allSettled(statements.map((sql) => stack.api.post('/api/query', { sql })));
  const activeSql = "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'COPY%endless%' AND state = 'active'";
  await waitUntil(async () => expect(await database.sql(activeSql)).toHaveLength(1));

  expect(await stack.fabric.stop()).toBe(0);
  await responses;
  await stack.fabric.start();

  const { queries } = await stack.api.requestOk('GET', '/api/query-log?limit=2');
  expect(queries.map(({ originalSql }) => originalSql).sort()).toEqual(statements);
  expect(queries.find(({ originalSql }) => originalSql === statements[0]).status).toBe('cancelled');
});
