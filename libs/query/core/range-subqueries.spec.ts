import * as fc from 'fast-check';
import { planAndCompareRows } from '../../../test/support/query-rewrites.ts';
import { generateSql } from '../../../test/support/random-query.ts';
import { openEngine } from '../../../test/support/tsql.ts';

const SEED = Number(process.env.SEED ?? 1);
const RUN_COUNT = Number(process.env.RUNS ?? 25);

let engine: Awaited<ReturnType<typeof openEngine>>;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

/** Plans `sql`, asserts that the plan returns the same rows as the original, and returns its number of windows. */
async function countWindows(sql: string) {
  return (await planAndCompareRows(engine, sql)).filter(({ kind }) => kind === 'window').length;
}

it.each([
  ['SUM(b.pay) FROM staff b WHERE b.id <= a.id', 1],
  ['MAX(b.name) FROM staff b WHERE a.pay < b.pay AND b.team = a.team', 1],
  ['AVG(b.pay) FROM staff b WHERE b.joined BETWEEN DATEADD(year, -2, a.joined) AND a.joined', 2],
  // The running sum exceeds an int only beyond the rows that are requested.
  ['SUM(b.id * 400000000) FROM staff b WHERE b.id < a.boss - 1', 1],
  ['MIN(b.pay) FROM staff b WHERE b.id BETWEEN a.boss AND a.id', 3],
  ['COUNT(DISTINCT b.pay) FROM staff b WHERE b.id <= a.id', 0],
  ['SUM(6 / (b.id - 5)) FROM staff b WHERE b.id < a.id', 0],
  ['COUNT(*) FROM staff b WHERE b.id < a.id AND b.pay > a.pay', 0],
  ['COUNT(*) FROM staff b WHERE b.boss = a.id', 0],
  ['TOP 1 b.boss FROM staff b WHERE b.id < a.id ORDER BY b.id DESC', 2],
  ['TOP 1 b.name FROM staff b WHERE b.pay >= a.pay AND b.team = a.team ORDER BY b.joined, b.id', 2],
  ['TOP 1 b.id FROM staff b WHERE b.id < a.id ORDER BY b.pay - a.pay, b.id', 0],
  ['TOP 1 b.id FROM staff b WHERE b.id BETWEEN a.boss AND a.id ORDER BY b.id', 5],
  ['TOP 1 b.name FROM staff b WHERE b.id > a.boss AND b.id <= a.id + 1 ORDER BY b.pay DESC, b.id', 5],
])('plans the subquery SELECT %s with %i windows', async (subquery, expectedCount) => {
  expect(await countWindows(`SELECT a.id, (SELECT ${subquery}) FROM staff a`)).toBe(expectedCount);
});

it.each(['CROSS', 'OUTER'])('plans %s APPLY of TOP 1 up to a bound with windows', async (type) => {
  const topRow = 'SELECT TOP 1 b.boss, b.name FROM staff b WHERE b.id < a.id ORDER BY b.id DESC';

  expect(await countWindows(`SELECT a.id, t.* FROM staff a ${type} APPLY (${topRow}) t`)).toBe(2);
});

it('preserves the result of random range subqueries', async () => {
  const pickOneOf = fc.constantFrom;
  const operator = pickOneOf('<', '<=', '>', '>=');
  const outerNumber = pickOneOf('a.id', 'a.boss', 'a.boss + 1', 'a.id - 2');
  const range = fc.oneof(
    generateSql`${pickOneOf('b.id', 'b.boss')} ${operator} ${outerNumber}`,
    generateSql`a.pay ${operator} ${pickOneOf('b.pay', 'b.pay + 20')}`,
    generateSql`b.team ${pickOneOf('', 'COLLATE Latin1_General_CI_AS')} ${operator} a.team`,
    generateSql`b.joined ${operator} a.joined`,
    generateSql`b.id BETWEEN ${outerNumber} AND ${outerNumber} + 2`,
    generateSql`b.boss ${pickOneOf('>', '>=')} ${outerNumber} AND b.boss ${pickOneOf('<', '<=')} ${outerNumber}`,
  );
  const subquery = generateSql`(SELECT ${pickOneOf('COUNT(*)', 'COUNT(b.team)', 'SUM(b.boss)', 'AVG(b.pay)', 'MAX(b.boss) - MIN(b.id)', 'ISNULL(SUM(b.pay), a.id)')}
    FROM staff b WHERE ${range} ${pickOneOf('', 'AND b.team = a.team', 'AND a.active = b.active', 'AND b.id <> 3', 'AND b.id > 9')})`;
  const topRow = generateSql`FROM staff b WHERE ${range} ${pickOneOf('', 'AND b.team = a.team', 'AND b.id <> 3')}
    ORDER BY ${pickOneOf('b.pay', 'b.joined DESC', 'b.team COLLATE Latin1_General_CI_AS', 'b.boss DESC')}, b.id`;
  const query = fc.oneof(
    generateSql`SELECT a.id, (SELECT TOP 1 ${pickOneOf('b.boss', 'b.team', 'b.joined', 'ISNULL(b.pay, 0)')} ${topRow}) FROM staff a`,
    generateSql`SELECT a.id, t.* FROM staff a ${pickOneOf('CROSS', 'OUTER')} APPLY (SELECT TOP 1 b.boss, b.team, 1 AS one ${topRow}) t`,
    generateSql`SELECT a.id, ${subquery}, IIF(a.id > 2, ${subquery}, 0) FROM staff a`,
    generateSql`SELECT a.id, s.id FROM staff a, sales s WHERE s.seller <= a.id AND ${subquery} ${operator} 2`,
    generateSql`SELECT TOP 3 a.id FROM staff a ORDER BY ${subquery}, a.id`,
    generateSql`SELECT ${subquery} FROM (SELECT a.* FROM staff a, sales WHERE units > 2) a`,
  );
  let rewrittenCount = 0;

  await fc.assert(
    fc.property(query, async (sql) => void (rewrittenCount += Math.sign(await countWindows(sql)))),
    { seed: SEED, numRuns: RUN_COUNT, endOnFailure: true },
  );

  expect(rewrittenCount).toBeGreaterThan(RUN_COUNT / 2);
}, 600_000);
