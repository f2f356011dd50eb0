import { collectRelationNodes } from '#tsql';
import { bindSql, openEngine } from '../../../test/support/tsql.ts';
import { planQuery } from './plan.ts';

const table = {
  predicateCapabilities: 'None',
  supportsProjection: true,
  reader: { planScan: () => ({ filters: [] }) },
};

let engine: Awaited<ReturnType<typeof openEngine>>;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

/** Plans the query, asserts that the plan returns the same rows as the original, and returns the plan's nodes. */
async function planAndCompareRows(condition: string, from = 'staff') {
  const originalQuery = bindSql(
    `SELECT IIF(EXISTS (SELECT * FROM ${from} b WHERE ${condition}), 1, 0) FROM staff a ORDER BY id`,
  );
  const { query } = planQuery(originalQuery, {
    getTable: () => table,
    parameters: {},
    evaluateConstant: () => undefined,
  });
  expect(await engine.formatRows(query)).toBe(await engine.formatRows(originalQuery));
  return collectRelationNodes(query.root);
}

it.each([
  ['b.pay > a.pay', true],
  ['a.id <= b.boss AND b.active = 1', true],
  ["b.team <> a.team AND b.team LIKE '_[ep]%'", true],
  ['b.team COLLATE Latin1_General_CI_AS <> a.team AND b.id > 2', true],
  ['b.pay > a.pay AND b.id > 9', true],
  ['b.pay > a.pay AND b.team = a.team', false],
  ['b.pay - a.pay > 0', false],
])('preserves the result of EXISTS with %s', async (condition, usesMinMax) => {
  const { relations } = await planAndCompareRows(condition);

  expect(relations.some(({ kind }) => kind === 'aggregate')).toBe(usesMinMax);
});

it.each([
  ['(b.boss = a.id OR b.pay = a.pay) AND b.id <> a.id', 2],
  ['a.id IN (b.boss, b.id + 3) AND b.active = 1', 2],
  ['b.pay < 50 AND (b.boss = a.id OR (b.team IS NULL OR b.team = a.team))', 3],
  ['b.team = a.team AND (b.boss = a.id OR b.id = a.boss)', 1],
  ['b.boss = 1 OR 6 / (b.boss - 1) = a.id', 1],
  ['b.boss = a.id OR b.id = a.boss', 1, '(SELECT TOP 2 * FROM staff ORDER BY id)'],
])('splits EXISTS with %s into %i subqueries', async (condition, expectedCount, from = 'staff') => {
  const { expressions } = await planAndCompareRows(condition, from);

  expect(expressions.filter(({ kind }) => kind === 'exists')).toHaveLength(expectedCount);
});
