import { getStepStatuses } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { buildCallStep, chainSteps } from '../support/steps.ts';
import { installShiftedDatabaseClock } from './shifted-database-clock.ts';

const SETTINGS = { KIWI_WEBHOOK_SECRET: `whsec_${'k'.repeat(32)}` };

const cluster = useCluster();
afterEach(() => cluster.reset());

const SCHEDULED_SAGA = { steps: [buildCallStep('tick', { actionBody: { $from: 'saga.id' }, idempotent: true })] };
const listRunTimes = (name: string) =>
  cluster.service
    .listCalls('/tick')
    .map(({ body }) => JSON.parse(body).split('@'))
    .flatMap(([definition, time]) => (definition === name ? [Date.parse(time)] : []))
    .sort((a, b) => a - b);
const buildTimesEverySecond = (startTime: number, count: number) =>
  Array.from({ length: count }, (_, index) => startTime + index * 1000);

it('keeps waits, timers, delayed starts, schedules and webhooks through kill -9 and a Redis flush', async () => {
  const { service } = cluster;
  const node = await cluster.addNode('all', SETTINGS);
  const { api } = node;
  await api.addService('service', service.url);
  await api.requestOk('PUT', '/api/saga-definitions/frequent', {
    ...SCHEDULED_SAGA,
    schedule: { cron: '* * * * * *' },
  });
  await service.waitForCalls('/tick');
  service.on('/retried', { status: 500 }, {});
  service.deferResponses('/cut-off');
  const buildWaitSteps = (id: string, fields: object) =>
    chainSteps({ id: 'wait', operation: 'wait', ...fields }, buildCallStep(id, { idempotent: true }));
  const sagaIds = await Promise.all(
    [
      { steps: buildWaitSteps('signalled', { signal: 'go' }) },
      { steps: buildWaitSteps('timed', { durationMs: 3000 }) },
      { steps: [buildCallStep('later', { idempotent: true })], startAt: new Date(Date.now() + 3000).toISOString() },
      { steps: [buildCallStep('a')], webhookUrl: `${service.url}/retried`, webhookRetry: { backoffMs: 2000 } },
      { steps: [buildCallStep('b')], webhookUrl: `${service.url}/cut-off` },
    ].map(api.submit),
  );
  await Promise.all([service.waitForCalls('/retried'), service.waitForCalls('/cut-off')]);
  await waitUntil(async () => expect(getStepStatuses(await api.getSaga(sagaIds[0]!)).wait).toBe('waiting'));

  await node.stop('SIGKILL');
  const killedAt = Date.now();
  await cluster.redis.flush();
  service.on('/cut-off', {});
  await node.start();
  await api.requestOk('POST', `/api/sagas/${sagaIds[0]}/signals/go`);

  for (const id of sagaIds) expect((await api.waitUntilInactive(id)).status).toBe('succeeded');
  await Promise.all([service.waitForCalls('/retried', 2), service.waitForCalls('/cut-off', 2)]);
  await waitUntil(() => {
    // A scheduled call that the kill interrupted is sent again.
    const runTimes = [...new Set(listRunTimes('frequent'))];
    expect(runTimes.at(-1)).toBeGreaterThan(killedAt + 3000);
    expect(runTimes).toEqual(buildTimesEverySecond(runTimes[0]!, runTimes.length));
  });
});

it('starts one saga per scheduled time on three nodes, also across daylight saving transitions', async () => {
  const clock = await installShiftedDatabaseClock(cluster.getDatabaseUrl());
  const nodes = await Promise.all([1, 2, 3].map(() => cluster.addNode()));
  const { api } = nodes[0]!;
  await api.addService('service', cluster.service.url);
  const putSchedule = (name: string, cron: string) =>
    api.requestOk('PUT', `/api/saga-definitions/${name}`, {
      ...SCHEDULED_SAGA,
      schedule: { cron, timeZone: 'Europe/Berlin' },
    });
  const dstTransitions = [
    // 2:00:01 does not exist on this day, so the saga runs at 3:00:01.
    { instant: '2087-03-30T01:00:00Z', cron: '1 0 2 * * *', offsetMs: 1000, nextRunAt: '2087-03-31T00:00:01.000Z' },
    // 2:59:59 occurs twice on this day, and the saga runs once.
    { instant: '2087-10-26T01:00:00Z', cron: '59 59 2 * * *', offsetMs: -1000, nextRunAt: '2087-10-27T01:59:59.000Z' },
  ];

  for (const { instant, cron, offsetMs, nextRunAt } of dstTransitions) {
    const transitionTime = Date.parse(instant);
    await clock.setTime(transitionTime - 50_000);
    await waitUntil(async () =>
      expect((await api.run({ steps: [buildCallStep('a')] })).createdAt).toContain(instant.slice(0, 10)),
    );
    await Promise.all([putSchedule('nightly', cron), putSchedule('frequent', '58,59,0-2 * * * * *')]);
    await clock.setTime(transitionTime - 2500);

    await waitUntil(() => {
      const nearbyRunTimes = listRunTimes('frequent').filter((time) => Math.abs(time - transitionTime) <= 2000);
      expect(nearbyRunTimes).toEqual(buildTimesEverySecond(transitionTime - 2000, 5));
    });
    expect(listRunTimes('nightly')).toEqual([transitionTime + offsetMs]);
    expect(await api.requestOk('GET', '/api/saga-definitions/nightly')).toMatchObject({ nextRunAt });
    for (const name of ['nightly', 'frequent']) await api.requestOk('DELETE', `/api/saga-definitions/${name}`);
    cluster.service.reset();
  }
});
