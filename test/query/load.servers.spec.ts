import { readFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { waitUntil } from '../support/wait-until.ts';
import { ADMIN_KEY, type Fabric, startFabric } from '../support/fabric.ts';
import { startPostgres } from '../support/postgres-server.ts';

const ROW_COUNT = 5_000_000;
const MIB = 2 ** 20;
const SCHEMA = `
  CREATE UNLOGGED TABLE events AS
    SELECT n AS id, n % 10000 AS customer, (n % 99991 / 100.0)::numeric(10,2) AS total, 'event, number ' || n AS note,
      timestamp '2024-01-01' + n * interval '1 second' AS at
    FROM generate_series(1, ${ROW_COUNT}) n;
  CREATE TABLE marks (id serial PRIMARY KEY, note text);
  -- It sleeps through the source's own statement timeout, so only the node's cancel ends it.
  CREATE FUNCTION sleep_until_cancelled() RETURNS int LANGUAGE plpgsql AS $$BEGIN LOOP
    BEGIN PERFORM pg_sleep(100);
    EXCEPTION WHEN query_canceled THEN IF SQLERRM NOT LIKE '%statement timeout' THEN RAISE; END IF; END;
  END LOOP; END$$;
  CREATE VIEW slow AS SELECT sleep_until_cancelled() AS id;
  CREATE VIEW wide AS SELECT n AS id, repeat(E'a"\\n', 3000000) AS text FROM generate_series(1, 3) n;`;
const LONG_RUNNING_SQL = `SELECT COUNT_BIG(*) FROM GENERATE_SERIES(1, 99999) a, GENERATE_SERIES(1, 99999) b, GENERATE_SERIES(1, 999) c
  WHERE (a.value ^ b.value) % 7 = c.value % 5`;

let postgres: Awaited<ReturnType<typeof startPostgres>>;
let source: pg.Client;
let fabric: Fabric;
let limitedNode: Fabric;

beforeAll(async () => {
  postgres = await startPostgres();
  const url = await postgres.createDatabase();
  source = new pg.Client(url);
  await source.connect();
  await source.query(SCHEMA);
  fabric = await startFabric({ DATABASE_URL: postgres.getUrl() });
  await fabric.api.addDatabase('source', url);
  limitedNode = await startFabric({ DATABASE_URL: postgres.getUrl(), KIWI_QUERY_TIMEOUT_MS: '1500', KIWI_ROLE: 'api' });
}, 180_000);

afterAll(async () => {
  await Promise.all([fabric?.destroy(), limitedNode?.destroy(), source?.end()]);
  await postgres.destroy();
});

const fetchQueryResponse = (sql: string, accept = '*/*', signal?: AbortSignal) =>
  fetch(`${fabric.url}/api/query`, {
    method: 'POST',
    headers: { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json', accept },
    body: JSON.stringify({ sql }),
    signal,
  });
const getResidentBytes = () =>
  Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${fabric.pid}/status`, 'utf8'))![1]) * 1024;
const listSleepingBackends = async () =>
  (await source.query("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).rows;

/** Waits until the source has sent more than 200,000 rows of `events`, and returns the pid of the sending backend. */
const waitUntilFetching = () =>
  waitUntil(async () => {
    const { rows } = await source.query('SELECT pid FROM pg_stat_progress_copy WHERE tuples_processed > 200000');
    expect(rows).toHaveLength(1);
    return rows[0].pid;
  });

async function expectSagaRuns() {
  const result = await fabric.api.run({
    steps: [{ id: 'mark', operation: 'insert', table: 'marks', payload: { note: 'x' } }],
  });
  expect(result.status).toBe('succeeded');
}

it.each(['application/json', 'application/vnd.apache.arrow.stream'])(
  'streams five million rows as %s with bounded memory, and runs sagas concurrently',
  async (accept) => {
    await (await fetchQueryResponse('SELECT TOP 200000 * FROM events', accept)).arrayBuffer();
    await expectSagaRuns();
    const residentBytesBefore = getResidentBytes();
    let [receivedBytes, peakBytes] = [0, residentBytesBefore];
    const samplingTimer = setInterval(() => (peakBytes = Math.max(peakBytes, getResidentBytes())), 20);

    try {
      const pendingResponse = fetchQueryResponse('SELECT * FROM events', accept);
      const backendPid = await waitUntilFetching();
      await expectSagaRuns();
      expect(await waitUntilFetching()).toBe(backendPid);

      const { headers, body } = await pendingResponse;
      expect(headers.get('x-row-count')).toBe(String(ROW_COUNT));
      // Nothing of the body has been read, so the server is still sending it.
      await expectSagaRuns();
      for await (const chunk of body!) receivedBytes += chunk.length;
    } finally {
      clearInterval(samplingTimer);
    }

    expect(receivedBytes).toBeGreaterThan(250 * MIB);
    expect(peakBytes - residentBytesBefore).toBeLessThan(120 * MIB);
  },
  180_000,
);

it('reads values of many megabytes', async () => {
  const { rows } = await fabric.api.requestOk('POST', '/api/query', { sql: 'SELECT SUM(LEN(text)) AS n FROM wide' });

  expect(rows).toEqual([{ n: 27_000_000 }]);
});

it('reserves connections and threads for sagas, and cancels source queries when clients disconnect', async () => {
  const abortController = new AbortController();
  const queries = [...Array(30).fill('SELECT * FROM slow'), ...Array(20).fill(LONG_RUNNING_SQL)].map((sql) =>
    fetchQueryResponse(sql, '*/*', abortController.signal).catch(() => undefined),
  );
  try {
    await waitUntil(async () => expect(await listSleepingBackends()).toHaveLength(8));

    await expectSagaRuns();
    // Serving a file takes one of libuv's threads.
    expect((await fabric.api.get('/docs/swagger-ui.css')).status).toBe(200);
  } finally {
    abortController.abort();
  }

  await Promise.all(queries);
  await waitUntil(async () => expect(await listSleepingBackends()).toEqual([]));
  expect((await fabric.api.requestOk('POST', '/api/query', { sql: 'SELECT TOP 1 id FROM events' })).rowCount).toBe(1);
});

it.each(['SELECT * FROM slow', LONG_RUNNING_SQL])('cancels a query after KIWI_QUERY_TIMEOUT_MS: %s', async (sql) => {
  const { body } = await limitedNode.api.post('/api/query', { sql });

  expect(body).toMatchObject({ status: 504, code: 'QUERY_TIMEOUT', detail: expect.stringContaining('1500 ms') });
  await waitUntil(async () => expect(await listSleepingBackends()).toEqual([]));
});

it('names a source that fails during a fetch, and reads from it again afterwards', async () => {
  const pendingResponse = fabric.api.post('/api/query', { sql: 'SELECT * FROM events' });
  await source.query('SELECT pg_terminate_backend($1)', [await waitUntilFetching()]);

  expect((await pendingResponse).body).toMatchObject({
    status: 502,
    detail: expect.stringContaining('Source "source"'),
  });
  expect((await fabric.api.post('/api/query', { sql: 'SELECT TOP 1 id FROM events' })).status).toBe(200);
});

it('makes a created or updated virtual table visible on another node immediately', async () => {
  const queryVirtualTable = async () =>
    (await limitedNode.api.requestOk('POST', '/api/query', { sql: 'SELECT n FROM answer' })).rows;

  await fabric.api.requestOk('POST', '/api/virtual-tables', { name: 'answer', sql: 'SELECT 1 AS n' });
  expect(await queryVirtualTable()).toEqual([{ n: 1 }]);

  await fabric.api.requestOk('PUT', '/api/virtual-tables/answer', { sql: 'SELECT 2 AS n' });
  expect(await queryVirtualTable()).toEqual([{ n: 2 }]);
});

it('spills to disk when a query exceeds KIWI_QUERY_MEMORY_BYTES', async () => {
  await limitedNode.stop();
  await limitedNode.start({ KIWI_QUERY_TIMEOUT_MS: '120000', KIWI_QUERY_MEMORY_BYTES: String(128 * MIB) });
  // The function keeps the join from being pushed down.
  const sql = 'SELECT COUNT(*) AS n FROM events a JOIN events b ON REVERSE(a.note) = REVERSE(b.note)';

  expect((await limitedNode.api.requestOk('POST', '/api/query', { sql })).rows).toEqual([{ n: ROW_COUNT }]);
  expect(await readdir(join(limitedNode.dataDir, 'queries'))).toContainEqual(expect.stringMatching(/-spill$/));
}, 180_000);

it('purges the query log after KIWI_RETENTION_DAYS', async () => {
  const countLogEntries = async () => (await limitedNode.api.requestOk('GET', '/api/query-log')).queries.length;
  expect(await countLogEntries()).toBeGreaterThan(0);

  await limitedNode.stop();
  await limitedNode.start({ KIWI_RETENTION_DAYS: '0.00001' });

  await waitUntil(async () => expect(await countLogEntries()).toBe(0));
});
