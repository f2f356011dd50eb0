import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { getStepStatuses } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { useCrashEnvironment } from './crash-environment.ts';
import { buildCrashStep, getSagaId } from './steps.ts';

/** Matches a commit that both creates a saga with the step `first` and claims a step. */
const CLAIMING_CREATION = /"id":"first"[^]*"step":0,"action":\{"status":"running"/;
/** Matches a commit that claims the steps at indexes 1 and 2. */
const PARALLEL_CLAIM = /"step":1,"action":\{"status":"running"[^\n]*"step":2,"action":\{"status":"running"/;

const environment = useCrashEnvironment();
let releaseBlockers: () => void;
let blockerIds: string[];
beforeEach(() => {
  environment.service.reset();
  releaseBlockers = environment.service.deferResponses('/blocker');
  blockerIds = [];
});
afterEach(async () => {
  releaseBlockers();
  for (const sagaId of blockerIds) await environment.api.waitUntilInactive(sagaId);
});

const listCalls = (path: string, sagaId: string) =>
  environment.service.listCalls(path).filter((call) => getSagaId(call) === sagaId);

/** Starts a saga whose call gets no response, so that the node is busy and has an open job. */
async function startBlocker() {
  blockerIds.push(await environment.node.api.submit({ steps: [buildCrashStep('blocker', { idempotent: true })] }));
  await environment.service.waitForCalls('/blocker', blockerIds.length);
}

/**
 * Submits `steps` until the creating commit claims the first, and pauses that commit. A job is open only for a second,
 * so a slow machine may need several sagas.
 */
async function submitUntilJoined(steps: object[], pauseMethod: 'pauseRequest' | 'pauseReply') {
  const commit = environment.cluster.storeProxy[pauseMethod](CLAIMING_CREATION);
  const reached = commit.waitUntilReached().then(() => true);
  for (;;) {
    await startBlocker();
    const sagaId = randomUUID();
    const submission = environment.node.api.submit({ sagaId, steps }).catch(() => undefined);
    if (await Promise.race([reached, submission.then(() => false)])) return { sagaId, commit, submission };
    await environment.api.waitUntilInactive(sagaId);
  }
}

describe('a commit that creates a saga and claims its first step', () => {
  it('precedes the call, which is sent once and is listed in the job that it joined', async () => {
    const { sagaId, commit } = await submitUntilJoined([buildCrashStep('first')], 'pauseReply');
    expect(listCalls('/first', sagaId)).toEqual([]);

    commit.resume();

    const result = await environment.api.waitUntilInactive(sagaId);
    expect(result).toMatchObject({ status: 'succeeded', steps: [{ attempts: 1 }] });
    expect(listCalls('/first', sagaId)).toHaveLength(1);
    releaseBlockers();
    await waitUntil(async () => {
      const path = '/admin/queues/api/queues?activeQueue=source-service&status=completed&jobsPerPage=100';
      const { queues } = await environment.api.requestOk('GET', path);
      const { jobs } = queues.find(({ name }) => name === 'source-service');
      const job = jobs.find(({ name }) => name === `${blockerIds.at(-1)}/blocker`);
      expect(job.returnValue).toContain(`${sagaId}/first: succeeded`);
    });
  });

  it.each([
    { lost: 'its reply', pauseMethod: 'pauseReply' },
    { lost: 'the commit itself', pauseMethod: 'pauseRequest' },
  ] as const)('sends a non-idempotent call once when the connection loses $lost', async ({ pauseMethod }) => {
    const { sagaId, commit, submission } = await submitUntilJoined([buildCrashStep('first')], pauseMethod);

    commit.disconnect();

    expect(await submission).toBe(sagaId);
    expect(await environment.api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', gaps: [] });
    expect(listCalls('/first', sagaId)).toHaveLength(1);
  });

  it('sends the call once when its retry shares a batch with the release of its claim', async () => {
    const { storeProxy } = environment.cluster;
    const { sagaId, commit, submission } = await submitUntilJoined([buildCrashStep('first')], 'pauseReply');
    const logRead = storeProxy.pauseReply(/version > after_version/);
    const nextCommit = storeProxy.pauseReply(/"id":"other"/);
    const otherSubmission = environment.node.api.submit({ steps: [buildCrashStep('other')] });

    commit.disconnect();
    // While `nextCommit` is paused, the retry and then the release are added to the following batch.
    await Promise.all([nextCommit.waitUntilReached(), logRead.waitUntilReached(), sleep(300)]);
    logRead.resume();
    await sleep(200);
    nextCommit.resume();

    expect(await submission).toBe(sagaId);
    await environment.api.waitUntilInactive(await otherSubmission);
    expect(await environment.api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', gaps: [] });
    expect(listCalls('/first', sagaId)).toHaveLength(1);
  });

  it('is recovered after a kill before the call is sent', async () => {
    const { sagaId } = await submitUntilJoined([buildCrashStep('first', { idempotent: true })], 'pauseReply');
    await environment.killNode();
    expect(getStepStatuses(await environment.api.getSaga(sagaId))).toEqual({ first: 'running' });

    await environment.node.start();

    expect(await environment.api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', gaps: [] });
    expect(listCalls('/first', sagaId)).toHaveLength(1);
  });

  it('releases its permit and sends nothing when the sagaId is a duplicate', async () => {
    await environment.node.api.addService('narrow', environment.service.url, { options: { concurrency: 2 } });
    const buildRequest = (sagaId: string, id: string) => ({
      sagaId,
      steps: [buildCrashStep(id, { dataSource: 'narrow' })],
    });
    await environment.node.api.run(buildRequest('original', 'first'));
    blockerIds.push(await environment.node.api.submit(buildRequest('narrow-blocker', 'blocker')));
    await environment.service.waitForCalls('/blocker');

    for (let count = 0; count < 3; count++) await environment.node.api.run(buildRequest('original', 'first'));

    expect((await environment.node.api.run(buildRequest('next', 'first'))).status).toBe('succeeded');
    expect(environment.service.listCalls('/first').map(getSagaId)).toEqual(['original', 'next']);
  });
});

describe('a commit that claims parallel steps on a busy node', () => {
  async function submitUntilClaimed(fields: object) {
    await startBlocker();
    const commit = environment.cluster.storeProxy.pauseReply(PARALLEL_CLAIM);
    const branches = ['left', 'right'].map((id) => buildCrashStep(id, { dependsOn: ['root'], ...fields }));
    const sagaId = await environment.node.api.submit({ steps: [buildCrashStep('root'), ...branches] });
    await commit.waitUntilReached();
    expect([...listCalls('/left', sagaId), ...listCalls('/right', sagaId)]).toEqual([]);
    return { sagaId, commit };
  }

  it('sends each non-idempotent call once when its reply is lost', async () => {
    const { sagaId, commit } = await submitUntilClaimed({});

    commit.disconnect();

    expect(await environment.api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', gaps: [] });
    for (const path of ['/root', '/left', '/right']) expect(listCalls(path, sagaId)).toHaveLength(1);
  });

  it('is recovered after a kill before the calls are sent', async () => {
    const { sagaId } = await submitUntilClaimed({ idempotent: true });
    await environment.killNode();

    await environment.node.start();

    expect(await environment.api.waitUntilInactive(sagaId)).toMatchObject({ status: 'succeeded', gaps: [] });
    for (const path of ['/root', '/left', '/right']) expect(listCalls(path, sagaId)).toHaveLength(1);
  });

  it('releases its permits when another node has cancelled the saga first', async () => {
    await environment.node.api.addService('pair', environment.service.url, { options: { concurrency: 2 } });
    const buildSteps = (fields: object = {}) => [
      buildCrashStep('root'),
      ...['left', 'right'].map((id) => buildCrashStep(id, { dataSource: 'pair', dependsOn: ['root'], ...fields })),
    ];
    await startBlocker();
    const commit = environment.cluster.storeProxy.pauseRequest(PARALLEL_CLAIM);
    const sagaId = await environment.node.api.submit({ steps: buildSteps() });
    await commit.waitUntilReached();
    await environment.api.requestOk('POST', `/api/sagas/${sagaId}/cancel`, {}, { prefer: 'respond-async' });

    commit.resume();

    expect((await environment.api.waitUntilInactive(sagaId)).status).toBe('compensated');
    expect([...listCalls('/left', sagaId), ...listCalls('/right', sagaId)]).toEqual([]);
    // The barrier responds only once both calls have arrived, which needs both permits.
    environment.service.on('/barrier', () => environment.service.waitForCalls('/barrier', 2).then(() => ({})));
    expect((await environment.node.api.run({ steps: buildSteps({ actionUrl: '/barrier' }) })).status).toBe('succeeded');
  });
});
