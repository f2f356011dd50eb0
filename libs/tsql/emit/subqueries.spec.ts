import * as fc from 'fast-check';
import pg from 'pg';
import { startEmbeddedDatabase } from '../../../test/support/embedded-database.ts';
import { generateNestedQuery } from '../../../test/support/nested-query.ts';
import { generateSql } from '../../../test/support/random-query.ts';
import { bindSql, openEngine, getScanTableName } from '../../../test/support/tsql.ts';
import { emitQuery } from './emit.ts';

const SEED = Number(process.env.SEED ?? 1);
const RUN_COUNT = Number(process.env.RUNS ?? 60);
const settings = { seed: SEED, numRuns: RUN_COUNT, endOnFailure: true };
const oneOf = fc.constantFrom;

let engine: Awaited<ReturnType<typeof openEngine>>;
let server: Awaited<ReturnType<typeof startEmbeddedDatabase>>;
let postgres: pg.Client;
beforeAll(async () => {
  [engine, server] = await Promise.all([openEngine(), startEmbeddedDatabase()]);
  postgres = new pg.Client(server.url);
  await postgres.connect();
  const rows = (await engine.run('SELECT id, boss FROM staff')).replaceAll('|', ',').replaceAll(';', '),(');
  await postgres.query(`CREATE TABLE staff (id int, boss int); INSERT INTO staff VALUES (${rows})`);
});
afterAll(async () => {
  engine.close();
  await postgres.end();
  await server.destroy();
});

/** Replaces each `{value}` with a cast to text and back, which calls `error()` but never changes the value. */
const addFallibleCasts = (markedSql: string) =>
  markedSql.replace(/\{(.*?)\}/g, 'CAST(CAST($1 AS varchar(max)) AS int)');

async function expectSameRowsAsPostgres(markedSql: string) {
  const text = markedSql
    .replace(/[{}]/g, '')
    .replaceAll('ISNULL', 'coalesce')
    // SQL Server returns no grand total for an empty input.
    .replaceAll('ROLLUP (a)', 'ROLLUP (a) HAVING COUNT(*) > 0')
    .replaceAll('CROSS APPLY', 'CROSS JOIN LATERAL')
    .replaceAll('OUTER APPLY', 'LEFT JOIN LATERAL')
    .replaceAll('/* outer */', 'ON true')
    .replace(/ORDER BY .*? OFFSET/g, (order) =>
      order
        .replace(/( DESC)?(?=,| OFFSET)/g, (direction) => (direction ? ' DESC NULLS LAST' : ' NULLS FIRST'))
        .replaceAll('LAST NULLS FIRST', 'LAST'),
    );
  const result = await postgres.query({ text, rowMode: 'array' }).catch((error: Error) => {
    // PostgreSQL supports FULL JOIN only on equalities.
    fc.pre(!error.message.includes('FULL JOIN'));
    throw error;
  });
  const expected = result.rows.map((row) => row.map((value) => value ?? 'NULL').join('|'));

  expect((await engine.run(addFallibleCasts(markedSql))).split(';').filter(Boolean).sort()).toEqual(expected.sort());
}

it.each([
  ['a.id NOT IN (SELECT b.boss FROM staff b WHERE CAST(STR(b.id) AS int) = a.id)', '2;3;4;5'],
  ['a.boss NOT IN (SELECT b.id FROM staff b WHERE b.id = a.boss AND RAND() < 2)', '1'],
  ['a.id NOT IN (SELECT boss FROM staff b WHERE b.id = a.id AND 1 = (SELECT id FROM staff WHERE id = 1))', '2;3;4;5'],
  ['a.id - 1 = ALL (SELECT b.boss FROM staff b WHERE CAST(STR(b.id) AS int) = a.id)', '2;4;5'],
])("does not apply one outer row's NULL to other rows in %s", async (condition, ids) => {
  expect(await engine.run(`SELECT id FROM staff a WHERE ${condition} ORDER BY id`)).toBe(ids);
});

it('evaluates a volatile NOT IN subject once for all rows of the subquery', async () => {
  const sql = `SELECT COUNT(*) FROM GENERATE_SERIES(1, 500) a
    WHERE ABS(CHECKSUM(NEWID()) % 5) + 1 NOT IN (SELECT CAST(STR(id) AS int) FROM staff WHERE id < a.value + 5)`;

  expect(await engine.run(sql)).toBe('0');
});

it.each([
  `SELECT o.id, z.* FROM staff o OUTER APPLY (SELECT a.id, b.m FROM staff a
    FULL JOIN (SELECT SUM(id) AS m FROM staff s WHERE s.boss = o.id) b ON a.id = b.m) z /* outer */`,
  `SELECT o.id, z.* FROM staff o OUTER APPLY (SELECT a.id, b.m FROM (SELECT COUNT(*) AS m FROM staff s WHERE s.boss = o.id) b
    FULL JOIN staff a ON a.id = b.m) z /* outer */`,
  `SELECT id FROM staff o WHERE boss NOT IN (SELECT x FROM (SELECT CASE WHEN s.boss >= (SELECT COUNT(*) FROM (SELECT t.id
    FROM (SELECT {id} AS id, boss FROM staff) t WHERE t.id = s.id GROUP BY CUBE (t.id, t.boss) HAVING COUNT(*) > 0) g)
    THEN 1 END AS x, s.id AS y FROM staff s) t WHERE y IN (o.id, o.boss))`,
])('returns the same rows as PostgreSQL for %s', expectSameRowsAsPostgres);

it('applies STRING_SPLIT to grouped rows inside nested subqueries', async () => {
  const sql = `SELECT (SELECT SUM(t.n) FROM staff a CROSS APPLY (SELECT g.n
    FROM (SELECT id, SUM(CAST(STR(id) AS int)) AS n, name FROM staff GROUP BY id, name) g CROSS APPLY STRING_SPLIT(g.name, ',')
    WHERE g.id <> a.boss) t WHERE a.id = o.boss) FROM staff o ORDER BY id`;

  expect(await engine.run(sql)).toBe('NULL;NULL;NULL;14;12');
});

it.each(['b.id = a.id', 'b.id < 3 AND b.n = a.id', 'b.id <= a.id AND b.n = a.id', 'c.id = a.id AND b.id = c.id'])(
  'does not convert subquery rows that %s excludes',
  async (condition) => {
    const sql = `SELECT (SELECT MAX(n) FROM staff c, (SELECT id, CAST(IIF(id > 2, name, STR(id)) AS int) AS n FROM staff) b
    WHERE ${condition}) FROM staff a WHERE id < 3 ORDER BY id`;

    expect(await engine.run(sql)).toBe('1;2');
  },
);

it('does not mistake a string literal for an error() call', () => {
  const sql =
    "SELECT 1 FROM staff a WHERE id IN (SELECT boss FROM staff b WHERE b.team = a.team AND name <> 'it''s error(')";

  expect(emitQuery(bindSql(sql), getScanTableName)).toContain(' ANY ');
});

it('returns the same rows as PostgreSQL for random nested relations', async () => {
  const scan = generateSql`SELECT ${oneOf('id', '{id}')} AS a, ${oneOf('boss', '{boss}')} AS b FROM staff`;
  let hoistedCount = 0;

  await fc.assert(
    fc.property(generateNestedQuery(scan, 3), async (sql) => {
      await expectSameRowsAsPostgres(sql);
      hoistedCount += Number(emitQuery(bindSql(addFallibleCasts(sql)), getScanTableName).includes('MATERIALIZED'));
    }),
    settings,
  );

  expect(hoistedCount).toBeGreaterThan(RUN_COUNT / 5);
}, 600_000);

it('returns the same values as PostgreSQL for random nested subqueries', async () => {
  const generateValue = (...aliases: string[]) =>
    oneOf(
      ...aliases.flatMap((alias) => [
        `${alias}.id`,
        `${alias}.boss`,
        `${alias}.boss`,
        `{${alias}.id}`,
        `{${alias}.boss}`,
      ]),
    );
  const operator = oneOf('=', '=', '=', '<>', '<');
  const generatePredicate = (outer: string[], depth: number): fc.Arbitrary<string> => {
    const alias = `t${depth}`;
    const [outerValue, value] = [generateValue(...outer), generateValue(alias)];
    const correlatedPredicate = fc.oneof(
      generateSql`${value} ${operator} ${outerValue}`,
      generateSql`${value} ${operator} ${outerValue}`,
      generateSql`${value} > 1`,
    );
    const inner =
      depth > 1 ? generateSql`${oneOf('AND', 'OR')} ${generatePredicate([...outer, alias], depth - 1)}` : oneOf('');
    const rows = generateSql`FROM staff ${oneOf(alias)} WHERE ${correlatedPredicate} ${fc.oneof(oneOf(''), inner)}`;
    const aggregate = fc.oneof(oneOf('COUNT(*)'), generateSql`${oneOf('COUNT', 'MAX', 'SUM')}(${value})`);
    const generateLimit = (count: number) =>
      oneOf(`ORDER BY ${alias}.id DESC OFFSET 0 ROWS FETCH NEXT ${count} ROWS ONLY`);
    const list = fc.oneof(
      generateSql`SELECT ${fc.oneof(value, value, aggregate)} ${rows}`,
      generateSql`SELECT ${value} ${rows}`,
      generateSql`SELECT ${value} ${rows} ${generateLimit(2)}`,
      generateSql`SELECT ${aggregate} ${rows} GROUP BY ${oneOf(alias)}.boss`,
      generateSql`SELECT MAX(${value}) OVER (PARTITION BY ${oneOf(alias)}.boss) ${rows}`,
      generateSql`SELECT ${value} ${rows} ${oneOf('UNION', 'UNION ALL', 'EXCEPT')} SELECT ${outerValue}`,
    );
    return fc.oneof(
      generateSql`${outerValue} ${oneOf('IN', 'NOT IN')} (${list})`,
      generateSql`${outerValue} ${operator} ${oneOf('ANY', 'ALL')} (${list})`,
      generateSql`${oneOf('', 'NOT')} EXISTS (${list})`,
      generateSql`${outerValue} ${operator} (SELECT ${aggregate} ${rows})`,
      generateSql`${outerValue} ${operator} (SELECT ${value} ${rows} ${generateLimit(1)})`,
      generateSql`${outerValue} ${operator} (SELECT ${value} FROM staff ${oneOf(alias)} WHERE ${oneOf(alias)}.id = ${fc.oneof(oneOf('3'), outerValue)})`,
    );
  };
  const query = generatePredicate(['a'], 2).map(
    (test) => `SELECT id, CASE WHEN ${test} THEN 1 WHEN NOT (${test}) THEN 0 END FROM staff a`,
  );

  const queryWithOptionalCasts = fc.oneof(
    query,
    query.map((sql) => sql.replace(/[{}]/g, '')),
  );

  await fc.assert(fc.property(queryWithOptionalCasts, expectSameRowsAsPostgres), settings);
}, 600_000);
