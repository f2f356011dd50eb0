import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, buildSagaPath } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startCallLoad } from './call-load.ts';
import { buildCrashStep, buildArray } from './steps.ts';

const cluster = useCluster();
let api: Api;
beforeAll(async () => {
  [{ api }] = await Promise.all([cluster.addNode('api'), cluster.addNode('worker'), cluster.addNode('worker')]);
  await api.addService('service', cluster.service.url, { options: { concurrency: 20 } });
});
beforeEach(() => cluster.service.reset());

const getReadinessStatus = async () => (await api.get('/health/ready')).status;

/** Asserts that 40 steps run concurrently. One worker runs at most 20 steps of the source, so that requires both. */
async function expectBothWorkersActive() {
  const releaseResponse = cluster.service.deferResponses('/wide');
  const result = api.run({ steps: buildArray(300, (index) => buildCrashStep(`step${index}`, { actionUrl: '/wide' })) });
  await cluster.service.waitForCalls('/wide', 40);
  releaseResponse();
  expect((await result).status).toBe('succeeded');
}

it('finishes every saga when Redis is flushed under load, and both workers stay active', async () => {
  const load = startCallLoad([api], cluster.service);

  for (let flushCount = 0; flushCount < 3; flushCount++) {
    await load.waitForSuccesses(50);
    await cluster.redis.flush();
  }

  await load.waitForSuccesses(50);
  await load.expectEachSagaRanOnce(api);
  await expectBothWorkersActive();
});

it('accepts sagas while Redis is unavailable, finishes them after it restarts, and both workers stay active', async () => {
  const load = startCallLoad([api], cluster.service);
  await load.waitForSuccesses(50);

  await cluster.redis.stop();
  await waitUntil(async () => expect(await getReadinessStatus()).toBe(503));
  const outageSagaId = await api.submit({ steps: [buildCrashStep('during-outage')] });
  await sleep(1500);
  await cluster.redis.start();

  await load.waitForSuccesses(50);
  await load.expectEachSagaRanOnce(api);
  expect((await api.getSaga(outageSagaId)).status).toBe('succeeded');
  expect(load.failureCounts).toEqual({});
  expect(await getReadinessStatus()).toBe(200);
  await expectBothWorkersActive();
});

it.each([
  { scenario: 'is shut down', mode: 'fast', outageMs: 0 },
  { scenario: 'crashes and is unavailable for longer than a lease', mode: 'immediate', outageMs: 10_000 },
] as const)('responds 503 and opens no gap when the state database $scenario', async ({ mode, outageMs }) => {
  const [respondDuringOutage, respondAfterOutage] = [
    cluster.service.deferResponses('/during-outage'),
    cluster.service.deferResponses('/after-outage'),
  ];
  const results = Promise.all(
    ['during-outage', 'after-outage'].map((id) => api.run({ sagaId: `${id}-${mode}`, steps: [buildCrashStep(id)] })),
  );
  await Promise.all([cluster.service.waitForCalls('/during-outage'), cluster.service.waitForCalls('/after-outage')]);
  const load = startCallLoad([api], cluster.service);
  await load.waitForSuccesses(50);

  await cluster.postgres.stop(mode);
  respondDuringOutage();
  const responses = await Promise.all([
    api.post('/api/sagas', { steps: [buildCrashStep('rejected')] }),
    api.post(`${buildSagaPath(`after-outage-${mode}`)}/cancel`),
    api.post('/api/keys', { name: 'rejected', scopes: ['saga'] }),
    api.withKey('a-key-to-look-up').get('/api/sagas'),
    ...['/health/ready', '/api/sagas', '/api/gaps', buildSagaPath(`after-outage-${mode}`)].map((path) => api.get(path)),
  ]);
  expect(responses.map(({ status }) => status)).toEqual(responses.map(() => 503));
  expect((await api.get('/health/live')).status).toBe(200);
  await sleep(outageMs);
  await cluster.postgres.start();
  await load.waitForSuccesses(200);
  respondAfterOutage();

  expect(await results).toMatchObject(buildArray(2, () => ({ status: 'succeeded', steps: [{ attempts: 1 }] })));
  await load.expectEachSagaRanOnce(api);
  expect(cluster.service.listCalls('/rejected')).toEqual([]);
  await expectBothWorkersActive();
});
