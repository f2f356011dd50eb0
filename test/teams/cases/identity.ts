import type { Api } from '../../support/api.ts';
import { buildCallStep } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { buildQueryStep, createCaller, FAIL_STEP, stack, WAIT_STEP } from '../environment.ts';

const createMembers = (...teams: string[]) =>
  Promise.all(teams.map((team) => createCaller({ team, scopes: ['saga', 'query', 'define'] }))) as Promise<[Api, Api]>;

describe('ids and names', () => {
  it('runs one sagaId once in each team, with different idempotency keys and receipts', async () => {
    const database = await stack.createDatabase('CREATE TABLE visits (id serial PRIMARY KEY, note text)');
    await stack.api.addDatabase('visits_db', database.url);
    const [first, second] = await createMembers('ids-1', 'ids-2');
    const insertStep = { id: 'insert', operation: 'insert', table: 'visits', payload: { note: 'a' } };

    for (const api of [first, second, first, second])
      expect((await api.run({ sagaId: 'same', steps: [buildCallStep('call'), insertStep] })).status).toBe('succeeded');

    expect(await database.sql('SELECT count(*)::int FROM visits')).toEqual([{ count: 2 }]);
    const idempotencyKeys = stack.service.listCalls('/call').map(({ headers }) => headers['idempotency-key']);
    expect([idempotencyKeys.length, new Set(idempotencyKeys).size]).toEqual([2, 2]);
    expect((await stack.api.get('/api/sagas/same')).body).toMatchObject({
      status: 409,
      code: 'AMBIGUOUS_SAGA_ID',
      hint: 'Add "?team=" with one of ids-1, ids-2.',
    });
    expect((await stack.api.get('/api/sagas/same?team=ids-2')).body.steps[1].output.rows[0].id).toBe(2);
  });

  it('gives each team its own locks, also for a delayed start', async () => {
    const [first, second] = await createMembers('locks-1', 'locks-2');
    const saga = { locks: ['account'], steps: [WAIT_STEP] };
    await first.submit({ ...saga, sagaId: 'holder' });
    await first.submit({ ...saga, sagaId: 'waiter' });
    await second.submit({ ...saga, sagaId: 'holder', startAt: new Date(Date.now() + 200).toISOString() });
    await stack.api.submit({ ...saga, sagaId: 'admin-holder' });
    const listLocks = async (api: Api, query = '') => (await api.requestOk('GET', `/api/locks${query}`)).locks;

    await waitUntil(async () =>
      expect(await listLocks(second)).toEqual([{ name: 'account', team: 'locks-2', sagaId: 'holder', waiterCount: 0 }]),
    );
    expect(await listLocks(first)).toEqual([{ name: 'account', team: 'locks-1', sagaId: 'holder', waiterCount: 1 }]);
    expect(await listLocks(stack.api, '?team=default')).toEqual([
      { name: 'account', team: 'default', sagaId: 'admin-holder', waiterCount: 0 },
    ]);
    expect((await first.getSaga('waiter')).waitingFor).toEqual({ kind: 'lock', name: 'account' });
    await first.requestOk('POST', '/api/sagas/holder/cancel');
    await waitUntil(async () => expect(await listLocks(first)).toMatchObject([{ sagaId: 'waiter', waiterCount: 0 }]));
    expect((await second.getSaga('holder')).status).toBe('running');
  });

  it('creates each rerun of a bulk operation in the team of its original', async () => {
    const members = await createMembers('reruns-1', 'reruns-2');
    for (const api of members) await api.run({ sagaId: 'failed', name: 'rerun-me', steps: [FAIL_STEP] });

    const { id } = await stack.api.requestOk('POST', '/api/bulk-operations', {
      action: 'rerun',
      filter: { name: 'rerun-me' },
    });

    await waitUntil(async () =>
      expect(await stack.api.requestOk('GET', `/api/bulk-operations/${id}`)).toMatchObject({ succeededCount: 2 }),
    );
    for (const api of members)
      expect((await api.getSaga((await api.getSaga('failed')).rerunAs)).rerunOf).toBe('failed');
  });

  it('gives each team its own names for definitions and virtual tables', async () => {
    const members = await createMembers('names-1', 'names-2');
    for (const [index, api] of members.entries()) {
      await api.requestOk('POST', '/api/virtual-tables', { name: 'numbers', sql: `SELECT ${index} AS n` });
      await api.requestOk('PUT', '/api/saga-definitions/count', { steps: [buildQueryStep('SELECT n FROM numbers')] });
    }
    await stack.api.requestOk('PUT', '/api/saga-definitions/count', { steps: [FAIL_STEP] });

    for (const [index, api] of members.entries())
      expect((await api.run({ definition: 'count' })).steps[0].output.rows).toEqual([{ n: index }]);
    expect((await stack.api.get('/api/saga-definitions/count?team=names-2')).body.ownerTeam).toBe('names-2');
    await members[0].requestOk('DELETE', '/api/saga-definitions/count');
    await members[0].requestOk('DELETE', '/api/virtual-tables/numbers');
    expect((await members[0].run({ definition: 'count' })).errorMessage).toContain('Stopped.');
    expect((await members[1].run({ definition: 'count' })).steps[0].output.rows).toEqual([{ n: 1 }]);
  });

  it("starts a scheduled run in the author's team, or in the team that a shared definition names", async () => {
    const [author, named] = await createMembers('schedules-1', 'schedules-2');
    const definition = { schedule: { cron: '* * * * * *' }, steps: [buildQueryStep('SELECT 1 AS n')] };
    const path = '/api/saga-definitions/tick';
    expect((await author.put(path, { ...definition, team: 'schedules-2' })).body.code).toBe('MISSING_GRANT');

    await author.requestOk('PUT', path, definition);
    await stack.api.requestOk('PUT', path, { ...definition, team: 'schedules-2' });

    for (const api of [author, named])
      await waitUntil(async () => expect((await api.get('/api/sagas')).body.sagas[0].sagaId).toMatch(/^tick@/));
    for (const api of [author, stack.api]) await api.requestOk('DELETE', path);
    expect((await stack.api.get('/api/sagas?team=default&name=tick')).body.sagas).toEqual([]);
  });
});
