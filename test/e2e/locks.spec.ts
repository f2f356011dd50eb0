import assert from 'node:assert/strict';
import { buildSagaPath, getStepStatuses } from '../support/api.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep, buildRejectedStep } from '../support/steps.ts';
import { waitUntil } from '../support/wait-until.ts';

const stack = useStack();

const listLocks = async () => (await stack.api.requestOk('GET', '/api/locks')).locks;
const listCallPaths = () => stack.service.calls.map(({ url }) => url);
const submitLockedSaga = (sagaId: string, locks: unknown[], fields: object = {}) =>
  stack.api.submit({ sagaId, locks, steps: [buildCallStep(sagaId)], ...fields });

afterEach(() => waitUntil(async () => assert.equal((await listLocks()).length, 0)));

it('grants all locks of a saga at once, in order of submission', async () => {
  const { api, service } = stack;
  const releaseFirst = service.deferResponses('/first');
  await submitLockedSaga('first', ['b é']);
  await submitLockedSaga('second', ['a', 'b é', 'a']);
  await submitLockedSaga('third', ['a']);
  expect((await api.run({ locks: ['A'], steps: [buildCallStep('other')] })).status).toBe('succeeded');

  expect((await api.getSaga('second')).waitingFor).toEqual({ kind: 'lock', name: 'b é' });
  const firstPage = await api.requestOk('GET', '/api/locks?limit=1');
  expect(firstPage.locks).toEqual([{ name: 'a', team: 'default', sagaId: null, waiterCount: 2 }]);
  expect(await api.requestOk('GET', `/api/locks?limit=1&cursor=${firstPage.nextCursor}`)).toEqual({
    locks: [{ name: 'b é', team: 'default', sagaId: 'first', waiterCount: 1 }],
    nextCursor: null,
  });

  releaseFirst();
  expect(await api.waitUntilInactive('third')).not.toHaveProperty('waitingFor');
  expect(listCallPaths().filter((path) => path !== '/other')).toEqual(['/first', '/second', '/third']);
});

it('holds locks during the undo and while the saga needs attention, and ends waiters by timeout or cancel', async () => {
  const { api, service } = stack;
  service.on('/charge/undo', { status: 403 });
  await api.run({ sagaId: 'holder', locks: ['a'], steps: [buildCallStep('charge'), buildRejectedStep('charge')] });
  await submitLockedSaga('timed', ['a'], { lockTimeoutMs: 0 });
  await submitLockedSaga('cancelled', ['a']);
  await submitLockedSaga('last', ['a']);

  expect(await api.waitUntilInactive('timed')).toMatchObject({
    status: 'compensated',
    errorMessage: 'The saga did not acquire its locks within lockTimeoutMs (0).',
  });
  const cancelResult = await api.requestOk('POST', `${buildSagaPath('cancelled')}/cancel`);
  expect([cancelResult.status, getStepStatuses(cancelResult)]).toEqual(['compensated', { cancelled: 'cancelled' }]);
  expect(await listLocks()).toEqual([{ name: 'a', team: 'default', sagaId: 'holder', waiterCount: 1 }]);

  service.reset();
  await api.repairGap('holder', 'charge', { action: 'retry' });
  await api.waitUntilInactive('last');
  expect(listCallPaths()).toEqual(['/charge/undo', '/last']);
});

it('requests the locks of a delayed saga at its start', async () => {
  const { api } = stack;
  await submitLockedSaga('distant', ['a'], { startAt: '2999-01-01' });
  await submitLockedSaga('soon', ['a'], { startAt: new Date(Date.now() + 100).toISOString(), lockTimeoutMs: 0 });

  expect((await api.waitUntilInactive('soon')).status).toBe('succeeded');
});

it("resolves a definition's locks for each run, and adds those of the run", async () => {
  const { api } = stack;
  const locks = [{ $cel: "parameters.skus.map(sku, 'sku:' + sku)" }, { $from: 'parameters.customerId' }];
  await api.requestOk('PUT', '/api/saga-definitions/rent', { locks, steps: [buildCallStep('rent')] });
  const run = { definition: 'rent', locks: ['extra'], parameters: { skus: ['x', 'y'], customerId: 7 } };

  const { sagaId, status } = await api.run(run);

  const expectedLocks = ['sku:x', 'sku:y', '7', 'extra'];
  expect(status).toBe('succeeded');
  expect((await api.requestOk('POST', '/api/sagas/plan', run)).locks).toEqual(expectedLocks);
  expect((await api.requestOk('GET', `${buildSagaPath(sagaId)}/submission`)).plan.locks).toEqual(expectedLocks);
  const { body } = await api.post('/api/sagas', { steps: [{ id: 'rent', operation: 'subsaga', definition: 'rent' }] });
  expect(body.errors).toMatchObject([{ code: 'INVALID_FIELD', pointer: '/steps/0/definition' }]);
});

it.each([
  ['an empty name', [''], 'INVALID_FIELD', '/locks/0'],
  ['a control character', ['a', 'b\0'], 'INVALID_FIELD', '/locks/1'],
  ['an object', [{ $cel: "{'a': 1}" }], 'INVALID_FIELD', '/locks/0'],
  ['a missing parameter', [{ $from: 'parameters.nope' }], 'UNKNOWN_PARAMETER', '/locks/0'],
  ["a step's output", [{ $from: 'steps.rent.body.id' }], 'INVALID_REFERENCE', '/locks/0'],
  ['the time', [{ $cel: 'string(now)' }], 'INVALID_REFERENCE', '/locks/0'],
  ['101 names', [Array.from({ length: 101 }, (_, index) => index)], 'LIMIT_EXCEEDED', '/locks'],
])('rejects %s in locks', async (_description, locks, code, pointer) => {
  const { status, body } = await stack.api.post('/api/sagas', { locks, steps: [buildCallStep('rent')] });

  expect([status, body.errors]).toEqual([422, [expect.objectContaining({ code, pointer })]]);
});
