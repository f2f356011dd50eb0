import { findViolations } from './audit.ts';
import { findUnjustifiedGaps } from './gap-audit.ts';
import { OPENING_BALANCE } from './transfers.ts';

/** Returns the final state of one transfer that succeeded and one that was compensated. */
function createConsistentState() {
  const sides = [
    { bankIndex: 0, account: 0, amount: -5 },
    { bankIndex: 1, account: 0, amount: 5 },
  ] as const;
  return {
    transfers: [
      { sagaId: 'completed', sides, paymentMs: 2000 },
      { sagaId: 'undone', sides, failureMode: 'rejected' as const },
    ],
    acknowledgedStatuses: new Map(Object.entries({ completed: 'running', undone: 'compensated' })),
    statuses: new Map(Object.entries({ completed: 'succeeded', undone: 'compensated' })),
    banks: sides.map(({ account, amount }) => ({
      balances: [OPENING_BALANCE + amount],
      ledger: [{ transfer: 'completed', account, amount }],
    })),
    notifications: ['completed'],
    payments: { applied: ['completed'], unrefunded: ['completed'] },
  };
}

it('reports no violation for a consistent state', () => {
  expect(findViolations(createConsistentState())).toEqual([]);
});

it.each<[string, (state: ReturnType<typeof createConsistentState>) => unknown]>([
  ['undone (rejected) is missing.', ({ statuses }) => statuses.delete('undone')],
  ['undone (rejected) is needs_attention.', ({ statuses }) => statuses.set('undone', 'needs_attention')],
  [
    'completed is succeeded, but was acknowledged as compensated.',
    (state) => state.acknowledgedStatuses.set('completed', 'compensated'),
  ],
  ['completed: the row for 5 on account 1/0 is missing.', ({ banks }) => banks[1]!.ledger.pop()],
  [
    'completed: the row for 5 on account 1/0 is unexpected or duplicated.',
    ({ banks }) => banks[1]!.ledger.push(banks[1]!.ledger[0]!),
  ],
  ['undone: the notification is unexpected or duplicated.', ({ notifications }) => notifications.push('undone')],
  ['completed: the payment is missing.', ({ payments }) => payments.unrefunded.pop()],
  ['undone: the payment is unexpected or duplicated.', ({ payments }) => payments.unrefunded.push('undone')],
  ['completed: the payment was sent 2 times.', ({ payments }) => payments.applied.push('completed')],
  ['Account 0/0 is off by -5.', ({ banks }) => (banks[0]!.balances[0]! -= 5)],
])('reports the violation: %s', (violation, corruptState) => {
  const state = createConsistentState();
  corruptState(state);

  expect(findViolations(state)).toContain(violation);
});

describe('gaps', () => {
  const attempt = { node: 'node_0', startedAt: 10_000, endedAt: 12_000 };
  const paymentGap = { sagaId: 'a', stepId: 'payment', reason: 'outcome_unknown', message: '', attempt };
  const blockedGap = { sagaId: 'a', stepId: 'debit', reason: 'blocked', message: '' };

  it.each([
    ['its node was killed', { target: 'node_0', time: 11_000 }, 0],
    ['its connection was reset', { target: 'service', time: 11_000 }, 0],
    ['another node was killed', { target: 'node_1', time: 11_000 }, 2],
    ['its node was killed before the call', { target: 'node_0', time: 9000 }, 2],
    ['connections were reset after the call', { target: 'service', time: 13_000 }, 2],
  ])('audits an unknown payment and the undo that it blocks when %s', (_, loss, violationCount) => {
    expect(findUnjustifiedGaps([paymentGap, blockedGap], [loss])).toHaveLength(violationCount);
  });

  it('allows no other gap', () => {
    const gap = { ...paymentGap, reason: 'compensation_failed' };

    expect(findUnjustifiedGaps([gap], [{ target: 'node_0', time: 11_000 }])).toHaveLength(1);
  });
});
