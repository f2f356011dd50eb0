import { getGapReasons, getStepStatuses } from '../support/api.ts';
import { DIRECTIONS, useCrashEnvironment } from './crash-environment.ts';
import { buildCrashStep, getIdempotencyKeys } from './steps.ts';

const [FORWARD_DIRECTION, UNDO_DIRECTION] = DIRECTIONS;
const NON_IDEMPOTENT_STEP = buildCrashStep('subject');
const IDEMPOTENT_STEP = buildCrashStep('subject', { idempotent: true });

const environment = useCrashEnvironment();

describe.each(DIRECTIONS)('a call that is not idempotent, $name,', (direction) => {
  const getSubjectCalls = () => environment.service.listCalls(direction.path);

  it('is sent once after a kill when stored but not queued', async () => {
    const saga = environment.buildSaga(NON_IDEMPOTENT_STEP, direction);
    const job = saga.pauseFirstJob();
    await saga.submit();
    await job.waitUntilReached();
    await environment.killNode();
    await saga.expectUnstarted('firstTasks');

    await environment.node.start();

    await saga.expectFaultFreeResult();
    expect(getSubjectCalls()).toHaveLength(1);
  });

  it('is sent once after a kill when recorded but its successors are not queued', async () => {
    const saga = environment.buildSaga(NON_IDEMPOTENT_STEP, direction);
    const job = saga.pauseSuccessorsJob();
    await saga.submit();
    await job.waitUntilReached();
    await environment.killNode();
    expect(await saga.getStatus()).toBe('succeeded');
    await saga.expectUnstarted('successors');

    await environment.node.start();

    await saga.expectFaultFreeResult();
    expect(getSubjectCalls()).toHaveLength(1);
  });

  it.each([
    { lost: 'the reply to its claim', pauseMethod: 'pauseClaimReply', storedStatus: 'running', sentCount: 0 },
    { lost: 'the commit of its outcome', pauseMethod: 'pauseOutcomeCommit', storedStatus: 'running', sentCount: 1 },
    {
      lost: 'the reply to the commit of its outcome',
      pauseMethod: 'pauseOutcomeCommitReply',
      storedStatus: 'succeeded',
      sentCount: 1,
    },
  ] as const)(
    'is sent once when the state database connection loses $lost',
    async ({ pauseMethod, storedStatus, sentCount }) => {
      const saga = environment.buildSaga(NON_IDEMPOTENT_STEP, direction);
      const commit = saga[pauseMethod]();
      await saga.submit();
      await commit.waitUntilReached();
      expect(await saga.getStatus()).toBe(storedStatus);
      expect(getSubjectCalls()).toHaveLength(sentCount);

      commit.disconnect();

      await saga.expectFaultFreeResult();
      expect(getSubjectCalls()).toHaveLength(1);
    },
  );
});

it('responds to the caller and runs the saga once when the reply to its INSERT is lost', async () => {
  const saga = environment.buildSaga(NON_IDEMPOTENT_STEP, FORWARD_DIRECTION);
  const creationBreakpoint = saga.pauseCreationReply();
  const resultPromise = environment.node.api.run(saga.request);
  await creationBreakpoint.waitUntilReached();
  await saga.expectUnstarted('firstTasks');

  creationBreakpoint.disconnect();

  expect(await resultPromise).toMatchObject({ status: 'succeeded' });
  expect(environment.service.calls.map(({ url }) => url).sort()).toEqual(['/a', '/b', '/c', '/d', '/subject']);
});

describe.each([
  { point: 'claimed but not sent', pauseMethod: 'pauseClaimReply', sentCount: 0 },
  { point: 'sent but not recorded', pauseMethod: 'pauseOutcomeCommit', sentCount: 1 },
] as const)('after a kill when $point,', ({ pauseMethod, sentCount }) => {
  async function crashAndRestart(subject: object, direction: typeof FORWARD_DIRECTION | typeof UNDO_DIRECTION) {
    const saga = environment.buildSaga(subject, direction);
    const commit = saga[pauseMethod]();
    await saga.submit();
    await commit.waitUntilReached();
    await environment.killNode();
    expect(await saga.getStatus()).toBe('running');
    expect(environment.service.listCalls(direction.path)).toHaveLength(sentCount);
    await environment.node.start();
    return saga;
  }

  it.each([
    {
      label: 'an idempotent call',
      subject: { ...IDEMPOTENT_STEP, retry: { attempts: 1 } },
      direction: FORWARD_DIRECTION,
    },
    {
      label: 'a compensation',
      subject: { ...NON_IDEMPOTENT_STEP, compensationRetry: { attempts: 1 } },
      direction: UNDO_DIRECTION,
    },
  ])(
    '$label is resent with the same idempotency key, without using a retry attempt',
    async ({ subject, direction }) => {
      const saga = await crashAndRestart(subject, direction);

      await saga.expectFaultFreeResult();
      const calls = environment.service.listCalls(direction.path);
      expect(calls).toHaveLength(sentCount + 1);
      expect(getIdempotencyKeys(calls).size).toBe(1);
    },
  );

  it('a non-idempotent call is not resent: it is compensated, and remains a gap that blocks earlier undos', async () => {
    const saga = await crashAndRestart(NON_IDEMPOTENT_STEP, FORWARD_DIRECTION);

    const result = await saga.waitForResult();
    expect(result.status).toBe('needs_attention');
    expect(getStepStatuses(result)).toMatchObject({ subject: 'unknown', c: 'cancelled', d: 'cancelled' });
    expect(getGapReasons(result)).toEqual({ subject: 'outcome_unknown', a: 'blocked', b: 'blocked' });
    expect(environment.service.listCalls('/subject')).toHaveLength(sentCount);
    expect(environment.service.listCalls('/subject/undo')).toHaveLength(1);
    expect(environment.service.listCalls('/a/undo')).toEqual([]);
  });
});
