import type { Api } from '../support/api.ts';
import { listRoutes } from '../support/routes.ts';
import { startService } from '../support/service.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep } from '../support/steps.ts';

const stack = useStack({ KIWI_LOG_LEVEL: 'debug' });
const SCOPES = ['query', 'saga', 'rawsql', 'files', 'define', 'operate'];
const createClientWithScopes = async (...scopes: string[]): Promise<Api> =>
  stack.api.withKey((await stack.api.requestOk('POST', '/api/keys', { name: 'test-key', scopes })).key);

/**
 * The expected scope for each route pattern; the first match applies. A route that matches no pattern fails the test
 * until it is added here.
 */
const EXPECTED_SCOPES: [RegExp, string][] = [
  [/^GET \/api\/me$/, 'any'],
  [/ \/api\/(keys|storages|audit|apply|export|saga-tests)\b/, 'admin'],
  [/^(POST|PUT|DELETE) \/api\/(saga-definitions|virtual-tables)\b/, 'define'],
  [/ \/(admin\/queues|metrics|api\/gaps|api\/bulk-operations|api\/sagas\/:sagaId\/gaps)\b/, 'operate'],
  [/^DELETE \/api\/sagas\/:sagaId$/, 'operate'],
  [/^GET \/api\/(sagas|saga-counts|saga-definitions|locks)\b/, 'saga'],
  [/^POST \/api\/(sagas|sagas\/plan|sagas\/:sagaId\/(cancel|rerun)|sagas\/:sagaId\/signals\/:name|ai\/saga)$/, 'saga'],
  [/^GET \/api\/(datasources|capabilities|query-log|virtual-tables|lineage)\b/, 'query'],
  [/^POST \/api\/(query|query\/explain|capabilities\/:tableName\/execute|ai\/sql)$/, 'query'],
  // These routes require a further scope unless the data source is a file.
  [/ \/api\/(files|datasources|capabilities)\b/, 'files'],
];
/** The routes that also accept another scope. */
const ALTERNATIVE_SCOPES: [RegExp, string][] = [
  [/^(GET|HEAD) \/api\/(datasources|capabilities)\b/, 'files'],
  [/^(GET|HEAD) \/api\/(saga-definitions|virtual-tables)\b/, 'define'],
  [/^POST \/api\/sagas\/:sagaId\/cancel$/, 'operate'],
];
const getExpectedScope = (method: string, url: string) =>
  EXPECTED_SCOPES.find(([pattern]) => pattern.test(`${method.replace('HEAD', 'GET')} ${url}`))?.[1];

it('requires an API key with the expected scope on every route that is not public', async () => {
  const routes = await listRoutes(stack.fabric);
  const protectedRoutes = routes.filter(({ scope }) => scope !== 'public');
  const callers: [string, Api][] = [
    ['no key', stack.api.withKey()],
    ['a wrong key', stack.api.withKey('wrong')],
  ];
  for (const scope of SCOPES) callers.push([scope, await createClientWithScopes(scope)]);
  const violations: string[] = [];

  for (const { method, url, scope } of protectedRoutes) {
    const checkAccess = async ([callerName, api]: [string, Api]) => {
      const { status, headers } = await api.send(method, url.replace(/:\w+|\*/g, 'x'));
      // Bull Board itself responds with 403 for a disabled view, but not as problem+json.
      const isDenied = status === 401 || (status === 403 && /problem\+json/.test(headers['content-type']));
      const hasAlternativeScope = ALTERNATIVE_SCOPES.some(
        ([pattern, alternativeScope]) => callerName === alternativeScope && pattern.test(`${method} ${url}`),
      );
      const expectedErrorStatus = !SCOPES.includes(callerName)
        ? 401
        : scope !== callerName && scope !== 'any' && !hasAlternativeScope
          ? 403
          : undefined;
      const isExpected = expectedErrorStatus ? isDenied && status === expectedErrorStatus : !isDenied && status < 500;
      if (!isExpected) violations.push(`${method} ${url} responded with ${status} to ${callerName}`);
    };
    await Promise.all(callers.map(checkAccess));
  }

  expect(violations).toEqual([]);
  expect(routes.filter(({ scope }) => scope === undefined)).toEqual([]);
  expect(routes.filter(({ url, scope }) => scope === 'public' && /^\/(api|admin|metrics)\b/.test(url))).toEqual([]);
  expect(routes.filter(({ method, scope }) => scope === 'public' && !/^(GET|HEAD)$/.test(method))).toEqual([
    { method: 'POST', url: '/callbacks/:id/:token', scope: 'public' },
  ]);
  expect(protectedRoutes.filter(({ method, url, scope }) => scope !== getExpectedScope(method, url))).toEqual([]);
});

it.each(['/health/live', '/health/ready', '/docs'])('serves %s without a key', async (path) => {
  expect((await stack.api.withKey().get(path)).status).toBe(200);
});

it('accepts the API key as a Basic password for Bull Board only', async () => {
  const browser = stack.api.withKey();
  const basicAuthHeaders = { authorization: `Basic ${btoa('anyone:admin-key-for-tests')}` };

  expect((await browser.get('/admin/queues')).headers['www-authenticate']).toMatch(/^Basic /);
  expect((await browser.get('/admin/queues', basicAuthHeaders)).status).toBe(200);
  expect((await browser.get('/api/sagas', basicAuthHeaders)).status).toBe(401);
});

it('returns the name and scopes of the calling key from /api/me', async () => {
  expect(await (await createClientWithScopes('files')).requestOk('GET', '/api/me')).toEqual({
    name: 'test-key',
    scopes: ['files'],
    areas: [],
    team: expect.stringMatching(/^team-[\da-f]{12}$/),
    sources: null,
    definitions: null,
    inlineSteps: true,
  });
});

it('returns a key only on creation, and rejects it after revocation', async () => {
  const { id, key } = await stack.api.requestOk('POST', '/api/keys', { name: 'brief', scopes: ['Saga'] });
  expect((await stack.api.withKey(key).get('/api/sagas')).status).toBe(200);
  const listResponse = await stack.api.get('/api/keys');
  expect(listResponse.body.keys).toContainEqual(expect.objectContaining({ id, name: 'brief', scopes: ['saga'] }));
  expect(listResponse.text).not.toContain(key);

  await stack.api.requestOk('DELETE', `/api/keys/${id}`);

  expect((await stack.api.withKey(key).get('/api/sagas')).status).toBe(401);
});

it.each([
  [{ operation: 'rawsql', dataSource: 'any', actionSql: 'SELECT 1' }, 'actionSql'],
  [{ operation: 'insert', table: 'any', payload: {}, compensationSql: 'SELECT 1' }, 'compensationSql'],
])('requires the rawsql scope for %j', async (step, field) => {
  const response = await (await createClientWithScopes('saga')).post('/api/sagas', { steps: [{ id: 'x', ...step }] });

  expect(response).toMatchObject({
    status: 403,
    body: { code: 'MISSING_SCOPE', errors: [{ pointer: `/steps/0/${field}` }] },
  });
});

it.each(['actionUrl', 'compensationUrl'])(
  'allows only an admin to set an %s outside the registered sources',
  async (field) => {
    const [unregisteredService, caller] = [await startService(), await createClientWithScopes('saga', 'rawsql')];
    const buildRequest = (url: string) => ({
      steps: [buildCallStep('first'), buildCallStep('second', { [field]: url })],
    });

    expect(await caller.post('/api/sagas', buildRequest(unregisteredService.url))).toMatchObject({
      status: 403,
      body: { code: 'URL_NOT_ALLOWED' },
    });
    expect([stack.service.calls, unregisteredService.calls]).toEqual([[], []]);
    expect((await caller.run(buildRequest(stack.service.url))).success).toBe(true);
    expect((await stack.api.run(buildRequest(unregisteredService.url))).success).toBe(true);
    await unregisteredService.close();
  },
);
