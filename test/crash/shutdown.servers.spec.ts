import { getStepStatuses } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { ADMIN_KEY, type Fabric } from '../support/fabric.ts';
import { startCallLoad } from './call-load.ts';
import { buildCrashStep } from './steps.ts';

const steps = [buildCrashStep('slow'), buildCrashStep('next', { dependsOn: ['slow'] })];

const cluster = useCluster();
let node: Fabric;
beforeAll(async () => {
  node = await cluster.addNode();
  await node.api.addService('service', cluster.service.url, { options: { concurrency: 10 } });
});
beforeEach(() => cluster.service.reset());

const waitUntilDraining = () => waitUntil(() => expect(node.getOutput()).toContain('Stopping'));

it('finishes its running step on SIGTERM, starts no other, responds to the caller and closes the event stream', async () => {
  const releaseResponse = cluster.service.deferResponses('/slow');
  const response = node.api.post('/api/sagas', { sagaId: 'two-steps', steps });
  await cluster.service.waitForCalls('/slow');
  const stream = await fetch(`${node.url}/api/sagas/two-steps/events`, {
    headers: { authorization: `Bearer ${ADMIN_KEY}`, accept: 'text/event-stream' },
  });

  const exitCode = node.stop();
  await waitUntilDraining();
  expect((await node.api.get('/health/ready')).status).toBe(503);
  releaseResponse();

  const { status, body } = await response;
  expect(status).toBe(202);
  expect(getStepStatuses(body)).toEqual({ slow: 'succeeded', next: 'pending' });
  expect(await stream.text()).toContain('step_started');
  expect(await exitCode).toBe(0);

  await node.start();
  expect((await node.api.waitUntilInactive('two-steps')).status).toBe('succeeded');
  expect(cluster.service.calls.map(({ url }) => url)).toEqual(['/slow', '/next']);
});

it('finishes its running step and exits on SIGTERM while Redis is unavailable', async () => {
  const releaseResponse = cluster.service.deferResponses('/slow');
  const sagaId = await node.api.submit({ steps });
  await cluster.service.waitForCalls('/slow');
  await cluster.redis.stop();

  const exitCode = node.stop();
  await waitUntilDraining();
  releaseResponse();

  await exitCode.finally(cluster.redis.start);
  expect(await exitCode).toBe(0);
  await node.start();
  expect((await node.api.waitUntilInactive(sagaId)).status).toBe('succeeded');
  expect(cluster.service.calls.map(({ url }) => url)).toEqual(['/slow', '/next']);
});

it('interrupts no step when two nodes receive SIGTERM sequentially under load', async () => {
  const nodes = [node, await cluster.addNode()];
  const load = startCallLoad(
    nodes.map(({ api }) => api),
    cluster.service,
  );

  for (const stoppingNode of nodes) {
    await load.waitForSuccesses(100);
    expect(await stoppingNode.stop()).toBe(0);
    if (stoppingNode === node) await node.start();
  }

  await load.expectEachSagaRanOnce(node.api);
});
