import { MASK } from '#connector';
import type { JsonObject } from '#json';
import {
  buildHttpStep,
  buildInsertStep,
  claimStep,
  planRequest,
  runAttempt,
} from '../../../../../test/support/saga-core.ts';
import { buildSagaResult, buildStepInput, createInitialState, maskSensitiveRequest } from '../../index.ts';
import { SagaStateMachine } from '../../state-machine/saga-state-machine.ts';
import { SecretMatcher } from './secret-matcher.ts';

const CARD = { number: '4242424242421881', cvc: '737', isCorporate: true };
const buildComputeStep = (id: string, value: unknown, fields = {}) => ({ id, operation: 'compute', value, ...fields });

function createSensitiveMachine(steps: object[], fields: object = {}): SagaStateMachine {
  const parameters = { card: CARD, total: 5 };
  const { request, plan, issues } = planRequest({ steps, parameters, sensitive: ['parameters.card'], ...fields });
  expect(issues).toEqual([]);
  const saga = { id: 'uuid', sagaId: 'order-1', createdAt: 0, catalogVersion: 0, request, plan };
  return new SagaStateMachine({ ...saga, dataKey: new Uint8Array(32) }, createInitialState(plan.length));
}

const getResult = ({ saga, state }: SagaStateMachine) => buildSagaResult(saga, state, 0);
const getOutputs = (machine: SagaStateMachine) =>
  Object.fromEntries(getResult(machine).steps.map(({ id, output }) => [id, output]));
const getInput = ({ saga, state }: SagaStateMachine, index: number) => buildStepInput(saga, state, index, saga.request);
const applyStep = (machine: SagaStateMachine, stepIndex: number, output: JsonObject) =>
  runAttempt(machine, stepIndex, { kind: 'applied', output });

it('masks what references and expressions derive from a sensitive parameter, and nothing else', () => {
  const machine = createSensitiveMachine(
    [
      buildComputeStep('first', {
        length: { $cel: 'size(parameters.card.number)' },
        flag: { $from: 'parameters.card.isCorporate' },
        doubled: { $cel: 'parameters.total * 2' },
      }),
      buildComputeStep('second', [{ $cel: 'steps.first.value.length > 3' }, { $cel: 'steps.first.value.doubled + 1' }]),
    ],
    { output: { isLong: { $from: 'steps.second.value.0' }, sum: { $from: 'steps.second.value.1' } } },
  );

  claimStep(machine, 0);
  claimStep(machine, 1);

  expect(machine.state.steps[1]!.action.output).toEqual({ value: [true, 11] });
  expect(getOutputs(machine)).toEqual({
    first: { value: { length: MASK, flag: MASK, doubled: 10 } },
    second: { value: [MASK, 11] },
  });
  expect(getResult(machine).output).toEqual({ isLong: MASK, sum: 11 });
  expect(getInput(machine, 1).input).toEqual({ value: [MASK, 11] });
  expect(maskSensitiveRequest(machine.saga, machine.state).parameters).toEqual({ card: MASK, total: 5 });
});

it('masks the values that a service echoes, and what a later step derives from an echo', () => {
  const actionBody = { card: { $from: 'parameters.card' }, last4: { $cel: 'parameters.card.number.substring(12)' } };
  const machine = createSensitiveMachine([
    buildHttpStep('charge', { actionBody }),
    buildComputeStep('length', { $cel: 'size(steps.charge.body.text)' }),
  ]);
  const body = { id: 'ch_7370', cvc: 737, text: 'Card ending 1881 charged', byCard: { [CARD.number]: 1 } };

  applyStep(machine, 0, { status: 200, body });
  claimStep(machine, 1);

  expect(getOutputs(machine)).toEqual({
    charge: { status: 200, body: { id: 'ch_7370', cvc: MASK, text: `Card ending ${MASK} charged`, byCard: MASK } },
    length: { value: MASK },
  });
});

it('masks a column that received a sensitive value, in whatever form the database returns it', () => {
  const payload = { id: 1, total: { $cel: 'int(parameters.card.cvc)' } };
  const machine = createSensitiveMachine([buildInsertStep('order', { payload })]);

  applyStep(machine, 0, { rowCount: 1, rows: [{ id: 1, total: '0737.00' }] });

  expect(getOutputs(machine).order).toEqual({ rowCount: 1, rows: [{ id: 1, total: MASK }] });
});

it('applies an output path to each item of a step in a subsaga, and to a body that is not parsed', () => {
  const issue = buildHttpStep('issue', { forEach: [1, 2] });
  const output = { $cel: 'steps.issue.items[0].body.token.upperAscii() + "!"' };
  const machine = createSensitiveMachine([{ id: 'pay', operation: 'subsaga', steps: [issue], output }], {
    sensitive: ['steps.pay/issue.body.token'],
  });

  claimStep(machine, 0);
  claimStep(machine, 1);
  applyStep(machine, 2, { status: 200, body: { token: 'ab', id: 1 } });
  applyStep(machine, 3, { status: 200, body: 'token=cd&id=2' });

  expect(machine.state.steps[0]!.action.output).toEqual({ output: 'AB!' });
  expect(getOutputs(machine)).toMatchObject({
    pay: { output: MASK },
    'pay/issue[0]': { body: { token: MASK, id: 1 } },
    'pay/issue[1]': { body: MASK },
  });
});

it("masks what the saga passes to the sensitive parameters of a subsaga's definition", () => {
  const steps = [buildComputeStep('copy', [{ $from: 'parameters.pin' }, { $from: 'parameters.label' }])];
  const resolvedDefinition = { version: 1, steps, sensitive: ['parameters.pin', 'parameters.code'] };
  const parameters = { pin: { $from: 'item.pin' }, code: 'x1', label: { $from: 'item.label' } };
  const forEach = { $from: 'parameters.users' };
  const machine = createSensitiveMachine(
    [{ id: 'each', operation: 'subsaga', definition: 'verify', resolvedDefinition, parameters, forEach }],
    { sensitive: undefined, parameters: { users: [{ pin: 12, label: 'Ann' }] } },
  );

  const request = maskSensitiveRequest(machine.saga, machine.state);
  for (const stepIndex of [0, 1, 2]) claimStep(machine, stepIndex);

  expect(request.parameters).toEqual({ users: [{ pin: MASK, label: 'Ann' }] });
  expect(request.steps[0]!.parameters).toEqual({ ...parameters, code: MASK });
  expect(getOutputs(machine)['each[0]/copy']).toEqual({ value: [MASK, 'Ann'] });
});

it('masks the request and the error in a gap', () => {
  const charge = buildHttpStep('charge', {
    actionUrl: '/cards/{number}/charges',
    parameters: { number: { $from: 'parameters.card.number' } },
    actionBody: { isCorporate: { $from: 'parameters.card.isCorporate' }, total: { $from: 'parameters.total' } },
  });
  const machine = createSensitiveMachine([charge], { onFailure: 'pause' });

  runAttempt(machine, 0, { kind: 'failed', message: 'Truncated value: 4242424242...' });

  const [gap] = getResult(machine).gaps;
  expect(gap!.message).toBe(`The step failed, and "onFailure" is "pause": Truncated value: ${MASK}...`);
  expect(gap!.details).toMatchObject({
    lastError: `Truncated value: ${MASK}...`,
    request: { url: `/cards/${MASK}/charges`, body: { isCorporate: MASK, total: 5 } },
  });
});

it.each([
  [{ sensitive: ['card'] }, '/sensitive/0', '"card" in "sensitive" is not a path.'],
  [{ sensitive: ['parameters.crad'] }, '/sensitive/0', '"sensitive" names the unknown parameter "crad".'],
  [{ sensitive: ['steps.chrage.body'] }, '/sensitive/0', '"sensitive" names the unknown step "chrage".'],
  [
    { sensitive: ['steps.charge.rows'] },
    '/sensitive/0',
    '"sensitive" names "rows", which is not in the output of step "charge".',
  ],
  [
    { parameters: { card: MASK } },
    '/parameters/card',
    'The sensitive parameter "card" is masked, so its steps would receive the mask.',
  ],
  [
    { locks: ['stock', { $cel: '"card:" + parameters.card.number' }] },
    '/locks/1',
    '"locks" cannot read a sensitive parameter, because lock names are stored as plaintext.',
  ],
])('rejects %j', (fields, pointer, detail) => {
  const request = { steps: [buildHttpStep('charge')], parameters: { card: CARD }, sensitive: ['parameters.card'] };

  expect(planRequest({ ...request, ...fields }).issues).toMatchObject([{ pointer, detail }]);
});

it.each([
  ["o'neil@example.com", "Key (email)=(O'Neil@Example.com) exists", `Key (email)=(${MASK}) exists`],
  ["o'neil@example.com", "near 'o''neil@example.com'", `near '${MASK}'`],
  ['a b/c"d-efgh', '?q=a%20b%2Fc%22d-efgh&r=a+b%2Fc%22d-efgh "a b/c\\"d-efgh"', `?q=${MASK}&r=${MASK} "${MASK}"`],
  ['737', 'cvc 737, order 17370', `cvc ${MASK}, order 17370`],
  ['', 'any text', 'any text'],
])('finds the secret %j in %j', (secret, text, expectedText) => {
  const matcher = new SecretMatcher();
  matcher.addSecrets(secret);

  expect(matcher.maskText(text, { minLength: 1 })).toBe(expectedText);
});

it('finds a secret that is added after a longer one that starts with it, in any letter case', () => {
  const matcher = new SecretMatcher();
  matcher.addSecrets(['Ann-Marie Smith', 'ANN-MARIE', 'ann', 'Ann-Mary Jones']);

  expect(matcher.maskText('ann-marie smith, Ann-Marie S, Ann-Mary, Anna', { minLength: 1 })).toBe(
    `${MASK}, ${MASK} S, ${MASK}-Mary, Anna`,
  );
});

it.each([
  [['John Michael Smith', 'Michael Smithson'], 'to John Michael Smithson.', `to ${MASK}.`],
  [['Bearer sk_live_1111', 'sk_live_2222'], 'Bearer sk_live_2222 expired', `${MASK} expired`],
  [['00000000000', '0000000000471'], 'id 0000000000000471.', `id ${MASK}.`],
  [[`Bearer ${'ab'.repeat(200)}1`, `${'ab'.repeat(200)}2222`], `Bearer ${'ab'.repeat(200)}2222.`, `${MASK}.`],
  [['a'.repeat(100_000)], `(${'a'.repeat(250_000)})`, `(${MASK})`],
])('masks the end of a secret that starts within another match (%#)', (secrets, message, expectedMessage) => {
  const matcher = new SecretMatcher();
  matcher.addSecrets(secrets);

  expect(matcher.maskMessage(message)).toBe(expectedMessage);
});

it('masks a long secret that repeats one character', () => {
  const secret = 'a'.repeat(200_000);
  const matcher = new SecretMatcher();
  matcher.addSecrets(secret);

  expect(matcher.maskText(`(${secret})`, { minLength: 1 })).toBe(`(${MASK})`);
});

it('finds the longest of several secrets that share a prefix', () => {
  const matcher = new SecretMatcher();
  matcher.addSecrets(['customer-1', 'customer-1a', 'customer-1ab', 'customer-2']);

  expect(matcher.maskText('customer-1z customer-1ab customer-3', { minLength: 1 })).toBe(`${MASK}z ${MASK} customer-3`);
});
