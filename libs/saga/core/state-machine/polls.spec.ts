import type { AttemptOutcome } from '#connector';
import { buildHttpStep, claimStep, createMachine } from '../../../../test/support/saga-core.ts';
import {
  cancelSaga,
  completePoll,
  computePollDelayMs,
  computeWakeSchedule,
  classifyPoll,
  listStartedPolls,
  recoverSaga,
  shouldRecordPoll,
} from '../index.ts';

const WEEK_MS = 7 * 86_400_000;
const PENDING: AttemptOutcome = { kind: 'applied', output: { status: 200, body: { done: false } } };
const DONE: AttemptOutcome = { kind: 'applied', output: { status: 200, body: { done: true } } };
const UNREACHABLE: AttemptOutcome = { kind: 'unknown', message: 'No response.', transient: 'unreachable' };

function startPolling() {
  const poll = { until: 'response.body.done', intervalMs: 10_000, timeoutMs: WEEK_MS };
  const machine = createMachine([buildHttpStep('track', { actionMethod: 'GET', poll })]);
  claimStep(machine, 0);
  const [task] = listStartedPolls(machine.takeChanges());
  const context = { saga: machine.saga, state: machine.state, stepIndex: 0 };
  /** Returns the delay before the next poll. */
  const runPoll = (outcome: AttemptOutcome): number => {
    const result = classifyPoll(context, outcome);
    if (shouldRecordPoll(context, result, machine.now)) completePoll(machine, task!, result);
    return computePollDelayMs(context, result);
  };
  return { machine, runPoll, getAction: () => machine.state.steps[0]!.action };
}

it('records 21 of the 60,480 polls of a week in which every other poll fails, and then times out', () => {
  const { machine, runPoll, getAction } = startPolling();

  for (let pollCount = 0; machine.now < WEEK_MS; pollCount++)
    machine.now += runPoll(pollCount % 2 ? UNREACHABLE : PENDING);

  expect(machine.takeChanges()).toHaveLength(21);
  expect(computeWakeSchedule(machine)).toEqual({ isIdle: true, wakeAt: WEEK_MS });
  recoverSaga(
    machine,
    () => false,
    () => 0,
  );
  expect([machine.state.status, getAction().error]).toEqual([
    'compensated',
    '"poll.until" was not true within poll.timeoutMs (604800000). The last poll failed: No response.',
  ]);
});

it('waits for a Retry-After that exceeds the interval, and clears the error on success', () => {
  const { machine, runPoll, getAction } = startPolling();

  expect(runPoll({ kind: 'not_applied', message: 'Busy.', retryAfterMs: 30_000 })).toBe(30_000);
  runPoll(DONE);

  expect(machine.state.status).toBe('succeeded');
  expect(getAction()).toMatchObject({ output: { body: { done: true } }, error: undefined });
});

it.each<[AttemptOutcome, string]>([
  [{ kind: 'failed', message: 'Status 404.' }, 'Status 404.'],
  [{ kind: 'applied', output: { status: 200, truncated: true } }, '"poll.until" cannot be evaluated'],
])('fails on %j', (outcome, expectedError) => {
  const { runPoll, getAction } = startPolling();

  runPoll(outcome);

  expect(getAction()).toMatchObject({ status: 'failed', error: expect.stringContaining(expectedError) });
});

it('ignores a poll that ends after a cancel', () => {
  const { machine, runPoll, getAction } = startPolling();
  cancelSaga(machine, 'operator');

  runPoll(DONE);

  expect([machine.state.status, getAction().status]).toEqual(['compensated', 'cancelled']);
});
