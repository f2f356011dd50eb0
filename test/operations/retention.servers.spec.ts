import { setTimeout as sleep } from 'node:timers/promises';
import { type Api, buildSagaPath } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import type { Fabric } from '../support/fabric.ts';
import { fetchMetrics } from '../support/metrics.ts';
import { startProxy } from '../support/proxy.ts';
import { runSql } from '../support/sql.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

const RETENTION_MS = 700;
const SETTINGS = {
  KIWI_RETENTION_DAYS: (RETENTION_MS / 86_400_000).toFixed(12),
  KIWI_WEBHOOK_SECRET: `whsec_${btoa('x'.repeat(32))}`,
};

const cluster = useCluster();
let api: Api;
let workers: Fabric[];
beforeAll(async () => {
  [{ api }, ...workers] = (await Promise.all(
    (['api', 'worker', 'worker'] as const).map((role) => cluster.addNode(role, SETTINGS)),
  )) as [Fabric, ...Fabric[]];
  await api.addService('service', cluster.service.url);
});

const queryState = (sql: string) => runSql(cluster.getDatabaseUrl(), sql);
const waitUntilExpired = (sagaId: string) =>
  waitUntil(async () => expect((await api.get(buildSagaPath(sagaId))).status).toBe(404));
const waitUntilEmpty = (table: string) => waitUntil(async () => expect(await queryState(`TABLE ${table}`)).toEqual([]));

/** Registers a source behind a proxy, with the table `<name>_notes`. */
async function addNotesSource(name: string) {
  const url = await cluster.postgres.createDatabase(name);
  await runSql(url, 'CREATE TABLE notes (id serial PRIMARY KEY, text text)');
  const proxy = await startProxy(url);
  await api.addDatabase(name, proxy.toProxyUrl(url), { prefix: `${name}_` });
  return {
    proxy,
    buildInsert: (text: string) => ({
      id: `write ${name}`,
      operation: 'insert',
      table: `${name}_notes`,
      payload: { text },
    }),
    selectNotes: () => runSql(url, 'SELECT text FROM notes'),
    selectReceipts: () => runSql(url, 'SELECT state, content FROM kiwi_saga_receipts WHERE step >= 0'),
    setConnectionsAllowed: async (isAllowed: boolean) => {
      await runSql(cluster.postgres.getUrl(), `ALTER DATABASE ${name} ALLOW_CONNECTIONS ${isAllowed}`);
      proxy.disconnectAll();
    },
  };
}

it('removes finished sagas with their logs, receipts and jobs, but none that is still needed', async () => {
  const shop = await addNotesSource('shop');
  const respondToWebhook = cluster.service.deferResponses('/hook');
  await api.submit({
    sagaId: 'waiting',
    steps: chainSteps(shop.buildInsert('a'), { id: 'go', operation: 'wait', signal: 'go', timeoutMs: 60_000 }),
  });
  await api.run({
    sagaId: 'gap',
    steps: [
      shop.buildInsert('b'),
      buildCallStep('kept', { compensationUrl: undefined }),
      buildRejectedStep('kept', 'write shop'),
    ],
  });
  await api.run({
    sagaId: 'pending-webhook',
    webhookUrl: `${cluster.service.url}/hook`,
    steps: [shop.buildInsert('c')],
  });
  await api.run({
    sagaId: 'undone',
    labels: { order: '1' },
    steps: chainSteps(
      shop.buildInsert('d'),
      buildCallStep('lost', { actionUrl: '/status/502', rejectsLateRequests: true }),
    ),
  });
  const startedAt = Date.now();
  await api.requestOk('POST', `${buildSagaPath('undone')}/rerun`, { sagaId: 'rerun' });
  await api.requestOk('POST', '/api/bulk-operations', { action: 'cancel', filter: { name: 'none' } });
  await api.run({ sagaId: 'done', steps: [shop.buildInsert('e')] });

  await Promise.all(['undone', 'rerun', 'done'].map(waitUntilExpired));

  expect(Date.now() - startedAt).toBeGreaterThanOrEqual(RETENTION_MS);
  await waitUntil(async () => expect(await shop.selectReceipts()).toHaveLength(3));
  const { sagas } = await api.requestOk('GET', '/api/sagas');
  expect(sagas.map(({ sagaId }: any) => sagaId)).toEqual(['pending-webhook', 'gap', 'waiting']);

  expect((await api.requestOk('GET', `/api/sagas?table=${shop.buildInsert('').table}`)).sagas).toHaveLength(3);

  respondToWebhook();
  await api.repairGap('gap', 'kept', { action: 'accept' });
  await api.requestOk('POST', `${buildSagaPath('waiting')}/cancel`);

  for (const table of ['kiwi_sagas', 'kiwi_saga_log', 'kiwi_expired_logs', 'kiwi_expired_receipts'])
    await waitUntilEmpty(table);
  for (const table of ['kiwi_saga_labels', 'kiwi_saga_buckets', 'kiwi_saga_reruns', 'kiwi_bulk_operations'])
    await waitUntilEmpty(table);
  expect(await shop.selectReceipts()).toEqual([]);
  expect(await shop.selectNotes()).toEqual([{ text: 'c' }, { text: 'e' }]);
  await waitUntil(async () => {
    const { queues } = await api.requestOk('GET', '/admin/queues/api/queues');
    expect(queues.map(({ counts }: any) => counts.completed + counts.failed)).toEqual([0, 0, 0, 0]);
  });
  await shop.proxy.close();
});

it('prunes the receipts of an unavailable source after it recovers, and skips a deleted source', async () => {
  const [unavailableSource, deletedSource, availableSource] = [
    await addNotesSource('unavailable'),
    await addNotesSource('deleted'),
    await addNotesSource('up'),
  ];
  const releaseResponse = cluster.service.deferResponses('/last');
  const writes = [unavailableSource, deletedSource, availableSource].map(({ buildInsert }) => buildInsert('x'));
  const sagaId = await api.submit({ steps: chainSteps(...writes, buildCallStep('last')) });
  await cluster.service.waitForCalls('/last');
  await Promise.all([unavailableSource.setConnectionsAllowed(false), deletedSource.setConnectionsAllowed(false)]);

  releaseResponse();
  await waitUntilExpired(sagaId);

  await waitUntil(async () => expect(await availableSource.selectReceipts()).toEqual([]));
  expect(await fetchMetrics(api)).toMatchObject({ 'kiwi_unpruned_sagas{source="unavailable"}': 1 });
  await api.requestOk('DELETE', '/api/capabilities/deleted_notes');
  await api.requestOk('DELETE', '/api/datasources/deleted');
  await unavailableSource.setConnectionsAllowed(true);
  await waitUntilEmpty('kiwi_expired_receipts');
  expect(await unavailableSource.selectReceipts()).toEqual([]);
  for (const { proxy } of [unavailableSource, deletedSource, availableSource]) await proxy.close();
});

it('writes and sends nothing from a suspended worker that resumes after its saga has expired', async () => {
  const bank = await addNotesSource('bank');
  const [suspendedWorker, replacementWorker] = workers as [Fabric, Fabric];
  replacementWorker.sendSignal('SIGSTOP');
  const write = bank.proxy.pauseRequest(/late-write/);
  const sagaId = await api.submit({
    steps: chainSteps(buildCallStep('before'), bank.buildInsert('late-write'), buildCallStep('after')),
  });
  await write.waitUntilReached();
  suspendedWorker.sendSignal('SIGSTOP');
  // Marks the node dead, as the other nodes would after 10 s without a heartbeat.
  await queryState(
    'UPDATE kiwi_nodes SET is_dead = true WHERE id = (SELECT node FROM kiwi_saga_log ORDER BY version DESC LIMIT 1)',
  );
  replacementWorker.sendSignal('SIGCONT');
  await waitUntilExpired(sagaId);
  for (const table of ['kiwi_saga_log', 'kiwi_expired_receipts']) await waitUntilEmpty(table);

  write.resume();
  await sleep(200);
  suspendedWorker.sendSignal('SIGCONT');

  // Stopping the worker waits for its in-flight tasks.
  expect(await suspendedWorker.stop()).toBe(0);
  expect(await bank.selectNotes()).toEqual([{ text: 'late-write' }]);
  expect(await bank.selectReceipts()).toEqual([{ state: 'barred', content: null }]);
  expect(['/before', '/before/undo', '/after'].map((path) => cluster.service.listCalls(path).length)).toEqual([
    1, 0, 1,
  ]);
  expect(await queryState('TABLE kiwi_saga_log')).toEqual([]);
  await bank.proxy.close();
});

it('deletes dead nodes, and still recovers a claim whose node id was deleted', async () => {
  const [{ id }] = await queryState('SELECT max(id) AS id FROM kiwi_nodes WHERE NOT is_dead');
  const releaseResponse = cluster.service.deferResponses('/slow');
  const sagaId = await api.submit({ steps: [buildCallStep('slow', { idempotent: true })] });
  await cluster.service.waitForCalls('/slow');

  await queryState(`UPDATE kiwi_saga_log SET entry = regexp_replace(entry, '"node":\\d+', '"node":${id + 100}');
    INSERT INTO kiwi_nodes (id, seen_at, is_dead) OVERRIDING SYSTEM VALUE VALUES (${id + 101}, 'epoch', true)`);
  await workers[1]!.stop('SIGKILL');
  await workers[1]!.start();

  await cluster.service.waitForCalls('/slow', 2);
  releaseResponse();
  await waitUntilExpired(sagaId);
  await waitUntil(async () =>
    expect(await queryState('SELECT id FROM kiwi_nodes WHERE is_dead')).toEqual([{ id: id + 101 }]),
  );
});
