import {
  buildHttpStep,
  buildInsertStep,
  claimStep,
  createMachine,
  runAttempt,
} from '../../../../test/support/saga-core.ts';
import { repairGap } from './repair.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { cancelSaga, completeAttempt } from './transitions.ts';
import { deliverSignal, processTimers } from './waits.ts';

const APPLIED_OUTCOME = { kind: 'applied', output: {} } as const;
const FAILED_OUTCOME = { kind: 'failed', message: 'Rejected.' } as const;
const UNKNOWN_OUTCOME = { kind: 'unknown', message: 'Timed out.' } as const;

const takeReadyLabels = (machine: SagaStateMachine) =>
  machine.takeReadyTasks().map((task) => `${task.phase} ${task.stepIndex}`);

it('ignores the result of an attempt whose fencing token is stale', () => {
  const machine = createMachine([buildInsertStep('a')]);
  const staleRef = claimStep(machine, 0)!;
  completeAttempt(machine, staleRef, { kind: 'interrupted', message: 'Node died.' }, 0);
  claimStep(machine, 0);
  machine.takeChanges();

  completeAttempt(machine, staleRef, APPLIED_OUTCOME, 0);

  expect(machine.takeChanges()).toEqual([]);
});

it('undoes independent writes to one database in reverse commit order', () => {
  const machine = createMachine([buildInsertStep('a'), buildInsertStep('b'), buildHttpStep('c')]);
  runAttempt(machine, 0, { ...APPLIED_OUTCOME, order: 2 });
  runAttempt(machine, 1, { ...APPLIED_OUTCOME, order: 1 });

  runAttempt(machine, 2, FAILED_OUTCOME);
  expect(takeReadyLabels(machine)).toEqual(['undo 0']);
  runAttempt(machine, 0, APPLIED_OUTCOME, 'undo');
  expect(takeReadyLabels(machine)).toEqual(['undo 1']);
  runAttempt(machine, 1, APPLIED_OUTCOME, 'undo');

  expect([machine.state.status, machine.state.abortReason]).toEqual(['compensated', 'Step "c" failed: Rejected.']);
});

it('undoes writes with the same commit order together, and an earlier write after all of them', () => {
  const machine = createMachine([...['a', 'b', 'c'].map((id) => buildInsertStep(id)), buildHttpStep('d')]);
  for (const [stepIndex, order] of [2, 1, 2].entries()) runAttempt(machine, stepIndex, { ...APPLIED_OUTCOME, order });

  runAttempt(machine, 3, FAILED_OUTCOME);
  expect(takeReadyLabels(machine)).toEqual(['undo 2', 'undo 0']);
  runAttempt(machine, 2, APPLIED_OUTCOME, 'undo');
  expect(takeReadyLabels(machine)).toEqual([]);
  runAttempt(machine, 0, APPLIED_OUTCOME, 'undo');

  expect(takeReadyLabels(machine)).toEqual(['undo 1']);
});

it('checks the receipt of a write that is still in doubt after its last attempt', () => {
  const machine = createMachine([buildInsertStep('a', { retry: { attempts: 1 } })]);

  runAttempt(machine, 0, UNKNOWN_OUTCOME);

  expect(machine.state.steps[0]!.action).toMatchObject({
    status: 'pending',
    inDoubtState: 'in_flight',
    isResolvingInDoubt: true,
  });
});

it('needs attention after an unknown at-most-once call, until an operator declares it not applied', () => {
  const machine = createMachine([buildHttpStep('a')]);

  runAttempt(machine, 0, UNKNOWN_OUTCOME);
  expect([machine.state.status, machine.state.steps[0]!.gap?.reason]).toEqual(['needs_attention', 'outcome_unknown']);
  repairGap(machine, 0, { action: 'not_applied', by: 'admin' });

  expect([machine.state.status, machine.state.steps[0]!.gap]).toEqual(['compensated', undefined]);
});

it.each([
  [0, 'compensated'],
  [1, 'compensated_with_gaps'],
])('ends a saga whose uncompensated insert wrote %d rows as %s', (rowCount, expectedStatus) => {
  const machine = createMachine([buildInsertStep('a', { compensation: 'none' }), buildHttpStep('b')]);

  runAttempt(machine, 0, { kind: 'applied', output: { rowCount } });
  runAttempt(machine, 1, FAILED_OUTCOME);

  expect(machine.state.status).toBe(expectedStatus);
});

it('revokes a cancellation when the running pivot succeeds', () => {
  const machine = createMachine([buildHttpStep('a', { pivot: true })]);
  const ref = claimStep(machine, 0)!;

  cancelSaga(machine, 'admin');
  completeAttempt(machine, ref, APPLIED_OUTCOME, 0);

  expect([machine.state.status, machine.state.abortReason]).toEqual(['succeeded', undefined]);
});

it('starts no more items than the concurrency of a forEach step', () => {
  const machine = createMachine([buildHttpStep('a', { forEach: [1, 2, 3], concurrency: 2 })]);

  claimStep(machine, 0);
  expect(takeReadyLabels(machine)).toEqual(['action 1', 'action 2']);
  runAttempt(machine, 1, APPLIED_OUTCOME);

  expect(takeReadyLabels(machine)).toEqual(['action 3']);
});

it('completes a wait with the body of its signal, and fails a wait at its timeout', () => {
  const machine = createMachine(
    ['paid', 'shipped'].map((signal) => ({ id: signal, operation: 'wait', signal, timeoutMs: 50 })),
  );
  claimStep(machine, 0);
  claimStep(machine, 1);

  deliverSignal(machine, 'paid', 42, 'admin');
  machine.now = 50;
  processTimers(machine);

  expect(machine.state.steps.map(({ action }) => [action.status, action.output ?? action.error])).toEqual([
    ['succeeded', { body: 42 }],
    ['failed', 'The signal "shipped" was not received within 50 ms.'],
  ]);
});
