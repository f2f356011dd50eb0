import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import type { Api } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { findFreePort } from '../support/free-port.ts';
import { runSql } from '../support/sql.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startCallLoad } from './call-load.ts';
import { waitForFinalStatuses } from './callers.ts';
import { buildCrashStep, buildArray } from './steps.ts';

const BACKLOG_SIZE = 1000;

const cluster = useCluster();
let api: Api;
beforeEach(async () => {
  await cluster.reset();
  ({ api } = await cluster.addProxiedNode());
  await api.addService('service', cluster.service.url);
});

async function submitBacklog(step: object) {
  await api.submit({ sagaId: 'oldest', steps: [step] });
  for (let batchIndex = 0; batchIndex < BACKLOG_SIZE / 100; batchIndex++)
    await Promise.all(buildArray(100, () => api.submit({ steps: [step] })));
}

/** Asserts that sagas on the healthy source succeed, including those whose jobs a Redis flush deleted. */
async function expectProgressAcrossFlush() {
  const load = startCallLoad([api], cluster.service);
  await load.waitForSuccesses(50);
  await cluster.redis.flush();
  await load.waitForSuccesses(50);
  await load.stop();
  for (const sagaId of load.acknowledgedStatuses.keys())
    expect((await api.waitUntilInactive(sagaId)).status).toBe('succeeded');

  // A new source has no active job that the saga could join.
  await api.addService('unused', cluster.service.url);
  const job = cluster.queueProxy.pauseRequest(/lost-job/);
  await api.submit({ sagaId: 'lost-job', steps: [buildCrashStep('lost', { dataSource: 'unused' })] });
  await job.waitUntilReached();
  await cluster.redis.flush();
  job.disconnect();
  expect((await api.waitUntilInactive('lost-job')).status).toBe('succeeded');
}

it('serves other sources while one hangs with a large backlog, also across a Redis flush', async () => {
  await api.addService('hanging', cluster.service.url, { options: { concurrency: 3 } });
  const releaseResponse = cluster.service.deferResponses('/hang');
  await submitBacklog(buildCrashStep('hang', { dataSource: 'hanging', timeoutMs: 120_000 }));

  await expectProgressAcrossFlush();
  expect(cluster.service.listCalls('/hang')).toHaveLength(3);

  releaseResponse();
  expect(new Set((await waitForFinalStatuses(api)).values())).toEqual(new Set(['succeeded']));
  expect(cluster.service.listCalls('/hang')).toHaveLength(1 + BACKLOG_SIZE);
});

it('serves other sources while a large backlog retries an unreachable source, also across a Redis flush', async () => {
  await api.addService('dead', `http://127.0.0.1:${await findFreePort()}`);
  await submitBacklog(buildCrashStep('unreachable', { dataSource: 'dead', retry: { attempts: 100, backoffMs: 500 } }));

  await expectProgressAcrossFlush();

  const oldestSaga = await api.getSaga('oldest');
  expect(oldestSaga.status).toBe('running');
  expect(oldestSaga.steps[0].attempts).toBeGreaterThan(1);
});

it('enqueues each step of a backlog only once more after a Redis flush', async () => {
  await api.addService('slow', cluster.service.url, { options: { concurrency: 2 } });
  const releaseResponse = cluster.service.deferResponses('/slow');
  await submitBacklog(buildCrashStep('slow', { dataSource: 'slow', timeoutMs: 120_000 }));
  await cluster.redis.flush();
  cluster.service.on('/slow', { delayMs: 25 });
  releaseResponse();

  const redis = new Redis(cluster.redis.url);
  const sagaIdsByJobId = new Map<string, string[]>();
  await waitUntil(async () => {
    for (const jobId of await redis.lrange('bull:source-slow:wait', 0, -1)) {
      const data = sagaIdsByJobId.has(jobId) ? null : await redis.hget(`bull:source-slow:${jobId}`, 'data');
      if (data)
        sagaIdsByJobId.set(
          jobId,
          JSON.parse(data).hints.map(({ saga }: { saga: string }) => saga),
        );
    }
    expect(cluster.service.listCalls('/slow').length).toBeGreaterThan(0.8 * BACKLOG_SIZE);
  }, 100_000).finally(() => redis.disconnect());

  // A step that a node has just taken from the queue can still be enqueued a second time.
  const sagaIds = [...sagaIdsByJobId.values()].flat();
  expect(sagaIds.length).toBeGreaterThan(BACKLOG_SIZE / 4);
  expect(sagaIds.length).toBeLessThan(1.3 * new Set(sagaIds).size);
  expect(new Set((await waitForFinalStatuses(api)).values())).toEqual(new Set(['succeeded']));
});

it('replaces a lost job promptly although an old job was in the queue when the sweeper looked', async () => {
  const redis = new Redis(cluster.redis.url);
  const queue = new Queue('source-service', { connection: redis });
  const readDueTime = async () => (await runSql(cluster.getDatabaseUrl(), 'SELECT due_at::text FROM kiwi_sagas'))[0];
  try {
    await queue.pause();
    await queue.add('stalled', { hints: [] }, { timestamp: Date.now() - 120_000 });
    await api.submit({ sagaId: 'lost-job', steps: [buildCrashStep('lost')] });
    await waitUntil(async () => expect(await queue.getWaitingCount()).toBe(2));
    const dueTime = await readDueTime();
    await waitUntil(async () => expect(await readDueTime()).not.toEqual(dueTime));

    await queue.drain();
    await queue.resume();
  } finally {
    redis.disconnect();
  }

  expect((await api.waitUntilInactive('lost-job')).status).toBe('succeeded');
});
