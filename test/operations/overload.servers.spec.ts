import { createHmac } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Environment, startEnvironment, WEBHOOK_KEY } from '../bench/overload/environment.ts';
import { openEventStream } from '../bench/overload/event-streams.ts';
import { runHangingCalls, runHangingWebhooks } from '../bench/overload/isolation.ts';
import { JSON_SHAPES } from '../bench/overload/json-shapes.ts';
import { buildRows, runLargeBodies, runLargeResponses, runSharedStart } from '../bench/overload/memory.ts';
import { queryRows } from '../bench/scale/trial.ts';
import { getGapReasons, getStepStatuses } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { waitUntil } from '../support/wait-until.ts';
import { startProxy } from '../support/proxy.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

const TIMEOUT_MS = 600_000;
const SIGNAL_WAIT_STEP = { id: 'wait', operation: 'wait', signal: 'go' };

const cluster = useCluster();
let environment: Environment;

beforeEach(async () => (environment = await startEnvironment(cluster)));
afterEach(() => environment.close());

describe('a node with a 512 MB heap', () => {
  it.each([
    ['250 sagas of 1 MB share a startAt', runSharedStart],
    ['1 × forEach of 500 GETs of 1.7 MB', runLargeResponses],
    ['40 bodies of 15 MB at once', runLargeBodies],
    ['behind 2100 webhooks to a receiver that hangs', runHangingWebhooks],
    ['behind 1500 hanging calls', runHangingCalls],
  ])(
    'finishes its sagas: %s',
    async (summary, runScenario) => {
      expect(await runScenario(environment, 1)).toContain(summary);
    },
    TIMEOUT_MS,
  );

  it(
    'runs a body of 8 million numbers, and rejects bodies that would exhaust the heap',
    async () => {
      const names = [
        'small numbers and one 19-digit integer',
        'five million empty objects',
        'references that expand to 100 GB',
      ] as const;
      const results = [];

      for (const name of names)
        results.push(JSON.parse((await environment.post('/api/sagas', JSON_SHAPES[name][1]())).text));

      expect(results).toMatchObject([{ status: 'succeeded' }, { code: 'LIMIT_EXCEEDED' }, { code: 'LIMIT_EXCEEDED' }]);
    },
    TIMEOUT_MS,
  );

  it(
    'responds 503 to a large body while another holds the memory, and still accepts smaller ones',
    async () => {
      const { api } = environment;
      const buildSaga = (sagaId: string, byteCount: number) => ({
        sagaId,
        parameters: { rows: buildRows(byteCount) },
        steps: [SIGNAL_WAIT_STEP],
      });
      const holderResult = api.requestOk('POST', '/api/sagas', buildSaga('holder', 10_000_000), { prefer: 'wait=600' });
      await waitUntil(() => api.getSaga('holder'), 60_000);

      const [rejectedResponse] = await Promise.all([
        api.post('/api/sagas', buildSaga('rejected', 10_000_000)),
        api.submit(buildSaga('moderate', 100_000)),
      ]);

      expect([rejectedResponse.status, rejectedResponse.body.code, rejectedResponse.headers['retry-after']]).toEqual([
        503,
        'OVERLOADED',
        '1',
      ]);
      expect((await api.get('/api/sagas/rejected')).status).toBe(404);
      await api.requestOk('POST', '/api/sagas/holder/signals/go');
      expect((await holderResult).status).toBe('succeeded');
      expect(await api.submit(buildSaga('rejected', 10_000_000))).toBe('rejected');
    },
    TIMEOUT_MS,
  );

  it(
    'resumes a small saga after an outage while a large suspended saga waits for memory',
    async () => {
      const { api } = environment;
      await using resources = new AsyncDisposableStack();
      const proxy = resources.adopt(await startProxy(cluster.service.url), ({ close }) => close());
      await api.addService('service', cluster.service.url);
      const parameters = { rows: buildRows(10_000_000) };
      const compensationUrl = proxy.toProxyUrl(`${cluster.service.url}/undo`);
      const restoreNetwork = await proxy.makeUnreachable();
      const steps = chainSteps(
        buildCallStep('charge', { compensationUrl, compensationRetry: undefined }),
        buildRejectedStep(),
      );
      const waitForSuspendedSagas = (count: number) =>
        waitUntil(async () => {
          expect(
            await queryRows(cluster.getDatabaseUrl(), 'SELECT FROM kiwi_retries WHERE probe_at IS NOT NULL'),
          ).toHaveLength(count);
        }, 60_000);
      await api.submit({ sagaId: 'large', parameters, steps });
      await waitForSuspendedSagas(1);
      const holderRequest = {
        sagaId: 'holder',
        parameters,
        steps: chainSteps(buildCallStep('hold'), SIGNAL_WAIT_STEP),
      };
      const holderResult = api.requestOk('POST', '/api/sagas', holderRequest, { prefer: 'wait=600' });
      await cluster.service.waitForCalls('/hold');
      await api.submit({ sagaId: 'small', steps });
      await waitForSuspendedSagas(2);

      await restoreNetwork();
      const smallResult = await api
        .waitUntilInactive('small', 15_000)
        .finally(() => api.requestOk('POST', '/api/sagas/holder/signals/go'));

      expect([smallResult, await holderResult, await api.waitUntilInactive('large')]).toMatchObject([
        { status: 'compensated' },
        { status: 'succeeded' },
        { status: 'compensated' },
      ]);
    },
    TIMEOUT_MS,
  );

  it(
    'does not send a call whose claim it lost while the body waited for memory',
    async () => {
      const { api } = environment;
      await api.addService('service', cluster.service.url);
      const releaseResponse = cluster.service.deferResponses('/first');
      const reference = { $from: 'parameters.text' };
      const firstSagaId = await api.submit({
        parameters: { text: 'x'.repeat(15_000_000) },
        steps: [buildCallStep('first', { actionBody: reference, compensationUrl: undefined })],
      });
      await cluster.service.waitForCalls('/first');
      // A saga under 32 KiB claims its step before it measures the body, which its references expand to 7 MB.
      const sagaId = await api.submit({
        parameters: { text: 'x'.repeat(14_000) },
        steps: [buildCallStep('second', { actionBody: Array(500).fill(reference), compensationUrl: undefined })],
      });
      await waitUntil(async () => expect(getStepStatuses(await api.getSaga(sagaId)).second).toBe('running'));
      await queryRows(cluster.getDatabaseUrl(), 'UPDATE kiwi_nodes SET is_dead = true');
      expect(getGapReasons(await api.waitUntilInactive(sagaId))).toEqual({ second: 'outcome_unknown' });
      await api.repairGap(sagaId, 'second', { action: 'not_applied' });

      releaseResponse();

      await waitUntil(async () => expect(getStepStatuses(await api.getSaga(firstSagaId)).first).toBe('succeeded'));
      await waitUntil(async () =>
        expect((await api.get('/metrics')).text).toContain('kiwi_steps_running{source="service"} 0'),
      );
      expect(cluster.service.calls.map(({ url }) => url)).toEqual(['/first']);
    },
    TIMEOUT_MS,
  );
});

it('streams a large result, and signs the same result for its webhook', async () => {
  const step = { id: 'get', operation: 'restcall', dataSource: 'sink', actionMethod: 'GET', actionUrl: '/large' };

  const { text, headers } = await environment.api.post('/api/sagas', {
    webhookUrl: `${cluster.service.url}/webhook`,
    steps: [step],
  });

  const [webhook] = await cluster.service.waitForCalls('/webhook');
  const signedText = `${String(webhook!.headers['webhook-id'])}.${String(webhook!.headers['webhook-timestamp'])}.${text}`;
  expect(headers['transfer-encoding']).toBe('chunked');
  expect(JSON.parse(text).steps[0].output.body).toHaveLength(25_000);
  expect(webhook!.body === text).toBe(true);
  expect(webhook!.headers['webhook-signature']).toBe(
    `v1,${createHmac('sha256', WEBHOOK_KEY).update(signedText).digest('base64')}`,
  );
});

it('responds 503 to an event stream while other streams hold the memory, until one of them closes', async () => {
  const { api, node } = environment;
  const laterSteps = Array.from({ length: 3000 }, (_, index) => ({
    id: `later${index}`,
    operation: 'wait',
    durationMs: 0,
    dependsOn: ['wait'],
  }));
  await api.submit({ sagaId: 'idle-0', steps: [SIGNAL_WAIT_STEP, ...laterSteps] });
  const streams = [];
  for (let stream; streams.length < 200 && (stream = await openEventStream(node.url, 0));) streams.push(stream);
  expect(streams.length).toBeLessThan(200);

  const { status, body, headers } = await api.get('/api/sagas/idle-0/events', { accept: 'text/event-stream' });

  expect([status, body.code, headers['retry-after']]).toEqual([503, 'OVERLOADED', '1']);
  expect((await api.get('/api/sagas/idle-0/events')).status).toBe(200);
  streams.pop()!.destroy();
  await waitUntil(async () => expect((await openEventStream(node.url, 0))?.destroy()).toBeDefined());
  for (const stream of streams) stream.destroy();
});

it('does not poll for an idle event stream, and wakes it when another node commits', async () => {
  const otherNode = await cluster.addNode('api');
  await environment.api.submit({ sagaId: 'idle-0', steps: [SIGNAL_WAIT_STEP] });
  const stream = await openEventStream(otherNode.url, 0);
  const events = stream!.toArray();
  await sleep(3500);
  const readStartTimes = new Set<string>();
  const listReads = `SELECT query_start::text FROM pg_stat_activity
    WHERE query LIKE '%octet_length(entry)%' AND pid <> pg_backend_pid() AND query_start > now() - interval '200 ms'`;

  for (let sample = 0; sample < 15; sample++, await sleep(100)) {
    for (const row of await queryRows(cluster.getDatabaseUrl(), listReads)) readStartTimes.add(row.query_start);
  }
  const signalledAt = performance.now();
  await environment.api.requestOk('POST', '/api/sagas/idle-0/signals/go');

  expect((await events).join('')).toContain('saga_succeeded');
  // A stream reads its log five times on its own, the last after 15 s. On a slow host some fall into the sample.
  expect(readStartTimes.size).toBeLessThanOrEqual(5);
  expect(performance.now() - signalledAt).toBeLessThan(8000);
});
