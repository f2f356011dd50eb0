import { type Job, UnrecoverableError } from 'bullmq';
import { parseJson, stringifyJson } from '#json';
import { getGapReasons, getStepStatuses } from '../../support/api.ts';
import { buildRejectedStep } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import type { QueueEnvironment } from './environment.ts';

const NEVER_SETTLES = new Promise(() => {});

/** One test for each row of the table of outcomes in docs/queues.md. */
export function registerOutcomeTests(environment: QueueEnvironment): void {
  const { stack, buildJobStep, startWorker, listStartedNames, waitForWaitingJobs, waitForStarts } = environment;
  const runCharge = (fields?: object) => stack.api.run({ steps: [buildJobStep('charge', fields)] });
  const submitCharge = (fields?: object) => stack.api.submit({ steps: [buildJobStep('charge', fields)] });
  const cancelSaga = (sagaId: string) =>
    stack.api.requestOk('POST', `/api/sagas/${sagaId}/cancel`, {}, { prefer: 'respond-async' });
  const onCharge = (processJob: () => unknown) => (job: Job) => (job.name === 'charge' ? processJob() : 'undone');

  /** Starts the first job, abandons it as a crashed worker would, and waits until BullMQ has moved it back to `wait`. */
  async function stallFirstJob() {
    const worker = startWorker(undefined, { autorun: false, stalledInterval: 20 });
    const job = await waitUntil(async () => (await worker.getNextJob('token', { block: false })).id!);
    await environment.redis.del(`${environment.queue.toKey(job)}:lock`);
    await worker.startStalledCheckTimer();
    await waitForWaitingJobs(1);
  }

  it('succeeds with the return value, which later steps and the compensation read', async () => {
    startWorker(({ data }) => ({ total: data.amount * 2 }));
    const charge = buildJobStep('charge', {
      data: { amount: { $from: 'parameters.amount' } },
      compensationData: { $from: 'steps.charge.result' },
    });
    const ship = buildJobStep('ship', { data: { amount: { $from: 'steps.charge.result.total' } } });

    const result = await stack.api.run({
      parameters: { amount: 21 },
      steps: [charge, ship, buildRejectedStep('ship')],
    });

    const jobs = environment.startedJobs;
    expect(result).toMatchObject({ status: 'compensated', gaps: [] });
    expect(result.steps[0]).toMatchObject({ attempts: 1, output: { jobId: jobs[0]!.id, result: { total: 42 } } });
    expect(jobs.map(({ name, data }) => [name, data])).toEqual([
      ['charge', { amount: 21 }],
      ['ship', { amount: 42 }],
      ['undo ship', {}],
      ['undo charge', { total: 42 }],
    ]);
    expect(jobs[3]!.id).toBe(`${jobs[0]!.id}.undo`);
  });

  it('stores every digit of the data', async () => {
    startWorker();
    const dataText = '{"amount":12345678901234567890.25,"items":[]}';

    const { steps } = await runCharge({ data: parseJson(dataText) });

    expect(await environment.redis.hget(environment.queue.toKey(steps[0].output.jobId), 'data')).toBe(dataText);
    expect(stringifyJson(steps[0].output.result)).toBe('"done"');
  });

  it('fails without a retry or a compensation on UnrecoverableError, although the worker removes failed jobs', async () => {
    startWorker(() => Promise.reject(new UnrecoverableError('Card declined')), { removeOnFail: { count: 0 } });

    const result = await runCharge({ idempotent: true });

    expect(result).toMatchObject({ status: 'compensated', steps: [{ status: 'failed', attempts: 1 }] });
    expect(result.steps[0].errorMessage).toMatch(
      /^Job "charge" of queue "work\d+" threw UnrecoverableError: Card declined\.$/,
    );
    expect(listStartedNames()).toEqual(['charge']);
  });

  it('is unknown and is compensated on any other error', async () => {
    startWorker(onCharge(() => Promise.reject(new Error('UnrecoverableError: only in the message'))));

    const result = await runCharge();

    expect(result.status).toBe('compensated');
    expect(getStepStatuses(result)).toEqual({ charge: 'unknown', 'charge:compensation': 'succeeded' });
    expect(listStartedNames()).toEqual(['charge', 'undo charge']);
  });

  it('retries an idempotent job that throws, with the same id', async () => {
    startWorker(() => (environment.startedJobs.length < 3 ? Promise.reject(new Error('Busy')) : 'done'));

    const { status, steps } = await runCharge({ idempotent: true });

    expect([status, steps[0].attempts]).toEqual(['succeeded', 3]);
    expect(environment.startedJobs.map(({ id }) => id)).toEqual(Array(3).fill(steps[0].output.jobId));
  });

  it('is unknown if it stalls, and no worker starts it again', async () => {
    const sagaId = await submitCharge();
    await stallFirstJob();
    startWorker();

    const result = await stack.api.waitUntilInactive(sagaId);

    expect(result.steps[0]).toMatchObject({ status: 'unknown', errorMessage: expect.stringContaining('job stalled') });
    expect(getGapReasons(result)).toEqual({ charge: 'outcome_unknown' });
    expect(listStartedNames()).toEqual(['undo charge']);
  });

  it('starts a stalled idempotent job again', async () => {
    const sagaId = await submitCharge({ idempotent: true });
    await stallFirstJob();
    startWorker();

    expect((await stack.api.waitUntilInactive(sagaId)).status).toBe('succeeded');
    expect(listStartedNames()).toEqual(['charge']);
  });

  it('is unknown on UnrecoverableError from a second start', async () => {
    const sagaId = await submitCharge({ idempotent: true, retry: { attempts: 1 } });
    await stallFirstJob();
    startWorker(onCharge(() => Promise.reject(new UnrecoverableError('Card declined'))));

    expect((await stack.api.waitUntilInactive(sagaId)).steps[0].status).toBe('unknown');
  });

  it('is removed and fails if no worker starts it within timeoutMs', async () => {
    const result = await runCharge({ timeoutMs: 50 });

    expect(result).toMatchObject({ status: 'compensated', steps: [{ status: 'failed', attempts: 1 }] });
    expect(result.steps[0].errorMessage).toContain('no worker started it within timeoutMs (50).');
    expect(await environment.redis.lrange(environment.queue.toKey('wait'), 0, -1)).toEqual([]);
  });

  it('is removed and fails if the saga is cancelled before it starts', async () => {
    const sagaId = await submitCharge();
    const [job] = await waitForWaitingJobs(1);

    await cancelSaga(sagaId);

    expect(await stack.api.waitUntilInactive(sagaId)).toMatchObject({
      status: 'compensated',
      steps: [{ status: 'failed' }],
    });
    expect(await environment.queue.getJob(job!.id!)).toBeUndefined();
  });

  it('counts a stalled job that waits again as started at a cancel', async () => {
    const sagaId = await submitCharge({ idempotent: true });
    await stallFirstJob();
    const check = environment.proxy.pauseReply(/\r\ncancel\r\n/);

    await cancelSaga(sagaId);
    await check.waitUntilReached();
    check.resume();
    startWorker();

    const result = await stack.api.waitUntilInactive(sagaId);
    expect(getStepStatuses(result)).toEqual({ charge: 'succeeded', 'charge:compensation': 'succeeded' });
    expect(listStartedNames()).toEqual(['charge', 'undo charge']);
  });

  it('is unknown if it is active at timeoutMs, and its compensation leaves the gap open', async () => {
    startWorker(onCharge(() => NEVER_SETTLES));
    // The timeout begins with the reply to the add, so the job is active by then.
    const add = environment.proxy.pauseReply(/\r\ncharge\r\n/);
    const sagaId = await submitCharge({ timeoutMs: 50, data: { amount: 5 }, compensationRetry: undefined });
    await waitForStarts(1);
    add.resume();

    const result = await stack.api.waitUntilInactive(sagaId);

    expect(result.status).toBe('needs_attention');
    expect(getStepStatuses(result)).toEqual({ charge: 'unknown', 'charge:compensation': 'succeeded' });
    expect(result.gaps).toMatchObject([
      {
        reason: 'outcome_unknown',
        details: { jobName: 'charge', jobId: environment.startedJobs[0]!.id, data: { amount: 5 } },
      },
    ]);
  });

  it('does not start an idempotent job again if it stalls after timeoutMs', async () => {
    const { queue, redis, startedJobs } = environment;
    startWorker(
      onCharge(() => NEVER_SETTLES),
      { stalledInterval: 20 },
    );
    const add = environment.proxy.pauseReply(/\r\ncharge\r\n/);
    const sagaId = await submitCharge({ timeoutMs: 50, idempotent: true, compensationRetry: undefined });
    await waitForStarts(1);
    add.resume();
    await stack.api.waitUntilInactive(sagaId);

    await redis.del(`${queue.toKey(startedJobs[0]!.id!)}:lock`);

    await waitUntil(async () =>
      expect(await queue.getFailed()).toMatchObject([{ failedReason: 'The step of the job has timed out.' }]),
    );
    expect(listStartedNames()).toEqual(['charge', 'undo charge']);
  });

  it('is unknown if it has vanished from Redis', async () => {
    const sagaId = await submitCharge({ compensationJobName: undefined });
    const [job] = await waitForWaitingJobs(1);

    await job!.remove();
    await cancelSaga(sagaId);

    const result = await stack.api.waitUntilInactive(sagaId);
    expect(result.steps[0]).toMatchObject({ status: 'unknown', errorMessage: expect.stringContaining('not in Redis') });
    expect(getGapReasons(result)).toEqual({ charge: 'outcome_unknown' });
  });

  it('opens a gap if the compensation is rejected, and runs it again on a repair', async () => {
    startWorker(() => (environment.startedJobs.length === 2 ? Promise.reject(new UnrecoverableError('No')) : 'done'));

    const result = await stack.api.run({ steps: [buildJobStep('charge'), buildRejectedStep('charge')] });
    expect(getGapReasons(result)).toEqual({ charge: 'compensation_failed' });
    await stack.api.repairGap(result.sagaId, 'charge', { action: 'retry' });

    expect((await stack.api.waitUntilInactive(result.sagaId)).status).toBe('compensated');
    expect(listStartedNames()).toEqual(['charge', 'undo charge', 'undo charge']);
  });
}
