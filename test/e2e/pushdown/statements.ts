import { postgres, runOnTables, runQuery, stack } from './environment.ts';

export function defineStatementTests() {
  it("runs a script that uses a source's own table names, and pushes its variables down", async () => {
    const script = `SET NOCOUNT ON; USE far
    GO
    DECLARE @id int = 2; SET @id += 1
    SELECT things.id, c.DATA_TYPE FROM far..things, INFORMATION_SCHEMA.COLUMNS c
    WHERE things.id = @id AND c.TABLE_NAME = 'FAR_THINGS' AND c.COLUMN_NAME = 'big'
    GO`;

    expect(await runQuery(script)).toMatchObject({
      rows: [{ id: 3, DATA_TYPE: 'bigint' }],
      sourceSummaries: [{ tableName: 'far_things', pushedPredicates: ['id = 3'] }],
    });
  });

  it('reads current rows and the current catalog when a statement is repeated', async () => {
    await postgres.sql("CREATE TABLE notices AS SELECT n AS id, 'old' AS body FROM generate_series(1, 4) n");
    await stack.api.requestOk('POST', '/api/capabilities', { dataSourceName: 'near', tableName: 'notices' });
    const queryNotice = async (id: number) =>
      (await stack.api.post('/api/query', { sql: 'SELECT * FROM notices WHERE id = @id', parameters: { id } })).body;
    for (const id of [1, 2, 3]) expect((await queryNotice(id)).rows).toEqual([{ id, body: 'old' }]);

    await postgres.sql("UPDATE notices SET body = 'new'");
    expect((await queryNotice(3)).rows).toEqual([{ id: 3, body: 'new' }]);

    await stack.api.requestOk('DELETE', '/api/capabilities/notices');
    expect((await queryNotice(3)).code).toBe('UNKNOWN_TABLE');
  });

  it('reads current rows with a prepared statement, and keeps their text intact', async () => {
    await postgres.sql('CREATE TABLE memos (id int, body text)');
    await stack.api.requestOk('POST', '/api/capabilities', { dataSourceName: 'near', tableName: 'memos' });
    const sql = "SELECT body + '' AS body FROM memos ORDER BY id";
    const bodyLists = [
      [],
      [null],
      ['a', 'b'],
      ['a,b', '', null, '"', 'c\nd\r', '\\', '$1', '𝄞'],
      ['x,y'],
      ['\x1f,\x1d'],
    ];

    for (const bodies of bodyLists) {
      await postgres.sql(`TRUNCATE memos; INSERT INTO memos SELECT id, body
        FROM json_array_elements_text($json$${JSON.stringify(bodies)}$json$) WITH ORDINALITY bodies (body, id)`);

      expect((await runQuery(sql)).rows).toEqual(bodies.map((body) => ({ body })));
    }
  });

  it('pushes only equality and IN to a table whose capability is Partial', async () => {
    const { sourceSummaries } = await runQuery(
      "SELECT TOP 1 COUNT(*) FROM partial_large WHERE n = 1 AND id > 2 AND name IN ('a', 'b')",
    );

    expect(sourceSummaries).toMatchObject([
      { pushedPredicates: ['n = 1', "name IN ('a', 'b')"], pagingPushdown: false, aggregatePushdown: false },
    ]);
  });

  it('pushes YEAR() as a range, and LEFT() as a LIKE pattern', async () => {
    const { sourceSummaries } = await runQuery("SELECT id FROM things WHERE YEAR(day) = 2024 AND LEFT(name, 2) = 'a_'");

    expect(sourceSummaries[0].pushedPredicates).toEqual([
      "day >= '2024-01-01'",
      "day < '2025-01-01'",
      "name LIKE 'a\\_%'",
    ]);
  });

  it('reports pushdown in both the query result and the explanation', async () => {
    const sql = `SELECT a.name, SUM(b.price) FROM things a JOIN things c ON c.id = a.n JOIN far_large b ON b.n = a.id
    WHERE a.id IN (1, 2, 3, 4, 5, 6) GROUP BY a.name`;
    const summaries = [
      { tableName: 'things', joinedTables: ['things'], pushedPredicates: ['id IN (1, 2, 3, 4, 5, 6)'], pushedKeys: [] },
      { tableName: 'far_large', aggregatePushdown: true, pushedKeys: ['n from things'] },
    ];

    const [result, explanation] = [
      await runQuery(sql),
      await stack.api.requestOk('POST', '/api/query/explain', { sql }),
    ];

    expect(result.sourceSummaries).toMatchObject(summaries);
    expect(explanation.sourceSummaries).toMatchObject(summaries);
    expect(result.sourceSummaries[1].executedSql).toMatch(/^SELECT "n", SUM\("price"\) .* "n" IN \(.* GROUP BY "n"$/);
  });

  it('joins text at a source by code point if the collations disagree', async () => {
    const sql = 'SELECT a.id, s.sku FROM #things a JOIN skus s ON s.sku = a.name';

    const [withPushdown, withoutPushdown] = [
      await runOnTables(sql, ['things']),
      await runOnTables(sql, ['none_things']),
    ];

    expect(withPushdown).toMatchObject({
      rows: withoutPushdown.rows,
      summaries: [{ joinedTables: ['skus'], rowsFetched: withoutPushdown.rows.length }],
    });
  });

  it.each([
    'SELECT a.id FROM #things a LEFT JOIN (#things b JOIN #things c ON c.n = b.n) ON b.n = a.n WHERE b.id IS NULL',
    `SELECT TOP 4 LOWER(word) FROM (SELECT 'x' COLLATE Latin1_General_CI_AS AS word UNION ALL
    SELECT name FROM #things WHERE name > '') words ORDER BY word`,
    'SELECT id FROM #things WHERE price = $1.50001',
  ])('gives the same rows with pushdown on and off: %s', async (sql) => {
    const [withPushdown, withoutPushdown] = [
      await runOnTables(sql, ['things', 'things', 'far_large']),
      await runOnTables(sql, ['none_things']),
    ];

    expect(withPushdown.rows).toEqual(withoutPushdown.rows);
  });

  it("compares text with an array by the array's JSON text", async () => {
    expect((await runQuery('SELECT COUNT(*) AS n FROM lists WHERE json_text = list')).rows).toEqual([{ n: 1 }]);
  });
}
