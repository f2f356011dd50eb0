import type { Task } from '../model/state.ts';
import { withFailedAttempt, withStartedAttempt, type FailedAttempt } from './attempt.ts';
import { scheduleRetry, UNDO_RETRY } from './retry.ts';

const DAY_MS = 86_400_000;
const BUSY_OUTCOME = { kind: 'not_applied', message: '429', transient: 'busy' } as const;
const UNREACHABLE_OUTCOME = { kind: 'not_applied', message: 'ECONNREFUSED', transient: 'unreachable' } as const;
const REJECTED_OUTCOME = { kind: 'not_applied', message: '403' } as const;

/** Returns the time of each attempt of an undo that gets `getFailure(attemptIndex)` until it stops retrying. */
function listAttemptTimes(getFailure: (attemptIndex: number) => FailedAttempt, policy?: object) {
  const attemptTimes: number[] = [];
  let task: Task | undefined = { status: 'pending', fencingToken: 0, attempts: 0, notBefore: 0 };
  while (task) {
    const now: number = task.notBefore!;
    const failure = getFailure(attemptTimes.length);
    attemptTimes.push(now);
    const options = { policy, defaults: UNDO_RETRY, isExtended: true, source: 'shop', now, jitter: 0 };
    task = scheduleRetry(withFailedAttempt(withStartedAttempt(task, 1, now), failure, now), failure, options);
  }
  return attemptTimes;
}

it('retries a transient error for 24 hours, doubling the backoff up to 60 s', () => {
  const attemptTimes = listAttemptTimes(() => BUSY_OUTCOME);

  expect(attemptTimes.slice(0, 10)).toEqual([0, 1, 2, 4, 8, 16, 32, 64, 124, 184].map((seconds) => seconds * 1000));
  expect(attemptTimes.at(-1)).toBe(DAY_MS);
});

it('leaves an unreachable target to probes, and stops retrying after 24 hours', () => {
  const attemptTimes = listAttemptTimes(() => UNREACHABLE_OUTCOME);

  expect([attemptTimes[1], attemptTimes.length, attemptTimes.at(-1)]).toEqual([300_000, 29, DAY_MS]);
});

it('counts only rejections against the default 5 attempts', () => {
  expect(listAttemptTimes(() => REJECTED_OUTCOME)).toHaveLength(5);
  expect(listAttemptTimes((attemptIndex) => (attemptIndex < 20 ? BUSY_OUTCOME : REJECTED_OUTCOME))).toHaveLength(25);
});

it('counts transient errors against an explicit policy', () => {
  expect(listAttemptTimes(() => UNREACHABLE_OUTCOME, { attempts: 3, backoffMs: 10 })).toEqual([0, 10, 30]);
});

it('honours Retry-After', () => {
  expect(listAttemptTimes(() => ({ ...BUSY_OUTCOME, retryAfterMs: 600_000 }))[1]).toBe(600_000);
});
