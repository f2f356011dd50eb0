import pg from 'pg';
import { createShiftedClock } from '../../flow/shifted-clock.ts';
import { startCluster } from '../../support/cluster.ts';
import { startProxy } from '../../support/proxy.ts';
import { startPostgresBank } from '../postgres-bank.ts';
import { ACCOUNT_COUNT, BANK_NAMES, OPENING_BALANCE } from './transfers.ts';

export type ChaosEnvironment = Awaited<ReturnType<typeof startChaosEnvironment>>;

const ROLES = ['all', 'all', 'worker'] as const;
/**
 * The service shares its event loop with the callers and the proxies, and Node accepts one connection per iteration of
 * that loop. At the default of 1,000, a payment can time out in the accept queue after an outage.
 */
const SERVICE_CONCURRENCY = 100;

/**
 * Starts three nodes, two banks and a service. Every connection passes through a proxy, and each node has its own
 * clock.
 */
export async function startChaosEnvironment() {
  await using resources = new AsyncDisposableStack();
  const openProxy = async (url: string) => resources.adopt(await startProxy(url), (proxy) => proxy.close());
  const [cluster, ...banks] = await Promise.all([startCluster(), ...BANK_NAMES.map(startPostgresBank)]);
  for (const server of [cluster, ...banks]) resources.defer(() => server.destroy());

  const nodes = [];
  for (const [index, role] of ROLES.entries()) {
    // Each node connects under its own database role, which `kiwi_nodes` records for the audit of gaps.
    const name = `node_${index}`;
    await runQuery(cluster.getDatabaseUrl(), `CREATE ROLE ${name} SUPERUSER LOGIN PASSWORD '${name}'`);
    const databaseUrl = Object.assign(new URL(cluster.getDatabaseUrl()), { username: name, password: name }).href;
    const storeProxy = await openProxy(databaseUrl);
    const clock = resources.adopt(createShiftedClock(), ({ remove }) => remove());
    const server = await cluster.addNode(role, {
      ...clock.settings,
      KIWI_LOG_LEVEL: 'warn',
      DATABASE_URL: storeProxy.toProxyUrl(databaseUrl),
      REDIS_URL: cluster.queueProxy.toProxyUrl(cluster.redis.url),
    });
    await runQuery(databaseUrl, 'ALTER TABLE kiwi_nodes ADD IF NOT EXISTS node_name text DEFAULT current_user');
    nodes.push({ name, role, server, storeProxy, clock });
  }

  const apis = nodes.filter(({ role }) => role !== 'worker').map(({ server }) => server.api);
  const serviceProxy = await openProxy(cluster.service.url);
  const serviceUrl = serviceProxy.toProxyUrl(cluster.service.url);
  // Otherwise a frozen node could send a payment on a connection that the service has closed as idle.
  cluster.service.server.keepAliveTimeout = 0;
  await apis[0]!.addService('service', serviceUrl, { options: { idempotent: true, concurrency: SERVICE_CONCURRENCY } });
  await apis[0]!.addService('payments', serviceUrl, { options: { concurrency: SERVICE_CONCURRENCY } });
  const bankProxies = await Promise.all(banks.map(({ url }) => openProxy(url)));
  for (const [index, bank] of banks.entries()) {
    await bank.resetAccounts(ACCOUNT_COUNT, OPENING_BALANCE);
    // LIKE does not copy the trigger.
    await runQuery(bank.url, 'CREATE TABLE plain_ledger (LIKE ledger INCLUDING ALL)');
    const name = BANK_NAMES[index]!;
    await apis[0]!.addDatabase(name, bankProxies[index]!.toProxyUrl(bank.url), { prefix: `${name}_` });
  }
  const ownedResources = resources.move();
  const dispose = () => ownedResources.disposeAsync();
  return { cluster, nodes, apis, banks, bankProxies, serviceProxy, [Symbol.asyncDispose]: dispose };
}

export async function runQuery(url: string, sql: string, values?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(sql, values).finally(() => client.end())).rows;
}
