import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Api } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { runSql } from '../support/sql.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startCallLoad } from './call-load.ts';
import { waitForFinalStatuses } from './callers.ts';
import { buildCrashStep, buildRejectedCrashStep, getSagaId, buildArray } from './steps.ts';

const cluster = useCluster();
beforeEach(() => cluster.service.reset());

it('runs no step on an API node, and responds to its waiting caller after a worker starts', async () => {
  const { api } = await cluster.addNode('api');
  await api.addService('service', cluster.service.url);
  const request = { sagaId: 'waits', steps: [buildCrashStep('only')] };

  const pendingResponse = await api.post('/api/sagas', request, { prefer: 'wait=1' });
  expect(pendingResponse).toMatchObject({ status: 202, body: { steps: [{ status: 'pending' }] } });
  expect(cluster.service.calls).toEqual([]);

  const [result] = await Promise.all([api.run(request), cluster.addNode('worker')]);
  expect(result.status).toBe('succeeded');
  expect(cluster.service.calls).toHaveLength(1);
});

it('spreads steps over three nodes when one of them receives all the sagas', async () => {
  await cluster.reset();
  const [{ api }] = await Promise.all([cluster.addNode(), cluster.addNode(), cluster.addNode()]);
  await api.addService('service', cluster.service.url);
  const sql = 'SELECT node FROM kiwi_saga_log WHERE version > 0 GROUP BY node HAVING count(*) >= 30';

  const load = startCallLoad([api], cluster.service);

  await waitUntil(async () => expect(await runSql(cluster.getDatabaseUrl(), sql)).toHaveLength(3), 90_000).finally(() =>
    load.stop(),
  );
  await load.expectEachSagaRanOnce(api);
});

describe('two API nodes and two workers', () => {
  let firstApi: Api;
  let secondApi: Api;
  beforeAll(async () => {
    await cluster.reset();
    const nodes = await Promise.all((['api', 'api', 'worker', 'worker'] as const).map((role) => cluster.addNode(role)));
    [firstApi, secondApi] = nodes.map(({ api }) => api) as [Api, Api];
    await firstApi.addService('service', cluster.service.url);
  });

  it('are all ready after starting concurrently on an empty database', async () => {
    for (const { api } of cluster.nodes) expect((await api.get('/health/ready')).status).toBe(200);
  });

  it('respond to callers that wait for the same saga on different nodes', async () => {
    const releaseResponse = cluster.service.deferResponses('/slow');
    const request = { sagaId: 'awaited twice', steps: [buildCrashStep('slow'), buildRejectedCrashStep(['slow'])] };
    const first = firstApi.post('/api/sagas', request);
    await cluster.service.waitForCalls('/slow');
    const second = secondApi.post('/api/sagas', request);
    // Long enough for the second caller to be waiting too.
    await sleep(300);

    releaseResponse();

    const responses = await Promise.all([first, second]);
    expect(responses[0]).toMatchObject({ status: 200, body: { status: 'compensated' } });
    expect(responses[1].body).toEqual(responses[0].body);
  });

  it('run a saga once when its id is submitted to both API nodes concurrently', async () => {
    const sagaIds = buildArray(100, (index) => `twice-${index}`).sort();

    const pairs = await Promise.all(
      sagaIds.map((sagaId) =>
        Promise.all([firstApi, secondApi].map((api) => api.run({ sagaId, steps: [buildCrashStep('only')] }))),
      ),
    );

    for (const [first, second] of pairs) expect(second).toEqual({ ...first, status: 'succeeded' });
    expect(cluster.service.calls.map(getSagaId).sort()).toEqual(sagaIds);
  });

  it('run one of two different requests submitted concurrently with the same id, and reject the other', async () => {
    const sagaIds = buildArray(50, (index) => `conflicting-${index}`).sort();

    const pairs = await Promise.all(
      sagaIds.map((sagaId) =>
        Promise.all(
          [firstApi, secondApi].map((api, apiIndex) =>
            api.post('/api/sagas', { sagaId, steps: [buildCrashStep(`side${apiIndex}`)] }),
          ),
        ),
      ),
    );

    for (const pair of pairs) expect(new Set(pair.map(({ status }) => status))).toEqual(new Set([200, 409]));
    expect(cluster.service.calls.map(getSagaId).sort()).toEqual(sagaIds);
  });

  it('distribute 300 parallel steps over both workers, each within the concurrency of the source', async () => {
    await firstApi.addService('narrow', cluster.service.url, { options: { concurrency: 5 } });
    await waitForSourceOnAllNodes('narrow');
    const releaseResponse = cluster.service.deferResponses('/wide');
    const steps = buildArray(300, (index) =>
      buildCrashStep(`step${index}`, { dataSource: 'narrow', actionUrl: '/wide' }),
    );

    const result = firstApi.run({
      steps: [...steps, buildCrashStep('last', { dependsOn: steps.map(({ id }) => id) })],
    });
    await cluster.service.waitForCalls('/wide', 10);
    await sleep(500);
    expect(cluster.service.calls).toHaveLength(10);
    releaseResponse();

    expect((await result).status).toBe('succeeded');
    expect(cluster.service.listCalls('/wide')).toHaveLength(300);
    expect(cluster.service.listCalls('/last')).toHaveLength(1);
  });

  it('respect the concurrency of a newly registered source, for dependent steps and undos', async () => {
    let runningCount = 0;
    let maxRunningCount = 0;
    cluster.service.on('/counted', async () => {
      maxRunningCount = Math.max(maxRunningCount, ++runningCount);
      await sleep(10);
      runningCount--;
      return {};
    });
    const countedFields = { dataSource: 'new', actionUrl: '/counted', compensationUrl: '/counted' };
    const steps = [
      buildCrashStep('a', countedFields),
      buildCrashStep('b', { ...countedFields, dependsOn: ['a'] }),
      buildRejectedCrashStep(['b']),
    ];
    await firstApi.addService('new', cluster.service.url, { options: { concurrency: 2 } });

    const results = await Promise.all(buildArray(40, (index) => (index % 2 ? firstApi : secondApi).run({ steps })));

    expect(new Set(results.map(({ status }) => status))).toEqual(new Set(['compensated']));
    expect(cluster.service.listCalls('/counted')).toHaveLength(160);
    expect(maxRunningCount).toBeLessThanOrEqual(4);
  });

  it('apply a catalog change on every node as soon as one node has acknowledged it', async () => {
    const request = { steps: buildArray(4, (index) => buildCrashStep(`step${index}`, { dataSource: 'changing' })) };
    const buildSourceFields = (token: string) => ({ options: { auth: { type: 'bearer', token } } });
    const runAndListTokens = async () => {
      cluster.service.reset();
      await secondApi.run(request);
      return cluster.service.calls.map(({ headers }) => headers.authorization);
    };

    await firstApi.addService('changing', cluster.service.url, buildSourceFields('first-token'));
    expect(await runAndListTokens()).toEqual(buildArray(4, () => 'Bearer first-token'));

    await firstApi.requestOk('PUT', '/api/datasources/changing', buildSourceFields('second-token'));
    expect(await runAndListTokens()).toEqual(buildArray(4, () => 'Bearer second-token'));

    await waitForFinalStatuses(firstApi);
    await firstApi.requestOk('DELETE', '/api/datasources/changing');
    expect((await secondApi.post('/api/sagas', request)).status).toBe(422);
  });

  it('reject an update of a source that is deleted while the update waits for the catalog lock', async () => {
    await firstApi.addService('deleted', cluster.service.url);
    const deletingClient = new pg.Client(cluster.getDatabaseUrl());
    await deletingClient.connect();
    await deletingClient.query(`BEGIN; UPDATE kiwi_catalog_version SET version = version + 1;
      DELETE FROM kiwi_data_sources WHERE name = 'deleted'`);

    const updateResponse = firstApi.put('/api/datasources/deleted', { description: 'Late.' });
    await waitUntil(async () =>
      expect((await deletingClient.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount).toBeGreaterThan(0),
    );
    await deletingClient.query('COMMIT').finally(() => deletingClient.end());

    expect((await updateResponse).status).toBe(404);
  });

  const waitForSourceOnAllNodes = (sourceName: string) =>
    Promise.all(
      cluster.nodes.map(({ api }) => waitUntil(() => api.requestOk('GET', `/api/datasources/${sourceName}`))),
    );
});
