import { startFabric } from '../support/fabric.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { startService } from '../support/service.ts';
import { buildCallStep } from '../support/steps.ts';
import pg from 'pg';

const [postgres, service] = await Promise.all([startPostgres(), startService()]);
const fabric = await startFabric({ DATABASE_URL: postgres.getUrl() });
const { api } = fabric;
afterAll(async () => {
  await fabric.destroy();
  await Promise.all([postgres.destroy(), service.close()]);
});

async function runSql(url: string, sql: string) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(sql).finally(() => client.end());
}

async function addSource(name: string, schema: string) {
  const url = await postgres.createDatabase();
  await runSql(url, schema);
  await api.requestOk('POST', '/api/datasources', { name, type: 'Rdbms', connectionStringTemplate: url });
  return url;
}

const discoverTables = async (source: string, body: object) =>
  (await api.requestOk('POST', `/api/datasources/${source}/discover`, body)).tables;
const queryRows = async (sql: string) => (await api.requestOk('POST', '/api/query', { sql })).rows;
const listColumns = async (table: string) =>
  (await api.requestOk('GET', `/api/capabilities/${table}`)).columns.map(({ name, type }) => `${name} ${type}`);

const factoryByKind = {
  source: (name: string) => api.post('/api/datasources', { name, type: 'Rest', connectionStringTemplate: service.url }),
  capability: (tableName: string) =>
    api.post('/api/capabilities', { dataSourceName: 'shop', sourceName: 'customers', tableName }),
  'virtual table': (name: string) => api.post('/api/virtual-tables', { name, sql: 'SELECT 1 AS one' }),
  definition: (name: string) =>
    api.put(`/api/saga-definitions/${encodeURIComponent(name)}`, { steps: [buildCallStep('only')] }),
  storage: (id: string) => api.post('/api/storages', { id, location: fabric.dataDir, areas: [] }),
};

beforeAll(async () => {
  await api.addService('service', service.url);
  await addSource('shop', "CREATE TABLE customers (origin text); INSERT INTO customers VALUES ('shop')");
  await discoverTables('shop', { register: true });
});

describe.each(Object.entries(factoryByKind))('the name of a %s', (kind, createEntry) => {
  it('is unique without regard to case, also among concurrent requests', async () => {
    const name = `Über_${kind.replace(' ', '_')}`;

    const responses = await Promise.all([name, name.toLowerCase(), name.toUpperCase()].map(createEntry));

    expect(responses.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([201, 409, 409]);
  });

  // A definition's name is a path segment, so no client can send "..".
  it.each(['shop ', ' ', ...(kind === 'definition' ? [] : ['..'])])('cannot be %j', async (name) => {
    expect((await createEntry(name)).body).toMatchObject({ status: 422, code: 'INVALID_FIELD' });
  });
});

it.each([
  ['sagaId', { sagaId: '..' }, {}],
  ['Idempotency-Key', {}, { 'idempotency-key': '.' }],
  ['signal', { steps: [{ id: 'approval', operation: 'wait', signal: '..' }] }, {}],
])('rejects a dot segment as a %s', async (_field, fields, headers) => {
  expect((await api.post('/api/sagas', { steps: [buildCallStep('only')], ...fields }, headers)).status).toBe(422);
});

it('rejects a discovered table whose name differs from a registered name only in case', async () => {
  await addSource('crm', 'CREATE TABLE "Customers" (origin text)');

  expect((await api.post('/api/datasources/crm/discover', { register: true })).body).toMatchObject({
    code: 'NAME_TAKEN',
  });
  expect(await queryRows('SELECT origin FROM Customers')).toEqual([{ origin: 'shop' }]);
});

it('gives discovered tables distinct, valid names that are stable across discoveries', async () => {
  await addSource(
    'collisions',
    'CREATE TABLE "Items" (a int); CREATE TABLE "ITEMS" (a int); CREATE TABLE items (a int); CREATE TABLE "tags " (a int)',
  );

  const tables = await discoverTables('collisions', { register: true });

  expect(tables.map(({ tableName }) => tableName.toLowerCase()).toSorted()).toEqual([
    'items',
    'public_items',
    'public_items_2',
    'tags',
  ]);
  expect(tables).toContainEqual(expect.objectContaining({ tableName: 'items', sourceName: 'public.items' }));
  expect(await discoverTables('collisions', { register: true })).toEqual(tables);
});

it('reads, updates and rediscovers entries whose stored names are invalid for new entries', async () => {
  await addSource(
    'legacy',
    `CREATE TABLE pets AS SELECT 'lower' AS name; CREATE TABLE "Pets" AS SELECT 'upper' AS name`,
  );
  await discoverTables('legacy', { register: true });
  await Promise.all([factoryByKind.capability('padded'), factoryByKind.source('padded')]);
  await runSql(
    postgres.getUrl(),
    `UPDATE kiwi_capabilities SET table_name = 'Pets' WHERE table_name = 'public_Pets';
     UPDATE kiwi_capabilities SET table_name = 'padded ' WHERE table_name = 'padded';
     UPDATE kiwi_data_sources SET name = 'padded ' WHERE name = 'padded';
     UPDATE kiwi_catalog_version SET version = version + 1`,
  );

  const tables = await discoverTables('legacy', { register: true });

  expect(tables.map(({ tableName }) => tableName).toSorted()).toEqual(['Pets', 'pets']);
  expect(await queryRows('SELECT a.name AS a, b.name AS b FROM pets a, Pets b')).toEqual([{ a: 'lower', b: 'upper' }]);
  for (const path of ['/api/capabilities/padded%20', '/api/datasources/padded%20']) {
    expect((await api.put(path, await api.requestOk('GET', path))).status).toBe(200);
  }
});

it.each([{}, { compensation: 'none' }])(
  'saves a definition whose call has headers and no compensation: %j',
  async (fields) => {
    const path = '/api/saga-definitions/notify';
    const step = { id: 'notify', operation: 'restcall', dataSource: 'service', actionUrl: '/notify', ...fields };
    await api.requestOk('PUT', path, { steps: [{ ...step, actionHeaders: { 'X-Shop': '7' } }] });
    await api.requestOk('PUT', path, { ...(await api.requestOk('GET', path)), description: 'Sent back masked.' });

    expect(await api.run({ definition: 'notify' })).toMatchObject({ status: 'succeeded' });
    expect(service.listCalls('/notify').at(-1)!.headers['x-shop']).toBe('7');
  },
);

describe('a changed credential', () => {
  const bearer = { options: { auth: { type: 'bearer', token: 'old' } } };
  const oauth = { options: { auth: { type: 'oauth2', tokenUrl: service.url, clientId: 'old', clientSecret: 'old' } } };
  const database = {
    type: 'Rdbms',
    subType: 'PostgreSQL',
    connectionStringTemplate: 'Host=127.0.0.1',
    password: 'old',
  };

  it.each([
    ['a password overridden by a token', bearer, { password: 'new' }, '/password'],
    ['a username overridden by a clientId', oauth, { username: 'new' }, '/username'],
    ['a SOAP password overridden by a token', { ...bearer, type: 'Soap' }, { password: 'new' }, '/password'],
    [
      'a header overridden by a password',
      { password: 'old' },
      { options: { headers: { Authorization: 'new' } } },
      '/options/headers/Authorization',
    ],
    [
      'a URL overridden by a password',
      database,
      { connectionStringTemplate: 'postgres://a:new@127.0.0.1' },
      '/connectionStringTemplate',
    ],
    [
      'a setting overridden by a password',
      database,
      { connectionStringTemplate: 'Host=127.0.0.1;Password=new' },
      '/connectionStringTemplate',
    ],
    [
      'a mask with no stored value',
      bearer,
      { options: { headers: { 'X-Key': '********' } } },
      '/options/headers/X-Key',
    ],
  ])('is rejected if it would not be used: %s', async (name, fields, change, pointer) => {
    await api.addService(name, service.url, fields);

    expect((await api.put(`/api/datasources/${name}`, change)).body).toMatchObject({
      status: 422,
      errors: [{ pointer }],
    });
  });

  it('takes effect when the field that overrides it is removed', async () => {
    await api.addService('rotated', service.url, bearer);

    await api.requestOk('PUT', '/api/datasources/rotated', { password: 'new', options: { auth: { type: 'bearer' } } });
    await api.requestOk('POST', '/api/datasources/rotated/test');

    expect(service.calls.at(-1)!.headers.authorization).toBe('Bearer new');
  });
});

it.each(['refresh', 'register'])(
  'refreshes columns on discovery with %s, and adds none to a declared column list',
  async (flag) => {
    const url = await addSource(flag, 'CREATE TABLE stock (id int PRIMARY KEY, dropped text, hidden text, code int)');
    const [fullTable, narrowTable] = [`${flag}_stock`, `${flag}_narrow`];
    await discoverTables(flag, { register: true, prefix: `${flag}_` });
    await api.requestOk('PUT', `/api/capabilities/${fullTable}`, { description: 'Kept.' });
    const columns = [
      { name: 'id', type: 'long' },
      { name: 'dropped', type: 'string' },
    ];
    await api.requestOk('POST', '/api/capabilities', {
      dataSourceName: flag,
      tableName: narrowTable,
      sourceName: 'stock',
      columns,
    });
    await runSql(
      url,
      'ALTER TABLE stock DROP dropped, ADD added text, ALTER code TYPE text; CREATE TABLE later (id int)',
    );

    const { body: problem } = await api.post('/api/query', { sql: `SELECT * FROM ${fullTable}` });
    const tables = await discoverTables(flag, { [flag]: true, prefix: `${flag}_` });

    expect(problem.hint).toContain(`POST /api/datasources/${flag}/discover with {"refresh": true}`);
    expect(tables).toContainEqual(expect.objectContaining({ tableName: fullTable, description: 'Kept.' }));
    expect(await listColumns(fullTable)).toEqual(['id int', 'hidden string', 'code string', 'added string']);
    expect(await listColumns(narrowTable)).toEqual(['id long']);
    expect(await queryRows(`SELECT * FROM ${fullTable}`)).toEqual([]);
    expect((await api.get(`/api/capabilities/${flag}_later`)).status).toBe(flag === 'register' ? 200 : 404);
  },
);

it('lets a key with only the "files" scope list, refresh and delete the table of an upload, but read no other source', async () => {
  const analyst = api.withKey((await api.requestOk('POST', '/api/keys', { name: 'analyst', scopes: ['files'] })).key);
  const uploadCsv = (text: string) =>
    analyst.requestOk('POST', '/api/files', { fileName: 'sales.csv', contentBase64: btoa(text) });
  const [first, second] = [await uploadCsv('code,old\nA1,1\n'), await uploadCsv('code,new\n7,1\n')];
  await analyst.requestOk('POST', '/api/datasources', { name: 'sales', connectionStringTemplate: first.relativePath });
  await analyst.requestOk('POST', '/api/capabilities', { dataSourceName: 'sales', tableName: 'sales' });
  await analyst.requestOk('PUT', '/api/datasources/sales', { connectionStringTemplate: second.relativePath });
  await analyst.requestOk('POST', '/api/datasources/sales/discover', { refresh: true });

  expect(await queryRows('SELECT * FROM sales')).toEqual([{ code: '7', new: 1 }]);
  expect((await analyst.requestOk('GET', '/api/datasources')).dataSources).toMatchObject([{ name: 'sales' }]);
  expect((await analyst.requestOk('GET', '/api/capabilities')).capabilities).toMatchObject([{ tableName: 'sales' }]);
  for (const path of ['/api/datasources/shop', '/api/capabilities/customers'])
    expect((await analyst.get(path)).status).toBe(403);
  for (const path of ['capabilities/sales', 'datasources/sales', `files/${second.fileId}`]) {
    expect((await analyst.delete(`/api/${path}`)).status).toBe(200);
  }
});
