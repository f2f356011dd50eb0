import { onRealServers, postgres, runOnTables, runQuery, stack, toUnpushedTable } from './environment.ts';

export function defineAggregateTests() {
  it('does not push an aggregate whose groups would have one row each', async () => {
    await postgres.sql(`CREATE TABLE notes AS SELECT id, n FROM things;
    ALTER TABLE notes ALTER id SET (n_distinct = -1); ANALYZE notes;
    UPDATE pg_class SET reltuples = 1e6, relpages = 1 WHERE relname = 'notes'`);
    await stack.api.requestOk('POST', '/api/capabilities', {
      dataSourceName: 'far',
      tableName: 'notes',
      predicateCapabilities: 'Full',
    });
    const isGroupedBy = async (column: string) =>
      (await runQuery(`SELECT COUNT(*) FROM notes GROUP BY ${column} % 2`)).sourceSummaries[0].aggregatePushdown;

    expect([await isGroupedBy('n'), await isGroupedBy('id')]).toEqual([true, false]);
  });

  it.each(['n', 'big', 'price', 'name', 'code', 'mood', 'day', 'seen', 'flag'])(
    'pushes TOP over groups of column %s to the source',
    async (column) => {
      const sql = `SELECT TOP 2 ${column}, COUNT(*) FROM #things GROUP BY ${column} ORDER BY ${column} DESC`;
      const withoutPushdown = await runOnTables(sql, ['none_things']);

      const otherTable = onRealServers ? 'maria_things' : 'large';

      expect(await runOnTables(sql, ['things'])).toMatchObject({
        rows: withoutPushdown.rows,
        summaries: [{ rowsFetched: 2 }],
      });
      expect((await runOnTables(sql, [otherTable])).rows).toEqual(
        (await runOnTables(sql, [toUnpushedTable(otherTable)])).rows,
      );
    },
  );

  it('pushes TOP over groups of a domain-typed column to the source', async () => {
    const sql = 'SELECT TOP 2 name, COUNT(*) FROM #things GROUP BY name ORDER BY name DESC';

    const [withPushdown, withoutPushdown] = [
      await runOnTables(sql, ['labels']),
      await runOnTables(sql, ['none_things']),
    ];

    expect(withPushdown).toMatchObject({ rows: withoutPushdown.rows, summaries: [{ rowsFetched: 2 }] });
  });

  it.each([
    'SELECT SUM(units) FROM skus',
    'SELECT SUM(units * 2 - units) FROM skus GROUP BY sku',
    'SELECT SUM(s.units) FROM skus s JOIN far_things t ON s.units > t.id WHERE t.id = 1',
  ])('overflows at a source as in the engine: %s', async (sql) => {
    const { body } = await stack.api.post('/api/query', { sql });

    expect(body).toMatchObject({ code: 'QUERY_FAILED', detail: expect.stringMatching(/overflow|out of range/i) });
  });

  it('averages integers whose sum is too large for their type', async () => {
    expect(await runQuery('SELECT AVG(units) AS n FROM skus')).toMatchObject({
      rows: [{ n: 2_000_000_000 }],
      sourceSummaries: [{ aggregatePushdown: true }],
    });
  });
}
