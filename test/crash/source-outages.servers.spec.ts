import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import { Redis } from 'ioredis';
import { CLI_SCRIPT, getProcessOutput } from '../client/kiwi.ts';
import { type Api, getGapReasons } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { ADMIN_KEY } from '../support/fabric.ts';
import { startProxy } from '../support/proxy.ts';
import { runSql } from '../support/sql.ts';
import { startService } from '../support/service.ts';
import { chainSteps } from '../support/steps.ts';
import { startBankOutage } from './bank-outage.ts';
import { waitForFinalStatuses } from './callers.ts';
import { buildCrashStep, getIdempotencyKeys, buildRejectedCrashStep, buildArray } from './steps.ts';

const cluster = useCluster();
let api: Api;
beforeAll(async () => {
  ({ api } = await cluster.addNode());
  await api.addService('service', cluster.service.url, { options: { concurrency: 300 } });
});
beforeEach(() => cluster.service.reset());

const findStep = (result: any, id: string) => result.steps.find((step: any) => step.id === id);

it('compensates 300 sagas after an outage of their database, and sends only probes during it', async () => {
  await using resources = new AsyncDisposableStack();
  const { bank, sagaIds, restoreNetwork } = await startBankOutage(api, cluster.service, 300, resources);
  const outageStartedAt = Date.now();
  await waitUntil(async () => {
    const { text } = await api.get('/metrics');
    expect(text).toContain('kiwi_retrying_sagas{source="bank"} 300');
    expect(Number(/^kiwi_retry_age_seconds\{source="bank"\} (.+)/m.exec(text)![1])).toBeGreaterThan(4);
  }, 40_000);

  const undos = await Promise.all(sagaIds.map(async (id) => findStep(await api.getSaga(id), 'reserve:compensation')));
  const probeCount = undos.reduce((sum, { attempts }) => sum + attempts - 1, 0);
  expect(probeCount).toBeGreaterThan(0);
  expect(probeCount).toBeLessThanOrEqual((Date.now() - outageStartedAt) / 1000 + 1);
  const pendingUndo = undos.find(({ status }) => status === 'pending');
  expect(pendingUndo.errorMessage).toContain('Cannot connect to the database');
  expect(Date.parse(pendingUndo.nextAttemptAt)).toBeGreaterThan(Date.now());

  await restoreNetwork();
  const statuses = await waitForFinalStatuses(api);
  expect(sagaIds.map((id) => statuses.get(id))).toEqual(buildArray(300, () => 'compensated'));
  expect(await bank.getBalances()).toEqual(buildArray(10, () => 100));
  expect((await api.get('/metrics')).text).not.toContain('kiwi_retrying_sagas{');
});

it.each([
  {
    name: 'a step after the pivot',
    steps: chainSteps(buildCrashStep('pivot', { pivot: true }), buildCrashStep('after')),
    path: '/after',
    status: 429,
  },
  {
    name: 'an idempotent call in doubt',
    steps: [buildCrashStep('doubt', { idempotent: true })],
    path: '/doubt',
    status: 502,
  },
])('retries $name past its 3 attempts while the error is transient', async ({ steps, path, status }) => {
  cluster.service.on(path, ...buildArray(3, () => ({ status })), {});

  const result = await api.run({ steps });

  expect(result).toMatchObject({ status: 'succeeded', gaps: [] });
  expect(cluster.service.listCalls(path)).toHaveLength(4);
  expect(getIdempotencyKeys(cluster.service.listCalls(path)).size).toBe(1);
});

it('limits the attempts of an undo to an explicit compensationRetry', async () => {
  cluster.service.on('/charge/undo', { status: 503 });

  const result = await api.run({
    steps: [
      buildCrashStep('charge', { compensationRetry: { attempts: 2, backoffMs: 5 } }),
      buildRejectedCrashStep(['charge']),
    ],
  });

  expect(getGapReasons(result)).toEqual({ charge: 'compensation_failed' });
  expect(findStep(result, 'charge:compensation')).toMatchObject({ attempts: 2 });
});

it('counts a rejected database password against the attempts of an undo', async () => {
  const adminUrl = await cluster.postgres.createDatabase();
  const runAdminSql = (text: string) => runSql(adminUrl, text);
  await runAdminSql(
    `CREATE ROLE app_user LOGIN SUPERUSER PASSWORD 'first'; CREATE TABLE notes (id integer PRIMARY KEY)`,
  );
  await api.addDatabase('notes', Object.assign(new URL(adminUrl), { username: 'app_user', password: 'first' }).href);
  const releaseResponse = cluster.service.deferResponses('/charge');
  const insertStep = { id: 'insert', operation: 'insert', table: 'notes', payload: { id: 1 } };
  const sagaId = await api.submit({ steps: chainSteps(insertStep, buildCrashStep('charge')) });
  await cluster.service.waitForCalls('/charge');
  await runAdminSql(`ALTER ROLE app_user PASSWORD 'second'`);
  await runAdminSql(`SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = 'app_user'`);

  releaseResponse({ status: 402 });

  const result = await api.waitUntilInactive(sagaId, 40_000);
  expect(getGapReasons(result)).toEqual({ insert: 'compensation_failed' });
  expect(findStep(result, 'insert:compensation')).toMatchObject({
    attempts: 5,
    errorMessage: expect.stringContaining('password authentication failed'),
  });
});

it.each(['actionUrl', 'compensationUrl'])(
  "does not use a source's concurrency permits while an unregistered %s of its step hangs",
  async (field) => {
    await using resources = new AsyncDisposableStack();
    const source = resources.adopt(await startService(), (service) => service.close());
    const unregisteredService = resources.adopt(await startService(), (service) => service.close());
    const dataSource = `single-${field}`;
    await api.addService(dataSource, source.url, { options: { concurrency: 1 } });
    const releaseResponse = unregisteredService.deferResponses('/hang');
    const charge = buildCrashStep('charge', { dataSource, [field]: `${unregisteredService.url}/hang` });
    const sagaId = await api.submit({ steps: [charge, buildRejectedCrashStep(['charge'])] });
    await unregisteredService.waitForCalls('/hang');

    const otherResult = await api.requestOk(
      'POST',
      '/api/sagas',
      { steps: [buildCrashStep('other', { dataSource })] },
      { prefer: 'wait=5' },
    );
    releaseResponse();

    expect([otherResult.status, (await api.waitUntilInactive(sagaId)).status]).toEqual(['succeeded', 'compensated']);
  },
);

it('enqueues a job that was stored without an origin again, and sends its call once', async () => {
  await using resources = new AsyncDisposableStack();
  const unregisteredService = resources.adopt(await startService(), (service) => service.close());
  const connection = resources.adopt(new Redis(cluster.redis.url), (redis) => redis.disconnect());
  const queue = resources.adopt(new Queue('other-urls', { connection }), (openedQueue) => openedQueue.close());
  await queue.pause();
  const step = { id: 'charge', operation: 'restcall', actionUrl: `${unregisteredService.url}/charge` };
  const sagaId = await api.submit({ steps: [step] });
  const storedJob = await waitUntil(async () => {
    const jobs = await queue.getWaiting();
    expect(jobs).toHaveLength(1);
    return jobs[0]!;
  });
  const [taskMessage] = storedJob.data.hints;
  await storedJob.updateData({ hints: [{ ...taskMessage, origin: undefined }] });

  await queue.resume();

  expect((await api.waitUntilInactive(sagaId)).status).toBe('succeeded');
  expect(unregisteredService.calls).toHaveLength(1);
  await waitUntil(async () => {
    const jobs = (await queue.getCompleted()).filter(({ data }) => data.hints[0].saga === taskMessage.saga);
    // The sweeper would set a later timestamp.
    expect(
      jobs.filter(({ timestamp }) => timestamp === storedJob.timestamp).map(({ data }) => data.hints[0].origin),
    ).toEqual(expect.arrayContaining([undefined, unregisteredService.url]));
  });
});

it('shows the last error and the next attempt in the CLI', async () => {
  const sagaId = await api.submit({
    steps: [buildCrashStep('throttled', { actionUrl: '/status/429', retry: { backoffMs: 600_000 } })],
  });
  await waitUntil(async () => expect((await api.getSaga(sagaId)).steps[0].nextAttemptAt).toBeDefined());
  const env = { KIWI_URL: cluster.nodes[0]!.url, KIWI_API_KEY: ADMIN_KEY };

  const output = await getProcessOutput(process.execPath, [CLI_SCRIPT, 'fabric', 'saga', 'show', sagaId], { env });

  expect(output).toMatch(/NEXT ATTEMPT.*\nthrottled +pending .* \d{4}-\d\d-\d\d [\d:]{8} .*429/);
  await api.requestOk('POST', `/api/sagas/${sagaId}/cancel`);
});

it('probes each unregistered origin separately, and resumes after a restart', async () => {
  await using resources = new AsyncDisposableStack();
  const proxies = await Promise.all(buildArray(2, () => startProxy(cluster.service.url)));
  const urls = proxies.map((proxy) => proxy.toProxyUrl(`${cluster.service.url}/undo`));
  const [restoreFirst, restoreSecond] = await Promise.all(proxies.map((proxy) => proxy.makeUnreachable()));
  for (const proxy of proxies) resources.defer(proxy.close);
  const sagaIds = await Promise.all(
    urls.map((compensationUrl) => {
      const step = buildCrashStep('charge', {
        dataSource: undefined,
        actionUrl: `${cluster.service.url}/charge`,
        compensationUrl,
      });
      return api.submit({ steps: [step, buildRejectedCrashStep(['charge'])] });
    }),
  );
  await sleep(500);
  await cluster.nodes[0]!.stop('SIGKILL');
  await cluster.redis.flush();
  await cluster.nodes[0]!.start();

  await restoreSecond!();
  expect((await api.waitUntilInactive(sagaIds[1]!)).status).toBe('compensated');
  expect((await api.getSaga(sagaIds[0]!)).status).toBe('compensating');
  await restoreFirst!();
  expect((await api.waitUntilInactive(sagaIds[0]!)).status).toBe('compensated');
});
