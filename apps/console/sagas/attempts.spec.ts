import { listAttempts } from './attempts.ts';

it('lists every attempt, including one interrupted by a crash and one still in progress', () => {
  const events = (
    [
      [0, 'saga_submitted'],
      [1, 'step_started', 'a'],
      [5, 'step_retrying', 'a'],
      [9, 'step_started', 'a'],
      [20, 'step_started', 'a'],
      [22, 'step_succeeded', 'a'],
      [22, 'step_skipped', 'b'],
      [22, 'step_failed', 'd'],
      [23, 'step_waiting', 'c'],
      [24, 'gap_opened', 'c'],
    ] as const
  ).map(([ms, type, stepId], sequence) => ({ sequence, type, stepId, at: new Date(1000 + ms).toISOString() }));

  expect(Object.fromEntries(listAttempts(events, 30))).toEqual({
    a: [
      { startMs: 1, durationMs: 4, outcome: 'retrying' },
      { startMs: 9, durationMs: 11, outcome: 'retrying' },
      { startMs: 20, durationMs: 2, outcome: 'succeeded' },
    ],
    d: [{ startMs: 22, durationMs: 0, outcome: 'failed' }],
    c: [{ startMs: 23, durationMs: 7, outcome: 'waiting' }],
  });
});
