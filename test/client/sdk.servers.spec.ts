import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { ExactNumber, KiwiFabricClient, KiwiFabricError, toCsv } from '#client';
import { TYPES_FILE, generateApiTypes } from '../../scripts/client-types/generate.ts';
import { ADMIN_KEY } from '../support/fabric.ts';
import { startProxy } from '../support/proxy.ts';
import { type Database, useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

const stack = useStack();
let client: KiwiFabricClient;
let shop: Database;
let tempDirectory: string;

const buildSaga = (...steps: object[]): any => ({ steps });
const captureError = (promise: Promise<unknown>): Promise<any> => promise.then(undefined, (error) => error);

beforeAll(async () => {
  client = new KiwiFabricClient(stack.fabric.url, ADMIN_KEY);
  tempDirectory = await mkdtemp(join(tmpdir(), 'kiwi-sdk-'));
  shop = await stack.createDatabase(`
    CREATE TABLE customers (id int PRIMARY KEY, name text);
    CREATE TABLE orders (id bigint PRIMARY KEY, customer_id int, total numeric(30, 10), at timestamptz);
    INSERT INTO customers VALUES (1, 'Ada'), (2, 'Zoë');
    INSERT INTO orders VALUES (1, 1, 50), (2, 2, 150)`);
  await client.createDataSource({ name: 'shop', type: 'Rdbms', connectionStringTemplate: shop.url });
  await client.discover('shop', { register: true });
});
afterAll(() => rm(tempDirectory, { recursive: true, force: true }));

describe('queries', () => {
  it('joins with a parameter, and logs the query', async () => {
    const result = await client.query(
      'SELECT o.id, c.name FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.total > @minimum',
      { minimum: 100 },
    );

    expect(result).toMatchObject({ rows: [{ id: 2, name: 'Zoë' }], rowCount: 1, totalMs: expect.any(Number) });
    expect(await client.getQuery(result.requestId)).toMatchObject({ parameters: { minimum: 100 } });
    expect((await client.listQueries({ limit: 1 })).queries).toMatchObject([{ requestId: result.requestId }]);
  });

  it('preserves the precision of numbers in requests and responses', async () => {
    const row = {
      id: 9223372036854775807n,
      total: new ExactNumber('12345678901234567890.0123456789'),
      at: new Date(0),
    };

    const saga = await client.runSaga({ steps: [{ id: 'add', operation: 'insert', table: 'orders', payload: row }] });
    const sql = 'SELECT id, total, at FROM orders WHERE id = @id';
    const { rows } = await client.query(sql, { id: row.id });
    const streamedRows = [];
    for await (const streamedRow of client.queryRows(sql, { id: rows[0]!.id })) streamedRows.push(streamedRow);

    const expected = [{ id: new ExactNumber(String(row.id)), total: row.total, at: '1970-01-01T00:00:00Z' }];
    expect(saga.steps[0]!.output).toMatchObject({ rows: [{ id: expected[0]!.id }] });
    expect([rows, streamedRows]).toEqual([expected, expected]);
    expect(await shop.sql('DELETE FROM orders WHERE id > 2 RETURNING id, total')).toEqual([
      { id: String(row.id), total: row.total.text },
    ]);
  });

  it('streams rows across many chunks, with characters split between them', async () => {
    const sql = "SELECT value AS n, REPLICATE(N'€', 40) AS sign FROM GENERATE_SERIES(1, 20000) ORDER BY n";
    let rowCount = 0;

    for await (const { n, sign } of client.queryRows(sql))
      if (n === rowCount + 1 && sign === '€'.repeat(40)) rowCount++;

    expect(rowCount).toBe(20_000);
  });

  it('escapes formulas identically in exportQuery and toCsv, and not in raw-csv', async () => {
    const sql = `SELECT '=1+1' AS [@a], '-2,"x"' AS b, -3 AS c, '' AS d, NULL AS e`;

    const csv = await text(await client.exportQuery(sql, {}, { format: 'csv' }));

    expect(csv).toBe(`'@a,b,c,d,e\n'=1+1,"'-2,""x""",-3,"",\n`);
    expect(toCsv(await client.query(sql))).toBe(csv);
    expect(await text(await client.exportQuery(sql, {}, { format: 'raw-csv' }))).toBe(csv.replaceAll("'", ''));
  });

  it('reports the line and column of a query error from query and queryRows', async () => {
    const expectedError = {
      status: 422,
      code: 'UNKNOWN_COLUMN',
      line: 2,
      column: 1,
      hint: expect.stringContaining('name'),
    };

    expect(await captureError(client.query('SELECT\nnme FROM customers'))).toMatchObject(expectedError);
    expect(await captureError(client.queryRows('SELECT\nnme FROM customers').next())).toMatchObject(expectedError);
  });
});

describe('sagas', () => {
  it('resolves with a compensated saga whose sagaId needs URL encoding', async () => {
    const sagaId = 'a/b?c#d é';

    const result = await client.runSaga({ sagaId, ...buildSaga(buildCallStep('first'), buildRejectedStep('first')) });

    expect(result).toMatchObject({ sagaId, status: 'compensated' });
    expect(await client.getSaga(sagaId)).toEqual(result);
  });

  it('lists every validation issue of a rejected saga', async () => {
    const error = await captureError(
      client.runSaga(buildSaga(buildCallStep('a', { dependsOn: ['b'] }), buildCallStep('c', { tabel: 1 }))),
    );

    expect(error).toBeInstanceOf(KiwiFabricError);
    expect(error.errors.map(({ pointer }: any) => pointer).sort()).toEqual(['/steps/0/dependsOn/0', '/steps/1/tabel']);
  });

  it('runs a saga once when the response to its submission is lost', async () => {
    const proxy = await startProxy(stack.fabric.url);
    const pausedResponse = proxy.pauseReply(/^POST \/api\/sagas /);

    const resultPromise = new KiwiFabricClient(proxy.toProxyUrl(stack.fabric.url), ADMIN_KEY).runSaga(
      buildSaga(buildCallStep('charge')),
    );
    await pausedResponse.waitUntilReached();
    pausedResponse.disconnect();

    expect(await resultPromise).toMatchObject({ status: 'succeeded' });
    expect(stack.service.listCalls('/charge')).toHaveLength(1);
    await proxy.close();
  });

  it('yields each event once when watchSaga reconnects after a disconnect', async () => {
    const proxy = await startProxy(stack.fabric.url);
    const releaseResponse = stack.service.deferResponses('/slow');
    const { sagaId } = await client.startSaga(buildSaga(...chainSteps(buildCallStep('slow'), buildCallStep('next'))));
    const resultPromise = client.waitForSaga(sagaId);

    const events = [];
    for await (const event of new KiwiFabricClient(proxy.toProxyUrl(stack.fabric.url), ADMIN_KEY).watchSaga(sagaId)) {
      events.push(event);
      if (event.type !== 'step_started' || event.stepId !== 'slow') continue;
      proxy.disconnectAll();
      releaseResponse();
    }

    expect(events).toEqual(await client.sagaHistory(sagaId));
    expect(events.at(-1)).toMatchObject({ type: 'saga_succeeded' });
    expect(await resultPromise).toMatchObject({ status: 'succeeded' });
    await proxy.close();
  });

  it('repairs a gap', async () => {
    stack.service.on('/first/undo', { status: 400 });
    const { sagaId, status } = await client.runSaga(buildSaga(buildCallStep('first'), buildRejectedStep('first')));
    const { gaps } = await client.listGaps();
    stack.service.reset();

    const repairResult = await client.repairGap(sagaId, 'first', { action: 'retry' });

    expect([status, repairResult.status]).toEqual(['needs_attention', 'compensated']);
    expect(gaps).toMatchObject([{ sagaId, reason: 'compensation_failed' }]);
  });
});

describe('files', () => {
  it('uploads from a path with progress, and makes it queryable', async () => {
    const path = join(tempDirectory, '2030 "May" säles.csv');
    await writeFile(path, `sku,amount\n${'A-1,1.5\n'.repeat(100_000)}`);
    const progress: number[][] = [];

    const { file, table } = await client.uploadTable(path, { onProgress: (...bytes) => progress.push(bytes) });

    const { length } = await readFile(path);
    expect(file).toMatchObject({ originalName: '2030 "May" säles.csv', sizeBytes: length, format: 'Csv' });
    expect(progress.at(-1)).toEqual([length, length]);
    expect(table.tableName).toBe('_2030_May_säles');
    expect((await client.query('SELECT SUM(amount) AS n FROM _2030_May_säles')).rows).toEqual([{ n: 150_000 }]);
  });

  it('removes the uploaded file and source when uploadTable cannot register the table', async () => {
    const listsBefore = [await client.listFiles(), await client.listDataSources()];
    const bytes = Buffer.from('a\n1\n');

    const unreadableError = await captureError(client.uploadTable(bytes, { fileName: 'broken.parquet' }));
    const nameConflictError = await captureError(client.uploadTable(bytes, { fileName: 'a.csv', tableName: 'shop' }));

    expect([unreadableError.code, nameConflictError.code]).toEqual(['UNREADABLE_FILE', 'NAME_TAKEN']);
    expect([await client.listFiles(), await client.listDataSources()]).toEqual(listsBefore);
  });
});

it('creates, updates and deletes catalog entries', async () => {
  await client.createVirtualTable({ name: 'a/names', sql: 'SELECT name FROM customers' });
  await client.updateVirtualTable('a/names', { description: 'Names' });
  await client.createStorage({ id: 'drop', location: tempDirectory, areas: [{ id: 'all', path: '.' }] });

  expect(await client.listVirtualTables()).toMatchObject([{ name: 'a/names', description: 'Names' }]);
  expect((await client.lineage('a/names')).nodes.map(({ name }) => name).sort()).toEqual([
    'a/names',
    'customers',
    'shop',
  ]);
  expect(await captureError(client.deleteCapability('customers'))).toMatchObject({ code: 'IN_USE' });
  await client.deleteVirtualTable('a/names');
  await client.deleteStorage('drop');
  expect([await client.listVirtualTables(), await client.listStorages()]).toEqual([[], []]);
});

it('rejects a revoked key, and exposes the key in neither the error nor the client', async () => {
  const { id, key } = await client.createKey({ name: 'reader', scopes: ['query'] });
  const reader = new KiwiFabricClient(stack.fabric.url, key);
  await client.revokeKey(id);

  const error = await captureError(reader.listCapabilities());

  expect(error).toMatchObject({ status: 401, code: 'UNAUTHENTICATED' });
  expect(inspect([error, reader], { depth: null, showHidden: true })).not.toContain(key);
});

it('has types that match the OpenAPI document (regenerate with `npm run client:types`)', async () => {
  const types = await generateApiTypes(await stack.api.requestOk('GET', '/openapi.json'));

  expect(await readFile(TYPES_FILE, 'utf8')).toBe(types);
});
