import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Redis } from 'ioredis';
import mysql from 'mysql2/promise';
import { createApiClient } from '../../support/api.ts';
import { startFakeQdrant } from '../../support/fake-qdrant.ts';
import { startMariaDb } from '../../support/mariadb-server.ts';
import { startMongo } from '../../support/mongo-server.ts';
import { startRedis } from '../../support/redis-server.ts';
import { startRestStore } from '../../support/rest-store.ts';
import { ALLOW_TESTS, type Environment } from './environment.ts';

const ITEMS_SQL = `CREATE TABLE items (id int PRIMARY KEY, amount int); INSERT INTO items VALUES (1, 10), (2, 20);
  CREATE VIEW copied_items AS SELECT * FROM items`;
const COLUMNS = ['id', 'amount'].map((name) => ({ name, type: 'int' }));

interface SourceFixture {
  readonly source: object;
  readonly capability?: object;
  /** The key and the changed field of the row that the steps update. */
  readonly expected?: object;
}

/** Each creates `items` with the rows 1 and 2, whose `amount` is 10 and 20. */
const SOURCE_FIXTURES: Record<string, (cleanups: AsyncDisposableStack, directory: string) => Promise<SourceFixture>> = {
  async mariadb(cleanups) {
    const server = cleanups.adopt(await startMariaDb(), (started) => started.destroy());
    const uri = await server.createDatabase();
    const client = await mysql.createConnection({ uri, multipleStatements: true });
    await client.query(ITEMS_SQL).finally(() => client.end());
    return { source: { type: 'Rdbms', connectionStringTemplate: uri } };
  },
  async sqlite(_cleanups, directory) {
    const database = new DatabaseSync(join(directory, 'items.db'));
    database.exec(ITEMS_SQL);
    database.close();
    return { source: { type: 'Rdbms', connectionStringTemplate: `Data Source=${join(directory, 'items.db')}` } };
  },
  async mongodb(cleanups) {
    const { db, url } = cleanups.adopt(await startMongo(), (started) => started.destroy()).createDatabase();
    await db.collection<any>('items').insertMany([1, 2].map((id) => ({ _id: id, id, amount: 10 * id })));
    return { source: { type: 'NoSql', connectionStringTemplate: url }, expected: { key: { _id: 1 } } };
  },
  async redis(cleanups) {
    const { url } = cleanups.adopt(await startRedis(), (started) => started.destroy());
    const client = new Redis(url);
    await client.multi().hset('items:1', 'amount', 10).hset('items:2', 'amount', 20).expire('items:2', 3600).exec();
    client.disconnect();
    return {
      source: { type: 'NoSql', connectionStringTemplate: url },
      expected: { key: { key: 'items:1' }, before: { amount: '10' }, after: { amount: '11' } },
    };
  },
  async qdrant(cleanups) {
    const { url } = cleanups.adopt(await startFakeQdrant(), (started) => started.close());
    const api = createApiClient(`${url}/collections/items`);
    await api.requestOk('PUT', '', { vectors: { size: 2, distance: 'Dot' } });
    const points = [1, 2].map((id) => ({ id, vector: [id, 0.5], payload: { amount: 10 * id } }));
    await api.requestOk('POST', '/points/batch', { operations: [{ upsert: { points } }] });
    return { source: { type: 'VectorDb', subType: 'Qdrant', connectionStringTemplate: url } };
  },
  async rest(cleanups) {
    const store = cleanups.adopt(await startRestStore(), (started) => started.close());
    store.tables.set(
      'items',
      [1, 2].map((id) => ({ id, amount: 10 * id })),
    );
    return {
      source: { type: 'Rest', connectionStringTemplate: store.url },
      capability: { columns: COLUMNS, identityColumn: 'id' },
    };
  },
};

export function defineDriverCases(environment: Environment) {
  it("fails if a service drops a row's unregistered field, which is not compared", async () => {
    const store = await startRestStore();
    try {
      store.setInterceptor((request, handleRequest) => {
        if (request.body) delete request.body.note;
        return handleRequest(request);
      });
      const { api } = environment.stack;
      await api.addService('lossy', store.url, ALLOW_TESTS);
      const capability = { dataSourceName: 'lossy', tableName: 'notes', columns: COLUMNS, identityColumn: 'id' };
      await api.requestOk('POST', '/api/capabilities', capability);
      const testDelete = (ignore: string[]) => {
        store.tables.set('notes', [{ id: 1, amount: 10, note: 'fragile' }]);
        const steps = [{ id: 'delete', operation: 'delete', table: 'notes', filter: { id: 1 } }];
        return environment.testSaga({ saga: { steps }, ignore });
      };

      expect((await testDelete([])).runs[1]).toMatchObject({
        passed: false,
        gaps: [{ stepId: 'delete', reason: 'not_restored' }],
        differences: [],
      });
      expect((await testDelete(['notes'])).passed).toBe(true);
    } finally {
      await store.close();
    }
  });

  it.each(Object.keys(SOURCE_FIXTURES))('compares the contents of %s', async (name) => {
    const { api } = environment.stack;
    const cleanups = new AsyncDisposableStack();
    try {
      const { source, capability, expected } = await SOURCE_FIXTURES[name]!(cleanups, environment.directory);
      const table = `${name}_items`;
      await api.requestOk('POST', '/api/datasources', { name, ...source, ...ALLOW_TESTS });
      await api.requestOk('POST', '/api/capabilities', {
        dataSourceName: name,
        tableName: table,
        sourceName: 'items',
        ...capability,
      });
      const update = {
        id: 'update',
        operation: 'update',
        table,
        setClauses: { amount: { $increment: 1 } },
        filter: { id: 1 },
      };
      const steps = [update, { id: 'delete', operation: 'delete', table, filter: { id: 2 }, dependsOn: ['update'] }];
      const faultySaga = { steps: [{ ...update, compensation: 'none' }] };

      expect(await environment.testSaga({ saga: { steps } })).toMatchObject({ passed: true, uncomparedStepIds: [] });
      expect((await environment.testSaga({ saga: faultySaga })).runs[1].differences).toMatchObject([
        { dataSource: name, table, key: { id: 1 }, before: { amount: 10 }, after: { amount: 11 }, ...expected },
      ]);
      expect(
        (await environment.testSaga({ saga: faultySaga, ignore: [`${table}.amount`] })).runs[1].differences,
      ).toEqual([]);
      expect((await environment.testSaga({ saga: faultySaga, ignore: [table] })).passed).toBe(true);
    } finally {
      await cleanups.disposeAsync();
    }
  });
}
