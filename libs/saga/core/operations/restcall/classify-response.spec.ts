import type { AttemptOutcome, ResponseConditions } from '#connector';
import type { Json, JsonObject } from '#json';
import { buildHttpStep, createMachine, planSteps, runAttempt } from '../../../../../test/support/saga-core.ts';
import {
  createRuntimeResolver,
  getResponseConditions,
  type HttpStep,
  classifyResponse,
  type Phase,
} from '../../index.ts';

const { saga, state } = createMachine([buildHttpStep('call')]);

/** Returns the kind of the outcome, or `no-op` for a success that made nothing. */
function classifyOutput(
  conditions: ResponseConditions,
  output: JsonObject,
  phase: Phase = 'action',
  actionOutput?: JsonObject,
): string {
  const status = output.status as number;
  const statusOutcome: AttemptOutcome =
    status < 300 ? { kind: 'applied', output } : { kind: status < 500 ? 'failed' : 'unknown', message: 'Status.' };
  const resolver = createRuntimeResolver(saga, state, 0);
  const outcome = classifyResponse(output, statusOutcome, {
    conditions,
    phase,
    resolver,
    label: 'POST /call',
    actionOutput,
  });
  expect(resolver.issues).toEqual([]);
  return outcome.kind === 'applied' && outcome.isNoOp ? 'no-op' : outcome.kind;
}

it.each<[JsonObject, string, string]>([
  [{ status: 200, body: { ok: true } }, 'applied', 'applied'],
  [{ status: 200, body: { ok: false } }, 'failed', 'not_applied'],
  [{ status: 200, body: {} }, 'unknown', 'unknown'],
  [{ status: 200, body: { ok: 'yes' } }, 'unknown', 'unknown'],
  [{ status: 409, body: { ok: true } }, 'no-op', 'applied'],
  [{ status: 409, body: {} }, 'failed', 'failed'],
  [{ status: 500, body: { ok: false } }, 'unknown', 'unknown'],
])('classifies %j as %s for an action and as %s for a compensation', (output, expectedAction, expectedUndo) => {
  expect(classifyOutput({ successWhen: 'response.body.ok' }, output)).toBe(expectedAction);
  expect(classifyOutput({ compensationSuccessWhen: 'response.body.ok' }, output, 'undo')).toBe(expectedUndo);
});

it.each<[JsonObject, string]>([
  [{ status: 200, body: { error: 'busy' } }, 'not_applied'],
  [{ status: 500, body: { error: 'busy' } }, 'not_applied'],
  [{ status: 500, body: {} }, 'unknown'],
  [{ status: 200, body: {} }, 'applied'],
  [{ status: 200, body: 'OK' }, 'applied'],
  [{ status: 200, body: { token: '********' }, masked: true }, 'applied'],
  [{ status: 200, body: { error: '********' }, masked: true }, 'unknown'],
  [{ status: 200, body: '{"error": "busy", "account": ********}', masked: true }, 'unknown'],
  [{ status: 200, truncated: true }, 'unknown'],
])('classifies %j as %s under retryWhen', (output, expected) => {
  expect(classifyOutput({ retryWhen: "response.body.error == 'busy'" }, output)).toBe(expected);
});

it.each<[string, JsonObject | undefined, Json, string]>([
  ['response.body.ok', { ok: true }, { ok: false }, 'failed'],
  ['response.body.ok', undefined, { ok: false }, 'failed'],
  ['response.body.ok', { ok: true }, { ok: true }, 'applied'],
  ['response.body.ok', { ok: true }, {}, 'applied'],
  ['response.body.ok', { ok: true }, 'Refunded', 'applied'],
  ['response.body.results[0].ok', { results: [{ ok: true }] }, { results: [{ ok: false }] }, 'failed'],
  ['!has(response.body.error)', { id: 1 }, { error: 'too_late' }, 'failed'],
  ['!has(response.body.error)', { id: 1 }, {}, 'applied'],
  ['response.body.error == null', { error: null }, { error: 'too_late' }, 'failed'],
  ['size(response.body.?errors.orValue([])) == 0', {}, { errors: ['too_late'] }, 'failed'],
  ['has(response.body.id)', { id: 1 }, {}, 'applied'],
  ['response.status == 201', {}, {}, 'applied'],
  ['response.status == 201 && response.body.ok', { ok: true }, { ok: true }, 'applied'],
  ['response.body.state == "paid"', { state: 'paid' }, { state: 'refunded' }, 'applied'],
  [
    'response.body.ok && response.body.state == "paid"',
    { ok: true, state: 'paid' },
    { ok: true, state: 'void' },
    'applied',
  ],
  ['response.body.ok && response.body.state == "paid"', { ok: true, state: 'paid' }, { ok: false }, 'failed'],
])(
  'with only successWhen %s and the action body %j, classifies the undo body %j as %s',
  (successWhen, actionBody, body, expected) => {
    const actionOutput = actionBody && { status: 201, body: actionBody };

    expect(classifyOutput({ successWhen }, { status: 200, body }, 'undo', actionOutput)).toBe(expected);
  },
);

it('lets compensationSuccessWhen override the flags of successWhen', () => {
  const conditions = { successWhen: 'response.body.active', compensationSuccessWhen: 'response.status == 200' };
  const actionOutput = { status: 200, body: { active: true } };

  expect(classifyOutput(conditions, { status: 200, body: { active: false } }, 'undo', actionOutput)).toBe('applied');
});

it('lets compensationSuccessWhen override retryWhen for a non-2xx', () => {
  const retryWhen = 'response.status == 404';

  expect(classifyOutput({ retryWhen }, { status: 404 }, 'undo')).toBe('not_applied');
  expect(classifyOutput({ retryWhen, compensationSuccessWhen: retryWhen }, { status: 404 }, 'undo')).toBe('applied');
});

it.each([
  ['response.status in [200, 404]', 'not_applied'],
  ["response.body.error == 'busy'", 'applied'],
])('classifies a 200 that retryWhen rejects under the compensationSuccessWhen %s as %s', (condition, expected) => {
  const conditions = { retryWhen: "response.body.error == 'busy'", compensationSuccessWhen: condition };

  expect(classifyOutput(conditions, { status: 200, body: { error: 'busy' } }, 'undo')).toBe(expected);
});

it("applies a source's defaults only to calls to its own origin", () => {
  const step = buildHttpStep('call', { successWhen: 'true' }) as HttpStep;
  const plannedStep = { ...saga.plan[0]!, defaultConditions: { successWhen: 'false', retryWhen: 'false' } };

  expect(getResponseConditions(step, plannedStep, true)).toEqual({ successWhen: 'true', retryWhen: 'false' });
  expect(getResponseConditions(step, plannedStep, false)).toEqual({ successWhen: 'true' });
});

it.each<[number, AttemptOutcome, string, string | undefined]>([
  [409, { kind: 'failed', message: 'Status.', hasResponse: true }, 'compensated', undefined],
  [429, { kind: 'not_applied', message: 'Status.' }, 'compensated', undefined],
  [303, { kind: 'unknown', message: 'Status.', hasResponse: false }, 'needs_attention', 'outcome_unknown'],
  [500, { kind: 'unknown', message: 'Status.', hasResponse: true }, 'needs_attention', 'outcome_unknown'],
])('sends no compensation for an accepted %d, and keeps its doubt', (status, statusOutcome, ...expected) => {
  const machine = createMachine([
    buildHttpStep('call', { compensationUrl: '/undo' }),
    buildHttpStep('next', { dependsOn: ['call'] }),
  ]);
  const resolver = createRuntimeResolver(saga, state, 0);
  const context = { conditions: { successWhen: 'true' }, phase: 'action', resolver, label: 'POST /call' } as const;

  runAttempt(machine, 0, classifyResponse({ status }, statusOutcome, context));
  runAttempt(machine, 1, { kind: 'failed', message: 'Rejected.' });

  const { action, undo, gap } = machine.state.steps[0]!;
  expect([action.status, undo]).toEqual(['succeeded', undefined]);
  expect([machine.state.status, gap?.reason]).toEqual(expected);
});

describe.each<[string, JsonObject]>([
  ['truncated', { truncated: true }],
  ['a masked value', { body: { error: 'bad key ********' }, masked: true }],
  ['a masked key', { body: { 'er********': 1 }, masked: true }],
  ['not JSON', { body: '<html>' }],
])('a body that is %s', (_description, fields) => {
  const output = { status: 200, headers: {}, ...fields };

  it.each(['!has(response.body.error)', "response.body.?error.orValue('') == ''", "response.body.error != 'x'"])(
    'has an unknown outcome under %s',
    (successWhen) => expect(classifyOutput({ successWhen }, output)).toBe('unknown'),
  );

  it('does not prevent an outcome that the status decides', () => {
    expect(classifyOutput({ successWhen: 'response.status == 200 || response.body.error' }, output)).toBe('applied');
  });
});

describe('planning', () => {
  const poll = { until: 'response.body.done', intervalMs: 100, timeoutMs: 1000 };

  it('makes the steps that a condition names dependencies', () => {
    const { plan, issues } = planSteps([
      buildHttpStep('a'),
      buildHttpStep('b', { actionMethod: 'GET', poll: { ...poll, until: 'response.body.id == steps.a.body.id' } }),
      buildHttpStep('c', {
        retryWhen: 'response.status == steps.b.status',
        compensationUrl: '/undo',
        compensationSuccessWhen: 'response.body.id == steps.c.body.id',
      }),
    ]);

    expect(issues).toEqual([]);
    expect(plan.map(({ dependencyIndexes }) => dependencyIndexes)).toEqual([[], [0], [1]]);
    expect(plan[2]!.undoNeedsOutput).toBe(true);
  });

  it.each([
    [{ successWhen: 'response.status ==' }, 'INVALID_EXPRESSION', '/successWhen'],
    [{ successWhen: 'response.code == 1' }, 'INVALID_REFERENCE', '/successWhen'],
    [{ successWhen: 'steps.a.status == 200' }, 'DEPENDENCY_CYCLE', '/successWhen'],
    [{ retryWhen: '1 + 1' }, 'INVALID_EXPRESSION', '/retryWhen'],
    [{ compensationSuccessWhen: 'true' }, 'INVALID_FIELD', '/compensationSuccessWhen'],
    [{ poll }, 'INVALID_FIELD', '/poll'],
    [{ poll, actionMethod: 'GET', retry: { attempts: 2 } }, 'INVALID_FIELD', '/retry'],
    [{ poll, actionMethod: 'GET', compensationUrl: '/undo' }, 'INVALID_FIELD', '/compensationUrl'],
    [{ poll: { ...poll, until: 'steps.b.body' }, actionMethod: 'GET' }, 'UNKNOWN_DEPENDENCY', '/poll/until'],
    [{ actionBody: { $from: 'signalUrls.paid' } }, 'INVALID_REFERENCE', '/actionBody'],
    [{ actionBody: { $cel: 'signalUrls.paid' } }, 'INVALID_REFERENCE', '/actionBody'],
    [{ actionBody: { $cel: "signalUrls['pa' + 'id']" } }, 'INVALID_EXPRESSION', '/actionBody'],
  ])('rejects %j', (fields, code, pointer) => {
    expect(planSteps([buildHttpStep('a', fields)]).issues).toMatchObject([{ code, pointer: `/steps/0${pointer}` }]);
  });
});
