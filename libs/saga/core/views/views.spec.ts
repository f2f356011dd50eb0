import { MASK } from '#connector';
import {
  buildHttpStep,
  buildInsertStep,
  createMachine,
  planSteps,
  runAttempt,
} from '../../../../test/support/saga-core.ts';
import { buildEvents } from './history.ts';
import { describeStepInput } from './inputs.ts';
import { buildGapReports, buildSagaResult } from './masking/masked-views.ts';
import { buildPlanPreview } from './plan-preview.ts';

const ORDER_OUTPUT = { rowCount: 1, rows: [{ id: 7 }] };
const STEPS = [
  buildInsertStep('order'),
  buildHttpStep('charge', {
    actionUrl: '/charges/{id}',
    actionHeaders: { Authorization: 'secret' },
    parameters: { id: { $from: 'steps.order.row.id' } },
    compensationUrl: '/refunds',
    compensationBody: { $from: 'steps.charge.body' },
  }),
];

/** Returns a saga whose order was inserted, and whose charge has an unknown outcome. */
function runUntilGap() {
  const machine = createMachine(STEPS);
  runAttempt(machine, 0, { kind: 'applied', output: ORDER_OUTPUT });
  runAttempt(machine, 1, { kind: 'unknown', message: 'Timed out.' });
  return machine;
}

it('reports the gap with its masked request, and the step that it blocks', () => {
  const { saga, state } = runUntilGap();

  expect(buildGapReports(saga, state)).toEqual([
    {
      stepId: 'order',
      operation: 'insert',
      target: 'Orders',
      reason: 'blocked',
      message: 'The undo waits for another gap of this saga.',
      actions: [],
      details: {},
    },
    {
      stepId: 'charge',
      operation: 'restcall',
      target: 'POST /charges/{id}',
      reason: 'outcome_unknown',
      message: 'The step may have been applied: Timed out. The undo cannot run until the outcome is known.',
      actions: ['applied', 'not_applied', 'accept'],
      details: {
        dataSource: 'api',
        lastError: 'Timed out.',
        request: { method: 'POST', url: '/charges/7', headers: { authorization: MASK }, body: null },
        idempotencyKey: 'uuid.1',
      },
    },
  ]);
});

it('lists each step in the result', () => {
  const { saga, state } = runUntilGap();

  expect(buildSagaResult(saga, state, 0).steps).toEqual([
    { id: 'order', status: 'succeeded', success: true, attempts: 1, durationMs: 0, output: ORDER_OUTPUT },
    { id: 'charge', status: 'unknown', success: false, attempts: 1, durationMs: 0, errorMessage: 'Timed out.' },
  ]);
});

it('numbers the events of a log entry', () => {
  const machine = runUntilGap();

  const events = buildEvents(machine.saga, [{ at: 0, changes: machine.takeChanges() }], 1);

  expect(events.map(({ sequence, type, stepId }) => [sequence, type, stepId])).toEqual([
    [2, 'step_started', 'order'],
    [3, 'step_succeeded', 'order'],
    [4, 'step_started', 'charge'],
    [5, 'step_unknown', 'charge'],
    [6, 'saga_aborted', undefined],
    [7, 'gap_opened', 'charge'],
    [8, 'saga_needs_attention', undefined],
  ]);
});

it('resolves only the references that have a value in the input of a step', () => {
  const { saga, state } = runUntilGap();

  expect(describeStepInput(saga, state, 1)).toEqual({
    input: { actionUrl: '/charges/{id}', actionHeaders: { Authorization: 'secret' }, parameters: { id: 7 } },
    compensationInput: { compensationUrl: '/refunds', compensationBody: { $from: 'steps.charge.body' } },
  });
});

it('previews the levels and the possible gaps', () => {
  const { levels, possibleGaps } = buildPlanPreview(planSteps(STEPS));

  expect(levels).toEqual([['order'], ['charge']]);
  expect(possibleGaps.map(({ stepId, reason }) => [stepId, reason])).toEqual([['charge', 'outcome_unknown']]);
});
