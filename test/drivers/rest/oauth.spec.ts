import { jest } from '@jest/globals';
import { sendRequest } from '#http/client';
import { RestConnector } from '../../../libs/drivers/rest/rest-connector.ts';
import { type Service, startService } from '../../support/service.ts';

let service: Service;
let issuer: Service;
let issuedTokenCount: number;

const buildToken = (number: number) => `an-access-token-number-${number}`;
const serveTokens = (fields: object = { expires_in: 3600 }) =>
  issuer.on('/token', () => ({
    body: { access_token: buildToken(++issuedTokenCount), token_type: 'Bearer', ...fields },
  }));
const listSentTokenNumbers = () => service.calls.map(({ headers }) => headers.authorization!.split('-').at(-1));

function openSource(auth: object = {}, login: object = {}) {
  const options = {
    auth: { type: 'oauth2', tokenUrl: `${issuer.url}/token`, clientId: 'kiwi', clientSecret: 'a: sécret+', ...auth },
  };
  const connector = new RestConnector(
    { name: 'crm', connectionStringTemplate: service.url, options, ...login },
    { concurrency: 1, maxUndoRows: 1 },
  );
  const { origin, tokens } = connector.service;
  const callService = (request: object = {}) =>
    sendRequest({
      origin,
      tokens,
      path: '/x',
      method: 'POST',
      headers: {},
      timeoutMs: 9000,
      maxResponseBytes: 99,
      ...request,
    });
  return { connector, callService };
}

beforeAll(async () => {
  [service, issuer] = await Promise.all([startService(), startService()]);
});
beforeEach(() => {
  service.reset();
  issuer.reset();
  issuedTokenCount = 0;
  serveTokens();
});
afterEach(() => jest.restoreAllMocks());
afterAll(() => Promise.all([service.close(), issuer.close()]));

it('requests one token for many calls, with the client id and secret form-encoded', async () => {
  const { callService } = openSource({ scope: 'read write', audience: 'https://crm' });

  await Promise.all(Array.from({ length: 20 }, () => callService()));
  await callService();

  expect(listSentTokenNumbers()).toEqual(Array(21).fill('1'));
  expect(issuer.calls).toMatchObject([
    {
      method: 'POST',
      headers: { authorization: `Basic ${btoa('kiwi:a%3A+s%C3%A9cret%2B')}` },
      body: 'grant_type=client_credentials&scope=read+write&audience=https%3A%2F%2Fcrm',
    },
  ]);
});

it("can send the source's user name and password in the body", async () => {
  await openSource(
    { clientAuth: 'body', clientId: null, clientSecret: null },
    { username: 'id', password: 'a&b' },
  ).callService();

  expect(issuer.calls[0]!.body).toBe('grant_type=client_credentials&client_id=id&client_secret=a%26b');
  expect(issuer.calls[0]!.headers.authorization).toBeUndefined();
});

it.each([
  [3600, 3_500_000, 3_550_000],
  ['40', 10_000, 25_000],
])('renews a token of %s seconds before it expires', async (expires_in, beforeRenewalMs, afterRenewalMs) => {
  serveTokens({ expires_in });
  const { callService } = openSource();
  const startedAt = Date.now();

  for (const elapsedMs of [0, beforeRenewalMs, afterRenewalMs]) {
    jest.spyOn(Date, 'now').mockReturnValue(startedAt + elapsedMs);
    await callService();
  }

  expect(listSentTokenNumbers()).toEqual(['1', '1', '2']);
});

it('renews a rejected token once for all concurrent calls, and retries them', async () => {
  service.on('/x', ({ headers }) => ({ status: headers.authorization!.endsWith('1') ? 401 : 201 }));
  const { callService } = openSource();

  const responses = await Promise.all(Array.from({ length: 10 }, () => callService()));

  expect(responses).toMatchObject(Array(10).fill({ status: 201 }));
  expect(issuedTokenCount).toBe(2);
});

it('returns a second 401 to the caller, and retries after no other status', async () => {
  service.on('/x', { status: 401 }, { status: 401 }, { status: 403 });
  const { callService } = openSource();

  expect([await callService(), await callService()]).toMatchObject([{ status: 401 }, { status: 403 }]);
  expect(listSentTokenNumbers()).toEqual(['1', '2', '2']);
});

it.each([
  [
    { status: 401, body: { error: 'invalid_client', error_description: 'sécret' } },
    'returned status 401 (invalid_client)',
  ],
  [{ status: 500, body: '<html>' }, 'returned status 500'],
  [{ status: 302, headers: { location: '/elsewhere' } }, 'returned status 302'],
  [{ body: { access_token: 'two\r\nlines' } }, 'returned status 200 and no token'],
  [{ body: { access_token: 'x', token_type: 'DPoP' } }, 'not a bearer token'],
])('sends no request without a token, and requests a token again for the next call: %j', async (reply, reason) => {
  issuer.on('/token', reply);
  const { callService } = openSource();

  const result = await callService();
  serveTokens();
  await callService();

  expect(result).toEqual({ kind: 'not_sent', reason: expect.stringContaining(reason) });
  expect(JSON.stringify(result)).not.toContain('sécret');
  expect(listSentTokenNumbers()).toEqual(['1']);
});

it('counts the token request against the timeout, and sends nothing after a timeout or abort', async () => {
  const releaseResponse = issuer.deferResponses('/token');
  const { callService } = openSource();

  const abortedResults = await Promise.all([
    callService({ timeoutMs: 20 }),
    callService({ signal: AbortSignal.abort() }),
  ]);
  releaseResponse({ body: { access_token: buildToken(7) } });
  await callService();

  expect(abortedResults).toMatchObject([{ kind: 'not_sent' }, { kind: 'not_sent' }]);
  expect(listSentTokenNumbers()).toEqual(['7']);
});

it('keeps the Authorization header that a request sets', async () => {
  await openSource().callService({ headers: { authorization: 'Bearer of-mine' } });

  expect([listSentTokenNumbers(), issuer.calls]).toEqual([['mine'], []]);
});

it('masks the client secret, and names the invalid field', () => {
  expect(openSource().connector.publicConfig.options.auth).toMatchObject({
    clientId: 'kiwi',
    clientSecret: '********',
  });
  expect(() => openSource({ tokenUrl: null })).toThrow('needs "tokenUrl"');
  expect(() => openSource({ clientSecret: null })).toThrow('needs "clientSecret"');
  expect(() => openSource({ tokenUrl: 'https://id:secret@login.example.com' })).toThrow('not in "tokenUrl"');
});
