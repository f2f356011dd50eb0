import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Redis } from 'ioredis';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { startMariaDb } from '../../support/mariadb-server.ts';
import { startMongo } from '../../support/mongo-server.ts';
import { startPostgres } from '../../support/postgres-server.ts';
import { findProgram } from '../../support/programs.ts';
import { startRabbitMq } from '../../support/rabbitmq-server.ts';
import { startRestStore } from '../../support/rest-store.ts';
import { ACCESS_KEY, BUCKET, SECRET, startS3 } from '../../support/s3-server.ts';
import { buildElement, buildWsdl } from '../../support/soap.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { clickButton, clickDialogButton, expectStatus, expectText, openView, page, redis, stack } from './fixture.ts';

const TABLE_SQL = "CREATE TABLE items (id integer PRIMARY KEY, name text); INSERT INTO items VALUES (1, 'Zoë')";

/** Fills the form of a new source with the values of `fields`, by label, and expects its connection test to pass. */
export async function addSource(name: string, kind: string, fields: Record<string, string>) {
  await openView('/sources?form=add');
  await page.getByLabel('Type').first().selectOption(kind);
  for (const [label, value] of Object.entries({ Name: name, ...fields }))
    await page.getByRole('dialog').getByLabel(label, { exact: true }).fill(value);
  await clickDialogButton('Save and test');
  await expectText('The test passed.');
}

/** The forms of PostgreSQL and BullMQ are tested with the empty server and with queues. */
export function defineSourceFormTests() {
  const destroyServer = (server: { destroy: () => Promise<void> }) => server.destroy();
  const toCredentialFields = (serverUrl: string) => {
    const url = new URL(serverUrl);
    const credentials = { 'User name': url.username, 'Password or token': url.password };
    return { 'Connection string': Object.assign(url, { username: '', password: '' }).href, ...credentials };
  };
  const discoverTable = async (prefix: string) => {
    await clickButton('Discover tables');
    await page.getByLabel('Prefix').fill(prefix);
    await clickDialogButton('Register 1 table');
    await page.getByRole('link', { name: prefix }).waitFor();
  };
  const expectRows = async (table: string) =>
    expect((await stack.api.requestOk('POST', '/api/query', { sql: `SELECT name FROM ${table}` })).rows).toEqual([
      { name: 'Zoë' },
    ]);
  const addDiscoveredSource = async (name: string, kind: string, fields: Record<string, string>) => {
    await addSource(name, kind, fields);
    await discoverTable(`${name}_`);
    await expectRows(`${name}_items`);
  };
  const deleteSource = (name: string) => stack.api.requestOk('DELETE', `/api/datasources/${name}?cascade=true`);
  let cleanups: AsyncDisposableStack;

  beforeEach(() => void (cleanups = new AsyncDisposableStack()));
  afterEach(async () => {
    await deleteSource('added').finally(() => cleanups.disposeAsync());
  });

  it('adds a MariaDB database', async () => {
    const url = await cleanups.adopt(await startMariaDb(), destroyServer).createDatabase();
    const client = await mysql.createConnection({ uri: url, multipleStatements: true });
    await client.query(`ALTER DATABASE CHARACTER SET utf8mb4; ${TABLE_SQL}`).finally(() => client.end());

    await addDiscoveredSource('added', 'MySQL or MariaDB', toCredentialFields(url));
  });

  it('adds a SQLite file', async () => {
    const directory = mkdtempDisposableSync(join(tmpdir(), 'kiwi-sqlite-'));
    cleanups.defer(() => directory.remove());
    const path = join(directory.path, 'shop.db');
    const database = new DatabaseSync(path);
    database.exec(TABLE_SQL);
    database.close();

    await addDiscoveredSource('added', 'SQLite', { 'Connection string': `Data Source=${path}` });
  });

  it('adds a MongoDB database', async () => {
    const { db, url } = cleanups.adopt(await startMongo({ isStandalone: true }), destroyServer).createDatabase();
    await db.collection('items').insertOne({ name: 'Zoë' });

    await addDiscoveredSource('added', 'MongoDB', { 'Connection string': url });
  });

  it('adds a Redis database, and forces an undo in it only over the value that was shown', async () => {
    const client = cleanups.adopt(new Redis(`${redis.url}/1`), (connection) => connection.disconnect());
    await client.hset('items:1', { name: 'Zoë' });
    await addDiscoveredSource('added', 'Redis', { 'Connection string': `${redis.url}/1` });
    stack.service.on('/publish', () => client.hset('items:1', { name: 'Shown' }).then(() => ({ status: 409 })));
    const rename = {
      id: 'rename',
      operation: 'update',
      table: 'added_items',
      setClauses: { name: 'Ada' },
      filter: { name: 'Zoë' },
    };
    await openView(`/sagas/${(await stack.api.run({ steps: chainSteps(rename, buildCallStep('publish')) })).sagaId}`);
    await clickButton('Force undo');
    await client.hset('items:1', { name: 'Later' });

    await clickDialogButton('Force undo');

    await expectText('the rows have changed since they were shown', 'dialog');
    expect(await client.hget('items:1', 'name')).toBe('Later');
    await clickDialogButton('Go back');
    await expectText('"Later"', '.comparison');
    await clickButton('Force undo');
    await clickDialogButton('Force undo');
    await expectStatus('Compensated');
    await expectRows('added_items');
  });

  it('adds a pgvector database', async () => {
    const binDirectory = dirname(findProgram('pgvector', 'initdb'));
    const server = await startPostgres({}, binDirectory === '.' ? undefined : binDirectory);
    const url = cleanups.adopt(server, destroyServer).getUrl();
    const client = new pg.Client(url);
    await client.connect();
    await client
      .query(`CREATE EXTENSION vector; ${TABLE_SQL}; ALTER TABLE items ADD embedding vector(2) DEFAULT '[1,0]'`)
      .finally(() => client.end());

    await addDiscoveredSource('added', 'pgvector', toCredentialFields(url));
  });

  it('adds an S3 bucket', async () => {
    const s3 = cleanups.adopt(await startS3(), destroyServer);
    await s3.put({ 'exports/items.csv': 'id,name\n1,Zoë\n' });

    await addDiscoveredSource('added', 'S3', {
      'Connection string': `s3://${BUCKET}/exports?endpoint=${s3.endpoint}`,
      'Access key ID': ACCESS_KEY,
      'Secret access key': SECRET,
    });
  });

  it('adds a RabbitMQ broker', async () => {
    const { url } = cleanups.adopt(await startRabbitMq(), destroyServer);

    await addSource('added', 'RabbitMQ', toCredentialFields(url));

    expect((await stack.api.requestOk('GET', '/api/datasources/added')).subType).toBe('RabbitMQ');
  });

  it('adds a REST service with a rate limit and a table, and removes the limit', async () => {
    const getOptions = async () => (await stack.api.requestOk('GET', '/api/datasources/added')).options;
    const store = cleanups.adopt(await startRestStore(), (server) => server.close());
    store.tables.set('items', [{ id: 1, name: 'Zoë' }]);
    await addSource('added', 'REST', { 'Connection string': store.url, 'Rate limit': '20' });
    await expectText('20 requests in 1');
    expect(await getOptions()).toEqual({ rateLimit: { limit: 20, intervalMs: 1000 } });

    await clickButton('Add a capability');
    await page.getByLabel('Name', { exact: true }).fill('items');
    await page.getByRole('textbox', { name: 'Columns', exact: true }).fill('id long, name string');
    await clickDialogButton('Save');
    await page.getByRole('link', { name: 'items' }).waitFor();
    await expectRows('items');

    await clickButton('Edit');
    await page.getByLabel('Rate limit', { exact: true }).clear();
    await page.getByLabel('Saga tests may write to it').check();
    await clickDialogButton('Save and test');
    // A string would also match the checkbox's label, before the form is saved.
    await expectText(/May write to it/);
    expect(await getOptions()).toEqual({ allowTests: true });
  });

  it('adds a SOAP service', async () => {
    const schema = buildElement('Reserve', { sku: 'xs:string' }) + buildElement('ReserveResponse', { id: 'xs:int' });
    const address = `${stack.service.url}/erp`;
    stack.service.on('/erp.wsdl', { body: buildWsdl({ schema, operations: { Reserve: undefined }, address }) });

    await addSource('added', 'SOAP', { 'Connection string': `${address}.wsdl` });

    expect(stack.service.listCalls('/erp.wsdl')).not.toEqual([]);
  });
}
