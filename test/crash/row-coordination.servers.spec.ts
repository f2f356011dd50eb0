import { buildSagaPath } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startRestStore } from '../support/rest-store.ts';
import { runSql } from '../support/sql.ts';

// Row locks and row history in Kiwi Fabric's own database, for a REST table without ETags.

const cluster = useCluster();
let store: Awaited<ReturnType<typeof startRestStore>>;
beforeAll(async () => (store = await startRestStore()));
afterAll(() => store.close());
afterEach(() => cluster.reset());

const getRow = () => store.tables.get('stock')![0]!;
const queryState = (sql: string) => runSql(cluster.getDatabaseUrl(), sql);
const buildUpdateStep = (setClauses: object) => ({
  id: 'write',
  table: 'stock',
  operation: 'update',
  setClauses,
  filter: { id: 1 },
});
const INCREMENT_STEP = buildUpdateStep({ quantity: { $increment: 1 } });

async function startNode(settings = {}) {
  store.tables.set('stock', [{ id: 1, quantity: 0, state: 'new' }]);
  store.setInterceptor((request, handle) => [200, handle(request)![1]]);
  const node = await cluster.addNode('all', settings);
  await node.api.addService('shop', store.url);
  const columns = Object.entries({ id: 'int', quantity: 'int', state: 'string' }).map(([name, type]) => ({
    name,
    type,
  }));
  await node.api.requestOk('POST', '/api/capabilities', {
    dataSourceName: 'shop',
    tableName: 'stock',
    columns,
    identityColumn: 'id',
  });
  return node;
}

it('loses no increment between two nodes, and takes over the lock of a killed node', async () => {
  const [firstNode, secondNode] = [await startNode(), await cluster.addNode()];
  const runIncrement = async (index: number) => {
    const { api } = index % 2 ? firstNode : secondNode;
    return (await api.run({ steps: [INCREMENT_STEP] })).status;
  };

  const statuses = await Promise.all(Array.from({ length: 60 }, (_, index) => runIncrement(index)));

  expect([new Set(statuses), getRow().quantity]).toEqual([new Set(['succeeded']), 60]);
  await waitUntil(async () => expect(await queryState('SELECT FROM kiwi_row_locks')).toEqual([]));

  await secondNode.destroy();
  store.setInterceptor(() => undefined);
  await firstNode.api.submit({ steps: [{ ...INCREMENT_STEP, timeoutMs: 600_000 }] });
  await waitUntil(async () => expect(store.hasPendingRequests()).toBe(true));
  await firstNode.stop('SIGKILL');
  store.setInterceptor((request, handle) => handle(request));

  expect(await (await cluster.addNode()).api.run({ steps: [INCREMENT_STEP] })).toMatchObject({ status: 'succeeded' });
});

it('retains the history that a waiting saga needs beyond the retention, and prunes it afterwards', async () => {
  const { api } = await startNode({ KIWI_RETENTION_DAYS: String(1 / 86_400) });
  const payStep = buildUpdateStep({ state: 'paid' });
  const waitingId = await api.submit({
    steps: [payStep, { id: 'approval', operation: 'wait', signal: 'go', dependsOn: ['write'] }],
  });
  await waitUntil(async () => expect(getRow().state).toBe('paid'));
  const { sagaId: finishedId } = await api.run({ steps: [payStep] });
  await waitUntil(async () => {
    expect((await api.get(buildSagaPath(finishedId))).status).toBe(404);
    expect(await queryState("SELECT FROM kiwi_row_history WHERE changed_at < now() - interval '2 s'")).toHaveLength(1);
  });

  await api.requestOk('POST', `${buildSagaPath(waitingId)}/cancel`);

  expect((await api.waitUntilInactive(waitingId)).gaps).toMatchObject([{ stepId: 'write', reason: 'conflict' }]);
  expect(getRow().state).toBe('paid');
  await api.repairGap(waitingId, 'write', { action: 'accept' });
  await waitUntil(async () => expect(await queryState('SELECT FROM kiwi_row_history')).toEqual([]));
});
