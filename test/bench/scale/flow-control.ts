import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Cluster, startCluster } from '../../support/cluster.ts';
import { startPostgres } from '../../support/postgres-server.ts';
import { createSeededRandom } from '../../support/seeded-random.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { measureDurationMs, queryRows } from './trial.ts';

const NODE_COUNT = 3;

async function withCluster(measure: (cluster: Cluster) => Promise<string[]>): Promise<string[]> {
  const cluster = await startCluster();
  try {
    for (let index = 0; index < NODE_COUNT; index++) await cluster.addNode();
    return await measure(cluster);
  } finally {
    await cluster.destroy();
  }
}

/** Waits until no saga is active, and asserts that exactly `sagaCount` have succeeded. */
async function assertAllSucceed(cluster: Cluster, sagaCount: number): Promise<void> {
  const sql = 'SELECT status, count(*)::int FROM kiwi_sagas GROUP BY status';
  let counts;
  do {
    await sleep(250);
    counts = await queryRows(cluster.getDatabaseUrl(), sql);
  } while (counts.some(({ status }) => status === 'running' || status === 'compensating'));
  assert.deepEqual(counts, [{ status: 'succeeded', count: sagaCount }]);
}

/** Runs sagas that read, check and write, each under one or two of ten locks. */
export function measureContendedLocks() {
  const [sagaCount, lockCount] = [1000, 10];
  return withCluster(async (cluster) => {
    const { nodes, service } = cluster;
    const random = createSeededRandom(1);
    const buildStep = (id: string) =>
      buildCallStep(id, { actionBody: { $from: 'parameters.index' }, idempotent: true });
    const steps = chainSteps(buildStep('read'), { id: 'check', operation: 'compute', value: 1 }, buildStep('write'));
    const pickLock = () => `lock-${random.nextInt(lockCount)}`;
    const locksBySaga = Array.from({ length: sagaCount }, (_, index) =>
      index % 5 === 0 ? [pickLock(), pickLock()] : [pickLock()],
    );
    await nodes[0]!.api.addService('service', service.url);
    await nodes[0]!.api.requestOk('PUT', '/api/datasources/service', { isActive: false });
    for (const [index, locks] of locksBySaga.entries())
      await nodes[index % NODE_COUNT]!.api.submit({ locks, parameters: { index }, steps });

    const durationMs = await measureDurationMs(async () => {
      await nodes[0]!.api.requestOk('PUT', '/api/datasources/service', { isActive: true });
      for (const [index, node] of nodes.entries()) {
        await waitUntil(() => assert(service.calls.length > 400 * (index + 1)), 60_000);
        await node.stop('SIGKILL');
        await cluster.redis.flush();
        await node.start();
      }
      await assertAllSucceed(cluster, sagaCount);
    });

    for (const lock of new Set(locksBySaga.flat())) {
      const indexes = service.calls
        .map(({ body }) => Number(body))
        .filter((index) => locksBySaga[index]!.includes(lock));
      assert.deepEqual(
        indexes,
        indexes.toSorted((a, b) => a - b),
        `The calls under ${lock} overlap or are out of order.`,
      );
    }
    return [
      `${sagaCount} sagas under ${lockCount} locks ran in order in ${(durationMs / 1000).toFixed(1)} s, through ${NODE_COUNT} kills and Redis flushes`,
    ];
  });
}

/** Runs sagas against a service that rejects the 21st request in any second. */
export function measureRateLimit() {
  const [sagaCount, limit, intervalMs] = [200, 20, 1000];
  return withCluster(async (cluster) => {
    const { nodes, service } = cluster;
    const acceptedTimes: number[] = [];
    service.on('/call', ({ receivedAt }) => {
      if (receivedAt - (acceptedTimes.at(-limit) ?? -Infinity) < intervalMs) return { status: 429 };
      acceptedTimes.push(receivedAt);
      return {};
    });
    await nodes[0]!.api.addService('service', service.url, { options: { rateLimit: { limit, intervalMs } } });
    const startedAt = Date.now();
    await Promise.all(
      Array.from({ length: sagaCount }, (_, index) =>
        nodes[index % NODE_COUNT]!.api.submit({ steps: [buildCallStep('call')] }),
      ),
    );
    await assertAllSucceed(cluster, sagaCount);
    const minimumMs = (sagaCount / limit - 1) * intervalMs;
    return [
      `${sagaCount} sagas at ${limit} a second: the last request came ${acceptedTimes.at(-1)! - startedAt} ms after the first submission (at least ${minimumMs}), and ${service.calls.length - sagaCount} were rejected`,
    ];
  });
}

/** Pauses a database for a minute under load, and restarts it meanwhile. */
export function measurePause() {
  const [pauseMs, submissionIntervalMs] = [60_000, 20];
  return withCluster(async (cluster) => {
    const { api } = cluster.nodes[0]!;
    const shop = await startPostgres();
    try {
      await queryRows(shop.getUrl(), 'CREATE TABLE orders (id serial PRIMARY KEY, total int)');
      await api.addDatabase('shop', shop.getUrl());
      const steps = chainSteps(
        ...['first', 'second'].map((id) => ({ id, operation: 'insert', table: 'orders', payload: { total: 1 } })),
      );
      const load = new AbortController();
      let sagaCount = 0;
      const submitting = (async () => {
        for (; !load.signal.aborted; await sleep(submissionIntervalMs))
          await cluster.nodes[sagaCount++ % NODE_COUNT]!.api.submit({ steps });
      })();
      await sleep(2000);
      await api.requestOk('PUT', '/api/datasources/shop', { isActive: false });
      await sleep(pauseMs / 3);
      await shop.stop();
      await sleep(pauseMs / 3);
      await shop.start();
      await sleep(pauseMs / 3);
      load.abort();
      await submitting;
      const durationMs = await measureDurationMs(async () => {
        await api.requestOk('PUT', '/api/datasources/shop', { isActive: true });
        await assertAllSucceed(cluster, sagaCount);
      });
      assert.deepEqual(await queryRows(shop.getUrl(), 'SELECT count(*)::int FROM orders'), [{ count: 2 * sagaCount }]);
      return [
        `all ${sagaCount} sagas succeeded, ${(durationMs / 1000).toFixed(1)} s after a pause of ${pauseMs / 1000} s with a restart`,
      ];
    } finally {
      await shop.destroy();
    }
  });
}
