import pg from 'pg';
import { buildSagaPath, getStepStatuses } from '../../support/api.ts';
import type { Cluster } from '../../support/cluster.ts';
import { startService } from '../../support/service.ts';
import { buildCallStep, buildRejectedStep, chainSteps } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { waitUntilHeld } from './waits.ts';

export function definePauseTests(cluster: Cluster): void {
  const getApi = (nodeIndex = 0) => cluster.nodes[nodeIndex]!.api;
  const setActive = (name: string, isActive: boolean) =>
    getApi().requestOk('PUT', `/api/datasources/${name}`, { isActive });
  const insertStep = { id: 'insert', operation: 'insert', table: 'orders', payload: { total: 5 } };
  const queryStep = { id: 'query', operation: 'query', sql: 'SELECT COUNT(*) AS n FROM orders' };

  beforeAll(async () => {
    const url = await cluster.postgres.createDatabase();
    const client = new pg.Client(url);
    await client.connect();
    await client.query('CREATE TABLE orders (id serial PRIMARY KEY, total int)').finally(() => client.end());
    await getApi().addDatabase('shop', url);
  });

  it('holds steps, query steps and undos without using attempts, and rejects queries', async () => {
    const api = getApi(1);
    const waitStep = { id: 'wait', operation: 'wait', signal: 'go' };
    await api.submit({ sagaId: 'undone', steps: chainSteps(insertStep, waitStep, buildCallStep('never')) });
    await waitUntil(async () => expect(getStepStatuses(await api.getSaga('undone')).wait).toBe('waiting'));
    expect((await setActive('shop', false)).isActive).toBe(false);
    // Reading the source makes a node load the latest catalog.
    expect((await api.requestOk('GET', '/api/datasources/shop')).isActive).toBe(false);

    await api.requestOk('POST', `${buildSagaPath('undone')}/cancel`);
    await api.submit({ sagaId: 'chained', steps: chainSteps(buildCallStep('call'), insertStep) });
    await api.submit({ sagaId: 'reading', steps: [queryStep] });
    const lateResult = await api.run({ timeoutMs: 300, steps: [insertStep] });
    const sagaIds = ['undone', 'chained', 'reading'];
    for (const sagaId of sagaIds) {
      const { steps } = await waitUntilHeld(api, sagaId, 'source', 'shop');
      expect(steps.at(-1)).toMatchObject({ status: 'pending', attempts: 0 });
    }
    expect(lateResult).toMatchObject({ status: 'compensated', steps: [{ status: 'cancelled', attempts: 0 }] });
    expect(await api.post('/api/query', { sql: queryStep.sql })).toMatchObject({
      status: 503,
      body: { code: 'SOURCE_PAUSED', detail: 'Table "orders" cannot be queried, because its source "shop" is paused.' },
    });
    const { isActive } = await api.requestOk('PUT', '/api/datasources/shop', { description: 'In maintenance' });
    expect(isActive).toBe(false);

    await cluster.redis.flush();
    await setActive('shop', true);

    const results = await Promise.all(sagaIds.map((sagaId) => api.waitUntilInactive(sagaId)));
    expect(results.map(({ status, steps }) => [status, steps.at(-1).attempts])).toEqual([
      ['compensated', 1],
      ['succeeded', 1],
      ['succeeded', 1],
    ]);
  });

  it('holds an undo whose URL is at a paused source other than that of its step', async () => {
    const api = getApi();
    await using resources = new AsyncDisposableStack();
    const refunds = resources.adopt(await startService(), (service) => service.close());
    await api.requestOk('POST', '/api/datasources', {
      name: 'refunds',
      type: 'Rest',
      connectionStringTemplate: refunds.url,
    });
    await setActive('refunds', false);
    const chargeStep = buildCallStep('charge', { compensationUrl: `${refunds.url}/refund` });

    await api.submit({ sagaId: 'refunded', steps: [chargeStep, buildRejectedStep('charge')] });
    await waitUntilHeld(api, 'refunded', 'source', 'refunds');
    expect(refunds.listCalls('/refund')).toEqual([]);
    await setActive('refunds', true);

    expect((await api.waitUntilInactive('refunded')).status).toBe('compensated');
    expect(refunds.listCalls('/refund')).toHaveLength(1);
  });

  it('lets a running attempt finish, and sends no poll', async () => {
    const { service } = cluster;
    const api = getApi();
    const poll = { until: 'response.status == 200', intervalMs: 100, timeoutMs: 1500 };
    const pollStep = {
      id: 'poll',
      operation: 'restcall',
      dataSource: 'service',
      actionUrl: '/poll',
      actionMethod: 'GET',
      poll,
    };
    const releaseResponse = service.deferResponses('/running');
    const releasePollResponse = service.deferResponses('/poll');
    await api.submit({ sagaId: 'running', steps: [buildCallStep('running')] });
    await api.submit({ sagaId: 'polling', steps: [pollStep] });
    await Promise.all([service.waitForCalls('/running'), service.waitForCalls('/poll')]);
    await setActive('service', false);
    // Reading the source makes the other node load the pause.
    await getApi(1).requestOk('GET', '/api/datasources/service');

    releaseResponse();
    releasePollResponse({ status: 202 });

    expect((await api.waitUntilInactive('running')).status).toBe('succeeded');
    expect((await api.waitUntilInactive('polling')).status).toBe('compensated');
    expect(service.listCalls('/poll')).toHaveLength(1);
    await setActive('service', true);
  });
}
