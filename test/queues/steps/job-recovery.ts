import { getStepStatuses } from '../../support/api.ts';
import { buildRejectedStep } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import type { QueueEnvironment } from './environment.ts';

const ADD_PATTERN = /\r\ncharge\r\n/;

export function registerRecoveryTests(environment: QueueEnvironment): void {
  const { stack, buildJobStep, startWorker, listStartedNames, waitForWaitingJobs, waitForStarts } = environment;
  const submitCharge = (fields?: object) => stack.api.submit({ steps: [buildJobStep('charge', fields)] });
  const updateSource = (fields: object) => stack.api.requestOk('PUT', '/api/datasources/broker', fields);
  const waitForFinishedJobs = () =>
    waitUntil(async () => expect(await environment.queue.getJobCountByTypes('waiting', 'active')).toBe(0));

  it('holds no permit while it waits, and is held by a pause and a rate limit', async () => {
    const rateLimit = { limit: 3, intervalMs: 86_400_000 };
    await updateSource({ isActive: false, options: { prefix: 'app', concurrency: 1, rateLimit } });
    const sagaId = await submitCharge({ forEach: [1, 2, 3, 4] });
    const waitForHold = (kind: string) =>
      waitUntil(async () => expect((await stack.api.getSaga(sagaId)).waitingFor).toEqual({ kind, name: 'broker' }));

    await waitForHold('source');
    await waitForWaitingJobs(0);
    await updateSource({ isActive: true });
    await waitForWaitingJobs(3);
    await waitForHold('rate_limit');
    await updateSource({ options: { prefix: 'app' } });
    startWorker();

    expect((await stack.api.waitUntilInactive(sagaId)).status).toBe('succeeded');
    expect(listStartedNames()).toHaveLength(4);
  });

  it('removes a waiting job at a cancel, although the rate limit is reached', async () => {
    const rateLimit = { limit: 1, intervalMs: 86_400_000 };
    const connectionStringTemplate = `redis://127.0.0.1:${environment.redis.options.port}`;
    const source = { name: 'limited', type: 'Queue', connectionStringTemplate, options: { prefix: 'app', rateLimit } };
    await stack.api.requestOk('POST', '/api/datasources', source);
    const sagaId = await submitCharge({ dataSource: 'limited' });
    await waitForWaitingJobs(1);

    await stack.api.requestOk('POST', `/api/sagas/${sagaId}/cancel`, {}, { prefer: 'respond-async' });

    await waitForWaitingJobs(0);
    expect(await stack.api.waitUntilInactive(sagaId)).toMatchObject({
      status: 'compensated',
      steps: [{ status: 'failed' }],
    });
  });

  it('runs each job once and keeps its result across a crash, although jobs and events are deleted', async () => {
    const { proxy, queue, redis } = environment;
    const waitingSagaId = await submitCharge({ data: 1 });
    await waitForWaitingJobs(1);
    const add = proxy.pauseReply(ADD_PATTERN);
    const unconfirmedSagaId = await submitCharge({ data: 2 });
    await waitForWaitingJobs(2);

    await stack.fabric.stop('SIGKILL');
    add.disconnect();
    startWorker(({ data }) => data * 10, { removeOnComplete: { count: 0 } });
    await waitForFinishedJobs();
    await redis.del(queue.toKey('events'));
    await stack.fabric.start();

    const results = await Promise.all([waitingSagaId, unconfirmedSagaId].map((id) => stack.api.waitUntilInactive(id)));
    expect(results.map(({ steps }) => [steps[0].attempts, steps[0].output.result])).toEqual([
      [1, 10],
      [1, 20],
    ]);
    expect(listStartedNames()).toEqual(['charge', 'charge']);
  });

  it('adds the job again if a check proves that the first add never arrived', async () => {
    startWorker();
    const add = environment.proxy.pauseRequest(ADD_PATTERN);
    const sagaId = await submitCharge({ retry: { attempts: 1 } });
    await add.waitUntilReached();

    add.disconnect();

    expect((await stack.api.waitUntilInactive(sagaId)).status).toBe('succeeded');
    expect(listStartedNames()).toEqual(['charge']);
  });

  it('does not add the job again if Redis has lost its data since an unconfirmed add', async () => {
    const worker = startWorker();
    const add = environment.proxy.pauseReply(ADD_PATTERN);
    const sagaId = await submitCharge({ compensationJobName: undefined });
    await waitForStarts(1);
    await worker.close();

    await environment.redis.flushall();
    add.disconnect();

    expect((await stack.api.waitUntilInactive(sagaId)).steps[0].status).toBe('unknown');
    await waitForWaitingJobs(0);
  });

  it('fails an action during an outage, and finishes a compensation after it', async () => {
    startWorker();
    const gate = { id: 'gate', operation: 'wait', signal: 'go', dependsOn: ['charge'] };
    const sagaId = await stack.api.submit({
      steps: [buildJobStep('charge', { compensationRetry: undefined }), gate, buildRejectedStep('gate')],
    });
    await waitUntil(async () => expect((await stack.api.getSaga(sagaId)).steps[1].status).toBe('waiting'));
    const makeReachable = await environment.proxy.makeUnreachable();
    await waitUntil(async () =>
      expect((await stack.api.requestOk('POST', '/api/datasources/broker/test')).ok).toBe(false),
    );

    const failedResult = await stack.api.run({ steps: [buildJobStep('other')] });
    await stack.api.requestOk('POST', `/api/sagas/${sagaId}/signals/go`, {}, { prefer: 'respond-async' });
    await waitUntil(async () => expect((await stack.api.getSaga(sagaId)).steps[3].nextAttemptAt).toBeDefined());
    await makeReachable();

    expect(failedResult).toMatchObject({ status: 'compensated', steps: [{ status: 'failed', attempts: 3 }] });
    expect((await stack.api.waitUntilInactive(sagaId)).status).toBe('compensated');
    expect(listStartedNames()).toEqual(['charge', 'undo charge']);
  });

  it('fails only the job that Redis rejects among jobs that are added together', async () => {
    await environment.redis.set('app:broken:meta', 'not a hash');
    startWorker();
    const steps = ['a', 'b', 'c', 'd'].map((id) =>
      buildJobStep(id, id === 'c' ? { queue: 'broken', optional: true } : {}),
    );

    const result = await stack.api.run({ steps });

    expect(getStepStatuses(result)).toEqual({ a: 'succeeded', b: 'succeeded', c: 'failed', d: 'succeeded' });
    expect(result.steps[2].errorMessage).toMatch(/^Redis rejected the job: .*WRONGTYPE/);
  });

  it('takes over a compensation that is still active at its timeout, without adding it again', async () => {
    const { promise: undo, resolve: finishUndo } = Promise.withResolvers<void>();
    const add = environment.proxy.pauseReply(ADD_PATTERN);
    startWorker(({ name }) => (name === 'charge' ? 'done' : undo));
    const charge = buildJobStep('charge', { timeoutMs: 50, compensationRetry: { attempts: 1000, backoffMs: 0 } });
    const sagaId = await stack.api.submit({ steps: [charge, buildRejectedStep('charge')] });
    await waitUntil(async () => expect(await environment.queue.getCompletedCount()).toBe(1));
    add.resume();

    await waitForStarts(2);
    const getAttemptCount = async () => (await stack.api.getSaga(sagaId)).steps[2].attempts;
    const attemptCount = await getAttemptCount();
    await waitUntil(async () => expect(await getAttemptCount()).toBeGreaterThan(attemptCount));
    finishUndo();

    expect((await stack.api.waitUntilInactive(sagaId)).status).toBe('compensated');
    expect(listStartedNames()).toEqual(['charge', 'undo charge']);
  });

  it('leaves no record of a job in the inbox once its result is stored', async () => {
    const { redis } = environment;
    const { id } = await stack.api.requestOk('GET', '/api/datasources/broker');

    await waitUntil(async () => {
      expect(await redis.hkeys(`app:kiwi-fabric:${id}`)).toEqual(['serverId', 'intactSince']);
      expect((await redis.keys(`app:kiwi-fabric:${id}:*`)).filter((key) => !key.includes(':ended:'))).toEqual([]);
    });
  });
}
