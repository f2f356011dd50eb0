import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { type Proxy, startProxy } from '../support/proxy.ts';
import { buildCrashStep } from './steps.ts';

const RECOVERY_TIMEOUT_MS = 20_000;

const cluster = useCluster();

/** Starts a node with its own database, and a proxy in front of the server under test. */
async function startProxiedNode(target: 'database' | 'redis', usesRedis: boolean) {
  const databaseUrl = await cluster.postgres.createDatabase();
  const proxy = await startProxy(target === 'database' ? databaseUrl : cluster.redis.url);
  const redisUrl = target === 'redis' ? proxy.toProxyUrl(`${cluster.redis.url}/1`) : `${cluster.redis.url}/2`;
  const { api } = await cluster.addNode('all', {
    DATABASE_URL: target === 'database' ? proxy.toProxyUrl(databaseUrl) : databaseUrl,
    REDIS_URL: usesRedis ? redisUrl : undefined,
  });
  await api.addService('service', cluster.service.url);
  return { api, proxy };
}

const proxies: Proxy[] = [];
afterAll(() => Promise.all(proxies.map((proxy) => proxy.close())));

it.concurrent.each([
  { name: 'the state database', target: 'database', usesRedis: true, indicator: 'database' },
  { name: 'the state database that also stores the jobs', target: 'database', usesRedis: false, indicator: 'database' },
  { name: 'Redis', target: 'redis', usesRedis: true, indicator: 'queue' },
] as const)(
  'is not ready during a black hole on $name, and recovers within 20 s',
  async ({ target, usesRedis, indicator }) => {
    const { api, proxy } = await startProxiedNode(target, usesRedis);
    proxies.push(proxy);
    const stepId = `after-timer-${target}-${usesRedis}`;
    const steps = [
      { id: 'timer', operation: 'wait', durationMs: 3000 },
      buildCrashStep(stepId, { dependsOn: ['timer'] }),
    ];
    const sagaId = await api.submit({ steps });

    proxy.startBlackHole();
    const startTime = performance.now();

    await waitUntil(async () => {
      expect(await api.get('/health/ready')).toMatchObject({ status: 503, body: { error: { [indicator]: {} } } });
    });
    await waitUntil(() => expect(cluster.service.listCalls(`/${stepId}`)).toHaveLength(1));
    await waitUntil(async () => expect((await api.get('/health/ready')).status).toBe(200));
    expect(performance.now() - startTime).toBeLessThan(RECOVERY_TIMEOUT_MS);
    expect(await api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', gaps: [] });
    expect(await api.run({ steps: [buildCrashStep('left'), buildCrashStep('right')] })).toMatchObject({
      status: 'succeeded',
    });
  },
);
