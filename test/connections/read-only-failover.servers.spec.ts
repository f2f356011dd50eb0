import { Redis } from 'ioredis';
import { redisDriver } from '../../libs/drivers/documents/redis/driver.ts';
import { useResources } from '../conformance/adapter.ts';
import { buildCrashStep } from '../crash/steps.ts';
import { APPLIED_OUTCOME, openTarget, createStepRunner } from '../drivers/postgres/target.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startProxy } from '../support/proxy.ts';
import { startRedis } from '../support/redis-server.ts';
import { runSql } from '../support/sql.ts';

const cluster = useCluster();
const closeAfterTest = useResources();

/**
 * Starts a Redis behind a proxy, with a function that makes it a replica of the cluster's Redis and keeps its
 * connections open.
 */
async function startOldPrimary() {
  const server = await startRedis();
  closeAfterTest({ close: () => server.destroy() });
  const proxy = closeAfterTest(await startProxy(server.url));
  async function demoteToReplica() {
    const client = new Redis(server.url);
    await client.replicaof('127.0.0.1', Number(new URL(cluster.redis.url).port)).finally(() => client.disconnect());
  }
  return { url: proxy.toProxyUrl(server.url), proxy, demote: demoteToReplica };
}

const setReadOnlyDefault = (url: string, value: string) =>
  runSql(
    cluster.postgres.getUrl(),
    `ALTER DATABASE ${url.split('/').at(-1)} SET default_transaction_read_only = ${value}`,
  );

it('is not ready while Redis or the state database is read-only, and reconnects to the primary', async () => {
  const oldPrimary = await startOldPrimary();
  const databaseUrl = cluster.storeProxy.toProxyUrl(cluster.getDatabaseUrl());
  const { api } = await cluster.addNode('all', { DATABASE_URL: databaseUrl, REDIS_URL: oldPrimary.url });
  await api.addService('service', cluster.service.url);
  const waitUntilDown = (indicator: string) =>
    waitUntil(async () => expect((await api.get('/health/ready')).body.error).toHaveProperty(indicator));
  const waitUntilReady = () => waitUntil(async () => expect((await api.get('/health/ready')).status).toBe(200));

  await oldPrimary.demote();
  const sagaId = await api.submit({ steps: [buildCrashStep('left'), buildCrashStep('right')] });
  await waitUntilDown('queue');
  oldPrimary.proxy.redirectTo(cluster.redis.url);
  expect(await api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded' });
  await waitUntilReady();

  // An open connection keeps its initial read-only default, just as it would stay connected to a demoted primary.
  await setReadOnlyDefault(databaseUrl, 'on');
  cluster.storeProxy.disconnectAll();
  await waitUntil(async () => expect((await api.get('/api/sagas')).status).toBe(200));
  await waitUntilDown('database');
  await setReadOnlyDefault(databaseUrl, 'off');
  await waitUntilReady();
  await waitUntil(async () => expect((await api.run({ steps: [buildCrashStep('later')] })).status).toBe('succeeded'));
});

it('replaces the connection of a PostgreSQL source that has become read-only', async () => {
  const url = await cluster.postgres.createDatabase();
  const source = closeAfterTest(
    await openTarget(url, 'CREATE TABLE t (n int)', {
      options: { receipts: false },
      defaults: { default_transaction_read_only: 'on' },
    }),
  );
  expect(await source.sql('INSERT INTO t VALUES (1)')).toMatchObject({ kind: 'not_applied' });

  await setReadOnlyDefault(url, 'off');

  expect(await source.sql('INSERT INTO t VALUES (1)')).toMatchObject(APPLIED_OUTCOME);
});

it('replaces the connection of a Redis source that has become a replica', async () => {
  const oldPrimary = await startOldPrimary();
  const config = { name: 'carts', connectionStringTemplate: oldPrimary.url, options: {} };
  const connector = closeAfterTest(await redisDriver.open(config, { concurrency: 1, maxUndoRows: 1 }));
  const columns = [
    { name: 'id', type: 'int' },
    { name: 'total', type: 'int' },
  ];
  const table = await connector.describeTable('cart:*', 'Table', { columns } as any);
  const insertRow = () => createStepRunner(connector).insert(table!, { id: 1, total: 2 });
  await oldPrimary.demote();
  oldPrimary.proxy.redirectTo(cluster.redis.url);

  expect(await insertRow()).toMatchObject({ kind: 'not_applied', message: expect.stringContaining('READONLY') });
  expect(await insertRow()).toMatchObject(APPLIED_OUTCOME);
});
