import { CLI_SCRIPT, runProcess } from '../client/kiwi.ts';
import { type Api, buildSagaPath, getGapReasons, getStepStatuses, listCompensatedStepIds } from '../support/api.ts';
import { ADMIN_KEY } from '../support/fabric.ts';
import { type Service, startService } from '../support/service.ts';
import { type Database, useStack } from '../support/stack.ts';
import { buildCallStep, buildRejectedStep, chainSteps } from '../support/steps.ts';

const stack = useStack({ KIWI_MAX_STEPS: '60' });
let shop: Database;
let caller: Api;
let unregisteredService: Service;
beforeAll(async () => {
  shop = await stack.createDatabase(`
    CREATE TABLE lines (id int PRIMARY KEY);
    CREATE TABLE stock (id int PRIMARY KEY, quantity int NOT NULL);
    INSERT INTO stock VALUES (1, 100)`);
  await stack.api.addDatabase('shop', shop.url);
  const { key } = await stack.api.requestOk('POST', '/api/keys', { name: 'caller', scopes: ['saga'] });
  caller = stack.api.withKey(key);
  unregisteredService = await startService();
});
afterAll(() => unregisteredService.close());

const buildSubsaga = (id: string, fields: object) => ({ id, operation: 'subsaga', ...fields });
const putDefinition = (name: string, body: object) => stack.api.put(`/api/saga-definitions/${name}`, body);
const listCalls = (path: string) => stack.service.calls.filter(({ url }) => url === path);
const postSaga = async (steps: object[], api = stack.api) => {
  const { status, body } = await api.post('/api/sagas', { steps });
  return [status, body.code, body.errors?.[0].pointer];
};

it('gives each repeated step its own receipt and idempotency key, and undoes only the items that fail', async () => {
  const steps = chainSteps(
    { id: 'line', operation: 'insert', table: 'lines', payload: { id: { $from: 'parameters.id' } } },
    {
      id: 'take',
      operation: 'update',
      table: 'stock',
      setClauses: { quantity: { $increment: -1 } },
      filter: { id: 1 },
    },
    buildCallStep('keyed'),
    buildCallStep('check', { actionUrl: '/status/{status}' }),
  );
  const forEach = [200, 402, 200, 402].map((status, id) => ({ id, status }));
  const output = { $from: 'steps.line.row.id' };

  const result = await stack.api.run({
    steps: [buildSubsaga('buy', { forEach, optional: true, parameters: { $from: 'item' }, steps, output })],
  });

  expect([result.status, result.gaps]).toEqual(['succeeded', []]);
  expect(result.steps[0].output).toEqual({ items: [{ output: 0 }, null, { output: 2 }, null] });
  expect(listCompensatedStepIds(result).filter((id) => id.startsWith('buy[1]'))).toEqual([
    'buy[1]/keyed',
    'buy[1]/take',
    'buy[1]/line',
  ]);
  expect(await shop.sql('SELECT id FROM lines ORDER BY id')).toEqual([{ id: 0 }, { id: 2 }]);
  expect(await shop.sql('SELECT quantity FROM stock')).toEqual([{ quantity: 98 }]);
  expect(new Set(listCalls('/keyed').map(({ headers }) => headers['idempotency-key'])).size).toBe(4);
});

it('shows and repairs a nested step under its id, and then runs the fallback', async () => {
  const charge = buildCallStep('charge', {
    actionBody: { $from: 'parameters.amount' },
    compensationUrl: '/status/400',
  });
  const steps = [
    buildSubsaga('pay', { optional: true, parameters: { amount: 5 }, steps: [charge, buildRejectedStep('charge')] }),
    buildCallStep('fallback', { when: 'outcomes.pay == "failed"' }),
  ];
  const path = buildSagaPath('repaired');

  const blocked = await stack.api.run({ sagaId: 'repaired', steps });
  expect([blocked.status, getGapReasons(blocked)]).toEqual([
    'needs_attention',
    { 'pay/charge': 'compensation_failed' },
  ]);
  expect(getStepStatuses(blocked)).toMatchObject({ pay: 'running', fallback: 'pending' });
  expect((await stack.api.requestOk('GET', `${path}/steps/pay%2Fcharge/input`)).input.actionBody).toBe(5);
  expect((await stack.api.requestOk('GET', `${path}/submission`)).plan).toEqual(
    await stack.api.requestOk('POST', '/api/sagas/plan', { steps }),
  );

  const repaired = await stack.api.repairGap('repaired', 'pay/charge', { action: 'accept' });
  expect(repaired.status).toBe('succeeded');
  expect(getStepStatuses(repaired)).toMatchObject({ pay: 'failed', fallback: 'succeeded' });
  const { events } = await stack.api.requestOk('GET', `${path}/events`);
  expect(events.filter(({ stepId }: any) => stepId === 'pay').map(({ type }: any) => type)).toEqual([
    'step_started',
    'subsaga_aborted',
    'step_failed',
  ]);
});

it('fixes versions at submission, and counts the tables of steps that have not started as in use', async () => {
  const buildBody = (id: number) => ({ steps: [{ id: 'add', operation: 'insert', table: 'lines', payload: { id } }] });
  await putDefinition('add-line', buildBody(101));
  const request = {
    sagaId: 'versioned',
    steps: chainSteps(
      buildSubsaga('approval', { steps: [{ id: 'wait', operation: 'wait', signal: 'go' }] }),
      buildSubsaga('line', { definition: 'add-line' }),
    ),
  };
  await caller.submit(request);
  await putDefinition('add-line', buildBody(102));

  expect(await caller.submit(request)).toBe('versioned');
  expect((await stack.api.delete('/api/capabilities/lines')).body.code).toBe('IN_USE');
  await caller.requestOk('POST', `${buildSagaPath('versioned')}/signals/go`, {});
  expect((await caller.waitUntilInactive('versioned')).status).toBe('succeeded');
  await caller.run({ steps: [buildSubsaga('line', { definition: 'add-line' })] });
  expect(await shop.sql('SELECT id FROM lines WHERE id > 100 ORDER BY id')).toEqual([{ id: 101 }, { id: 102 }]);
  const pinned = await caller.run({ steps: [buildSubsaga('line', { definition: 'add-line', version: 1 })] });
  expect(pinned.errorMessage).toMatch(/^Step "line\/add" failed: .*lines_pkey/);
});

it("grants the steps of a definition its rights, and inline steps only the key's", async () => {
  const sql = { id: 'sql', operation: 'rawsql', dataSource: 'shop', actionSql: 'SELECT 1' };
  const call = {
    id: 'call',
    operation: 'restcall',
    actionUrl: `${unregisteredService.url}/x`,
  };
  await putDefinition('trusted', { steps: [buildSubsaga('inner', { steps: [sql, call] })] });
  await putDefinition('harmless', { steps: [buildCallStep('harmless')] });
  const forged = { definition: 'harmless', resolvedDefinition: { version: 1, steps: [sql] } };

  expect((await caller.run({ steps: [buildSubsaga('a', { definition: 'trusted' })] })).status).toBe('succeeded');
  expect((await postSaga([buildSubsaga('a', { steps: [sql] })], caller))[0]).toBe(403);
  expect((await postSaga([buildSubsaga('a', { steps: [call] })], caller))[1]).toBe('URL_NOT_ALLOWED');
  expect((await postSaga([buildSubsaga('a', { definition: 'harmless', steps: [sql] })], caller))[0]).toBe(403);
  expect(Object.keys(getStepStatuses(await caller.run({ steps: [buildSubsaga('a', forged)] })))).toEqual([
    'a',
    'a/harmless',
  ]);
});

describe('a definition with a parameterSchema', () => {
  const buildRefund = (amount: unknown, fields: object = {}) =>
    buildSubsaga('refund', { definition: 'refund', parameters: { amount }, ...fields });
  beforeAll(() =>
    putDefinition('refund', {
      parameterSchema: { required: ['amount'], properties: { amount: { type: 'number', maximum: 100 } } },
      steps: [buildCallStep('refund', { actionBody: { $from: 'parameters.amount' } })],
    }),
  );

  it('rejects a known value at submission, and fails before its steps for the output of another step', async () => {
    const steps = [buildCallStep('quote'), buildRefund({ $cel: 'steps.quote.status + 1' })];

    const result = await caller.run({ steps });

    expect(await postSaga([buildRefund(101)])).toEqual([422, 'INVALID_FIELD', '/steps/0/parameters/amount']);
    expect([result.status, result.errorMessage]).toEqual([
      'compensated',
      'Step "refund" failed: The parameter "amount" must be at most 100. (at /steps/1/parameters/amount)',
    ]);
    expect(listCalls('/refund')).toEqual([]);
  });

  it('validates the parameters of each item', async () => {
    const refund = buildRefund({ $from: 'item' }, { forEach: [100, 101, 'x'], optional: true });

    const result = await caller.run({ steps: [refund] });

    expect(result.steps[0].output).toEqual({ items: [{ output: null }, null, null] });
    expect(listCalls('/refund').map(({ body }) => body)).toEqual(['100']);
  });

  it('rejects parameters that references expand beyond KIWI_MAX_BODY_BYTES', async () => {
    const amount = Array(17).fill({ $from: 'parameters.text' });

    const { body } = await caller.post('/api/sagas', {
      parameters: { text: 'x'.repeat(1024 * 1024) },
      steps: [buildRefund(amount)],
    });

    expect(body).toMatchObject({ code: 'LIMIT_EXCEEDED', errors: [{ pointer: '/steps/0/parameters' }] });
  });
});

it('sends and masks the headers of nested steps', async () => {
  const buildSecretStep = (token: string) => buildCallStep('secret', { actionHeaders: { 'x-token': token } });
  await putDefinition('secret', { steps: [buildSubsaga('inner', { steps: [buildSecretStep('hunter-1')] })] });
  const maskedDefinition = await stack.api.get('/api/saga-definitions/secret');
  expect((await putDefinition('secret', maskedDefinition.body)).body.version).toBe(1);
  const steps = chainSteps(
    { id: 'pause', operation: 'wait', durationMs: 300 },
    buildSubsaga('a', { definition: 'secret' }),
    buildSubsaga('b', { steps: [buildSecretStep('hunter-2')] }),
  );

  await stack.api.run({ sagaId: 'secret', steps });

  expect(listCalls('/secret').map(({ headers }) => headers['x-token'])).toEqual(['hunter-1', 'hunter-2']);
  const responses = [maskedDefinition];
  for (const suffix of ['submission', 'steps/a%2Finner%2Fsecret/input', 'steps/b%2Fsecret/input', 'steps/b/input'])
    responses.push(await stack.api.get(`${buildSagaPath('secret')}/${suffix}`));
  expect(responses.map(({ status, text }) => [status, text.includes('hunter')])).toEqual(
    responses.map(() => [200, false]),
  );
});

it('rejects a cycle of definitions, and accepts an earlier version of the same definition', async () => {
  const buildBody = (definition: string, version?: number) => ({
    steps: [buildSubsaga('next', { definition, version })],
  });
  await putDefinition('ping', { steps: [buildCallStep('ping')] });
  await putDefinition('pong', buildBody('ping'));

  expect((await putDefinition('ping', buildBody('pong'))).body).toMatchObject({
    code: 'DEPENDENCY_CYCLE',
    detail: 'These definitions contain each other in a cycle: ping → pong → ping.',
  });
  expect((await putDefinition('ping', buildBody('ping', 1))).body.version).toBe(2);
  expect(Object.keys(getStepStatuses(await caller.run({ definition: 'pong' })))).toEqual([
    'next',
    'next/next',
    'next/next/ping',
  ]);
});

it('rejects an invalid subsaga with a pointer into it', async () => {
  const nestSteps = (depth: number): object[] =>
    depth === 0 ? [buildCallStep('leaf')] : [buildSubsaga('a', { steps: nestSteps(depth - 1) })];
  const wideSteps = Array.from({ length: 8 }, (_, index) => buildCallStep(`s${index}`));
  await putDefinition('wide', { steps: wideSteps });

  expect([
    await postSaga([buildSubsaga('a', {})]),
    await postSaga([buildSubsaga('a', { steps: [7] })]),
    await postSaga([buildSubsaga('a', { steps: [buildCallStep('b', { retyr: {} })] })]),
    await postSaga([buildSubsaga('a', { steps: nestSteps(0), version: 1 })]),
    await postSaga([buildSubsaga('a', { definition: 'wide', output: 1 })]),
    await postSaga([buildSubsaga('a', { definition: 'wied' })]),
    await postSaga(wideSteps.map(({ id }) => buildSubsaga(id, { definition: 'wide' }))),
    await postSaga(nestSteps(11)),
  ]).toEqual([
    [422, 'INVALID_FIELD', '/steps/0/steps'],
    [422, 'INVALID_FIELD', '/steps/0/steps/0'],
    [422, 'UNKNOWN_FIELD', '/steps/0/steps/0/retyr'],
    [422, 'INVALID_FIELD', '/steps/0/version'],
    [422, 'INVALID_FIELD', '/steps/0/output'],
    [422, 'UNKNOWN_DEFINITION', '/steps/0/definition'],
    [422, 'LIMIT_EXCEEDED', '/steps/6'],
    [422, 'LIMIT_EXCEEDED', '/steps/0'.repeat(11)],
  ]);
  expect((await stack.api.run({ steps: nestSteps(10) })).status).toBe('succeeded');
});

it('shows and repairs a nested step in the CLI', async () => {
  const charge = buildCallStep('charge', { compensationUrl: '/status/400' });
  await stack.api.run({
    sagaId: 'cli',
    steps: [buildSubsaga('pay', { forEach: [1], steps: [charge] }), buildRejectedStep('pay')],
  });
  const env = { KIWI_URL: stack.fabric.url, KIWI_API_KEY: ADMIN_KEY };
  const runCli = (...args: string[]) => runProcess(process.execPath, [CLI_SCRIPT, 'fabric', ...args], { env });

  expect((await runCli('saga', 'show', 'cli')).stdout).toContain("kiwi fabric gap repair cli 'pay[0]/charge' accept");
  await runCli('gap', 'repair', 'cli', 'pay[0]/charge', 'accept');

  expect((await stack.api.getSaga('cli')).status).toBe('compensated_with_gaps');
});
