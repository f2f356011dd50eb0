import * as fc from 'fast-check';
import {
  randomNonKeyJoin,
  randomScalarComparison,
  randomSubqueryDisjunction,
  randomSubqueryTest,
} from '../../support/random-subquery.ts';
import { compareWithUnpushed, onRealServers, RUN_COUNT, SEED, stack } from './environment.ts';

export function defineSubqueryTests() {
  it.each([
    ['EXISTS, IN and NOT IN', randomSubqueryTest, /EXISTS/, 8],
    ['scalar subqueries', randomScalarComparison, /[<=>] \(SELECT/, 12],
    ['subqueries under OR', randomSubqueryDisjunction, /\(SELECT/, 16],
    ['joins on other columns than keys', randomNonKeyJoin, /JOIN/, 20],
  ])(
    'gives the same rows when a source runs %s',
    async (_, query, pattern, runDivisor) => {
      const tables = fc.constantFrom(
        ['things'],
        ['things'],
        ['things', 'large'],
        [onRealServers ? 'maria_things' : 'large'],
        ['things', 'things', 'far_large'],
      );
      const numRuns = Math.ceil(RUN_COUNT / runDivisor);
      let wholeQueryCount = 0;

      await fc.assert(
        fc.property(query, tables, async (sql, pushdownTables) => {
          const [summary, secondSummary] = (await compareWithUnpushed(sql, pushdownTables)).summaries;
          wholeQueryCount += Number(!secondSummary && pattern.test(summary.executedSql));
        }),
        { seed: SEED, numRuns, endOnFailure: true },
      );

      // The few runs on the embedded database may include no such query.
      expect(wholeQueryCount).toBeGreaterThanOrEqual(onRealServers ? numRuns / 24 : 0);
    },
    600_000,
  );

  describe.each(onRealServers ? ['things', 'maria_things'] : ['things'])('the source of %s', (table) => {
    it.each([
      [
        'NOT EXISTS (SELECT * FROM #things b WHERE b.id = a.n AND b.n > 1)',
        ['NOT EXISTS (things WHERE id = n AND n > 1)'],
      ],
      [
        'n NOT IN (SELECT id FROM #things WHERE id > 2)',
        [
          'NOT EXISTS (things WHERE id > 2 AND n = id)',
          'NOT EXISTS (things WHERE id > 2 AND id IS NULL)',
          '(n IS NOT NULL OR NOT EXISTS (things WHERE id > 2))',
        ],
      ],
      ['n = 1 OR EXISTS (SELECT * FROM #things b WHERE b.id = a.n)', ['(n = 1 OR EXISTS (things WHERE id = n))']],
      // The average is 11.5, which T-SQL truncates.
      ['id = (SELECT AVG(id) FROM #things)', ['id = (AVG(id) FROM things)']],
      ['(SELECT MAX(day) FROM #things) > day', ['day < (MAX(day) FROM things)']],
      ['id < (SELECT COUNT(*) FROM #things b WHERE b.n = a.n)', ['id < (COUNT(*) FROM things WHERE n = n)']],
    ])('runs the subquery of %s', async (condition, pushedPredicates) => {
      const { summaries } = await compareWithUnpushed(`SELECT COUNT(*) FROM #things a WHERE ${condition}`, [table]);

      expect(summaries).toMatchObject([{ rowsFetched: 1, pushedPredicates }]);
    });

    it('runs a subquery in HAVING', async () => {
      const sql = 'SELECT n FROM #things GROUP BY n HAVING SUM(price) > (SELECT SUM(price) * 0.1 FROM #things)';

      const { rows, summaries } = await compareWithUnpushed(sql, [table]);

      expect(summaries).toMatchObject([{ rowsFetched: rows.length, aggregatePushdown: true }]);
    });

    it.each([
      [`id = (SELECT n FROM ${table})`, /more than (one|1) row/],
      [`id < (SELECT SUM(id + 2000000000) FROM ${table})`, /overflow|out of range/i],
    ])('fails as the engine does for %s', async (condition, message) => {
      const { body } = await stack.api.post('/api/query', { sql: `SELECT id FROM ${table} WHERE ${condition}` });

      expect(body).toMatchObject({ code: 'QUERY_FAILED', detail: expect.stringMatching(message) });
    });
  });

  it('leaves a join or a subquery to the engine if the source would compare every pair of many rows', async () => {
    const countFetches = async (sql: string, table: string) =>
      (await stack.api.requestOk('POST', '/api/query/explain', { sql: sql.replaceAll('#things', table) }))
        .sourceSummaries.length;

    for (const sql of [
      'SELECT a.id, b.big FROM #things a JOIN #things b ON a.n < b.price',
      'SELECT id FROM #things a WHERE price > (SELECT AVG(price) FROM #things b WHERE b.n = a.n)',
      'SELECT id FROM #things a WHERE id = 1 OR EXISTS (SELECT * FROM #things b WHERE b.n = a.n AND b.price > a.price)',
    ])
      expect([await countFetches(sql, 'things'), await countFetches(sql, 'large')]).toEqual([1, 2]);
  });
}
