import { setTimeout as sleep } from 'node:timers/promises';
import { getGapReasons, getStepStatuses } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { buildCrashStep, getIdempotencyKeys, buildArray } from './steps.ts';

/** The calls with deferred responses must outlast the start of a node on a slow host. */
const CALL_TIMEOUT_MS = 300_000;

const cluster = useCluster();
afterEach(() => cluster.reset());

it('loses no outcome when two nodes lose their state database connections for 2 s', async () => {
  const nodes = await Promise.all([cluster.addProxiedNode(), cluster.addProxiedNode()]);
  const { api } = nodes[0];
  await api.addService('service', cluster.service.url, { options: { concurrency: 20 } });
  const releaseResponse = cluster.service.deferResponses('/charge');
  const sagaIds = [];
  for (let count = 1; count <= 40; count++) {
    sagaIds.push(await api.submit({ steps: [buildCrashStep('charge', { timeoutMs: CALL_TIMEOUT_MS })] }));
    await sleep(5);
  }
  await cluster.service.waitForCalls('/charge', 20);

  const restoreNetwork = await cluster.storeProxy.makeUnreachable();
  await sleep(2000);
  // One node reconnects a second before the other.
  nodes[1].sendSignal('SIGSTOP');
  await restoreNetwork();
  await sleep(1000);
  nodes[1].sendSignal('SIGCONT');
  await sleep(1000);
  releaseResponse({ status: 201 });

  const results = await Promise.all(sagaIds.map((sagaId) => api.waitUntilInactive(sagaId)));
  expect(results.map(({ status }) => status)).toEqual(buildArray(40, () => 'succeeded'));
  expect(cluster.service.calls).toHaveLength(40);
  for (const node of nodes) expect(node.getOutput()).not.toContain('declared this node dead');
});

it('records the outcomes of a node that was declared dead, unless an operator has acted on the gap', async () => {
  const { service, storeProxy } = cluster;
  const [{ api }, worker] = await Promise.all([cluster.addNode('api'), cluster.addProxiedNode('worker')]);
  await api.addService('service', service.url);
  const steps = {
    applied: buildCrashStep('applied'),
    rejected: buildCrashStep('rejected'),
    accepted: buildCrashStep('accepted'),
    pivot: buildCrashStep('pivot', { pivot: true }),
  };
  const responders = Object.keys(steps).map((id) => ({ id, releaseResponse: service.deferResponses(`/${id}`) }));
  for (const [sagaId, step] of Object.entries(steps)) {
    await api.submit({ sagaId, steps: [{ ...step, timeoutMs: CALL_TIMEOUT_MS }] });
    await service.waitForCalls(`/${sagaId}`);
  }
  await cluster.addNode('worker');
  const restoreNetwork = await storeProxy.makeUnreachable();
  for (const id of Object.keys(steps))
    expect(getGapReasons(await api.waitUntilInactive(id))).toEqual({ [id]: 'outcome_unknown' });
  const acceptResult = await api.repairGap('accepted', 'accepted', { action: 'accept' });

  for (const { id, releaseResponse } of responders)
    releaseResponse({ status: id === 'rejected' ? 402 : 201, body: { id: 7 } });
  await restoreNetwork();

  await waitUntil(async () => {
    expect(await Promise.all(['applied', 'rejected', 'pivot'].map(api.getSaga))).toMatchObject([
      {
        status: 'compensated',
        gaps: [],
        steps: [{ status: 'succeeded', output: { body: { id: 7 } } }, { status: 'succeeded' }],
      },
      { status: 'compensated', gaps: [], steps: [{ status: 'failed' }, { status: 'succeeded' }] },
      { status: 'succeeded', gaps: [] },
    ]);
  });
  expect(getIdempotencyKeys(service.listCalls('/applied/undo')).size).toBe(2);
  // Stopping the worker waits until it has processed its unrecorded outcomes.
  expect(await worker.stop()).toBe(0);
  expect(await api.getSaga('accepted')).toEqual(acceptResult);
  expect(getStepStatuses(acceptResult).accepted).toBe('unknown');
});
