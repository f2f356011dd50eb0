import { runSimulation } from './simulate.ts';

it('preserves every invariant in schedules that cover each status, gap reason, repair and kind of change', () => {
  const { changeCounts } = runSimulation(1, 2000);

  expect(Object.keys(changeCounts)).toEqual(
    expect.arrayContaining(
      [
        ['running', 'succeeded', 'compensating', 'compensated', 'compensated_with_gaps', 'needs_attention'],
        ['no_compensation', 'conflict', 'compensation_failed', 'outcome_unknown', 'step_failed'],
        ['expand', 'aborted subsaga waiting', 'aborted subsaga failed'],
        ['paused by step_failed', 'paused by outcome_unknown'],
        ['not_restored', 'conflict retried'],
        ['fan_out', 'signal', 'start', 'resume', 'failure_ignored'],
        ['pending', 'running', 'waiting', 'succeeded', 'failed', 'unknown', 'skipped', 'cancelled'].map(
          (status) => `step ${status}`,
        ),
        ['pending', 'running', 'succeeded', 'failed'].map((status) => `webhook ${status}`),
        ['waiting', 'succeeded', 'failed', 'cancelled'].map((status) => `poll ${status}`),
        [
          'queued',
          'checked',
          'cancelled',
          'succeeded',
          'unknown',
          'UnrecoverableError',
          'stalled',
          'removed',
          'did not finish',
          'did not reach',
          'not in Redis',
        ].map((label) => `job action ${label}`),
        ['queued', 'checked', 'succeeded'].map((label) => `job undo ${label}`),
        ['no-op', 'no-op in doubt'],
        ['locks_acquired', 'lock timeout', 'action held', 'undo held', 'hold released'],
        ['retry', 'force', 'accept', 'applied', 'not_applied'],
        ['late applied', 'late retry', 'late not_applied', 'undo superseded', 'undo suspended', 'step suspended'],
        ['succeeded', 'failed', 'interrupted', 'skipped', 'cancelled', 'polled'].map((status) => `query ${status}`),
        [
          "fan_out of a query's rows",
          'row reader undone',
          'upsert undone',
          'compute',
          'definition',
          'callback URL sent',
        ],
      ].flat(),
    ),
  );
});
