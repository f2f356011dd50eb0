import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { KiwiFabricClient } from '#client';
import { findFreePort } from '../support/free-port.ts';
import { type Service, startService } from '../support/service.ts';

// The fake service replaces the server, or a proxy in front of it, to produce states that are hard to reproduce.

const API_KEY = 'a-secret-key';
const SAGA = { steps: [{ id: 'a', operation: 'delete', table: 't', filter: { id: 1 } }] } as const as any;
const buildProblemResponse = (status: number, code: string) => ({
  status,
  headers: { 'content-type': 'application/problem+json' },
  body: { status, code, detail: code, errors: [] },
});

let server: Service;
let client: KiwiFabricClient;

beforeAll(async () => {
  server = await startService();
  client = new KiwiFabricClient(`${server.url}/`, API_KEY, { retries: 1 });
});
beforeEach(() => server.reset());
afterAll(() => server.close());

it('retries a submission with the same sagaId, and polls for the result after a 202', async () => {
  const runningSaga = { sagaId: 's', status: 'running' };
  server.on('/api/sagas', buildProblemResponse(503, 'UNAVAILABLE'), { status: 202, body: runningSaga });
  server.on('/api/sagas/s', { body: runningSaga }, { body: { sagaId: 's', status: 'succeeded' } });

  expect(await client.runSaga(SAGA)).toMatchObject({ status: 'succeeded' });

  const [first, second] = server.listCalls('/api/sagas').map(({ body }) => JSON.parse(body));
  expect(first.sagaId).toHaveLength(36);
  expect(second).toEqual(first);
});

it('keeps waiting for a saga after more 503 responses than `retries` allows', async () => {
  const unavailableResponse = buildProblemResponse(503, 'UNAVAILABLE');
  server.on('/api/sagas/s', unavailableResponse, unavailableResponse, { body: { sagaId: 's', status: 'succeeded' } });

  expect(await client.waitForSaga('s')).toMatchObject({ status: 'succeeded' });
});

it('includes the sagaId in the error when watchSaga or waitForSaga cannot reach the server', async () => {
  const unreachableClient = new KiwiFabricClient(`http://127.0.0.1:${await findFreePort()}`, API_KEY, { retries: 0 });

  await expect(unreachableClient.watchSaga('s').next()).rejects.toMatchObject({ code: 'UNREACHABLE', sagaId: 's' });
  await expect(unreachableClient.waitForSaga('s')).rejects.toMatchObject({ code: 'UNREACHABLE', sagaId: 's' });
});

it('retries neither a non-idempotent request nor a query whose source is unavailable', async () => {
  server.on('/api/keys', buildProblemResponse(503, 'UNAVAILABLE'));
  server.on('/api/query', buildProblemResponse(502, 'SOURCE_UNAVAILABLE'));

  await expect(client.createKey({ name: 'k', scopes: ['query'] })).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  await expect(client.query('SELECT 1')).rejects.toMatchObject({ code: 'SOURCE_UNAVAILABLE' });
  expect(server.calls).toHaveLength(2);
});

it('resends any request that got 503 OVERLOADED, after Retry-After', async () => {
  const overloadedResponse = buildProblemResponse(503, 'OVERLOADED');
  const retryAfterResponse = {
    ...overloadedResponse,
    headers: { ...overloadedResponse.headers, 'retry-after': '0.5' },
  };
  server.on('/api/keys', retryAfterResponse, overloadedResponse, { status: 201, body: { name: 'k' } });

  expect(await client.createKey({ name: 'k', scopes: ['query'] })).toEqual({ name: 'k' });
  expect(server.calls[1]!.receivedAt - server.calls[0]!.receivedAt).toBeGreaterThanOrEqual(490);
});

it('includes the URL and sagaId, but not the API key, in the error for an unreachable server', async () => {
  const url = `http://127.0.0.1:${await findFreePort()}`;

  const error = await new KiwiFabricClient(url, API_KEY, { retries: 0 }).runSaga(SAGA).catch((reason) => reason);

  expect(error).toMatchObject({
    code: 'UNREACHABLE',
    message: expect.stringContaining(url),
    sagaId: expect.any(String),
  });
  expect(inspect(error, { depth: null, showHidden: true })).not.toContain(API_KEY);
});

it('rejects an HTML response with UNEXPECTED_ANSWER', async () => {
  server.on('/api/query', { headers: { 'content-type': 'text/html' }, body: '<p>Sign in' });

  await expect(client.query('SELECT 1')).rejects.toMatchObject({ code: 'UNEXPECTED_ANSWER', status: 200 });
  await expect(client.queryRows('SELECT 1').next()).rejects.toMatchObject({ code: 'UNEXPECTED_ANSWER' });
});

it('rejects a truncated response stream with UNREACHABLE', async () => {
  server.on('/api/query', (_call, response) => {
    response.writeHead(200, { 'content-type': 'text/csv', 'content-length': 100 });
    response.write('a\n1\n', () => response.socket!.end());
  });

  const bytes = await client.exportQuery('SELECT 1', {}, { format: 'csv' });

  await expect(text(bytes)).rejects.toMatchObject({ code: 'UNREACHABLE' });
});

it("rejects with the signal's reason on abort, and with a timeout error after timeoutMs", async () => {
  server.deferResponses('/api/query');
  const abortController = new AbortController();

  const query = client.query('SELECT 1', {}, { signal: abortController.signal });
  await server.waitForCalls('/api/query');
  abortController.abort('abort reason');

  await expect(query).rejects.toBe('abort reason');
  const shortTimeoutClient = new KiwiFabricClient(server.url, API_KEY, { timeoutMs: 20 });
  await expect(shortTimeoutClient.query('SELECT 1')).rejects.toThrow('timeout of 20ms');
});

it.each([
  [
    'a condition that is undefined',
    () => client.runSaga({ steps: [{ ...SAGA.steps[0], filter: { a: 1, b: undefined } }] }),
  ],
  [
    'an operand that is undefined',
    () => client.runSaga({ steps: [{ ...SAGA.steps[0], filter: { a: { $gt: 1, $lt: undefined } } }] }),
  ],
  [
    "a definition's condition that is undefined",
    () => client.saveDefinition('d', { steps: [{ ...SAGA.steps[0], filter: { a: 1, b: undefined } }] }),
  ],
  ['an invalid Date', () => client.runSaga({ steps: [{ ...SAGA.steps[0], filter: { a: new Date('soon') } }] })],
  ['NaN', () => client.query('SELECT @a', { a: NaN })],
  ['a name that URL normalization would remove', () => client.deleteDataSource('..')],
  ['an empty id', () => client.getSaga('')],
])('throws TypeError for %s instead of sending an altered request', async (_description, sendRequest) => {
  await expect(sendRequest()).rejects.toThrow(TypeError);
  expect(server.calls).toEqual([]);
});
