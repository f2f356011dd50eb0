import * as fc from 'fast-check';
import { planAndCompareRows } from '../../../test/support/query-rewrites.ts';
import { generateSql } from '../../../test/support/random-query.ts';
import { openEngine } from '../../../test/support/tsql.ts';

const SEED = Number(process.env.SEED ?? 1);
const RUN_COUNT = Number(process.env.RUNS ?? 40);

let engine: Awaited<ReturnType<typeof openEngine>>;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

/** Plans `sql`, asserts that the plan returns the same rows as the original, and returns the number of union inputs. */
async function countUnionInputs(sql: string) {
  return (await planAndCompareRows(engine, sql)).flatMap((node) => (node.kind === 'set' ? node.inputs : [])).length;
}

const OR_CONDITION = 'b.boss = a.id OR b.pay = a.pay';

it.each([
  [`staff a JOIN staff b ON ${OR_CONDITION}`, 2],
  [`staff a, staff b WHERE (${OR_CONDITION}) AND EXISTS (SELECT * FROM sales WHERE seller = a.id)`, 2],
  ['staff a JOIN staff b ON a.id IN (b.boss, b.id + 1, b.id)', 3],
  [`staff a JOIN staff b ON a.id IN (${Array.from({ length: 12 }, (_, n) => `b.boss + ${n}`).join()})`, 12],
  ['staff a JOIN staff b ON b.team = a.team OR b.team IS NULL', 2],
  [`staff a LEFT JOIN staff b ON (${OR_CONDITION}) AND b.id <> a.id`, 3],
  [`staff a RIGHT JOIN staff b ON (${OR_CONDITION}) AND a.active = 1`, 3],
  [`staff a FULL JOIN staff b ON (${OR_CONDITION}) AND b.id > a.id + 1`, 4],
  [`staff a JOIN staff b ON ${OR_CONDITION} JOIN sales s ON s.seller = a.id OR s.units = b.id`, 4],
  [`staff a JOIN sales s ON s.seller = a.id JOIN staff b ON b.id = s.units OR b.boss = a.id`, 2],
  [`staff a JOIN (SELECT boss, SUM(pay) AS pay, MIN(id) AS id FROM staff GROUP BY boss) b ON ${OR_CONDITION}`, 2],
  [`staff a JOIN staff b ON b.team = a.team AND (${OR_CONDITION})`, 0],
  [`staff a JOIN sales s ON s.seller = a.id JOIN staff b ON s.units = b.id WHERE ${OR_CONDITION}`, 0],
  ['staff a JOIN staff b ON (b.id = a.id - 3 AND CAST(IIF(b.id > 2, b.name, STR(1)) AS int) = 1) OR b.boss = a.id', 2],
  ['staff a JOIN staff b ON (b.team = a.team OR b.team IS NULL) AND a.id BETWEEN b.id AND b.id + 1', 0],
  ['staff a JOIN staff b ON b.boss = 1 OR 6 / (b.boss - 1) = a.id', 0],
  [`staff a JOIN (SELECT TOP 2 * FROM staff ORDER BY id) b ON ${OR_CONDITION}`, 0],
  [`staff a JOIN (SELECT boss, SUM(pay * 1e0) AS pay, MIN(id) AS id FROM staff GROUP BY boss) b ON ${OR_CONDITION}`, 0],
  [`staff a JOIN (SELECT *, RAND() AS luck FROM staff) b ON (${OR_CONDITION}) AND luck < 2`, 0],
])('plans %s as a union of %i inputs', async (from, expectedCount) => {
  expect(await countUnionInputs(`SELECT a.id, b.id FROM ${from}`)).toBe(expectedCount);
});

it.each([
  [`SELECT a.id, (SELECT MAX(b.id) FROM staff b WHERE ${OR_CONDITION}) FROM staff a`, 2],
  [`SELECT a.id, b.id FROM staff a OUTER APPLY (SELECT TOP 2 id FROM staff b WHERE ${OR_CONDITION} ORDER BY id) b`, 2],
  [`SELECT a.id, (SELECT COUNT(*) FROM staff b WHERE b.team = a.team AND (${OR_CONDITION})) FROM staff a`, 0],
  [`SELECT id FROM staff a WHERE EXISTS (SELECT * FROM staff b WHERE ${OR_CONDITION})`, 0],
  ['SELECT id FROM staff WHERE id = boss + 1 OR pay = 70', 0],
])('plans %s with %i union inputs', async (sql, expectedCount) => {
  expect(await countUnionInputs(sql)).toBe(expectedCount);
});

it('splits an OR join inside a recursive CTE', async () => {
  const sql = `WITH near(id, steps) AS (SELECT 4, 0 UNION ALL
    SELECT b.id, steps + 1 FROM near a JOIN staff b ON b.boss = a.id OR b.id = a.id - 1 WHERE steps < 3) SELECT * FROM near`;

  expect(await countUnionInputs(sql)).toBe(2);
});

it('limits the plan size for a long chain of OR joins', async () => {
  const joins = [1, 2, 3, 4, 5, 6, 7, 8].map((n) => `LEFT JOIN staff t${n} ON t${n - 1}.boss IN (t${n}.id, -t${n}.id)`);

  expect(await countUnionInputs(`SELECT t0.id, t8.id FROM staff t0 ${joins.join(' ')}`)).toBeLessThan(50);
});

it('preserves the result of random OR joins', async () => {
  const oneOf = fc.constantFrom;
  const generateDisjunct = (x: string, y: string) =>
    oneOf(
      `${x}.id = ${y}.boss`,
      `${x}.boss = ${y}.boss`,
      `${y}.pay = ${x}.pay`,
      `${x}.boss + 1 = ${y}.id`,
      `${x}.team = ${y}.team COLLATE Latin1_General_CI_AS`,
      `(${x}.team = ${y}.team AND ${y}.active = 1)`,
      `${x}.boss IN (${y}.id, ${y}.boss)`,
      `(${x}.id = ${y}.boss AND ${y}.id % 2 = 0)`,
      `${y}.boss IS NULL`,
      `${x}.pay > ${y}.pay`,
    );
  const generateJoinCondition = (x: string, y: string) =>
    generateSql`(${generateDisjunct(x, y)} OR ${generateDisjunct(x, y)}) ${oneOf('', `AND ${x}.id <> ${y}.id`, `AND ${y}.id > 2`, `AND ${x}.id > 9`)}`;
  const join = oneOf('JOIN', 'LEFT JOIN', 'RIGHT JOIN', 'FULL JOIN');
  const rows = oneOf('staff', 'staff', '(SELECT * FROM staff WHERE id > 3)', '(SELECT * FROM staff WHERE id > 9)');
  const filter = oneOf('', 'WHERE b.id IS NULL', 'WHERE a.boss IS NULL OR b.pay = 70', 'WHERE a.id > 1');
  const pair = generateSql`${rows} a ${join} ${rows} b ON ${generateJoinCondition('a', 'b')}`;
  const query = fc.oneof(
    generateSql`SELECT a.id, b.id, b.joined FROM ${pair} ${filter}`,
    generateSql`SELECT a.team, COUNT(*), SUM(b.pay) FROM ${pair} ${filter} GROUP BY a.team`,
    generateSql`SELECT a.id, b.id, c.id FROM ${pair} ${join} staff c ON ${fc.oneof(generateJoinCondition('a', 'c'), generateJoinCondition('c', 'b'))} ${filter}`,
    generateSql`SELECT c.id, (SELECT COUNT(b.id) FROM ${pair} WHERE ${generateDisjunct('a', 'c')}) FROM staff c`,
    generateSql`SELECT a.id, (SELECT COUNT(*) FROM ${rows} b WHERE ${generateJoinCondition('a', 'b')}) FROM staff a`,
    generateSql`SELECT a.id, b.id FROM staff a OUTER APPLY (SELECT TOP 2 id FROM ${rows} b WHERE ${generateJoinCondition('b', 'a')} ORDER BY id) b`,
  );
  let rewrittenCount = 0;

  await fc.assert(
    fc.property(query, async (sql) => void (rewrittenCount += Math.sign(await countUnionInputs(sql)))),
    { seed: SEED, numRuns: RUN_COUNT, endOnFailure: true },
  );

  expect(rewrittenCount).toBeGreaterThan(RUN_COUNT / 2);
}, 600_000);
