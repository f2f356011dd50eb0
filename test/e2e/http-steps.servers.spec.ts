import { ExactNumber } from '#json';
import { listCompensatedStepIds, getGapReasons, getStepStatuses } from '../support/api.ts';
import { findFreePort } from '../support/free-port.ts';
import { startService } from '../support/service.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

const stack = useStack({ KIWI_MAX_RESPONSE_BYTES: '50000', KIWI_MAX_SAGA_OUTPUT_BYTES: '100000' });
const runSteps = (...steps: object[]) => stack.api.run({ steps });
const neverRespond = () => {};

describe('the request of a step', () => {
  it('binds values without treating any string as a template', async () => {
    stack.service.on('/first', { body: '{"id":9007199254740993,"referenceLike":{"$from":"saga.id"}}' });
    const second = buildCallStep('second', {
      actionUrl: '/items/{name}/{id}?q={name}',
      parameters: { id: { $from: 'steps.first.body.id' } },
      actionHeaders: { 'X-Saga': { $from: 'saga.id' } },
      actionBody: {
        text: '{name} @name',
        referenceLike: { $from: 'steps.first.body.referenceLike' },
        literal: { $literal: { $from: 'x' } },
        id: { $from: 'steps.first.body.id' },
      },
    });

    const result = await stack.api.run({
      sagaId: 'bound',
      parameters: { name: 'a/b?c#d é', id: 1 },
      steps: [second, buildCallStep('first')],
    });

    expect(result.steps[1].output.body.id).toEqual(new ExactNumber('9007199254740993'));
    expect(stack.service.calls[1]).toMatchObject({
      url: '/items/a%2Fb%3Fc%23d%20%C3%A9/9007199254740993?q=a%2Fb%3Fc%23d%20%C3%A9',
      headers: { 'x-saga': 'bound', traceparent: expect.stringMatching(/^00-[\da-f]{32}-[\da-f]{16}-0\d$/) },
      body: '{"text":"{name} @name","referenceLike":{"$from":"saga.id"},"literal":{"$from":"x"},"id":9007199254740993}',
    });
  });

  it.each(['..', '.', ''])('fails a step whose value %j would escape its path segment', async (value) => {
    stack.service.on('/first', { body: { value } });

    const result = await runSteps(
      buildCallStep('first'),
      buildCallStep('second', { actionUrl: '/items/{x}/y', parameters: { x: { $from: 'steps.first.body.value' } } }),
    );

    expect(getStepStatuses(result).second).toBe('failed');
    expect(stack.service.calls.map(({ url }) => url)).toEqual(['/first', '/first/undo']);
  });

  it.each(['missing', 'list.length', 'constructor'])(
    'fails a step whose reference to %s does not resolve',
    async (path) => {
      stack.service.on('/first', { body: { list: [] } });

      const result = await runSteps(
        buildCallStep('first'),
        buildCallStep('second', { actionBody: { $from: `steps.first.body.${path}` } }),
      );

      expect(result.errorMessage).toContain(`"steps.first.body.${path}" has no value`);
      expect(stack.service.listCalls('/second')).toEqual([]);
    },
  );

  it('sends one idempotency key on all attempts, and repeats it in the Kiwi-Compensates header', async () => {
    stack.service.on('/charge', { status: 429 }, { status: 201 });

    await runSteps(buildCallStep('charge'), buildRejectedStep('charge'));

    const keys = stack.service.listCalls('/charge').map(({ headers }) => headers['idempotency-key']);
    const { headers } = stack.service.listCalls('/charge/undo')[0]!;
    expect(keys).toEqual([headers['kiwi-compensates'], headers['kiwi-compensates']]);
    expect(headers['idempotency-key']).not.toBe(keys[0]);
  });

  it('takes all its headers from one reference', async () => {
    await stack.api.run({
      parameters: { sent: { 'X-Shop': 7 } },
      steps: [buildCallStep('only', { actionHeaders: { $from: 'parameters.sent' } })],
    });

    expect(stack.service.calls[0]!.headers['x-shop']).toBe('7');
  });

  it('is encoded as a form or as plain text according to its Content-Type', async () => {
    await runSteps(
      buildCallStep('form', {
        actionHeaders: { 'Content-Type': 'application/x-www-form-urlencoded' },
        payload: { a: 'x&y', n: [1, 2] },
      }),
      buildCallStep('text', { actionHeaders: { 'Content-Type': 'text/xml' }, actionBody: '<a/>' }),
    );

    expect(stack.service.listCalls('/form')[0]!.body).toBe('a=x%26y&n=1&n=2');
    expect(stack.service.listCalls('/text')[0]!.body).toBe('<a/>');
  });
});

describe('credentials', () => {
  it.each([
    [
      'bearer',
      { options: { auth: { type: 'bearer', token: 'planted-secret' } } },
      { authorization: 'Bearer planted-secret' },
    ],
    ['password', { password: 'planted-secret' }, { authorization: 'Bearer planted-secret' }],
    [
      'basic',
      { username: 'ann', password: 'planted-secret' },
      { authorization: `Basic ${btoa('ann:planted-secret')}` },
    ],
    [
      'header',
      { options: { auth: { type: 'header', name: 'X-Pass', value: 'planted-secret' } } },
      { 'x-pass': 'planted-secret' },
    ],
    ['headers', { options: { headers: { 'X-Api-Key': 'planted-secret' } } }, { 'x-api-key': 'planted-secret' }],
  ])('sends %s credentials, and masks them when the response contains them', async (name, fields, expected) => {
    stack.service.on('/v1/echo', ({ headers }) => ({
      body: headers,
      headers: { 'set-cookie': 'session=planted-secret' },
    }));
    const source = await stack.api.addService(name, `${stack.service.url}/v1/`, fields);

    const result = await runSteps(buildCallStep('echo', { dataSource: name }));

    expect(stack.service.calls[0]!.headers).toMatchObject(expected);
    expect(JSON.stringify([source, result])).not.toMatch(
      new RegExp(`planted-secret|set-cookie|${btoa('ann:planted-secret')}`),
    );
  });

  it('authenticates with OAuth 2 for steps and queries, and never exposes the token', async () => {
    stack.service.on('/token', { status: 503 }, { body: { access_token: 'planted-access-token', expires_in: 600 } });
    stack.service.on('/echo', ({ headers }) => ({ body: [{ sent: headers.authorization }] }));
    const auth = { type: 'OAuth2', tokenUrl: `${stack.service.url}/token`, clientId: 'id', clientSecret: 'planted-' };
    const source = await stack.api.addService('oauth', stack.service.url, { options: { auth } });
    const columns = [{ name: 'sent', type: 'string' }];
    await stack.api.requestOk('POST', '/api/capabilities', { dataSourceName: 'oauth', tableName: 'echo', columns });

    const resultWithoutToken = await runSteps(buildCallStep('echo', { dataSource: 'oauth', retry: { attempts: 1 } }));
    const resultWithToken = await runSteps(buildCallStep('echo', { dataSource: 'oauth' }));
    const { rows } = await stack.api.requestOk('POST', '/api/query', { sql: 'SELECT sent FROM echo' });

    expect(resultWithoutToken).toMatchObject({ status: 'compensated', gaps: [], steps: [{ status: 'failed' }] });
    expect(resultWithoutToken.errorMessage).toContain('was not sent: there is no access token');
    expect(stack.service.calls.map(({ url }) => url)).toEqual(['/token', '/token', '/echo', '/echo']);
    expect(stack.service.calls[2]!.headers.authorization).toBe('Bearer planted-access-token');
    expect([resultWithToken.steps[0].output.body, rows]).toEqual(Array(2).fill([{ sent: 'Bearer ********' }]));
    expect(JSON.stringify([source, resultWithToken]) + stack.fabric.getOutput()).not.toContain('planted-');
  });

  it('does not mask response data that equals a non-secret header, and fails a reference to a masked value', async () => {
    stack.service.on('/first', { body: { id: 'order-1042', echo: 'Bearer step-secret' } });
    const first = buildCallStep('first', {
      actionHeaders: { 'X-Partition-Key': 'order-1042', Authorization: 'Bearer step-secret' },
    });
    const buildReaderStep = (id: string) => buildCallStep(id, { actionBody: { $from: `steps.first.body.${id}` } });

    const result = await runSteps(...chainSteps(first, buildReaderStep('id'), buildReaderStep('echo')));

    expect(stack.service.listCalls('/id')[0]!.body).toBe('"order-1042"');
    expect(getStepStatuses(result).echo).toBe('failed');
    expect(JSON.stringify(result)).not.toContain('step-secret');
  });

  it('sends no credentials to another origin by an absolute URL or a redirect', async () => {
    const otherOrigin = await startService();
    await stack.api.addService('guarded', stack.service.url, { password: 'planted-secret' });
    stack.service.on('/moved', { status: 307, headers: { location: `${otherOrigin.url}/followed` } });

    const result = await runSteps(
      ...chainSteps(
        buildCallStep('away', { dataSource: 'guarded', actionUrl: `${otherOrigin.url}/away` }),
        buildCallStep('moved', { dataSource: 'guarded' }),
      ),
    );
    await otherOrigin.close();

    expect(getStepStatuses(result).moved).toBe('unknown');
    expect(otherOrigin.calls.map(({ url, headers }) => [url, headers.authorization])).toEqual([['/away', undefined]]);
  });
});

describe('outcomes', () => {
  it.each([
    [200, 'succeeded', 1],
    [201, 'succeeded', 1],
    [204, 'succeeded', 1],
    [400, 'failed', 1],
    [409, 'failed', 1],
    [408, 'failed', 3],
    [425, 'failed', 3],
    [429, 'failed', 3],
    [302, 'unknown', 1],
    [500, 'unknown', 1],
    [503, 'unknown', 1],
  ])('maps status %i of a POST to "%s" after %i attempts', async (code, status, attemptCount) => {
    const result = await runSteps(buildCallStep('only', { actionUrl: `/status/${code}` }));

    expect(result.steps[0]).toMatchObject({ status, attempts: attemptCount });
    expect(stack.service.listCalls(`/status/${code}`)).toHaveLength(attemptCount);
  });

  it.each([{ actionMethod: 'put' }, { actionMethod: 'DELETE' }, { actionMethod: 'GET' }, { idempotent: true }])(
    'retries a call with an unknown outcome when the step has %j',
    async (fields) => {
      stack.service.on('/only', { status: 502 }, (_call, response) => void response.destroy(), {});

      expect((await runSteps(buildCallStep('only', fields))).steps).toMatchObject([
        { status: 'succeeded', attempts: 3 },
      ]);
    },
  );

  it('honours Retry-After', async () => {
    stack.service.on('/only', { status: 503, headers: { 'retry-after': '1' } }, {});

    expect((await runSteps(buildCallStep('only'))).success).toBe(true);
    expect(stack.service.calls[1]!.receivedAt - stack.service.calls[0]!.receivedAt).toBeGreaterThanOrEqual(990);
  });

  it('treats a call that never connected as failed, not unknown', async () => {
    const result = await runSteps(buildCallStep('only', { actionUrl: `http://127.0.0.1:${await findFreePort()}/` }));

    expect(result).toMatchObject({ status: 'compensated', steps: [{ status: 'failed', attempts: 3 }] });
  });

  it('treats a 2xx as success when its body is invalid JSON, is too large or never ends', async () => {
    stack.service.on('/text', { body: '{"broken\u0000' });
    stack.service.on('/large', { body: 'x'.repeat(50_001) });
    stack.service.on('/endless', (_call, response) => {
      const writeTimer = setInterval(() => response.write(' '), 20);
      response.writeHead(200).on('close', () => clearInterval(writeTimer));
    });

    const result = await runSteps(
      buildCallStep('text'),
      buildCallStep('large'),
      buildCallStep('endless', { timeoutMs: 1000 }),
    );

    expect(result).toMatchObject({
      success: true,
      steps: [{ output: { body: '{"broken\u0000' } }, { output: { truncated: true } }, { output: { truncated: true } }],
    });
  });

  it('truncates large outputs beyond KIWI_MAX_SAGA_OUTPUT_BYTES, and keeps small outputs', async () => {
    stack.service.on('/large', { body: 'x'.repeat(40_000) });
    const largeSteps = ['a', 'b', 'c', 'd'].map((id) => buildCallStep(id, { actionUrl: '/large' }));

    const { steps } = await runSteps(...largeSteps, buildCallStep('small', { dependsOn: ['a', 'b', 'c', 'd'] }));

    expect(steps.filter(({ output }: any) => output.truncated)).toHaveLength(2);
    expect(steps[4].output.body).toEqual({});
  });

  it('has no unknown outcome when a server closes idle sockets without a Keep-Alive header', async () => {
    const closingService = await startService();
    closingService.server.keepAliveTimeout = 0;
    closingService.server.on('connection', (socket) => socket.setTimeout(1000, () => socket.destroy()));
    const sockets = new Set();
    closingService.on('/', (_call, response) => (sockets.add(response.socket), {}));

    for (const idleMs of [0, 985]) {
      await new Promise((resolve) => setTimeout(resolve, idleMs));
      expect((await runSteps(buildCallStep('only', { actionUrl: closingService.url }))).success).toBe(true);
    }
    await closingService.close();

    expect(sockets.size).toBe(2);
  });
});

describe('an unknown outcome', () => {
  it('is compensated, and remains a gap while the request could still be applied', async () => {
    stack.service.on('/charge', neverRespond);

    const result = await runSteps(
      ...chainSteps(
        buildCallStep('order'),
        buildCallStep('charge', { timeoutMs: 300, actionBody: { amount: 5 }, actionHeaders: { 'x-token': 'hidden' } }),
      ),
    );

    expect(result.status).toBe('needs_attention');
    expect(listCompensatedStepIds(result)).toEqual(['charge']);
    expect(getGapReasons(result)).toEqual({ order: 'blocked', charge: 'outcome_unknown' });
    expect(result.gaps[1]).toMatchObject({
      operation: 'restcall',
      target: 'POST /charge',
      actions: ['applied', 'not_applied', 'accept'],
      details: {
        request: { method: 'POST', url: '/charge', body: { amount: 5 }, headers: { 'x-token': '********' } },
        idempotencyKey: stack.service.listCalls('/charge')[0]!.headers['idempotency-key'],
        lastError: expect.stringContaining('timed out'),
      },
    });
  });

  it.each([
    ['the service itself responded with 500', [{ status: 500 }], {}, 'compensated'],
    ['the service rejects late requests', [neverRespond], { rejectsLateRequests: true }, 'compensated'],
    ['a retry received a definitive response', [neverRespond, { status: 422 }], { idempotent: true }, 'compensated'],
    ['a gateway responded with 504', [{ status: 504 }], {}, 'needs_attention'],
    ['retries received only 500', [neverRespond, { status: 500 }], { idempotent: true }, 'needs_attention'],
    [
      'retries received only 409 (in progress)',
      [neverRespond, { status: 409 }],
      { idempotent: true },
      'needs_attention',
    ],
    [
      'retries received only 429 (rate limit)',
      [neverRespond, { status: 429 }],
      { idempotent: true },
      'needs_attention',
    ],
  ])('stays unknown, and gives the expected saga status, when %s', async (_when, replies, fields, status) => {
    stack.service.on('/charge', ...replies);

    const result = await runSteps(buildCallStep('charge', { timeoutMs: 500, ...fields }));

    expect(result.status).toBe(status);
    expect(getStepStatuses(result)).toEqual({ charge: 'unknown', 'charge:compensation': 'succeeded' });
  });

  it('is not a gap for a GET', async () => {
    const result = await runSteps(
      buildCallStep('look', { actionUrl: '/status/502', actionMethod: 'GET', compensationUrl: undefined }),
    );

    expect(result).toMatchObject({ status: 'compensated', gaps: [] });
  });
});

it("rejects a large signal that would take a saga's signals beyond KIWI_MAX_SAGA_OUTPUT_BYTES", async () => {
  const steps = ['a', 'b', 'c'].map((id) => ({ id, operation: 'wait', signal: id }));
  const sagaId = await stack.api.submit({ steps });
  const sendSignal = (name: string, length: number) =>
    stack.api.post(`/api/sagas/${sagaId}/signals/${name}`, { text: 'x'.repeat(length) });

  for (const name of ['a', 'b', 'b']) expect((await sendSignal(name, 45_000)).status).toBe(200);

  expect((await sendSignal('c', 45_000)).body).toMatchObject({
    status: 413,
    detail: expect.stringContaining('100000'),
  });
  expect((await sendSignal('c', 16_000)).body.status).toBe('succeeded');
});
