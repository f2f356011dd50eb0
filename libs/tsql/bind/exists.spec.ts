import { collectRelationNodes } from '#tsql';
import { bindSql, openEngine } from '../../../test/support/tsql.ts';

let engine: Awaited<ReturnType<typeof openEngine>>;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

it.each([
  'SELECT a.team, a.active INTERSECT SELECT b.exact, 1',
  'SELECT a.boss INTERSECT SELECT b.id',
  'SELECT a.boss, b.exact EXCEPT SELECT NULLIF(b.id, 5), NULL',
  'SELECT b.title INTERSECT SELECT b.swedish COLLATE Latin1_General_CI_AI',
  'SELECT b.title INTERSECT SELECT UPPER(b.exact)',
  "SELECT b.title EXCEPT SELECT 'dinosaur'",
  'SELECT a.boss * 1.0, a.team INTERSECT SELECT boss, team FROM staff WHERE id <> b.id',
  'SELECT TOP 2 title FROM films WHERE id IN (1, 5) INTERSECT SELECT b.title',
  'SELECT a.boss EXCEPT SELECT MAX(id) FROM staff WHERE id < b.id',
])('binds EXISTS (%s) as a comparison with the same result', async (subquery) => {
  const buildSql = (rows: string) => `SELECT a.id, b.id FROM staff a, films b WHERE EXISTS (${rows}) ORDER BY 1, 2`;
  // A WHERE clause in each operand prevents the rewrite.
  const originalSubquery = subquery.replaceAll(
    /SELECT (?:(?!SELECT|FROM).)*?(?= INTERSECT| EXCEPT|$)/g,
    '$& WHERE 1 = 1',
  );
  const hasSetOperation = (rows: string) =>
    collectRelationNodes(bindSql(buildSql(rows)).root).relations.some(({ kind }) => kind === 'set');

  expect(await engine.run(buildSql(subquery))).toBe(await engine.run(buildSql(originalSubquery)));
  expect([hasSetOperation(subquery), hasSetOperation(originalSubquery)]).toEqual([false, true]);
});
