import { buildHttpStep, claimStep, createMachine, planSteps } from '../../../../test/support/saga-core.ts';
import {
  type AttemptResult,
  buildPlanPreview,
  buildSagaResult,
  cancelSaga,
  claimTask,
  completeAttempt,
  describeStepInput,
  getStepId,
  recoverSaga,
  repairGap,
  type SagaStateMachine,
} from '../index.ts';

const APPLIED: AttemptResult = { kind: 'applied', output: { body: 7 } };
const REJECTED: AttemptResult = { kind: 'failed', message: 'Rejected.' };

const buildSubsaga = (id: string, steps: object[], fields: object = {}) => ({
  id,
  operation: 'subsaga',
  steps,
  ...fields,
});
const buildUndoableStep = (id: string, fields: object = {}) =>
  buildHttpStep(id, { compensationUrl: '/undo', ...fields });
const findStep = ({ saga }: SagaStateMachine, id: string) =>
  saga.plan.findIndex((_, index) => getStepId(saga, index) === id);
const getResult = ({ saga, state }: SagaStateMachine) => buildSagaResult(saga, state, 0);
const getStatuses = (machine: SagaStateMachine) =>
  Object.fromEntries(getResult(machine).steps.map(({ id, status }) => [id, status]));

/** Claims the task `taskId`, which is a step's id with an optional ":undo". */
function claimById(machine: SagaStateMachine, taskId: string) {
  const [id, phase] = taskId.split(':');
  return claimStep(machine, findStep(machine, id!), phase as 'undo' | undefined);
}

/** Runs each task in order. One with the suffix "!" is rejected. */
function runTasks(machine: SagaStateMachine, ...taskIds: string[]): SagaStateMachine {
  for (const taskId of taskIds) {
    const task = claimById(machine, taskId.replace('!', ''));
    if (task) completeAttempt(machine, task, taskId.endsWith('!') ? REJECTED : APPLIED, 0);
  }
  return machine;
}

describe('planning', () => {
  const read = (path: string) => buildHttpStep('b', { actionBody: { $from: path } });
  const pivot = buildHttpStep('p', { pivot: true });

  it.each([
    [
      'an outer step',
      [buildHttpStep('x'), buildSubsaga('a', [read('steps.x.body')])],
      'UNKNOWN_DEPENDENCY /steps/1/steps/0/actionBody',
    ],
    [
      'an outer parameter',
      [buildSubsaga('a', [read('parameters.outer')])],
      'UNKNOWN_PARAMETER /steps/0/steps/0/actionBody',
    ],
    [
      'the outer item',
      [buildSubsaga('a', [read('item')], { forEach: [1] })],
      'INVALID_REFERENCE /steps/0/steps/0/actionBody',
    ],
    [
      'an unknown step in output',
      [buildSubsaga('a', [pivot], { output: { $from: 'steps.x.body' } })],
      'UNKNOWN_DEPENDENCY /steps/0/output',
    ],
    [
      'its own output',
      [buildSubsaga('a', [pivot], { parameters: { n: { $from: 'steps.a.output' } } })],
      'DEPENDENCY_CYCLE /steps/0/parameters/n',
    ],
    [
      'a pivot when optional',
      [buildSubsaga('a', [buildSubsaga('b', [pivot])], { optional: true })],
      'INVALID_PIVOT /steps/0/optional',
    ],
    ['a pivot when repeated', [buildSubsaga('a', [pivot], { forEach: [1] })], 'INVALID_PIVOT /steps/0/forEach'],
    [
      'a pivot beside an outer step',
      [buildSubsaga('a', [pivot]), buildHttpStep('x')],
      'INVALID_PIVOT /steps/1/dependsOn',
    ],
    ['a second pivot', [pivot, buildSubsaga('a', [pivot], { dependsOn: ['p'] })], 'INVALID_PIVOT /steps/1/pivot'],
    [
      'a signal when repeated',
      [buildSubsaga('a', [{ id: 'w', operation: 'wait', signal: 's' }], { forEach: [1] })],
      'INVALID_FIELD /steps/0/forEach',
    ],
    ['too many steps', [buildSubsaga('a', [read('saga.id')], { forEach: [1, 2, 3, 4, 5] })], 'LIMIT_EXCEEDED /steps/0'],
  ])('rejects a subsaga with %s', (_title, steps, expected) => {
    expect(planSteps(steps, { outer: 1 }).issues.map(({ code, pointer }) => `${code} ${pointer}`)).toEqual([expected]);
  });

  it('lists nested steps, and the compensations of an optional subsaga after the pivot', () => {
    const preview = buildPlanPreview(
      planSteps([
        buildSubsaga('pay', [buildUndoableStep('hold'), { ...pivot, dependsOn: ['hold'] }]),
        buildSubsaga('gift', [buildUndoableStep('send')], { dependsOn: ['pay'], optional: true }),
      ]),
    );

    expect(preview.levels).toEqual([['pay/hold'], ['pay/p'], ['pay'], ['gift/send'], ['gift']]);
    expect(preview.steps.map(({ id, dependsOn, compensation }) => [id, dependsOn, compensation])).toEqual([
      ['pay', ['pay/p'], 'not_needed'],
      ['pay/hold', [], 'restcall'],
      ['pay/p', ['pay/hold'], 'not_needed'],
      ['gift', ['pay', 'gift/send'], 'not_needed'],
      ['gift/send', ['pay'], 'restcall'],
    ]);
  });
});

it('resolves ids and parameters in their own scope, and outputs the value of `output`', () => {
  const inner = buildSubsaga('a', [buildHttpStep('a', { actionBody: { $from: 'parameters.m' } })], {
    parameters: { m: { $cel: 'parameters.n + 1' } },
    output: { $cel: 'steps.a.body * parameters.m' },
  });
  const outer = buildSubsaga('b', [inner], {
    parameters: { n: { $from: 'steps.a.body' } },
    output: { product: { $from: 'steps.a.output' } },
  });

  const machine = runTasks(createMachine([buildHttpStep('a'), outer]), 'a', 'b', 'b/a', 'b/a/a');

  expect(describeStepInput(machine.saga, machine.state, findStep(machine, 'b/a/a')).input.actionBody).toBe(8);
  expect(getResult(machine)).toMatchObject({
    status: 'succeeded',
    steps: [{}, { output: { output: { product: 56 } } }, {}, {}],
  });
});

it('fails before any of its steps if a parameter has no value, or if they exceed the limit', () => {
  const runSubsaga = (fields: object) =>
    getResult(runTasks(createMachine([buildHttpStep('a'), buildSubsaga('b', [buildHttpStep('c')], fields)]), 'a', 'b'));

  expect(runSubsaga({ parameters: { n: { $from: 'steps.a.body.id' } } }).steps.map(({ status }) => status)).toEqual([
    'succeeded',
    'failed',
  ]);
  expect(runSubsaga({ forEach: { $cel: '[steps.a.body, 2, 3, 4, 5]' } }).errorMessage).toBe(
    'Step "b" failed: The subsaga would add 10 steps, and exceed KIWI_MAX_STEPS (10).',
  );
});

it('passes `parameters` that is a `$literal` as data', () => {
  const data = { $from: 'steps.missing.body' };
  const steps = [buildHttpStep('b', { actionBody: { $from: 'parameters.data' } })];

  const machine = runTasks(createMachine([buildSubsaga('a', steps, { parameters: { $literal: { data } } })]), 'a');

  expect(describeStepInput(machine.saga, machine.state, findStep(machine, 'a/b')).input.actionBody).toEqual(data);
});

it('gives its steps the parameters as of their validation, although `now` has advanced since', () => {
  const steps = [buildHttpStep('b', { actionBody: { $from: 'parameters.time' } })];
  const machine = createMachine([buildSubsaga('a', steps, { parameters: { time: { $cel: 'int(now)' } } })]);
  const options = { node: 1, maxSteps: 10, parameterCheck: { checkedAt: 1000 } };
  machine.now = 2000;

  claimTask(machine, { stepIndex: 0, phase: 'action', fencingToken: 0 }, options);

  expect(describeStepInput(machine.saga, machine.state, 1).input.actionBody).toBe(1);
});

it('continues after a cancel that a nested pivot has revoked', () => {
  const machine = runTasks(createMachine([buildSubsaga('pay', [buildHttpStep('p', { pivot: true })])]), 'pay');
  const task = claimById(machine, 'pay/p')!;
  cancelSaga(machine, 'operator');

  completeAttempt(machine, task, APPLIED, 0);

  expect([machine.state.status, getStatuses(machine)]).toEqual([
    'succeeded',
    { pay: 'succeeded', 'pay/p': 'succeeded' },
  ]);
});

describe('an optional subsaga that fails', () => {
  const createOptionalMachine = (first: object = buildUndoableStep('a')) =>
    createMachine([
      buildUndoableStep('before'),
      buildSubsaga('pay', [first, buildHttpStep('b', { dependsOn: ['a'] }), buildHttpStep('c', { dependsOn: ['b'] })], {
        optional: true,
        dependsOn: ['before'],
      }),
      buildHttpStep('fallback', { when: 'outcomes.pay == "failed"' }),
    ]);
  const FAILING_TASKS = ['before', 'pay', 'pay/a', 'pay/b!'];

  it('undoes only its own steps, before its dependents start', () => {
    const machine = runTasks(createOptionalMachine(), ...FAILING_TASKS);
    expect([machine.state.status, claimById(machine, 'fallback')]).toEqual(['running', undefined]);

    runTasks(machine, 'pay/a:undo', 'fallback');

    expect(machine.state.status).toBe('succeeded');
    expect(getStatuses(machine)).toEqual({
      before: 'succeeded',
      pay: 'failed',
      'pay/a': 'succeeded',
      'pay/b': 'failed',
      'pay/c': 'cancelled',
      fallback: 'succeeded',
      'pay/a:compensation': 'succeeded',
    });
  });

  it('blocks its dependents until a step without a compensation is accepted', () => {
    const machine = runTasks(createOptionalMachine(buildHttpStep('a')), ...FAILING_TASKS);
    expect([machine.state.status, claimById(machine, 'fallback')]).toEqual(['needs_attention', undefined]);

    repairGap(machine, findStep(machine, 'pay/a'), { action: 'accept', by: 'operator' });

    expect(runTasks(machine, 'fallback').state.status).toBe('succeeded');
  });

  it('leaves its undo to a cancel, which undoes earlier steps afterwards', () => {
    const machine = runTasks(createOptionalMachine(), ...FAILING_TASKS);

    cancelSaga(machine, 'operator');

    expect(getStatuses(machine)).not.toHaveProperty(['before:compensation']);
    expect(runTasks(machine, 'pay/a:undo', 'before:undo').state.status).toBe('compensated');
    expect(getStatuses(machine)).toMatchObject({ pay: 'failed', fallback: 'cancelled' });
  });

  it('repeats a compensation after a late outcome, although the saga has succeeded', () => {
    const machine = runTasks(
      createOptionalMachine(buildUndoableStep('a', { rejectsLateRequests: true })),
      'before',
      'pay',
    );
    const task = claimById(machine, 'pay/a')!;
    recoverSaga(
      machine,
      () => true,
      () => 0,
    );
    expect(runTasks(machine, 'pay/a:undo', 'fallback').state.status).toBe('succeeded');

    completeAttempt(machine, task, APPLIED, 0);

    expect([machine.state.status, getStatuses(machine).pay]).toEqual(['running', 'failed']);
    expect(runTasks(machine, 'pay/a:undo').state.status).toBe('succeeded');
  });
});
