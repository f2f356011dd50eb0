import * as fc from 'fast-check';
import { type ColumnRef, emitQuery, type Relation, applyFilter } from '#tsql';
import { generateNestedQuery } from '../../../test/support/nested-query.ts';
import { bindSql, openEngine } from '../../../test/support/tsql.ts';
import { findLookup } from './lookup.ts';
import { type Fetch, planQuery } from './plan.ts';
import { formatPredicate } from './predicate-text.ts';
import { pruneColumns } from './prune.ts';

const SEED = Number(process.env.SEED ?? 1);
const RUN_COUNT = Number(process.env.RUNS ?? 30);

const table = {
  predicateCapabilities: 'Full',
  supportsProjection: true,
  supportsPaging: true,
  reader: { planScan: ({ filters, paging }) => ({ statement: crypto.randomUUID(), filters, isPaged: !!paging }) },
};
const planTestQuery = (query) =>
  planQuery(query, { getTable: () => table, parameters: {}, evaluateConstant: () => undefined });

const cell = fc.constantFrom('1', '2', '3', '4', 'NULL');
const tables = await fc.sample(fc.array(fc.tuple(cell, cell), { minLength: 7, maxLength: 7 }), {
  seed: SEED,
  numRuns: 500,
});
/**
 * Returns SQL for the rows of a scan. Each scan has different rows, with duplicate and NULL keys, and some have none.
 */
function buildStoredRowsSql({ id }: { id: number }) {
  const rows = tables[id % tables.length].map((row) => `(${row.join()})`);
  return `(SELECT id::INTEGER AS id, boss::INTEGER AS boss FROM (VALUES ${rows.join()}) v(id, boss) WHERE ${id % 11} > 0)`;
}

/** Returns SQL for the response of a source that applies every filter, page and dynamic filter of the fetch. */
function buildFetchedRowsSql(scan, { request: { filters, paging }, dynamicFilters }: Fetch) {
  const keys = dynamicFilters.map(({ column, source: { leaf, conjuncts, value } }) => {
    const key: ColumnRef = { kind: 'column', id: 0, type: value.type };
    const root: Relation = {
      kind: 'project',
      input: applyFilter(leaf, conjuncts),
      items: [{ column: key, expression: value }],
    };
    return `${column.name} IN (${emitQuery({ root, columns: [{ name: 'key', column: key }] }, buildStoredRowsSql)})`;
  });
  const rows = `SELECT * FROM ${buildStoredRowsSql(scan)} WHERE ${['true', ...filters.map(formatPredicate), ...keys].join(' AND ')}`;
  if (!paging) return `(${rows})`;
  const order = paging.order.map((key) => `${key.column.name} ${key.descending ? 'DESC NULLS LAST' : 'NULLS FIRST'}`);
  return `(${rows} ORDER BY ${order.join()} LIMIT ${paging.limit} OFFSET ${paging.offset})`;
}

it('preserves the result of random nested queries when sources apply every pushed constraint', async () => {
  const engine = await openEngine();
  const getSortedRows = async (query, getScanSql) => (await engine.formatRows(query, getScanSql)).split(';').sort();
  let dynamicFilterCount = 0;

  await fc.assert(
    fc.property(generateNestedQuery(fc.constant('SELECT id AS a, boss AS b FROM staff'), 3), async (sql) => {
      const originalQuery = pruneColumns(bindSql(sql));
      const { query, fetches } = planTestQuery(originalQuery);
      const findFetch = ({ id }) => fetches.find(({ scanIds }) => scanIds.includes(id));

      expect(await getSortedRows(query, (scan) => buildFetchedRowsSql(scan, findFetch(scan)!))).toEqual(
        await getSortedRows(originalQuery, buildStoredRowsSql),
      );
      dynamicFilterCount += Number(fetches.some(({ dynamicFilters }) => dynamicFilters.length > 0));
    }),
    { seed: SEED, numRuns: RUN_COUNT, endOnFailure: true },
  );

  expect(dynamicFilterCount).toBeGreaterThan(RUN_COUNT / 3);
  engine.close();
}, 600_000);

it('does not treat TOP 0 as a lookup, because a source may return one row', () => {
  const isLookup = (count: number) =>
    findLookup(planTestQuery(bindSql(`SELECT TOP ${count} id FROM staff`))) !== undefined;

  expect([isLookup(0), isLookup(1)]).toEqual([false, true]);
});

it.each([
  ['SELECT name FROM staff WHERE pay > 1.5 AND (team IS NULL OR id NOT IN (1, 2)) ORDER BY joined DESC', true],
  ["SELECT title FROM films WHERE title >= 'a' ORDER BY title", true],
  ["SELECT id FROM staff WHERE name LIKE 'a%'", false],
  ['SELECT id FROM staff ORDER BY name COLLATE Latin1_General_CI_AS', false],
  ["SELECT s.name, f.title FROM staff s, films f WHERE f.id = s.boss AND s.team = 'Ops'", true],
  ['SELECT s.id, f.id FROM staff s LEFT JOIN films f ON f.title = s.name AND f.id > 1 WHERE f.id IS NULL', true],
  ['SELECT s.id, f.id FROM staff s LEFT JOIN films f ON f.id = s.boss AND s.id > 1', false],
  ['SELECT s.id, f.id FROM staff s FULL JOIN films f ON f.id = s.boss', false],
  ['SELECT s.id, f.id FROM staff s JOIN films f ON f.id < s.boss', false],
])('decides whether %s is a lookup', (sql, expected) => {
  expect(findLookup(planTestQuery(bindSql(sql))) !== undefined).toBe(expected);
});
