import { once } from 'node:events';
import { SAGA_EXAMPLE } from '../../libs/assistant/instructions.ts';
import { waitUntil } from '../support/wait-until.ts';
import { ADMIN_KEY } from '../support/fabric.ts';
import { MODEL_KEY, startModel } from '../support/model.ts';
import { type Database, useStack } from '../support/stack.ts';

const model = await startModel();
const stack = useStack({ ...model.settings, KIWI_AI_TIMEOUT_MS: '20000' });
const requestDraft = (kind: string, prompt = 'What is in stock?', api = stack.api) =>
  api.post(`/api/ai/${kind}`, { prompt });
const getMessageContents = (requestIndex: number) =>
  model.listRequests()[requestIndex]!.messages.map(({ content }) => content);
const EXAMPLE = JSON.parse(SAGA_EXAMPLE);
let shop: Database;

beforeAll(async () => {
  shop = await stack.createDatabase(`CREATE TABLE stock (sku text PRIMARY KEY, quantity int);
    INSERT INTO stock VALUES ('A-1', 7), ('planted-row', 1);
    CREATE FUNCTION low_stock(threshold int) RETURNS SETOF stock LANGUAGE sql STABLE AS 'SELECT * FROM stock WHERE quantity < threshold'`);
  await stack.api.addDatabase('shop', shop.url);
  await stack.api.requestOk('POST', '/api/capabilities', {
    dataSourceName: 'shop',
    tableName: 'low_stock',
    kind: 'SpRead',
  });
  await stack.api.addService('payments', stack.service.url, { username: 'planted-user', password: 'planted-password' });
  const sql = "SELECT sku AS code FROM stock WHERE sku <> 'planted-literal'";
  await stack.api.requestOk('POST', '/api/virtual-tables', { name: 'codes', description: 'What we sell', sql });
});
afterAll(() => model.close());

it('returns a valid query without running it', async () => {
  const draft = { sql: 'SELECT 1 / (quantity - 7) AS n FROM stock', explanation: 'It would divide by zero.' };
  model.setCompletions(draft);

  expect(await requestDraft('sql')).toMatchObject({ status: 200, body: draft });
  expect(model.listRequests()).toMatchObject([{ model: 'scripted', messages: [{}, { content: 'What is in stock?' }] }]);
  expect((await stack.api.requestOk('GET', '/api/query-log')).queries).toEqual([]);
});

it('returns a valid saga without running it, and removes a sagaId that the model generated', async () => {
  model.setCompletions({ saga: { sagaId: 'checkout-1', ...EXAMPLE }, explanation: 'Sells one.' });

  expect((await requestDraft('saga')).body).toEqual({ saga: EXAMPLE, explanation: 'Sells one.' });
  expect((await stack.api.requestOk('GET', '/api/sagas')).sagas).toEqual([]);
  expect(stack.service.calls).toEqual([]);
});

it.each([
  ['sql', '[codes] ([code] string) -- What we sell'],
  ['saga', '[payments] -- Rest data source'],
  ['saga', '[codes] ([code] string) -- for query steps only; What we sell'],
])('sends the schema to the model for /%s, but no row, secret or address', async (kind, expectedLine) => {
  model.setCompletions('No idea.');

  await requestDraft(kind);

  expect(getMessageContents(0)[0]!.split('\n')).toEqual(
    expect.arrayContaining([expectedLine, '[stock] ([sku] string, [quantity] int) -- table; in shop; key sku']),
  );
  expect(getMessageContents(0)[0]).toMatch(/\[low_stock\] .* inputs threshold/);
  expect(JSON.stringify(model.listRequests())).not.toMatch(
    new RegExp(`planted|127\\.0\\.0\\.1|${new URL(shop.url).password}|${ADMIN_KEY}`),
  );
});

it.each([
  ['sql', { sql: 'SELECT quantty FROM stock' }, { sql: 'SELECT quantity FROM stock' }, /Line 1, column 8.*"quantity"/],
  [
    'sql',
    { sql: 'SELECT * FROM low_stock' },
    { sql: 'SELECT * FROM low_stock', parameters: { threshold: 2 } },
    /threshold/,
  ],
  ['sql', { sql: 'DELETE FROM stock' }, { sql: 'SELECT 1' }, /SELECT/],
  ['saga', 'I would rather chat.', { saga: EXAMPLE }, /not a JSON object with "saga"/],
  ['saga', SAGA_EXAMPLE.replace('"stock"', '"stok"'), { saga: EXAMPLE }, /\/steps\/0\/table .*"stock"/],
])('retries an invalid draft for /%s with its validation error: %j', async (kind, invalidReply, validReply, error) => {
  model.setCompletions(invalidReply, validReply);

  expect((await requestDraft(kind)).body).toEqual({ ...validReply, explanation: '' });
  expect(getMessageContents(1).slice(2)).toEqual([
    typeof invalidReply === 'string' ? invalidReply : JSON.stringify(invalidReply),
    expect.stringMatching(error),
  ]);
});

it('fails after the second invalid draft, and without a retry when the model declines', async () => {
  model.setCompletions({ sql: 'SELECT * FROM stok' });
  expect((await requestDraft('sql')).body).toMatchObject({ status: 422, detail: expect.stringContaining('"stok"') });
  expect(model.listRequests()).toHaveLength(2);

  model.setCompletions({ sql: null, explanation: 'No table has prices.' });
  expect((await requestDraft('sql')).body).toMatchObject({
    status: 422,
    detail: expect.stringContaining('has prices'),
  });
  expect(model.listRequests()).toHaveLength(1);
});

it('validates a draft against the scopes of the requesting API key', async () => {
  const { key } = await stack.api.requestOk('POST', '/api/keys', { name: 'shop', scopes: ['saga'] });
  model.setCompletions({
    saga: { steps: [{ id: 'a', operation: 'rawsql', dataSource: 'shop', actionSql: 'SELECT 1' }] },
  });

  const { body } = await requestDraft('saga', 'Run some SQL', stack.api.withKey(key));

  expect(body).toMatchObject({ code: 'AI_ANSWER_INVALID', detail: expect.stringContaining('"rawsql"') });
  expect(getMessageContents(0)[0]).toContain('may not send SQL text');
  expect(getMessageContents(0)[0]).toContain('may not run queries');
  expect(getMessageContents(0)[0]).not.toContain('[codes]');
});

it.each([
  [{ status: 401, body: { error: { message: `Wrong key ${MODEL_KEY}` } } }, /401.*KIWI_AI_API_KEY/],
  [{ status: 429, body: { error: { message: `No credit for ${MODEL_KEY}` } } }, /429\. No credit for \*+$/],
  [{ body: '<html>' }, /no complete chat completion/],
  [{ body: { choices: [] } }, /no complete chat completion/],
])('responds with 502 and the cause when the model server fails: %j', async (reply, detail) => {
  model.setFailure(reply);

  expect((await requestDraft('sql')).body).toMatchObject({ status: 502, detail: expect.stringMatching(detail) });
});

it.each(['length', 'content_filter'])('rejects a valid draft whose finish_reason is %s', async (reason) => {
  model.setFailure({ body: { choices: [{ message: { content: 'SELECT * FROM stock' }, finish_reason: reason }] } });

  expect((await requestDraft('sql')).body).toMatchObject({
    code: 'AI_ANSWER_INVALID',
    detail: expect.stringContaining(reason),
  });
});

it('joins the text parts of a reply, and ignores its thinking parts', async () => {
  const content = [
    { type: 'thinking', text: 'SELECT 1' },
    { type: 'text', text: 'SELECT sku ' },
    { type: 'text', text: 'FROM stock' },
  ];
  model.setFailure({ body: { choices: [{ message: { content }, finish_reason: 'stop' }] } });

  expect((await requestDraft('sql')).body.sql).toBe('SELECT sku FROM stock');
});

it('aborts the model request when the client disconnects', async () => {
  const abortController = new AbortController();
  let responseClosed: Promise<unknown> | undefined;
  model.setFailure(
    (_call, response) => void (responseClosed = once(response, 'close', { signal: AbortSignal.timeout(10_000) })),
  );
  const headers = { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json' };
  const request = { method: 'POST', headers, body: '{"prompt": "Slowly"}', signal: abortController.signal };
  fetch(`${stack.fabric.url}/api/ai/sql`, request).catch(() => {});
  await waitUntil(() => expect(responseClosed).toBeDefined());

  abortController.abort();

  await expect(responseClosed).resolves.toEqual([]);
});

it.each(['', ' ', 'x'.repeat(20_001), 7])(
  'rejects a prompt that is blank, too long or not a string',
  async (prompt) => {
    expect((await requestDraft('sql', prompt as string)).body).toMatchObject({
      status: 422,
      errors: [{ pointer: '/prompt' }],
    });
  },
);
