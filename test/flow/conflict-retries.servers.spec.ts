import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, buildSagaPath } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { runSql } from '../support/sql.ts';
import { chainSteps } from '../support/steps.ts';

/** Several times the interval at which workers poll for triggered conflicts. */
const IDLE_PERIOD_MS = 800;

const cluster = useCluster();
let api: Api;
let otherApi: Api;
let shopUrl: string;
let lastRowId = 0;

beforeAll(async () => {
  const settings = { KIWI_WEBHOOK_SECRET: `whsec_${btoa('a webhook secret for tests')}` };
  api = (await cluster.addNode('all', settings)).api;
  otherApi = (await cluster.addNode('all', settings)).api;
  shopUrl = await cluster.postgres.createDatabase();
  await runSql(
    shopUrl,
    `CREATE TABLE orders (id int PRIMARY KEY, state text);
     CREATE TABLE order_lines (id int PRIMARY KEY, order_id int REFERENCES orders)`,
  );
  await api.addDatabase('shop', shopUrl);
});

async function createOrder() {
  await runSql(shopUrl, `INSERT INTO orders VALUES (${++lastRowId}, 'a')`);
  return lastRowId;
}

const selectState = async (id: number) =>
  (await runSql(shopUrl, `SELECT state FROM orders WHERE id = ${id}`))[0]?.state;
const buildStateUpdate = (id: number, state: string) => ({
  operation: 'update',
  table: 'orders',
  setClauses: { state },
  filter: { id },
});
const countUndoAttempts = async (sagaId: string) => (await api.getSaga(sagaId)).steps.at(-1).attempts;
const selectStoredConflicts = (sagaId: string) =>
  runSql(
    cluster.getDatabaseUrl(),
    `SELECT FROM kiwi_undo_conflicts JOIN kiwi_sagas ON id = saga WHERE saga_id = '${sagaId}'`,
  );

/** Starts a saga that makes `write` and then waits for a signal. */
async function startWaitingSaga(write: object, fields: object = {}) {
  const steps = chainSteps({ id: 'write', ...write }, { id: 'wait', operation: 'wait', signal: 'go' });
  const sagaId = await api.submit({ steps, ...fields });
  await waitUntil(async () => expect((await api.getSaga(sagaId)).steps[1].status).toBe('waiting'));
  return sagaId;
}

async function cancelSaga(sagaId: string, client = api) {
  return (await client.requestOk('POST', `${buildSagaPath(sagaId)}/cancel`, undefined, { prefer: 'wait=20' })).status;
}

function waitUntilCompensated(sagaId: string) {
  return waitUntil(async () => expect(await api.getSaga(sagaId)).toMatchObject({ status: 'compensated', gaps: [] }));
}

it('clears a chain of conflicts when its last saga is undone on another node', async () => {
  const id = await createOrder();
  const sagaIds: string[] = [];
  for (const state of 'bcdef') sagaIds.push(await startWaitingSaga(buildStateUpdate(id, state)));
  for (const sagaId of sagaIds.slice(0, -1)) expect(await cancelSaga(sagaId)).toBe('needs_attention');

  expect(await cancelSaga(sagaIds.at(-1)!, otherApi)).toBe('compensated');

  for (const sagaId of sagaIds.toReversed()) await waitUntilCompensated(sagaId);
  expect(await selectState(id)).toBe('a');
  expect((await api.requestOk('GET', `${buildSagaPath(sagaIds[0]!)}/events`)).events).toContainEqual(
    expect.objectContaining({ type: 'gap_repaired', action: 'retry', by: 'recovery' }),
  );
  await waitUntil(async () => expect(await selectStoredConflicts(sagaIds[0]!)).toEqual([]));
});

it('clears a conflict with a child row, for which the source names no saga', async () => {
  const id = ++lastRowId;
  const parentSagaId = await startWaitingSaga({ operation: 'insert', table: 'orders', payload: { id, state: 'a' } });
  const childSagaId = await startWaitingSaga({
    operation: 'insert',
    table: 'order_lines',
    payload: { id, order_id: id },
  });
  expect(await cancelSaga(parentSagaId)).toBe('needs_attention');

  await cancelSaga(childSagaId);

  await waitUntilCompensated(parentSagaId);
  expect(await selectState(id)).toBeUndefined();
});

it('clears a conflict whose cause is undone before the conflict is stored', async () => {
  const id = await createOrder();
  const [firstSagaId, secondSagaId] = [
    await startWaitingSaga(buildStateUpdate(id, 'b')),
    await startWaitingSaga(buildStateUpdate(id, 'c')),
  ];
  const proxiedNode = await cluster.addProxiedNode();
  await cluster.nodes[1]!.stop();
  await cluster.nodes[0]!.stop();
  const insertion = cluster.storeProxy.pauseRequest(/INSERT INTO kiwi_undo_conflicts/);

  await proxiedNode.api.requestOk('POST', `${buildSagaPath(firstSagaId)}/cancel`);
  await insertion.waitUntilReached();
  expect(await cancelSaga(secondSagaId, proxiedNode.api)).toBe('compensated');
  insertion.resume();

  expect((await proxiedNode.api.waitUntilInactive(firstSagaId)).status).toBe('compensated');
  expect(await selectState(id)).toBe('a');
  await Promise.all([proxiedNode.stop(), cluster.nodes[0]!.start(), cluster.nodes[1]!.start()]);
});

it('retries a conflict that was triggered while no worker ran', async () => {
  const id = await createOrder();
  const [firstSagaId, secondSagaId] = [
    await startWaitingSaga(buildStateUpdate(id, 'b')),
    await startWaitingSaga(buildStateUpdate(id, 'c')),
  ];
  await cancelSaga(firstSagaId);
  await runSql(shopUrl, `UPDATE orders SET state = 'external' WHERE id = ${id}`);
  expect(await cancelSaga(secondSagaId)).toBe('needs_attention');
  const [node, otherNode] = cluster.nodes;
  await Promise.all([node!.stop('SIGKILL'), otherNode!.stop('SIGKILL')]);
  await otherNode!.start({ KIWI_ROLE: 'api' });
  const attemptCount = (await otherApi.getSaga(firstSagaId)).steps.at(-1).attempts;

  await otherApi.repairGap(secondSagaId, 'write', { action: 'accept' });
  await node!.start();

  await waitUntil(async () => expect(await countUndoAttempts(firstSagaId)).toBeGreaterThan(attemptCount));
});

it('repeats neither the attempt nor the webhook of a conflict that remains', async () => {
  const [id, otherId] = [await createOrder(), await createOrder()];
  const webhookUrl = `${cluster.service.url}/webhook`;
  const conflictedSagaId = await startWaitingSaga(buildStateUpdate(id, 'b'), { webhookUrl });
  const olderSagaId = await startWaitingSaga(buildStateUpdate(otherId, 'b'));
  await runSql(shopUrl, `UPDATE orders SET state = 'external' WHERE id = ${id}`);
  await cancelSaga(conflictedSagaId);
  // Longer than the tolerance for clock skew, so that the next saga counts as newer than the conflict.
  await sleep(1200);

  await cancelSaga(await startWaitingSaga(buildStateUpdate(await createOrder(), 'b')));
  await sleep(IDLE_PERIOD_MS);
  expect(await countUndoAttempts(conflictedSagaId)).toBe(1);

  await cancelSaga(olderSagaId);
  await waitUntil(async () =>
    expect((await api.getSaga(conflictedSagaId)).steps.at(-1)).toMatchObject({ attempts: 2, status: 'failed' }),
  );
  await sleep(IDLE_PERIOD_MS);
  expect(await countUndoAttempts(conflictedSagaId)).toBe(2);
  const { events } = await api.requestOk('GET', `${buildSagaPath(conflictedSagaId)}/events`);
  expect(events.filter(({ type }: any) => /gap_opened|saga_needs_attention|webhook_started/.test(type))).toHaveLength(
    3,
  );
});

it('does not retry a conflict that an operator has accepted', async () => {
  const id = await createOrder();
  const [firstSagaId, secondSagaId] = [
    await startWaitingSaga(buildStateUpdate(id, 'b')),
    await startWaitingSaga(buildStateUpdate(id, 'c')),
  ];
  await cancelSaga(firstSagaId);

  await api.repairGap(firstSagaId, 'write', { action: 'accept' });
  await cancelSaga(secondSagaId);

  await waitUntil(async () => expect(await selectStoredConflicts(firstSagaId)).toEqual([]));
  expect([(await api.getSaga(firstSagaId)).status, await selectState(id)]).toEqual(['compensated_with_gaps', 'b']);
});

it('names the saga that caused a conflict, and retries when that saga succeeds', async () => {
  const url = `${cluster.redis.url}/3`;
  await api.requestOk('POST', '/api/datasources', { name: 'cache', type: 'NoSql', connectionStringTemplate: url });
  const columns = ['id', 'state'].map((name) => ({ name, type: 'string' }));
  await api.requestOk('POST', '/api/capabilities', {
    dataSourceName: 'cache',
    tableName: 'carts',
    sourceName: 'cart:*',
    columns,
  });
  await api.run({ steps: [{ id: 'add', operation: 'insert', table: 'carts', payload: { id: '1', state: 'a' } }] });
  const firstSagaId = await startWaitingSaga({ ...buildStateUpdate(1, 'b'), table: 'carts' });
  const secondSagaId = await startWaitingSaga({ ...buildStateUpdate(1, 'c'), table: 'carts' });
  await cancelSaga(firstSagaId);
  expect((await api.getSaga(firstSagaId)).gaps).toMatchObject([{ details: { conflictingSagas: [secondSagaId] } }]);

  await api.requestOk('POST', `${buildSagaPath(secondSagaId)}/signals/go`);

  await waitUntil(async () => expect(await countUndoAttempts(firstSagaId)).toBe(2));
});
