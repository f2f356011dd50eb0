import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findFreePort } from '../support/free-port.ts';
import { type Database, useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps } from '../support/steps.ts';

const stack = useStack();
let shop: Database;
const listTableNames = (tables: any[]) => tables.map(({ tableName }) => tableName).sort((a, b) => a.localeCompare(b));

beforeAll(async () => {
  shop = await stack.createDatabase(`
    CREATE SCHEMA archive;
    CREATE TABLE orders (id int PRIMARY KEY, total numeric NOT NULL, placed timestamptz);
    CREATE TABLE archive.orders (id int PRIMARY KEY);
    CREATE TABLE "Order Lines" (order_id int, line int, PRIMARY KEY (order_id, line));
    CREATE TABLE notes (code text, text text);`);
  await stack.api.requestOk('POST', '/api/datasources', {
    name: 'shop',
    type: 'rdbms',
    connectionStringTemplate: shop.url,
  });
});

describe('a data source', () => {
  it('is created, read, updated and deleted without its password appearing in a response or the log', async () => {
    const url = `postgres://ann:planted-secret@127.0.0.1:${await findFreePort()}/books`;
    const createResponse = await stack.api.post('/api/datasources', {
      name: 'books',
      type: 'Rdbms',
      connectionStringTemplate: url,
    });
    expect(createResponse).toMatchObject({
      status: 201,
      body: { id: expect.any(String), name: 'books', type: 'Rdbms', subType: 'PostgreSQL', isActive: true },
    });

    const responses = [
      createResponse,
      await stack.api.post('/api/datasources', { name: 'books', type: 'Rdbms', connectionStringTemplate: url }),
      await stack.api.put('/api/datasources/BOOKS', { ...createResponse.body, description: 'Changed.' }),
      await stack.api.get('/api/datasources'),
      await stack.api.post('/api/datasources/books/test'),
      await stack.api.post('/api/datasources/books/discover'),
      await stack.api.delete('/api/datasources/books'),
      await stack.api.get('/api/datasources/books'),
    ];

    expect(responses.map(({ status }) => status)).toEqual([201, 409, 200, 200, 200, 502, 200, 404]);
    expect(responses[3]!.body.dataSources).toContainEqual({
      ...createResponse.body,
      description: 'Changed.',
      etag: responses[2]!.headers.etag,
    });
    expect(responses[4]!.body).toEqual({ ok: false, message: expect.stringContaining('ECONNREFUSED') });
    expect(responses.map(({ text }) => text).join() + stack.fabric.getOutput()).not.toContain('planted-secret');
  });

  it('keeps its subType when its key-value connection string changes, and infers it from a new URL', async () => {
    const connectionStringTemplate = 'Server=127.0.0.1;Database=a';
    await stack.api.requestOk('POST', '/api/datasources', {
      name: 'moved',
      type: 'Rdbms',
      subType: 'MySQL',
      connectionStringTemplate,
    });
    const updateAndGetSubType = async (newTemplate: string) =>
      (await stack.api.requestOk('PUT', '/api/datasources/moved', { connectionStringTemplate: newTemplate })).subType;

    expect(await updateAndGetSubType('Server=127.0.0.1;Database=b')).toBe('MySQL');
    expect(await updateAndGetSubType('Host=127.0.0.1;Database=b')).toBe('MySQL');
    expect(await updateAndGetSubType('postgres://127.0.0.1/b')).toBe('PostgreSQL');
    await stack.api.requestOk('DELETE', '/api/datasources/moved');
  });

  it('that fails to open does not prevent startup, and can be fixed by an update', async () => {
    const certificatePath = join(stack.fabric.dataDir, 'root.pem');
    writeFileSync(certificatePath, '');
    const url = `postgres://ann@127.0.0.1:${await findFreePort()}/books`;
    await stack.api.requestOk('POST', '/api/datasources', {
      name: 'broken',
      type: 'Rdbms',
      connectionStringTemplate: `${url}?sslrootcert=${certificatePath}`,
    });
    rmSync(certificatePath);

    await stack.fabric.stop();
    await stack.fabric.start();

    expect(await stack.api.requestOk('POST', '/api/datasources/broken/test')).toEqual({
      ok: false,
      message: expect.stringContaining('sslrootcert'),
    });
    expect(await stack.api.requestOk('GET', '/api/datasources/broken')).toMatchObject({
      isActive: true,
      lastError: expect.stringContaining('sslrootcert'),
    });
    expect(
      (await stack.api.requestOk('PUT', '/api/datasources/broken', { connectionStringTemplate: url })).lastError,
    ).toBeUndefined();
  });

  it('masks a user name that is an API key', async () => {
    const source = await stack.api.addService('keyed', stack.service.url, { username: 'sk_planted' });
    await stack.api.requestOk('PUT', '/api/datasources/keyed', source);
    await stack.api.requestOk('POST', '/api/datasources/keyed/test');

    expect(source.username).toBe('********');
    expect(stack.service.calls[0]!.headers.authorization).toBe(`Basic ${btoa('sk_planted:')}`);
  });

  it('keeps its stored secrets when an update contains their masks', async () => {
    const source = await stack.api.addService('masked', stack.service.url, {
      options: { auth: { type: 'bearer', token: 'kept-secret' } },
    });

    await stack.api.requestOk('PUT', '/api/datasources/masked', {
      ...source,
      options: { ...source.options, idempotent: true },
    });

    expect(await stack.api.requestOk('POST', '/api/datasources/masked/test')).toMatchObject({ ok: true });
    expect(stack.service.calls[0]!.headers.authorization).toBe('Bearer kept-secret');
  });

  it.each([
    [{ name: 'a:b' }, '/name'],
    [{ type: 'Spreadsheet' }, '/type'],
    [{ type: 'Rdbms', subType: 'Oracle' }, '/subType'],
    [{ connectionStringTemplate: 'localhost' }, '/connectionStringTemplate'],
    [{ options: { concurrency: 0 } }, '/options/concurrency'],
    [{ options: { idempotant: true } }, '/options/idempotant'],
    [{ options: { auth: { type: 'header', value: 'x' } } }, '/options/auth/name'],
  ])('is rejected with %j', async (fields, pointer) => {
    const response = await stack.api.post('/api/datasources', {
      name: 'new',
      type: 'Rest',
      connectionStringTemplate: stack.service.url,
      ...fields,
    });

    expect(response).toMatchObject({ status: 422, body: { errors: [{ pointer }] } });
  });
});

describe('capabilities', () => {
  it('are discovered, and registered only on request, with their keys', async () => {
    const discoverTables = (body?: object) => stack.api.requestOk('POST', '/api/datasources/shop/discover', body);
    expect(listTableNames((await discoverTables()).tables)).toEqual([
      'archive_orders',
      'notes',
      'Order Lines',
      'orders',
    ]);
    expect((await stack.api.requestOk('GET', '/api/capabilities')).capabilities).toEqual([]);

    await discoverTables({ register: true, prefix: 'shop_', tables: ['order lines', 'archive.orders'] });
    await discoverTables({ register: true, prefix: 'shop_', tables: ['order lines'] });

    expect((await stack.api.requestOk('GET', '/api/capabilities')).capabilities).toEqual(
      expect.arrayContaining([
        expect.objectContaining({
          tableName: 'shop_Order Lines',
          keyColumns: ['order_id', 'line'],
          predicateCapabilities: 'Full',
        }),
        expect.objectContaining({ tableName: 'shop_orders', sourceName: 'archive.orders', identityColumn: 'id' }),
      ]),
    );
  });

  it('keep their declared columns on update, unless "columns" is empty', async () => {
    const columns = [{ name: 'id', type: 'int' }];
    await stack.api.requestOk('POST', '/api/capabilities', {
      dataSourceName: 'shop',
      tableName: 'narrow',
      sourceName: 'orders',
      columns,
    });

    expect(
      (await stack.api.requestOk('PUT', '/api/capabilities/narrow', { description: 'Ids.' })).columns,
    ).toMatchObject(columns);
    expect((await stack.api.requestOk('PUT', '/api/capabilities/narrow', { columns: [] })).columns).toHaveLength(3);
  });

  it('take the key from whichever of keyColumns and identityColumn an update changes', async () => {
    const path = '/api/capabilities/narrow';
    const capability = await stack.api.requestOk('GET', path);
    const updateAndGetKeyColumns = async (edit: object) =>
      (await stack.api.requestOk('PUT', path, { ...capability, ...edit })).keyColumns;

    expect(await updateAndGetKeyColumns({ keyColumns: ['id', 'placed'] })).toEqual(['id', 'placed']);
    expect(await updateAndGetKeyColumns({ identityColumn: 'total' })).toEqual(['total']);
  });

  it("prevent a change of their source's type", async () => {
    const change = { type: 'NoSql', connectionStringTemplate: `redis://127.0.0.1:${await findFreePort()}` };

    expect(await stack.api.put('/api/datasources/shop', change)).toMatchObject({
      status: 409,
      body: { detail: expect.stringMatching(/another kind.*capability/) },
    });
  });

  it('have the precision and scale of the decimal columns that a function returns', async () => {
    await shop.sql(`CREATE TYPE price AS (amount numeric(8, 2));
      CREATE FUNCTION prices() RETURNS SETOF price LANGUAGE sql AS 'SELECT 50.0'`);

    const body = { dataSourceName: 'shop', tableName: 'prices', kind: 'SpRead' };

    expect((await stack.api.requestOk('POST', '/api/capabilities', body)).columns).toMatchObject([
      { precision: 8, scale: 2 },
    ]);
  });

  it("are completed from the source's schema, and accept their own response as an update", async () => {
    const createResponse = await stack.api.post('/api/capabilities', {
      dataSourceName: 'SHOP',
      tableName: 'sales',
      sourceName: 'Orders',
    });

    expect(createResponse).toMatchObject({
      status: 201,
      body: {
        dataSourceName: 'shop',
        kind: 'Table',
        identityColumn: 'id',
        predicateCapabilities: 'None',
        supportsProjection: true,
        supportsPaging: true,
        columns: [
          { name: 'id', type: 'int' },
          { name: 'total', type: 'decimal', isNullable: false },
          { name: 'placed', type: 'DateTime' },
        ],
      },
    });
    expect((await stack.api.put('/api/capabilities/sales', createResponse.body)).body).toEqual(createResponse.body);
    expect(
      (await stack.api.post('/api/capabilities', { dataSourceName: 'shop', tableName: 'sales', sourceName: 'notes' }))
        .status,
    ).toBe(409);
    expect((await stack.api.delete('/api/datasources/shop')).body).toMatchObject({
      code: 'IN_USE',
      detail: expect.stringContaining('capability'),
    });
  });

  it.each([
    [{ dataSourceName: 'none' }, '/dataSourceName'],
    [{ tableName: 'none' }, '/tableName'],
    [{ columns: [{ name: 'none', type: 'int' }] }, '/columns/0/name'],
    [{ columns: [{ name: 'code', type: 'varchar' }] }, '/columns/0/type'],
    [{ identityColumn: 'none' }, '/identityColumn'],
  ])('are rejected with %j', async (fields, pointer) => {
    const response = await stack.api.post('/api/capabilities', {
      dataSourceName: 'shop',
      tableName: 'notes',
      ...fields,
    });

    expect(response).toMatchObject({ status: 422, body: { errors: [{ pointer }] } });
  });
});

it('rejects changes to the sources and capabilities of an unfinished saga, except to credentials', async () => {
  await stack.api.addService('busy', stack.service.url, { password: 'old-secret' });
  await stack.api.requestOk('POST', '/api/capabilities', {
    dataSourceName: 'shop',
    tableName: 'notes',
    identityColumn: 'CODE',
  });
  const releaseResponse = stack.service.deferResponses('/held');
  const note = { id: 'note', operation: 'insert', table: 'notes', payload: { code: 'a' } };
  await stack.api.submit({
    sagaId: 'unfinished',
    steps: chainSteps(
      note,
      buildCallStep('held', { dataSource: 'busy' }),
      buildCallStep('next', { dataSource: 'busy', actionUrl: '/status/402' }),
    ),
  });
  await stack.service.waitForCalls('/held');

  for (const response of [
    await stack.api.delete('/api/datasources/busy'),
    await stack.api.put('/api/datasources/busy', { connectionStringTemplate: `${stack.service.url}/other` }),
    await stack.api.put('/api/datasources/shop', { options: { receipts: false } }),
    await stack.api.delete('/api/capabilities/notes'),
    await stack.api.put('/api/capabilities/notes', { sourceName: 'orders' }),
  ]) {
    expect(response).toMatchObject({ status: 409, body: { detail: expect.stringContaining('"unfinished"') } });
  }
  await stack.api.requestOk('PUT', '/api/datasources/busy', { password: 'new-secret' });
  releaseResponse();

  expect((await stack.api.waitUntilInactive('unfinished')).status).toBe('compensated');
  expect(await shop.sql('TABLE notes')).toEqual([]);
  expect(stack.service.calls[1]!.headers.authorization).toBe('Bearer new-secret');
  expect((await stack.api.delete('/api/datasources/busy')).status).toBe(200);
});

describe('a capability on a Qdrant source', () => {
  const collectionPath = '/vectors/collections/points';
  const results = {
    '/vectors/collections': { collections: [{ name: 'points' }] },
    [collectionPath]: { config: { params: { vectors: { size: 2, distance: 'Dot' } } } },
    [`${collectionPath}/exists`]: { exists: true },
    [`${collectionPath}/points/scroll`]: { points: [{ id: 1 }] },
  };
  const stubResults = (resultsByPath: object) => {
    for (const [path, result] of Object.entries(resultsByPath)) stack.service.on(path, { body: { result } });
  };
  const capability = { dataSourceName: 'vectors', tableName: 'points' };

  beforeAll(async () => {
    const source = { name: 'vectors', type: 'VectorDb', subType: 'Qdrant' };
    await stack.api.requestOk('POST', '/api/datasources', {
      ...source,
      connectionStringTemplate: `${stack.service.url}/vectors`,
    });
  });

  it("is rejected when the server's responses do not have Qdrant's format", async () => {
    const malformedResults = [
      'ok',
      {},
      [null],
      { collections: [null], points: [null], config: { params: { vectors: { a: null } } } },
    ];
    for (const path of Object.keys(results)) {
      for (const result of malformedResults) {
        stubResults({ ...results, [path]: result });
        const { body } = path.startsWith(collectionPath)
          ? await stack.api.post('/api/capabilities', capability)
          : await stack.api.post('/api/datasources/vectors/test');
        expect(body.detail ?? body.message).toContain('not from Qdrant');
      }
    }
  });

  it('stays deleted when an update that started before the deletion finishes after it', async () => {
    stubResults(results);
    await stack.api.requestOk('POST', '/api/capabilities', capability);
    const previousCallCount = stack.service.listCalls(`${collectionPath}/exists`).length;
    const releaseResponse = stack.service.deferResponses(`${collectionPath}/exists`);
    const change = stack.api.put('/api/capabilities/points', { description: 'Late.' });
    await stack.service.waitForCalls(`${collectionPath}/exists`, previousCallCount + 1);

    await stack.api.requestOk('DELETE', '/api/capabilities/points');
    releaseResponse({ body: { result: { exists: true } } });

    expect((await change).status).toBe(404);
    expect((await stack.api.get('/api/capabilities/points')).status).toBe(404);
  });
});
