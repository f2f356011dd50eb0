import type { Api } from '../../support/api.ts';
import { useCluster } from '../../support/cluster.ts';
import { type Proxy, startProxy } from '../../support/proxy.ts';
import { runSql } from '../../support/sql.ts';

export const cluster = useCluster();
export let api: Api;
/** The source "archive" connects through it. */
export let archiveProxy: Proxy;

beforeAll(async () => {
  const settings = { KIWI_MAX_SAGA_OUTPUT_BYTES: '3000000' };
  api = (await cluster.addNode('api', settings)).api;
  await cluster.addNode('worker', settings);
  const [shopUrl, archiveUrl] = [await cluster.postgres.createDatabase(), await cluster.postgres.createDatabase()];
  await runSql(
    shopUrl,
    `CREATE TABLE rentals (id int PRIMARY KEY, film_id bigint);
    CREATE TABLE notes (id int PRIMARY KEY);
    CREATE VIEW inverses AS SELECT id, 10 / id AS inverse FROM generate_series(0, 5) id;
    CREATE FUNCTION add_one(n int) RETURNS TABLE (total int) STABLE LANGUAGE sql AS 'SELECT n + 1'`,
  );
  await runSql(
    archiveUrl,
    `CREATE TABLE films (id bigint PRIMARY KEY, title text, rate numeric(30, 20), added timestamptz);
    INSERT INTO films VALUES (9007199254740993, 'Alien', 2.12345678901234567891, '2024-05-01 10:00:00.123456Z');
    CREATE ROLE reader LOGIN PASSWORD 'reader-password';
    ALTER ROLE reader SET default_transaction_read_only = on;
    GRANT SELECT ON films TO reader`,
  );
  archiveProxy = await startProxy(archiveUrl);
  const readerUrl = Object.assign(new URL(archiveUrl), { username: 'reader', password: 'reader-password' }).href;
  await api.addDatabase('shop', shopUrl);
  await api.addDatabase('archive', archiveProxy.toProxyUrl(readerUrl));
  await api.addService('service', cluster.service.url);
  await api.requestOk('POST', '/api/capabilities', {
    dataSourceName: 'service',
    tableName: 'parcels',
    columns: [{ name: 'id', type: 'int' }],
  });
});
beforeEach(() => cluster.service.reset());
afterAll(() => archiveProxy.close());

export const buildQueryStep = (id: string, sql: string, fields: object = {}) => ({
  id,
  operation: 'query',
  sql,
  ...fields,
});

export async function createClientWithScopes(...scopes: string[]) {
  return api.withKey((await api.requestOk('POST', '/api/keys', { name: scopes.join('-'), scopes })).key);
}
