import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { createSeededRandom } from '../../support/seeded-random.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { LONG_RUNNING_SQL, runQuery, registerCapability, sales, fetchQueryResponse, stack } from './environment.ts';

export function defineExecutionTests() {
  const sql = `SELECT o.id, c.name, p.title, o.total FROM orders o
    JOIN customers c ON o.customer_id = c.id JOIN products p ON o.product_id = p.id
    WHERE o.total > @minTotal AND c.tier = @tier ORDER BY o.id`;
  const parameters = { minTotal: 100, tier: 'gold' };

  it('joins two databases and a REST source, and reports the request sent to each', async () => {
    const result = await runQuery(sql, parameters);

    expect(result).toMatchObject({
      rows: [
        { id: 1, name: 'Ada', title: 'Box', total: 150 },
        { id: 4, name: 'Cy', title: 'Jam', total: 650.5 },
      ],
      rowCount: 2,
      columns: [{ type: 'int' }, { type: 'string' }, { type: 'string' }, { name: 'total', precision: 10, scale: 2 }],
      originalSql: sql,
      sourceSummaries: [
        {
          dataSourceName: 'sales',
          rowsFetched: 3,
          pushedPredicates: ['total > 100'],
          projectionPushdown: true,
          executedSql: 'SELECT "id", "customer_id", "product_id", "total" FROM public.orders WHERE "total" > 100',
        },
        { tableName: 'customers', rowsFetched: 2, predicatePushdown: true, pushedPredicates: ["tier = 'gold'"] },
        { tableName: 'products', rowsFetched: 2, predicatePushdown: false, executedSql: 'GET /products' },
      ],
    });
  });

  it('infers the type of a numeric parameter from its JSON literal', async () => {
    const sql = 'SELECT 7 / @integer_value AS a, 7 / @decimal AS b, @small AS c, @float AS d';
    const body = `{"sql":"${sql}","parameters":{"integer_value":2,"decimal":2.0,"small":0.0000001,"float":1e-7}}`;

    const { rows, columns } = await stack.api.requestOk('POST', '/api/query', body);

    expect(rows).toEqual([{ a: 3, b: 3.5, c: 1e-7, d: 1e-7 }]);
    expect(columns.map(({ type }) => type)).toEqual(['int', 'decimal', 'decimal', 'double']);
  });

  it('is explained without fetching from a source', async () => {
    const { sourceSummaries } = await stack.api.requestOk('POST', '/api/query/explain', { sql, parameters });

    expect(sourceSummaries.map((summary) => summary.pushedPredicates)).toEqual([
      ['total > 100'],
      ["tier = 'gold'"],
      [],
    ]);
    expect(stack.service.calls).toEqual([]);
  });

  it('is logged with its timeline, newest first, whether it succeeds or fails', async () => {
    const { requestId } = await runQuery(sql, parameters);
    const failedResponse = await stack.api.post('/api/query', { sql: 'SELECT nothing' });

    const firstPage = await stack.api.requestOk('GET', '/api/query-log?limit=1');
    const secondPage = await stack.api.requestOk('GET', `/api/query-log?limit=1&cursor=${firstPage.nextCursor}`);
    const entry = await stack.api.requestOk('GET', `/api/query-log/${requestId}`);

    expect(firstPage.queries).toMatchObject([
      { requestId: failedResponse.headers['x-request-id'], status: 'failed', error: { code: 'UNKNOWN_COLUMN' } },
    ]);
    expect(secondPage.queries).toMatchObject([{ requestId, status: 'succeeded', rowCount: 2 }]);
    expect(entry).toMatchObject({ originalSql: sql, parameters });
    expect(entry.timeline.map(({ name }) => name)).toEqual(['plan', 'fetch', 'fetch', 'fetch', 'execute']);
    expect((await stack.api.get('/api/query-log/none')).status).toBe(404);
  });

  it.each([
    ['SELECT id FROM orders ORDER BY id DESC OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY', [[4], [3]], [2]],
    ['SELECT TOP 1 id FROM orders WHERE id % 2 = 0 ORDER BY id', [[2]], [5]],
    ["SELECT id FROM orders WHERE placed > DATEADD(hour, -1, '2024-03-01')", [[4]], [1]],
    ['SELECT c.name FROM orders o, customers c WHERE o.customer_id = c.id AND c.id = 2', [['Bo']], [1, 1]],
    ['SELECT o.id FROM orders o LEFT JOIN customers c ON c.id = o.customer_id WHERE c.name IS NULL', [[5]], [5, 3]],
    ['SELECT COUNT(*) FROM orders a JOIN orders b ON a.id = b.id', [[5]], [1]],
    ['SELECT COUNT(*) FROM orders', [[5]], [1]],
    ['SELECT COUNT(*) FROM orders a JOIN orders b ON a.id + 1 = b.id + 1', [[5]], [5]],
    ["SELECT COUNT(*) FROM kinds WHERE code = 'AB'", [[1]], [1]],
    ["SELECT COUNT(*) FROM kinds WHERE seen = '2024-03-01T01:30:00.123456'", [[1]], [1]],
    [String.raw`SELECT id FROM customers WHERE name = '\''; DROP TABLE customers --'`, [], [0]],
    ['SELECT [a], [A] FROM edge_values WHERE id = 1', [[1, 2]], [1]],
  ])('fetches only the required rows: %s', async (text, rows, expectedFetchCounts) => {
    const result = await runQuery(text);

    expect(result.rows.map(Object.values)).toEqual(rows);
    expect(result.sourceSummaries.map(({ rowsFetched }) => rowsFetched)).toEqual(expectedFetchCounts);
  });

  it('serializes a key lookup exactly like any other query', async () => {
    await sales.sql(String.raw`CREATE TABLE lookup_values AS SELECT 1 AS id, * FROM (VALUES
      (-9007199254740993, -0.5::numeric(2,2), 7::numeric, 1e16::float8, true, '2024-02-29 23:30:00.120'::timestamp,
        '2000-02-29'::date, '08:15:00'::time, gen_random_uuid(), E'"Zoë",\r\n\\'),
      (0, 0, 1.25, -0.00001, false, '2024-03-01', '0044-03-15', '00:00:10.5', NULL, ''),
      (NULL, NULL, NULL, 100, NULL, NULL, NULL, NULL, NULL, NULL)) v`);
    await registerCapability({ dataSourceName: 'sales', tableName: 'lookup_values' });
    const fetchNdjsonLines = async (where: string) =>
      (
        await (await fetchQueryResponse(`SELECT * FROM lookup_values WHERE ${where}`, 'application/x-ndjson')).text()
      ).split('\n');

    const lines = await fetchNdjsonLines('id = 1');

    expect(lines).toHaveLength(4);
    expect(lines).toEqual(await fetchNdjsonLines('id + 0 = 1'));
    expect(await fetchNdjsonLines("column10 = ''")).toEqual([lines[1], '']);
  });

  it.each([
    [
      'rows',
      'SELECT a.n, b.n AS m FROM repeated_keys a JOIN (SELECT TOP 150 * FROM repeated_keys ORDER BY n) b ON a.k = b.k',
      22_500,
    ],
    [
      'bytes',
      `SELECT ${Array.from({ length: 20 }, (_, index) => `note AS note${index}`).join()} FROM repeated_keys`,
      150,
    ],
  ])('returns every row of a lookup that exceeds its limit of %s', async (_, sql, expectedRowCount) => {
    await sales.sql(`CREATE TABLE IF NOT EXISTS repeated_keys AS
      SELECT n, 1 AS k, repeat('é', 500) AS note FROM generate_series(1, 150) n`);
    await stack.api.post('/api/capabilities', { dataSourceName: 'sales', tableName: 'repeated_keys' });

    const { rows } = await stack.api.requestOk('POST', '/api/query', { sql });

    expect(rows).toHaveLength(expectedRowCount);
  });

  it('requires the scope "query"', async () => {
    const { key } = await stack.api.requestOk('POST', '/api/keys', { name: 'sagas only', scopes: ['saga'] });

    expect((await stack.api.withKey(key).post('/api/query', { sql: 'SELECT 1' })).status).toBe(403);
  });
}

export function defineDisconnectTests() {
  const getLastQueryStatus = async () => (await stack.api.requestOk('GET', '/api/query-log?limit=1')).queries[0].status;

  it('aborts the request to a REST source', async () => {
    const abortController = new AbortController();
    const responseClosed = new Promise((resolve) =>
      stack.service.on('/products', (_call, response) => {
        response.on('close', resolve);
        abortController.abort();
      }),
    );

    await fetchQueryResponse('SELECT * FROM products', '*/*', abortController.signal).catch(() => undefined);

    await responseClosed;
    await waitUntil(async () => expect(await getLastQueryStatus()).toBe('cancelled'));
  });

  it('interrupts the query in DuckDB', async () => {
    await runQuery('SELECT 1');

    await fetchQueryResponse(LONG_RUNNING_SQL, '*/*', AbortSignal.timeout(200)).catch(() => undefined);

    await waitUntil(async () => expect(await getLastQueryStatus()).toBe('cancelled'));
    await waitUntil(async () => expect(await readdir(join(stack.fabric.dataDir, 'queries'))).toEqual([]));
  });

  it('at a random time leaves no temporary file and no running query', async () => {
    const random = createSeededRandom(Number(process.env.SEED ?? 1));
    const statements = [
      'SELECT a.value FROM GENERATE_SERIES(1, 999) a, GENERATE_SERIES(1, 999) b',
      'SELECT * FROM copies a JOIN customers b ON b.id = a.copy, orders',
      'SELECT 1 / (50000 - value) FROM GENERATE_SERIES(1, 60000)',
    ];
    const sendAndDisconnect = async () => {
      const accept = random.pickItem(['application/json', 'text/csv', 'application/vnd.apache.arrow.stream']);
      const pendingResponse = fetchQueryResponse(
        random.pickItem(statements),
        accept,
        AbortSignal.timeout(1 + random.nextInt(20)),
      );
      await pendingResponse.then((response) => response.arrayBuffer()).catch(() => undefined);
    };

    for (let iteration = 0; iteration < Number(process.env.RUNS ?? 60); iteration++)
      await Promise.all([sendAndDisconnect(), sendAndDisconnect()]);

    await waitUntil(async () => expect(await readdir(join(stack.fabric.dataDir, 'queries'))).toEqual([]));
    expect((await runQuery('SELECT COUNT(*) AS n FROM orders, customers')).rows).toEqual([{ n: 15 }]);
  });
}
