import {
  buildHttpStep,
  buildInsertStep,
  claimStep,
  createMachine,
  planSteps,
  runAttempt,
} from '../../../../test/support/saga-core.ts';
import {
  buildSagaResult,
  createRuntimeResolver,
  planSaga,
  repairGap,
  type SagaRequest,
  SagaStateMachine,
} from '../index.ts';

const buildExpression = (text: string) => ({ $cel: text });
const buildComputeStep = (id: string, text: string, fields = {}) => ({
  id,
  operation: 'compute',
  value: buildExpression(text),
  ...fields,
});
const getAction = (machine: SagaStateMachine, stepIndex: number) => machine.state.steps[stepIndex]!.action;

function resolveText({ saga, state }: SagaStateMachine, stepIndex: number, text: string) {
  const resolver = createRuntimeResolver(saga, state, stepIndex);
  const value = resolver.resolve(buildExpression(text), '');
  return resolver.formatFirstIssue() ?? value;
}

describe('planning', () => {
  it('rejects `parameters` that is one expression, which only a subsaga takes', () => {
    const step = buildHttpStep('a', { actionUrl: '/orders/{id}', parameters: buildExpression('{"id": 2}') });

    const { issues } = planSteps([step], { id: 1 });

    expect(issues.map(({ code, pointer }) => [code, pointer])).toEqual([['INVALID_FIELD', '/steps/0/parameters']]);
  });

  it('makes every named step a dependency, in a branch not taken too', () => {
    const { plan, issues } = planSteps([
      buildInsertStep('a'),
      buildHttpStep('my-b'),
      buildHttpStep('c'),
      buildComputeStep('d', 'true ? 1 : steps.a.row.total + steps["my-b"].status', { when: 'outcomes.c == "failed"' }),
    ]);

    expect([issues, plan[3]!.dependencyIndexes]).toEqual([[], [2, 0, 1]]);
  });

  it.each([
    ['1 +', 'INVALID_EXPRESSION', 4, undefined],
    ['1 + step.a', 'INVALID_EXPRESSION', 5, 'Did you mean "steps"?'],
    ['response.status', 'INVALID_EXPRESSION', 1, 'Only a condition on a call or a poll has a "response".'],
    ['1 + steps[parameters.name].row', 'INVALID_EXPRESSION', 5, expect.stringContaining('steps["ID"]')],
    ['saga.name', 'INVALID_EXPRESSION', 1, undefined],
    ['1 + parameters.days / 0', 'INVALID_EXPRESSION', 5, undefined],
    ['1 + steps.ordr.rowCount', 'UNKNOWN_DEPENDENCY', 5, 'Did you mean "order"?'],
    ['outcomes.ordr', 'UNKNOWN_DEPENDENCY', 1, 'Did you mean "order"?'],
    ['1 + steps.order.row.totl', 'UNKNOWN_COLUMN', 5, 'Did you mean "total"?'],
    ['steps.order.body', 'INVALID_REFERENCE', 1, 'The output has rowCount, rows, row.'],
    ['1 + index', 'INVALID_REFERENCE', 5, undefined],
    ['steps.order.rowCount * parameters.dayz', 'UNKNOWN_PARAMETER', 24, 'Did you mean "days"?'],
    ['steps.price.value', 'DEPENDENCY_CYCLE', 1, undefined],
  ])('rejects %s with its position', (text, code, column, hint) => {
    const { issues } = planSteps([buildInsertStep('order'), buildComputeStep('price', text)], { days: 3 });

    const detail = expect.stringContaining(`(line 1, column ${column} of the expression).`);
    expect(issues).toEqual([{ code, pointer: '/steps/1/value', detail, hint }]);
  });

  it('accepts a missing parameter that is tested, or that only a skipped step reads', () => {
    const { issues } = planSteps([
      buildInsertStep('order'),
      buildComputeStep('a', 'steps.order.rowCount > 0 && has(parameters.coupon) ? parameters.coupon : 0'),
      buildComputeStep('b', 'parameters.coupon', { when: 'has(parameters.coupon) && steps.order.rowCount > 0' }),
    ]);

    expect(issues).toEqual([]);
  });

  it.each([
    [{ operation: 'compute', value: { $cel: 1 } }, 'INVALID_EXPRESSION /steps/0/value'],
    [{ operation: 'compute', value: { $cel: '1', other: 2 } }, 'INVALID_REFERENCE /steps/0/value'],
    [{ operation: 'compute', value: 1, when: '1' }, 'INVALID_EXPRESSION /steps/0/when'],
    [{ operation: 'fail', message: buildExpression('1') }, 'INVALID_FIELD /steps/0/message'],
    [{ operation: 'wait', until: 'tomorrow' }, 'INVALID_FIELD /steps/0/until'],
    [{ operation: 'wait', until: '2030-01-01', durationMs: 1 }, 'INVALID_FIELD /steps/0/signal'],
    [{ operation: 'wait', durationMs: buildExpression('0.5') }, 'INVALID_FIELD /steps/0/durationMs'],
  ])('rejects %j', (fields, expected) => {
    expect(planSteps([{ id: 'a', ...fields }]).issues.map(({ code, pointer }) => `${code} ${pointer}`)).toEqual([
      expected,
    ]);
  });

  it.each([
    ['text', (index: number) => `"${'a'.repeat(4000)}${index}"`],
    ['work', () => `cel.bind(x, "${'a'.repeat(100)}".split(""), x.all(a, x.all(b, true)))`],
  ])('limits the total %s of the expressions of a step', (_, buildText) => {
    const value = Array.from({ length: 100 }, (_item, index) => buildExpression(buildText(index)));

    expect(planSteps([{ id: 'a', operation: 'compute', value }]).issues[0]!.code).toBe('LIMIT_EXCEEDED');
  });

  it("checks the saga's output", () => {
    const output = {
      a: buildExpression('steps.a.valu'),
      b: { $from: 'steps.b.value' },
      c: buildExpression('item'),
      d: buildExpression('1 +'),
    };
    const request = { steps: [buildComputeStep('a', '1')], output } as unknown as SagaRequest;

    const { issues } = planSaga({ sagaId: 'order-1', request, maxSteps: 10 }, {} as never);

    expect(issues.map(({ code, pointer }) => `${code} ${pointer}`)).toEqual([
      'INVALID_EXPRESSION /output/d',
      'INVALID_REFERENCE /output/a',
      'UNKNOWN_DEPENDENCY /output/b',
      'INVALID_REFERENCE /output/c',
    ]);
  });
});

describe('at run time', () => {
  it('reads the last response of a failed step, and nothing of a skipped one', () => {
    const machine = createMachine([
      buildHttpStep('a', { optional: true }),
      buildHttpStep('b', { when: 'false' }),
      buildComputeStep('c', '[outcomes.a, steps.a.body.id, outcomes.b, has(steps.b.body), saga.id, saga.createdAt]'),
    ]);

    runAttempt(machine, 0, { kind: 'failed', message: 'Conflict.', output: { status: 409, body: { id: 7 } } });
    claimStep(machine, 1);
    claimStep(machine, 2);

    const value = ['failed', 7, 'skipped', false, 'order-1', '1970-01-01T00:00:00Z'];
    expect([machine.state.status, getAction(machine, 2).output]).toEqual(['succeeded', { value }]);
  });

  it('fails instead of taking a truncated value as absent', () => {
    const machine = createMachine([buildHttpStep('a'), buildComputeStep('b', 'has(steps.a.body.id)')]);

    runAttempt(machine, 0, { kind: 'applied', output: { status: 200, truncated: true } });
    claimStep(machine, 1);

    expect(getAction(machine, 1).error).toBe(
      'The value is not available, because the output was truncated (line 1, column 1 of the expression). (at /steps/1/value)',
    );
  });

  it('keeps `now` and the outcome of a repaired step for retries and the compensation', () => {
    const text = '[now, outcomes.a]';
    const machine = createMachine([
      buildHttpStep('a', { optional: true }),
      buildHttpStep('b', {
        actionBody: buildExpression(text),
        compensationUrl: '/undo',
        compensationBody: buildExpression(text),
      }),
    ]);
    runAttempt(machine, 0, { kind: 'unknown', message: 'Timeout.' });
    machine.now = 5;
    runAttempt(machine, 1, { kind: 'not_applied', message: 'Busy.', transient: 'busy' });

    machine.now = 9000;
    repairGap(machine, 0, { action: 'applied', by: 'admin' });
    runAttempt(machine, 1, { kind: 'applied', output: {} });

    expect(getAction(machine, 0).status).toBe('succeeded');
    expect(resolveText(machine, 1, text)).toEqual(['1970-01-01T00:00:00.005Z', 'unknown']);
  });

  it('gives the compensation of an optional step the output that a repair declared', () => {
    const text = '[outcomes.a, steps.a.body.?id.orValue(0)]';
    const machine = createMachine([
      buildHttpStep('a', { optional: true, compensationUrl: '/undo', compensationBody: buildExpression(text) }),
      buildHttpStep('b', { actionBody: buildExpression(text) }),
    ]);
    runAttempt(machine, 0, { kind: 'unknown', message: 'Timeout.' });

    repairGap(machine, 0, { action: 'applied', by: 'admin' }, { body: { id: 7 } });

    expect([resolveText(machine, 0, text), resolveText(machine, 1, text)]).toEqual([
      ['succeeded', 7],
      ['unknown', 0],
    ]);
  });

  it('evaluates a `forEach` as of its start, and `when` for each index', () => {
    const machine = createMachine([
      buildComputeStep('a', '[index, item]', { forEach: buildExpression('["skipped", now]'), when: 'index > 0' }),
      buildComputeStep('b', 'steps.a.items.filter(x, x != null).map(x, x.value)'),
    ]);

    for (const stepIndex of [0, 2, 3, 1]) {
      machine.now++;
      claimStep(machine, stepIndex);
    }

    expect(getAction(machine, 1).output).toEqual({ value: [[1, '1970-01-01T00:00:00.001Z']] });
  });

  it('reads `row` of an item after a computed index and in a macro', () => {
    const machine = createMachine([
      buildInsertStep('a', { forEach: [1] }),
      buildComputeStep('b', '[steps.a.items[1 - 1].row.id, steps.a.items.map(x, x.row.id), steps.a.items]'),
    ]);
    const output = { rowCount: 1, rows: [{ id: 7 }] };

    claimStep(machine, 0);
    runAttempt(machine, 2, { kind: 'applied', output });
    claimStep(machine, 1);

    expect(getAction(machine, 1).output).toEqual({ value: [7, [7], [output]] });
  });

  it('aborts the saga with the message of a `fail` step', () => {
    const machine = createMachine([{ id: 'a', operation: 'fail', message: buildExpression('"No " + saga.id') }]);

    claimStep(machine, 0);

    expect([machine.state.status, machine.state.abortReason]).toEqual(['compensated', 'Step "a" failed: No order-1']);
  });

  it('stops a chain of `compute` steps that nests its value', () => {
    const nestValue = (value: object, depth: number): object => (depth === 0 ? value : [nestValue(value, depth - 1)]);
    const machine = createMachine([
      { id: 'a', operation: 'compute', value: nestValue({}, 40) },
      { id: 'b', operation: 'compute', value: nestValue({ $from: 'steps.a.value' }, 40) },
    ]);

    claimStep(machine, 0);
    claimStep(machine, 1);

    expect(getAction(machine, 1).error).toBe('The value is nested more than 64 levels deep. (at /steps/1/value)');
  });

  it.each([
    [{ until: '1970-01-01T01:00:00.0501+01:00' }, { status: 'waiting', waitEndsAt: 51 }],
    [{ until: buildExpression('now + duration("1s")') }, { status: 'waiting', waitEndsAt: 1010 }],
    [{ until: buildExpression('saga.createdAt') }, { status: 'succeeded', output: { body: null } }],
    [{ durationMs: buildExpression('2.5 * 2') }, { status: 'waiting', waitEndsAt: 15 }],
    [
      { signal: 'go', timeoutMs: buildExpression('int(now) + 3') },
      { status: 'waiting', waitEndsAt: 13 },
    ],
    [{ durationMs: buildExpression('now') }, { status: 'failed' }],
  ])('starts the wait %j', (fields, expected) => {
    const machine = createMachine([{ id: 'a', operation: 'wait', ...fields }]);
    machine.now = 10;

    claimStep(machine, 0);

    expect(getAction(machine, 0)).toMatchObject(expected);
  });

  it.each([
    ['steps.a.value + 1', { output: { total: 3 }, errorMessage: undefined }],
    [
      'steps.a.value / 0',
      { output: undefined, errorMessage: expect.stringMatching(/^Division by zero.*\/output\/total/) },
    ],
  ])("adds the saga's output %s to the result after it succeeds", (text, expected) => {
    const { saga, state } = createMachine([buildComputeStep('a', '2')]);
    const machine = new SagaStateMachine(
      { ...saga, request: { ...saga.request, output: { total: buildExpression(text) } } },
      state,
    );
    expect(buildSagaResult(machine.saga, machine.state, 0)).toMatchObject({
      output: undefined,
      errorMessage: undefined,
    });

    claimStep(machine, 0);

    expect(buildSagaResult(machine.saga, machine.state, 0)).toMatchObject({ status: 'succeeded', ...expected });
  });
});
