import { type Fabric, startFabric } from './fabric.ts';
import { startPostgres } from './postgres-server.ts';
import { startProxy } from './proxy.ts';
import { startRedis } from './redis-server.ts';
import { startService } from './service.ts';

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

type Role = 'all' | 'api' | 'worker';
type Settings = Record<string, string | undefined>;

/** Starts a cluster before the tests of the calling file, and destroys it after them. */
export function useCluster() {
  const cluster = {} as Cluster;
  beforeAll(async () => Object.assign(cluster, await startCluster()));
  afterAll(() => cluster.destroy());
  return cluster;
}

/**
 * Starts a production-like environment: PostgreSQL and Redis for any number of nodes, and an HTTP service for steps.
 */
export async function startCluster() {
  const [postgres, redis, service] = await Promise.all([startPostgres(), startRedis(), startService()]);
  const [storeProxy, queueProxy] = await Promise.all([startProxy(postgres.getUrl()), startProxy(redis.url)]);
  const nodes: Fabric[] = [];
  let databaseUrl = await postgres.createDatabase();

  async function addNode(role: Role = 'all', settings: Settings = {}) {
    const node = await startFabric({ DATABASE_URL: databaseUrl, REDIS_URL: redis.url, KIWI_ROLE: role, ...settings });
    nodes.push(node);
    return node;
  }

  const destroyNodes = () => Promise.all(nodes.splice(0).map((node) => node.destroy()));
  return {
    postgres,
    redis,
    service,
    storeProxy,
    queueProxy,
    nodes,
    addNode,
    getDatabaseUrl: () => databaseUrl,
    /** Starts a node that connects to PostgreSQL through `storeProxy`, and to Redis through `queueProxy`. */
    addProxiedNode: (role?: Role) =>
      addNode(role, { DATABASE_URL: storeProxy.toProxyUrl(databaseUrl), REDIS_URL: queueProxy.toProxyUrl(redis.url) }),
    /** Destroys all nodes, switches to a new database and flushes Redis. */
    async reset() {
      await destroyNodes();
      service.reset();
      for (const proxy of [storeProxy, queueProxy]) proxy.clearBreakpoints();
      [databaseUrl] = await Promise.all([postgres.createDatabase(), redis.flush()]);
    },
    async destroy() {
      await destroyNodes();
      await Promise.all([storeProxy.close(), queueProxy.close(), service.close(), redis.destroy(), postgres.destroy()]);
    },
  };
}
