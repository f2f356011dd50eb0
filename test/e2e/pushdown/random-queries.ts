import * as fc from 'fast-check';
import { generateNestedQuery } from '../../support/nested-query.ts';
import { randomLookup, randomQuadraticQuery, randomQuery } from '../../support/random-query.ts';
import {
  compareWithUnpushed,
  onRealServers,
  RUN_COUNT,
  runOnTables,
  runQuery,
  SEED,
  substituteTables,
  toUnpushedTable,
} from './environment.ts';

const REWRITES = {
  filters: ({ predicatePushdown }) => predicatePushdown,
  pages: ({ pagingPushdown }) => pagingPushdown,
  keys: ({ pushedKeys }) => pushedKeys.length > 0,
  noKeys: ({ executedSql }) => executedSql === '',
  joins: ({ joinedTables }) => joinedTables.length > 0,
  leftJoins: ({ executedSql }) => executedSql.includes('LEFT JOIN'),
  wholeAggregates: ({ aggregatePushdown }, summaries) => aggregatePushdown && summaries.length === 1,
  partialAggregates: ({ executedSql }, summaries) => /SUM\(/.test(executedSql) && summaries.length > 1,
  distinctCounts: ({ executedSql }) => executedSql.includes('COUNT(DISTINCT'),
  having: ({ executedSql }) => executedSql.includes('HAVING'),
  topGroups: ({ aggregatePushdown, pagingPushdown }) => aggregatePushdown && pagingPushdown,
  topOfOneSide: ({ pagingPushdown }, summaries) => pagingPushdown && summaries.length > 1,
  mariaKeys: ({ dataSourceName, pushedKeys }) => dataSourceName === 'maria' && pushedKeys.length > 0,
  mariaJoins: ({ dataSourceName, joinedTables }) => dataSourceName === 'maria' && joinedTables.length > 0,
  mariaTextGroups: ({ executedSql }) => /GROUP BY.* AS BINARY/.test(executedSql),
};

export function defineRandomQueryTests() {
  it('gives the same rows with pushdown on and off', async () => {
    const names = ['things', 'large', 'far_things', 'far_large', 'partial_large', 'none_things'];
    const table = fc.constantFrom(...names, ...(onRealServers ? ['maria_things', 'maria_large'] : []));
    const tables = fc.oneof(
      fc.constantFrom(['things'], ['things', 'far_large'], ['far_large', 'things'], ['things', 'large']),
      onRealServers ? fc.constantFrom(['maria_things'], ['things', 'maria_large']) : fc.constant(['things']),
      fc.tuple(table, table, table),
    );
    const rewriteCounts = Object.fromEntries(Object.keys(REWRITES).map((name) => [name, 0]));
    let nonEmptyCount = 0;

    await fc.assert(
      fc.property(randomQuery, tables, async (sql, pushdownTables) => {
        const [withPushdown, withoutPushdown] = await Promise.all([
          runOnTables(sql, pushdownTables),
          runOnTables(sql, pushdownTables.map(toUnpushedTable)),
        ]);

        expect(withPushdown.rows).toEqual(withoutPushdown.rows);
        expect(
          withoutPushdown.summaries.filter(({ executedSql }) => /WHERE|LIMIT|JOIN|GROUP|\(\*/.test(executedSql)),
        ).toEqual([]);
        nonEmptyCount += Number(withPushdown.rows.length > 0);
        for (const [name, isApplied] of Object.entries(REWRITES)) {
          rewriteCounts[name]! += Number(
            withPushdown.summaries.some((summary) => isApplied(summary, withPushdown.summaries)),
          );
        }
      }),
      { seed: SEED, numRuns: RUN_COUNT, endOnFailure: true },
    );

    expect(Math.min(nonEmptyCount, rewriteCounts.filters!)).toBeGreaterThan(RUN_COUNT / 3);
    const commonRewrites = ['pages', 'keys', 'joins', 'wholeAggregates'];
    const expected = onRealServers ? Object.keys(REWRITES) : commonRewrites;
    expect(
      expected.filter((name) => rewriteCounts[name]! < (commonRewrites.includes(name) ? RUN_COUNT / 40 : 1)),
    ).toEqual([]);
  }, 600_000);

  it('gives the same rows for range subqueries, INTERSECT and wide OR joins with pushdown on and off', async () => {
    const tables = fc.constantFrom(['things'], ['things', 'far_large'], [onRealServers ? 'maria_things' : 'large']);

    await fc.assert(
      fc.property(randomQuadraticQuery, tables, async (sql, pushdownTables) => {
        await compareWithUnpushed(sql, pushdownTables);
      }),
      { seed: SEED, numRuns: Math.ceil(RUN_COUNT / 15), endOnFailure: true },
    );
  }, 600_000);

  it('gives the same rows in the same order with and without DuckDB', async () => {
    const table = fc.constantFrom(
      'things',
      'far_large',
      'none_things',
      onRealServers ? 'none_maria_things' : 'partial_large',
    );

    await fc.assert(
      fc.property(randomLookup, fc.tuple(table, table, table), async (sql, tables) => {
        // Only DuckDB evaluates a function of a column.
        const [withoutDuckDb, withDuckDb] = await Promise.all(
          [tables, tables.map((name) => `(SELECT * FROM ${name} WHERE ABS(id) >= 0)`)].map((relations) =>
            runQuery(substituteTables(sql, relations)),
          ),
        );

        expect(withoutDuckDb.rows).toEqual(withDuckDb.rows);
      }),
      { seed: SEED, numRuns: Math.ceil(RUN_COUNT / 4), endOnFailure: true },
    );
  }, 600_000);

  it('gives the same rows over mixed collations, NaN, infinity and decimals without a declared precision', async () => {
    const specialValueTable = fc.constantFrom('special_things', 'special_large', 'far_special_large');
    const table = fc.oneof(specialValueTable, fc.constantFrom('things', onRealServers ? 'maria_large' : 'large'));
    const numRuns = Math.ceil(RUN_COUNT / 5);
    let comparedCount = 0;
    // A query fails if it returns NaN or infinity or computes from such a value. It may also fail if that row is not in
    // the result.
    const runUnlessNonFinite = (sql, tables) =>
      runOnTables(sql, tables).catch((error) =>
        /is NaN or infinite|invalid floating point/.test(error.message) ? undefined : Promise.reject(error),
      );

    await fc.assert(
      fc.property(randomQuery, fc.tuple(specialValueTable, table, table), async (sql, pushdownTables) => {
        const [withPushdown, withoutPushdown] = await Promise.all(
          [pushdownTables, pushdownTables.map(toUnpushedTable)].map((tables) => runUnlessNonFinite(sql, tables)),
        );
        if (!withoutPushdown) return;

        expect(withPushdown?.rows).toEqual(withoutPushdown.rows);
        comparedCount++;
      }),
      { seed: SEED, numRuns, endOnFailure: true },
    );

    expect(comparedCount).toBeGreaterThan(numRuns / 2);
  }, 600_000);

  it('gives the same groups of nested queries with pushdown on and off', async () => {
    const scan = fc.constantFrom('SELECT id AS a, n AS b FROM #things', 'SELECT n AS a, id AS b FROM #things');
    const table = fc.constantFrom('things', 'large', 'far_large', onRealServers ? 'maria_large' : 'things');

    await fc.assert(
      fc.property(
        generateNestedQuery(scan, 2),
        fc.array(table, { minLength: 1, maxLength: 4 }),
        async (rows, tables) => {
          const sql = `SELECT a, COUNT(*), SUM(b) FROM (${rows}) nested GROUP BY a`;
          const [withPushdown, withoutPushdown] = await Promise.all([
            runOnTables(sql, tables),
            runOnTables(sql, ['none_things']),
          ]);

          expect(withPushdown.rows).toEqual(withoutPushdown.rows);
        },
      ),
      { seed: SEED, numRuns: Math.ceil(RUN_COUNT / 20), endOnFailure: true },
    );
  }, 600_000);
}
