import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ExactNumber } from '#json';
import { readProjectFile } from '../../docs/manual.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { ALLOW_TESTS, type Environment } from './environment.ts';

const ACCOUNT_ID = new ExactNumber('9007199254740993');
const RESERVE_STEP = {
  id: 'reserve',
  operation: 'update',
  table: 'stock',
  setClauses: { quantity: { $increment: -1 } },
  filter: { sku: 'KIWI-BOX' },
};

const buildDebitStep = (undoAssignments: string) => ({
  id: 'debit',
  operation: 'rawsql',
  dataSource: 'shop',
  parameters: { id: ACCOUNT_ID },
  actionSql: 'UPDATE accounts SET balance = balance - 10.50 WHERE id = @id',
  compensationSql: `UPDATE accounts SET ${undoAssignments} WHERE id = @id`,
});
const summarizeRuns = ({ runs }: any) => runs.map(({ failedStepId, passed }: any) => [failedStepId, passed]);

export function defineSagaTestCases(environment: Environment) {
  const { stack, testSaga, runCli } = environment;
  const testSteps = (steps: object[], fields = {}) => testSaga({ saga: { steps }, ...fields });
  const listCalledUrls = () => stack.service.calls.map(({ url }) => url);

  it('passes on the example checkout, and leaves its data unchanged', async () => {
    stack.service.on('/charges', { body: { id: 'ch_1' } });
    const before = await environment.shop.dump();
    const saga = { ...JSON.parse(readProjectFile('examples/checkout.json')), webhookUrl: `${stack.service.url}/hook` };

    const result = await testSaga({ saga });

    expect(result).toEqual({
      passed: true,
      uncomparedStepIds: ['charge'],
      runs: ['reserve', 'order', 'charge', 'confirm', null].map((failedStepId) => ({
        failedStepId,
        sagaId: expect.any(String),
        passed: true,
        status: 'compensated',
        gaps: [],
        differences: [],
      })),
    });
    expect(await environment.shop.dump()).toEqual(before);
    expect(listCalledUrls()).toEqual(['/charges', '/charges/ch_1/refund', '/charges', '/charges/ch_1/refund']);
    const { labels } = await stack.api.getSaga(result.runs[0].sagaId);
    expect((await stack.api.requestOk('GET', `/api/sagas?label=sagaTest:${labels.sagaTest}`)).sagas).toHaveLength(5);
  });

  it('names the row of a compensationSql that restores the wrong amount', async () => {
    const result = await testSteps([buildDebitStep('balance = balance + 10')]);

    const row = { id: ACCOUNT_ID, note: 'a "b",\nc', revision: 0 };
    expect(summarizeRuns(result)).toEqual([
      ['debit', true],
      [null, false],
    ]);
    expect(result.passed).toBe(false);
    expect(result.runs[1].differences).toEqual([
      {
        dataSource: 'shop',
        table: 'accounts',
        key: { id: ACCOUNT_ID },
        before: { ...row, balance: 100 },
        after: { ...row, balance: 99.5 },
      },
    ]);
  });

  it('compares numbers by value, and omits an ignored column', async () => {
    const steps = [buildDebitStep('balance = balance + 10.50, revision = revision + 1')];

    expect((await testSteps(steps, { ignore: ['Accounts.revision'] })).passed).toBe(true);
    expect((await testSteps(steps, { ignore: ['accounts.note', 'revision'] })).passed).toBe(false);
  });

  it('names the row of a step without a compensation, and leaves no open gap', async () => {
    const { runs } = await testSteps([{ ...RESERVE_STEP, compensation: 'none' }]);

    expect(runs[1]).toMatchObject({
      passed: false,
      status: 'compensated_with_gaps',
      gaps: [{ stepId: 'reserve', reason: 'no_compensation' }],
      differences: [{ table: 'stock', key: { sku: 'KIWI-BOX' }, before: { quantity: 100 }, after: { quantity: 99 } }],
    });
    expect((await stack.api.requestOk('GET', '/api/gaps')).gaps).toEqual([]);
  });

  it('accepts a failed compensation, so that the earlier steps are undone', async () => {
    const { runs } = await testSteps(chainSteps(RESERVE_STEP, buildDebitStep('balance = NULL')));

    expect(runs[2]).toMatchObject({
      status: 'compensated_with_gaps',
      gaps: [{ stepId: 'debit', reason: 'compensation_failed' }],
      differences: [{ table: 'accounts' }],
    });
    expect((await stack.api.requestOk('GET', '/api/gaps')).gaps).toEqual([]);
  });

  it("names the unregistered table that a procedure's undo misses", async () => {
    const parameters = { item: 'KIWI-JAM' };
    await environment.shop.sql("INSERT INTO history.holds VALUES ('KIWI-JAM'), (NULL)");
    const steps = [
      {
        id: 'hold',
        operation: 'execute',
        table: 'hold',
        spParameters: parameters,
        compensationTable: 'release',
        compensationSpParameters: parameters,
      },
    ];

    expect((await testSteps(steps)).runs[1].differences).toEqual([
      { dataSource: 'shop', table: 'holds', key: {}, before: null, after: { sku: 'KIWI-JAM' } },
    ]);
    expect((await testSteps(steps, { ignore: ['history.holds'] })).passed).toBe(true);
  });

  it('masks the differing rows of a saga with sensitive values', async () => {
    const steps = [{ ...RESERVE_STEP, setClauses: { quantity: { $from: 'parameters.pin' } }, compensation: 'none' }];

    const result = await testSaga({ saga: { steps, parameters: { pin: 918_273_645 }, sensitive: ['parameters.pin'] } });

    const [key, row] = [{ sku: '********' }, { quantity: '********' }];
    expect(result.runs[1].differences).toEqual([{ dataSource: 'shop', table: 'stock', key, before: row, after: row }]);
    expect(JSON.stringify(result)).not.toContain('918273645');
  });

  it('reports 100 of many differing rows, each with both versions', async () => {
    await environment.shop.sql('INSERT INTO stock SELECT n, 1, 0 FROM generate_series(1, 5000) n');
    const actionSql = 'UPDATE stock SET quantity = 1 WHERE price = 1';

    const { differences } = (await testSteps([{ id: 'all', operation: 'rawsql', dataSource: 'shop', actionSql }]))
      .runs[1];

    expect(differences.map(({ before, after }: any) => [before.quantity, after.quantity])).toEqual(
      Array.from({ length: 100 }, () => [0, 1]),
    );
  });

  it('does not pass a saga that fails by itself', async () => {
    const result = await testSteps(
      chainSteps(buildCallStep('pay', { dataSource: 'payments', actionUrl: '/status/402' }), RESERVE_STEP),
    );

    expect(summarizeRuns(result)).toEqual([
      ['pay', true],
      ['reserve', false],
      [null, false],
    ]);
    expect(result.runs[1].errorMessage).toContain('ended before the injected failure');
  });

  it('undoes every run despite optional steps, subsagas, loops and onFailure', async () => {
    const before = await environment.shop.dump();
    const childSteps = chainSteps(buildCallStep('call'), {
      ...RESERVE_STEP,
      filter: { sku: { $from: 'steps.call.body.sku' } },
    });
    const steps = chainSteps(
      { ...RESERVE_STEP, optional: true },
      { id: 'each', operation: 'subsaga', forEach: [1, 2], optional: true, steps: childSteps },
      { id: 'approval', operation: 'wait', signal: 'approved' },
      { id: 'notify', operation: 'subsaga', steps: [buildCallStep('mail')] },
    );
    const stubs = { 'each/call': { body: { sku: 'KIWI-JAM' } }, approval: { body: null }, notify: { output: null } };

    const result = await testSaga({
      saga: { steps, onFailure: 'pause', sagaId: 'fixed', startAt: '2999-01-01' },
      stubs,
    });

    expect(summarizeRuns(result)).toEqual(
      ['reserve', 'each', 'each/call', 'each/reserve', 'approval', 'notify', null].map((id) => [id, true]),
    );
    expect((await stack.api.getSaga(result.runs[6].sagaId)).steps.map(({ id }: any) => id)).toContain(
      'each[1]/reserve:compensation',
    );
    expect(await environment.shop.dump()).toEqual(before);
    expect(listCalledUrls()).toEqual([]);
  });

  it('lists a step that no run applied', async () => {
    const steps = [
      RESERVE_STEP,
      { ...RESERVE_STEP, id: 'skipped', when: 'false' },
      { ...RESERVE_STEP, id: 'empty', forEach: [] },
    ];

    expect(await testSteps(steps)).toMatchObject({ passed: true, uncomparedStepIds: ['skipped', 'empty'] });
  });

  it('ends with the pivot, and runs neither it nor a later step', async () => {
    const result = await testSteps(
      chainSteps({ ...RESERVE_STEP, optional: true }, buildCallStep('ship', { pivot: true }), buildCallStep('mail')),
    );

    expect(summarizeRuns(result)).toEqual([
      ['reserve', true],
      ['ship', true],
    ]);
    expect(listCalledUrls()).toEqual([]);
  });

  it('writes nothing unless every unstubbed step may be tested', async () => {
    const production = await stack.createDatabase('CREATE TABLE invoices (id int PRIMARY KEY)');
    await stack.api.addDatabase('production', production.url);
    const steps = [
      RESERVE_STEP,
      { id: 'invoice', operation: 'insert', table: 'invoices', payload: { id: 1 } },
      buildCallStep('call'),
      buildCallStep('foreign', { dataSource: 'payments', compensationUrl: stack.fabric.url }),
      { id: 'approval', operation: 'wait', signal: 'approved' },
    ];
    const sagasBefore = await stack.api.requestOk('GET', '/api/sagas');

    const { status, body } = await stack.api.post('/api/saga-tests', { saga: { steps }, stubs: { cal: {} } });

    expect(status).toBe(422);
    expect(body.errors.map(({ pointer, detail }: any) => [pointer, detail])).toEqual([
      ['/stubs/cal', '"stubs" names "cal", which is not a step of the saga.'],
      ['/saga/steps/1', 'Step "invoice" uses the source "production", whose options lack "allowTests": true.'],
      ['/saga/steps/2', 'Step "call" uses the source "service", whose options lack "allowTests": true.'],
      ['/saga/steps/3', `Step "foreign" calls ${stack.fabric.url}, which is not a registered source.`],
      ['/saga/steps/4', 'Step "approval" waits for the signal "approved", which a test does not send.'],
    ]);
    expect(await stack.api.requestOk('GET', '/api/sagas')).toEqual(sagasBefore);
    expect((await testSteps(steps.slice(0, 2), { stubs: { invoice: {} } })).passed).toBe(true);
    expect(await production.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")).toEqual([
      { tablename: 'invoices' },
    ]);
  });

  it('is rejected if a query or an absolute URL reaches a second source that does not allow tests', async () => {
    await stack.api.addDatabase('live', environment.shop.url, { prefix: 'live_' });
    const url = `${stack.service.url}/charges`;
    const steps = [
      { id: 'read', operation: 'query', sql: 'SELECT s.sku FROM stock s JOIN live_stock l ON l.sku = s.sku' },
      { id: 'call', operation: 'restcall', actionUrl: url },
      buildCallStep('undo', { dataSource: 'payments', compensationUrl: url }),
    ];

    const { body } = await stack.api.post('/api/saga-tests', { saga: { steps } });

    expect(body.errors.map(({ detail }: any) => detail)).toEqual([
      'Step "read" uses the source "live", whose options lack "allowTests": true.',
      'Step "call" uses the source "service", whose options lack "allowTests": true.',
      'Step "undo" uses the source "service", whose options lack "allowTests": true.',
    ]);
    expect(listCalledUrls()).toEqual([]);
  });

  it("is rejected if the source's user cannot read a table that is not ignored", async () => {
    const url = new URL(environment.shop.url);
    [url.username, url.password] = ['clerk', 'clerk'];
    await environment.shop.sql(
      "CREATE ROLE clerk LOGIN PASSWORD 'clerk'; GRANT ALL ON ALL TABLES IN SCHEMA public TO clerk",
    );
    await stack.api.addDatabase('clerk', url.href, { ...ALLOW_TESTS, prefix: 'clerk_' });
    const saga = { steps: [{ ...RESERVE_STEP, table: 'clerk_stock' }] };

    expect((await stack.api.post('/api/saga-tests', { saga })).body).toMatchObject({
      code: 'TEST_NOT_ALLOWED',
      detail: `The table history.holds of source "clerk" cannot be compared: the source's user lacks SELECT on it.`,
    });
    expect((await testSaga({ saga, ignore: ['holds'] })).passed).toBe(true);
  });

  it('needs an admin key, and gives no other request its stubs or failures', async () => {
    const { key } = await stack.api.requestOk('POST', '/api/keys', { name: 'runner', scopes: ['saga', 'operate'] });
    const { runs } = await testSteps([RESERVE_STEP]);
    const steps = [{ ...RESERVE_STEP, testOverride: 'fail' }];

    expect((await stack.api.withKey(key).post('/api/saga-tests', { saga: { steps } })).status).toBe(403);
    expect((await stack.api.post('/api/sagas', { steps, stubs: {} })).body.errors).toMatchObject([
      { code: 'UNKNOWN_FIELD', pointer: '/stubs' },
      { code: 'UNKNOWN_FIELD', pointer: '/steps/0/testOverride' },
    ]);
    expect((await stack.api.post(`/api/sagas/${runs[1].sagaId}/rerun`, {})).body.code).toBe('UNSUPPORTED');
  });

  it('prints the runs in the CLI, exits with 0 or 4, and writes a JUnit report', async () => {
    const [stubsPath, reportPath] = [
      join(environment.directory, 'stubs.json'),
      join(environment.directory, 'report.xml'),
    ];
    await writeFile(stubsPath, '{ "call": {} }');
    await stack.api.requestOk('PUT', '/api/saga-definitions/reserve', {
      steps: chainSteps(RESERVE_STEP, buildCallStep('call')),
    });
    const faultySaga = JSON.stringify([
      { ...RESERVE_STEP, compensationSql: "UPDATE stock SET quantity = 7 WHERE sku = 'KIWI-BOX'" },
    ]);

    const passing = await runCli(['saga', 'test', '--definition', 'reserve', '--stubs', stubsPath]);
    const failing = await runCli(['saga', 'test', '-', '--junit', reportPath], faultySaga);

    expect(passing).toMatchObject({ code: 0, stdout: expect.stringContaining('Passed: 3 runs restored the data.') });
    expect(failing).toEqual({
      code: 4,
      stderr: '',
      stdout: `✓ fail at reserve: compensated
✗ fail after the last step: compensated
    Rows of stock were not restored.
    stock {"sku":"KIWI-BOX"}: quantity was 100, is 7

Failed: 1 of 2 runs.
`,
    });
    expect(await readFile(reportPath, 'utf8')).toMatch(
      /<testsuite name="-" tests="2" failures="1">.*<failure message="Rows of stock were not restored.">.*stock \{&#34;sku/s,
    );
  });
}
