import * as fc from 'fast-check';
import { useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps } from '../support/steps.ts';

const stack = useStack({ KIWI_MAX_STEPS: '50', KIWI_MAX_BODY_BYTES: '100000' });

beforeAll(async () => {
  const shop = await stack.createDatabase(`
    CREATE TABLE orders (id int PRIMARY KEY, total numeric);
    CREATE TABLE keyless (text text);
    CREATE VIEW totals AS SELECT sum(total) AS total FROM orders;
    CREATE PROCEDURE award(amount int) LANGUAGE sql AS 'SELECT 1';`);
  await stack.api.addDatabase('shop', shop.url);
  await stack.api.requestOk('POST', '/api/capabilities', {
    dataSourceName: 'shop',
    tableName: 'award',
    kind: 'SpWrite',
  });
});

const buildInsertStep = (fields: object) => ({
  id: 'x',
  operation: 'insert',
  table: 'orders',
  payload: { id: 1 },
  ...fields,
});
const buildUpdateStep = (fields: object) => ({
  id: 'x',
  operation: 'update',
  table: 'orders',
  setClauses: { total: 1 },
  filter: { id: 1 },
  ...fields,
});
const buildRawSqlStep = (fields: object) => ({
  id: 'x',
  operation: 'rawsql',
  dataSource: 'shop',
  actionSql: 'SELECT 1',
  ...fields,
});
const buildExecuteStep = (fields: object) => ({
  id: 'x',
  operation: 'execute',
  table: 'award',
  spParameters: { amount: 1 },
  ...fields,
});

describe('an invalid saga', () => {
  it.each([
    ['UNKNOWN_FIELD', '/dependOn', buildCallStep('x', { dependOn: [] }), 'Did you mean "dependsOn"?'],
    ['UNKNOWN_FIELD', '/retry/attemps', buildCallStep('x', { retry: { attemps: 1 } }), 'Did you mean "attempts"?'],
    ['UNKNOWN_FIELD', '/filter', buildInsertStep({ filter: { id: 1 } })],
    ['UNKNOWN_FIELD', '/constructor', buildCallStep('x', { constructor: 1 })],
    ['INVALID_FIELD', '', 'a step'],
    ['INVALID_FIELD', '/id', buildCallStep('a:b')],
    ['INVALID_FIELD', '/operation', buildInsertStep({ operation: 'merge' })],
    ['INVALID_FIELD', '/filter', buildUpdateStep({ filter: undefined })],
    ['INVALID_FIELD', '/timeoutMs', buildCallStep('x', { timeoutMs: '5' })],
    ['INVALID_FIELD', '/expectRows', buildUpdateStep({ expectRows: { min: 2, max: 1 } })],
    ['DUPLICATE_STEP', '/id', buildCallStep('valid')],
    ['UNKNOWN_DEPENDENCY', '/dependsOn/0', buildCallStep('x', { dependsOn: ['vlaid'] }), 'Did you mean "valid"?'],
    ['UNKNOWN_DEPENDENCY', '/actionBody/a', buildCallStep('x', { actionBody: { a: { $from: 'steps.none.body' } } })],
    ['DEPENDENCY_CYCLE', '/dependsOn', buildCallStep('x', { dependsOn: ['x'] })],
    ['DEPENDENCY_CYCLE', '/actionBody', buildCallStep('x', { actionBody: { $from: 'steps.x.body' } })],
    ['INVALID_REFERENCE', '/actionBody', buildCallStep('x', { actionBody: { $from: 'valid.body' } })],
    ['INVALID_REFERENCE', '/actionBody', buildCallStep('x', { actionBody: { $from: 'steps.valid.rows' } })],
    ['INVALID_REFERENCE', '/actionBody/0/a', buildCallStep('x', { actionBody: [{ a: { $form: 'parameters.name' } }] })],
    ['INVALID_REFERENCE', '/compensationBody', buildCallStep('x', { compensationBody: { $From: 'saga.id' } })],
    ['INVALID_REFERENCE', '/actionBody', buildCallStep('x', { actionBody: { from: 'steps.valid.body' } })],
    ['INVALID_REFERENCE', '/actionBody', buildCallStep('x', { actionBody: { $litteral: 1 } })],
    ['INVALID_REFERENCE', '/actionBody', buildCallStep('x', { actionBody: { $literal: 1, other: 2 } })],
    [
      'INVALID_REFERENCE',
      '/payload/total',
      buildInsertStep({ payload: { total: { $from: 'saga.id', default: 'x' } } }),
    ],
    ['INVALID_REFERENCE', '/payload/total', buildInsertStep({ payload: { total: { $increment: 1 } } })],
    ['INVALID_REFERENCE', '/setClauses/total/a', buildUpdateStep({ setClauses: { total: { a: { $increment: 1 } } } })],
    ['INVALID_REFERENCE', '/parameters/a', buildRawSqlStep({ parameters: { a: { $frm: 'saga.id' } } })],
    ['INVALID_REFERENCE', '/spParameters/amount', buildExecuteStep({ spParameters: { amount: { $form: 'saga.id' } } })],
    ['INVALID_FIELD', '/filter/id', buildUpdateStep({ filter: { id: { $ne: [1, 2] } } })],
    ['INVALID_FIELD', '/filter/id', buildUpdateStep({ filter: { id: [1, 2] } })],
    ['INVALID_FIELD', '/filter/id', buildUpdateStep({ filter: { id: { gte: 1 } } })],
    ['INVALID_FIELD', '/filter/id', buildUpdateStep({ filter: { id: { $in: [{ id: 1 }] } } })],
    [
      'INVALID_FIELD',
      '/actionSql',
      buildRawSqlStep({ actionSql: 'DO $$ BEGIN UPDATE orders SET total = @total; END $$', parameters: { total: 1 } }),
    ],
    ['UNKNOWN_PARAMETER', '/actionBody', buildCallStep('x', { actionBody: { $from: 'parameters.none' } })],
    ['UNKNOWN_PARAMETER', '/compensationUrl', buildCallStep('x', { compensationUrl: '/{none}' })],
    ['UNKNOWN_PARAMETER', '/actionSql', buildRawSqlStep({ actionSql: `SELECT '@quoted', @none` })],
    ['UNKNOWN_PARAMETER', '/spParameters/other', buildExecuteStep({ spParameters: { amount: 1, other: 1 } })],
    ['INVALID_FIELD', '/compensationSql', buildRawSqlStep({ compensationSql: 'BEGIN; SELECT 1; COMMIT' })],
    ['INVALID_FIELD', '/actionSql', buildRawSqlStep({ actionSql: 'SELECT $1' })],
    ['INVALID_FIELD', '/spParameters', buildExecuteStep({ spParameters: {} })],
    ['INVALID_FIELD', '/table', buildExecuteStep({ table: 'orders' })],
    ['UNKNOWN_SOURCE', '/dataSource', buildCallStep('x', { dataSource: 'servise' }), 'Did you mean "service"?'],
    ['INVALID_FIELD', '/dataSource', buildCallStep('x', { dataSource: 'shop' })],
    ['INVALID_FIELD', '/dataSource', buildRawSqlStep({ dataSource: undefined })],
    ['INVALID_FIELD', '/actionSql', buildRawSqlStep({ dataSource: 'service' })],
    ['UNKNOWN_TABLE', '/table', buildInsertStep({ table: 'ordrs' }), 'Did you mean "orders"?'],
    ['UNKNOWN_TABLE', '/table', buildInsertStep({ table: 'kiwi_saga_receipts' })],
    ['READ_ONLY_TABLE', '/table', buildInsertStep({ table: 'totals' })],
    ['NO_KEY', '/table', buildInsertStep({ table: 'keyless', payload: {} })],
    ['UNKNOWN_COLUMN', '/payload/1/totl', buildInsertStep({ payload: [{}, { totl: 1 }] }), 'Did you mean "total"?'],
    ['INVALID_FIELD', '/payload/ID', buildInsertStep({ payload: { id: 1, ID: 2 } })],
    ['EMPTY_FILTER', '/filter', buildUpdateStep({ filter: {} })],
    ['INVALID_FIELD', '/filter/id/$like', buildUpdateStep({ filter: { id: { $like: 1 } } })],
    ['INVALID_FIELD', '/filter/id/$in', buildUpdateStep({ filter: { id: { $in: 1 } } })],
    ['INVALID_FIELD', '/setClauses', buildUpdateStep({ setClauses: {} })],
    [
      'INVALID_FIELD',
      '/setClauses/total/$increment',
      buildUpdateStep({ setClauses: { total: { $increment: 'one' } } }),
    ],
    ['INVALID_FIELD', '/compensationSql', buildInsertStep({ compensation: 'none', compensationSql: 'SELECT 1' })],
    ['INVALID_FIELD', '/compensationBody', buildCallStep('x', { compensationUrl: undefined, compensationBody: {} })],
    ['INVALID_FIELD', '/actionUrl', buildCallStep('x', { dataSource: undefined, compensationUrl: undefined })],
    [
      'INVALID_FIELD',
      '/actionUrl',
      buildCallStep('x', { actionUrl: 'http://{host}/', parameters: { host: 'localhost' } }),
    ],
    ['INVALID_FIELD', '/actionUrl', buildCallStep('x', { actionUrl: 'file:///data' })],
    ['INVALID_FIELD', '/actionHeaders/a', buildCallStep('x', { actionHeaders: { a: 'one\r\nb: two' } })],
    ['INVALID_FIELD', '/actionHeaders/Host', buildCallStep('x', { actionHeaders: { Host: 'other' } })],
  ])('is rejected with %s at %s before any step runs (%#)', async (code, pointer, step, ...[hint]: any[]) => {
    const response = await stack.api.post('/api/sagas', { steps: [buildCallStep('valid'), step] });

    expect(response.headers['content-type']).toMatch(/^application\/problem\+json/);
    expect(response).toMatchObject({
      status: 422,
      body: { status: 422, code, errors: [{ pointer: `/steps/1${pointer}` }], ...(hint && { hint }) },
    });
    expect((await stack.api.requestOk('GET', '/api/sagas')).sagas).toEqual([]);
  });

  it('has all validation issues in one response, including the path of a cycle', async () => {
    const cycle = chainSteps(buildCallStep('a', { dependsOn: ['c'] }), buildCallStep('b'), buildCallStep('c'));
    const steps = [...cycle, buildInsertStep({ table: 'none' }), buildUpdateStep({ id: 'y', filter: {}, timeout: 1 })];

    const { body } = await stack.api.post('/api/sagas', { nmae: 'x', steps });

    expect(body.errors.map(({ pointer }: any) => pointer)).toEqual([
      '/nmae',
      '/steps/4/timeout',
      '/steps/3/table',
      '/steps/4/filter',
      '/steps/0/dependsOn',
    ]);
    expect(body.errors[4].detail).toContain('a → c → b → a');
  });

  it('has at most 100 validation issues in the response, even if one step has more', async () => {
    const actionBody = Array.from({ length: 2000 }, (_, index) => ({ $from: `parameters.p${index}` }));

    const { body } = await stack.api.post('/api/sagas', { steps: [buildCallStep('x', { actionBody })] });

    expect(body.detail).toContain('(99 more');
  });

  it('never causes a 500 for arbitrary field values', async () => {
    const validSteps = [
      buildCallStep('x'),
      buildInsertStep({}),
      buildUpdateStep({}),
      buildRawSqlStep({}),
      buildExecuteStep({}),
    ];
    const fields = [
      ...new Set(validSteps.flatMap(Object.keys)),
      'dependsOn',
      'parameters',
      'actionHeaders',
      'actionBody',
      'compensationSql',
      'expectRows',
    ];
    const specialKey = fc.constantFrom('$from', '$literal', '$increment', '$in', 'id', '__proto__');
    const leaf = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constantFrom('steps.x.row.id', 'steps.y.body', 'parameters.', '{a}', '@a', 'http://', 'y'),
    );
    const value = fc.oneof(
      leaf,
      fc.array(leaf),
      fc.dictionary(specialKey, fc.oneof(leaf, fc.dictionary(specialKey, leaf))),
    );
    const step = fc.tuple(
      fc.constantFrom(...validSteps),
      fc.dictionary(fc.constantFrom(...fields), value, { maxKeys: 2 }),
    );

    await fc.assert(
      fc.property(step, step, async (first, second) => {
        const steps = [
          { ...first[0], ...first[1] },
          { ...second[0], id: 'y', ...second[1] },
        ];
        expect([200, 422]).toContain((await stack.api.post('/api/sagas/plan', { steps })).status);
      }),
      { seed: 1, numRuns: 400 },
    );
  });
});

describe('an invalid request body', () => {
  it.each([
    [400, 'MALFORMED_REQUEST', '{"password": hidden}'],
    [422, 'INVALID_FIELD', ''],
    [422, 'INVALID_FIELD', '[]'],
    [422, 'INVALID_FIELD', '{"steps":[]}'],
    [422, 'INVALID_FIELD', { sagaId: 'a\nb', steps: [buildCallStep('x')] }],
    [422, 'LIMIT_EXCEEDED', '['.repeat(101) + ']'.repeat(101)],
    [422, 'LIMIT_EXCEEDED', { steps: Array.from({ length: 51 }, () => ({})) }],
    [413, 'BODY_TOO_LARGE', `"${'x'.repeat(100_000)}"`],
  ])('is rejected with %i %s (%#)', async (status, code, body) => {
    const response = await stack.api.post('/api/sagas', body);

    expect(response).toMatchObject({ status, body: { code, hint: expect.any(String) } });
    expect(response.text).not.toContain('hidden');
  });

  it('is rejected when its Content-Type is not JSON', async () => {
    expect((await stack.api.post('/api/sagas', '{}', { 'content-type': 'text/plain' })).body.code).toBe(
      'UNSUPPORTED_MEDIA_TYPE',
    );
  });
});

it.each([
  ['/api/nothing', 404],
  ['/api/sagas/%00', 404],
  ['/api/sagas/%zz', 400],
])('responds to %s with problem details', async (path, status) => {
  expect(await stack.api.get(path)).toMatchObject({ status, body: { status, code: expect.any(String) } });
});

it('suggests $from for a misspelt reference, and sends other keys and literals as data', async () => {
  const data = { schema: { $ref: 'parameters.name' }, $room: 'A', from: 'Ada', $format: 'saga.id' };
  const literal = { $from: 'parameters.name', default: 'x' };

  const { body } = await stack.api.post('/api/sagas', {
    steps: [buildCallStep('x', { actionBody: { $form: 'saga.id' } })],
  });
  await stack.api.run({ steps: [buildCallStep('x', { actionBody: { ...data, literal: { $literal: literal } } })] });

  expect(body.errors).toMatchObject([
    { detail: expect.stringContaining('Did you mean "$from"?'), hint: expect.stringContaining('$literal') },
  ]);
  expect(stack.service.listCalls('/x').map((request) => JSON.parse(request.body))).toEqual([{ ...data, literal }]);
});
