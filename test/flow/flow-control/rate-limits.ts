import { buildSagaPath, getStepStatuses } from '../../support/api.ts';
import type { Cluster } from '../../support/cluster.ts';
import { runSql } from '../../support/sql.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { waitUntilHeld } from './waits.ts';

const HOUR_MS = 3_600_000;

export function defineRateLimitTests(cluster: Cluster): void {
  const getApi = (nodeIndex = 0) => cluster.nodes[nodeIndex % 2]!.api;
  const listCallPaths = () => cluster.service.calls.map(({ url }) => url);
  const addSource = (name: string, rateLimit?: object) =>
    getApi().addService(name, `${cluster.service.url}/${name}`, { options: { rateLimit } });
  const submitCall = (dataSource: string, id: string, nodeIndex = 0) =>
    getApi(nodeIndex).submit({ sagaId: `${dataSource}-${id}`, steps: [buildCallStep(id, { dataSource })] });

  it('counts the steps and queries of all nodes, and serves undos first and then sagas in order', async () => {
    const api = getApi();
    const setLimit = (limit: number) =>
      api.requestOk('PUT', '/api/datasources/quota', { options: { rateLimit: { limit, intervalMs: HOUR_MS } } });
    await addSource('quota', { limit: 2, intervalMs: HOUR_MS });
    const columns = [{ name: 'id', type: 'int' }];
    await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'quota', tableName: 'items', columns });
    cluster.service.on('/quota/items', { body: [{ id: 1 }] });
    const steps = chainSteps(buildCallStep('charge', { dataSource: 'quota' }), {
      id: 'wait',
      operation: 'wait',
      signal: 'go',
    });
    await api.submit({ sagaId: 'quota-undone', steps });
    await waitUntil(async () => expect(getStepStatuses(await api.getSaga('quota-undone')).wait).toBe('waiting'));
    await getApi(1).requestOk('POST', '/api/query', { sql: 'SELECT id FROM items' });

    for (const [index, id] of ['a', 'b', 'c'].entries())
      await waitUntilHeld(api, await submitCall('quota', id, index), 'rate_limit', 'quota');
    await api.requestOk('POST', `${buildSagaPath('quota-undone')}/cancel`);
    await waitUntilHeld(api, 'quota-undone', 'rate_limit', 'quota');
    expect((await setLimit(3)).options).toEqual({ rateLimit: { limit: 3, intervalMs: HOUR_MS } });
    await api.waitUntilInactive('quota-undone');
    await api.requestOk('POST', `${buildSagaPath('quota-a')}/cancel`);
    await setLimit(4);
    await api.waitUntilInactive('quota-b');

    expect(listCallPaths()).toEqual(['/quota/charge', '/quota/items', '/quota/charge/undo', '/quota/b']);
    await api.requestOk('PUT', '/api/datasources/quota', { options: {} });
    expect(await api.waitUntilInactive('quota-c')).toMatchObject({ status: 'succeeded', steps: [{ attempts: 1 }] });
  });

  it('counts a query step against each database that it reads', async () => {
    const api = getApi();
    const buildOptions = (limit: number) => ({ rateLimit: { limit, intervalMs: HOUR_MS } });
    const url = await cluster.postgres.createDatabase();
    await runSql(url, 'CREATE TABLE numbers (id int PRIMARY KEY)');
    await api.addDatabase('ample', url, { prefix: 'ample_', options: buildOptions(100) });
    await api.addDatabase('scarce', url, { prefix: 'scarce_', options: buildOptions(1) });
    const sql = 'SELECT a.id FROM ample_numbers a JOIN scarce_numbers s ON s.id = a.id';
    const saga = { steps: [{ id: 'read', operation: 'query', sql }] };
    expect((await api.run(saga)).status).toBe('succeeded');

    const sagaId = await api.submit(saga);
    await waitUntilHeld(api, sagaId, 'rate_limit', 'scarce');
    await api.requestOk('PUT', '/api/datasources/scarce', { options: buildOptions(2) });

    expect(await api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', steps: [{ attempts: 1 }] });
  });

  it('admits a query step over two databases before the later steps that wait for each', async () => {
    const api = getApi();
    const buildOptions = (limit: number) => ({ rateLimit: { limit, intervalMs: HOUR_MS } });
    const buildSaga = (sql: string) => ({ steps: [{ id: 'read', operation: 'query', sql }] });
    const url = await cluster.postgres.createDatabase();
    await runSql(url, 'CREATE TABLE numbers (id int PRIMARY KEY)');
    const names = ['east', 'west'];
    for (const name of names) await api.addDatabase(name, url, { prefix: `${name}_`, options: buildOptions(1) });
    const joinSaga = buildSaga('SELECT w.id FROM west_numbers w JOIN east_numbers e ON e.id = w.id');
    await api.run(joinSaga);
    const joinSagaId = await api.submit(joinSaga);
    await waitUntilHeld(api, joinSagaId, 'rate_limit', 'east');
    const laterSagaIds: string[] = [];
    for (const name of names) {
      laterSagaIds.push(await api.submit(buildSaga(`SELECT id FROM ${name}_numbers`)));
      await waitUntilHeld(api, laterSagaIds.at(-1)!, 'rate_limit', name);
    }

    await api.requestOk('PUT', '/api/datasources/east', { options: buildOptions(2) });
    await waitUntilHeld(api, joinSagaId, 'rate_limit', 'west');
    await api.requestOk('PUT', '/api/datasources/west', { options: buildOptions(2) });

    expect(await api.waitUntilInactive(joinSagaId)).toMatchObject({ status: 'succeeded', steps: [{ attempts: 1 }] });
    for (const [index, name] of names.entries()) await waitUntilHeld(api, laterSagaIds[index]!, 'rate_limit', name);
  });

  it('sends every request of a backlog once, as the intervals pass', async () => {
    await addSource('steady', { limit: 5, intervalMs: 100 });
    const ids = Array.from({ length: 20 }, (_, index) => `call${index}`);

    const sagaIds = await Promise.all(ids.map((id, index) => submitCall('steady', id, index)));

    for (const sagaId of sagaIds) expect((await getApi().waitUntilInactive(sagaId)).status).toBe('succeeded');
    expect(listCallPaths().toSorted()).toEqual(ids.map((id) => `/steady/${id}`).toSorted());
  });

  it('holds back a whole source for the Retry-After of a 429, and no other source', async () => {
    const api = getApi();
    await addSource('busy');
    cluster.service.on('/busy/first', { status: 429, headers: { 'retry-after': '3600' } });
    await submitCall('busy', 'first');

    // A step that is claimed before its node learns of the backoff uses an attempt, so sagas are submitted until one is held.
    let sagaCount = 0;
    await waitUntil(async () => {
      const saga = { steps: [buildCallStep(`call${sagaCount++}`, { dataSource: 'busy' })] };
      const result = await api.requestOk('POST', '/api/sagas', saga, { prefer: 'wait=1' });
      expect(result.waitingFor).toEqual({ kind: 'rate_limit', name: 'busy' });
      expect(result.steps).toMatchObject([{ status: 'pending', attempts: 0 }]);
    });

    expect((await api.run({ steps: [buildCallStep('other')] })).status).toBe('succeeded');
  });

  it('counts the requests that a step of another source sends to its origin', async () => {
    const api = getApi();
    const url = cluster.service.url.replace('127.0.0.1', 'localhost');
    await api.addService('partner', url, { options: { rateLimit: { limit: 1, intervalMs: HOUR_MS } } });
    const runCall = (id: string, fields?: object) =>
      api.run({ steps: [buildCallStep(id, { actionUrl: `${url}/${id}`, ...fields })] });

    const firstResult = await runCall('first');
    const secondResult = await runCall('second', { timeoutMs: 100, retry: { attempts: 1 } });

    expect([firstResult.status, secondResult.status]).toEqual(['succeeded', 'compensated']);
    expect(listCallPaths()).toEqual(['/first']);
  });

  it('is validated', async () => {
    const source = { name: 'invalid', type: 'Rest', connectionStringTemplate: cluster.service.url };

    const { body } = await getApi().post('/api/datasources', { ...source, options: { rateLimit: { limit: 0 } } });

    expect(body.errors.map(({ pointer }: any) => pointer)).toEqual([
      '/options/rateLimit/intervalMs',
      '/options/rateLimit/limit',
    ]);
  });
}
