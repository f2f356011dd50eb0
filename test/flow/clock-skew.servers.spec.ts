import { mkdir, readdir, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { UploadDirectory } from '#storage/upload-paths';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { buildCallStep, chainSteps } from '../support/steps.ts';
import { createShiftedClock } from './shifted-clock.ts';

const DAY_MS = 86_400_000;

const cluster = useCluster();
const clock = createShiftedClock();
afterEach(() => cluster.reset());
afterAll(() => clock.remove());

async function startNode(settings = {}) {
  const node = await cluster.addNode('all', { ...clock.settings, ...settings });
  await node.api.addService('service', cluster.service.url);
  return node;
}

it.each([31, -31])('keeps retention, timers and backoffs when a node clock is off by %d days', async (skewDays) => {
  const { service } = cluster;
  // A retention of 30 s makes the node look for expired sagas every 3 s.
  const node = await startNode({ KIWI_RETENTION_DAYS: String(30_000 / DAY_MS) });
  const { api } = node;
  const request = { sagaId: 'order-1', steps: [buildCallStep('charge')] };
  await api.run(request);
  const waitingId = await api.submit({
    steps: chainSteps({ id: 'wait', operation: 'wait', durationMs: DAY_MS }, buildCallStep('late')),
  });
  service.on('/retried', { status: 429 }, {});
  const retriedId = await api.submit({ steps: [buildCallStep('retried', { retry: { backoffMs: 1500 } })] });
  await service.waitForCalls('/retried');

  clock.setTime(Date.now() + skewDays * DAY_MS, [node]);
  const startedAt = Date.now();
  const timerResult = await api.run({
    steps: [{ id: 'wait', operation: 'wait', durationMs: 3500 }],
    timeoutMs: 60_000,
  });

  expect(timerResult.status).toBe('succeeded');
  expect(Date.now() - startedAt).toBeGreaterThan(3400);
  expect(Math.abs(Date.parse(timerResult.createdAt) - startedAt)).toBeLessThan(60_000);
  expect((await api.run(request)).status).toBe('succeeded');
  expect(service.listCalls('/charge')).toHaveLength(1);
  expect((await api.getSaga(waitingId)).steps[0].status).toBe('waiting');
  expect((await api.waitUntilInactive(retriedId)).status).toBe('succeeded');
  const [firstAttempt, secondAttempt] = service.listCalls('/retried');
  expect(secondAttempt!.receivedAt - firstAttempt!.receivedAt).toBeGreaterThan(1400);
});

it('continues a schedule after a node clock was a day ahead for 1.5 s', async () => {
  const node = await startNode();
  const definition = {
    steps: [buildCallStep('tick', { actionBody: { $from: 'saga.id' } })],
    schedule: { cron: '* * * * * *' },
  };
  await node.api.requestOk('PUT', '/api/saga-definitions/frequent', definition);

  clock.setTime(Date.now() + DAY_MS, [node]);
  await sleep(1500);
  clock.setTime(Date.now(), [node]);

  const calls = await cluster.service.waitForCalls('/tick', cluster.service.calls.length + 2);
  const runTimes = calls.map(({ body }) => Date.parse(JSON.parse(body).split('@')[1]));
  expect(Math.max(...runTimes)).toBeLessThanOrEqual(Date.now());
});

it("keeps another node's upload in progress when a node clock is 31 days ahead of the shared directory's", async () => {
  using resources = new DisposableStack();
  const fastClock = resources.adopt(createShiftedClock(31 * DAY_MS), ({ remove }) => remove());
  const node = await cluster.addNode('all', fastClock.settings);
  await node.stop('SIGTERM');
  const { pending } = new UploadDirectory(node.dataDir);
  // The sweep visits them in this order.
  for (const name of ['in-progress', 'stale']) await mkdir(join(pending, name), { recursive: true });
  const yesterday = new Date(Date.now() - DAY_MS);
  await utimes(join(pending, 'stale'), yesterday, yesterday);

  await node.start();

  await waitUntil(async () => expect(await readdir(pending)).not.toContain('stale'));
  expect(await readdir(pending)).toEqual(['in-progress']);
});
