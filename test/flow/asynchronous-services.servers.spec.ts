import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { type Api, getGapReasons, getStepStatuses } from '../support/api.ts';
import { useCluster } from '../support/cluster.ts';
import { type Fabric, SECRET_KEY } from '../support/fabric.ts';
import { buildCallStep, buildRejectedStep, chainSteps } from '../support/steps.ts';
import { waitUntil } from '../support/wait-until.ts';

const PUBLIC_URL = 'https://fabric.example.com/kiwi';
const SETTINGS = { KIWI_PUBLIC_URL: `${PUBLIC_URL}/`, KIWI_MAX_RESPONSE_BYTES: '100000', KIWI_LOG_LEVEL: 'debug' };
const MASKED_URL = /^https:\/\/fabric\.example\.com\/kiwi\/callbacks\/[\da-f-]{36}\/kiwicb_\*{8}$/;
const FORM_HEADERS = { 'content-type': 'application/x-www-form-urlencoded' };
const API_TOKEN = 'a-token-of-the-source';

const cluster = useCluster();
let node: Fabric;
let api: Api;

beforeAll(async () => {
  node = await cluster.addNode('all', SETTINGS);
  ({ api } = node);
  await api.addService('service', cluster.service.url);
});
beforeEach(() => cluster.service.reset());

async function queryRows(text: string, values?: unknown[], url = cluster.getDatabaseUrl()): Promise<any[]> {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text, values).finally(() => client.end())).rows;
}

async function readLog(sagaId: string): Promise<string[]> {
  const sql = 'SELECT entry FROM kiwi_saga_log JOIN kiwi_sagas ON id = saga WHERE saga_id = $1';
  return (await queryRows(sql, [sagaId])).map(({ entry }) => entry);
}

function buildWaitStep(signal: string, fields: object = {}) {
  return { id: signal, operation: 'wait', signal, ...fields };
}

function buildPollStep(id: string, poll: object = {}, fields: object = {}) {
  return {
    id,
    operation: 'restcall',
    dataSource: 'service',
    actionMethod: 'GET',
    actionUrl: `/${id}`,
    poll: { until: 'response.body.done', intervalMs: 100, timeoutMs: 60_000, ...poll },
    ...fields,
  };
}

/** Returns the paths of the signal URLs in the latest body that `/book` has received, by key. */
async function readCallbackPaths(): Promise<Record<string, string>> {
  const urls: Record<string, string> = JSON.parse((await cluster.service.waitForCalls('/book')).at(-1)!.body);
  return Object.fromEntries(Object.entries(urls).map(([key, url]) => [key, url.replace(PUBLIC_URL, '')]));
}

describe('callbacks', () => {
  const bookStep = buildCallStep('book', {
    actionBody: { first: { $from: 'signalUrls.first' }, second: { $cel: "signalUrls.second + '?source=courier'" } },
  });

  it('delivers only its own signal, once, as JSON or as a form', async () => {
    const sagaId = await api.submit({ steps: [bookStep, buildWaitStep('first'), buildWaitStep('second')] });
    const { first, second } = await readCallbackPaths();
    const anonymous = api.withKey();
    const wrongPaths = [
      `${first}0`,
      first!.replace(/kiwicb_.*/, 'kiwicb_********'),
      first!.replace(/[\da-f-]{36}/, crypto.randomUUID()),
      '/callbacks/x/y',
    ];

    for (const path of wrongPaths)
      expect((await anonymous.post(path, {})).body).toMatchObject({
        status: 404,
        detail: 'No saga has this callback URL.',
      });
    expect((await anonymous.get(first!)).status).toBe(404);
    expect((await anonymous.post(first!, '{')).status).toBe(400);
    expect((await anonymous.post(first!, 'text', { 'content-type': 'text/plain' })).status).toBe(415);
    expect((await anonymous.post(first!, 'a&'.repeat(10_000), FORM_HEADERS)).body.code).toBe('LIMIT_EXCEEDED');
    expect((await anonymous.post(first!, { text: 'x'.repeat(100_000) })).status).toBe(413);
    expect((await anonymous.post('/api/sagas', 'a=1', FORM_HEADERS)).status).toBe(401);
    expect((await api.post('/api/sagas', 'a=1', FORM_HEADERS)).status).toBe(415);
    for (const body of [{ count: 1 }, { count: 2 }])
      expect(await anonymous.requestOk('POST', first!, body)).toEqual({ message: 'The callback was received.' });
    expect((await api.getSaga(sagaId)).status).toBe('running');
    await anonymous.requestOk('POST', second!, 'tag=a&tag=b&note=caf%C3%A9+ok&__proto__=1', FORM_HEADERS);

    const { status, steps } = await api.waitUntilInactive(sagaId);
    expect([status, steps[1].output]).toEqual(['succeeded', { body: { count: 1 } }]);
    expect(JSON.stringify(steps[2].output)).toBe('{"body":{"tag":["a","b"],"note":"café ok","__proto__":"1"}}');
    const { events } = await api.requestOk('GET', `/api/sagas/${sagaId}/events`);
    expect(events).toContainEqual(
      expect.objectContaining({ type: 'signal_received', signal: 'first', by: 'callback' }),
    );
  });

  it('accepts a +json type, and decodes a form in its charset', async () => {
    const sagaId = await api.submit({ steps: [bookStep, buildWaitStep('first'), buildWaitStep('second')] });
    const { first, second } = await readCallbackPaths();
    const sendCallback = (path: string, body: string, type: string) =>
      api.withKey().requestOk('POST', path, body, { 'content-type': type });

    await sendCallback(first!, '{"id": 7}', 'application/cloudevents+json; charset=utf-8');
    await sendCallback(second!, 'note=caf%E9+%2B%8050%', `${FORM_HEADERS['content-type']}; charset=windows-1252`);

    const { steps } = await api.waitUntilInactive(sagaId);
    expect([steps[1].output.body, steps[2].output.body]).toEqual([{ id: 7 }, { note: 'café +€50%' }]);
  });

  it('masks the URL in inputs, echoes, gaps, the stored log and the server log', async () => {
    cluster.service.on('/book', ({ body }) => ({ body: { id: 7, echo: body, encoded: encodeURIComponent(body) } }));
    const { compensationUrl: _url, ...uncompensatedStep } = bookStep;
    const sagaId = await api.submit({
      steps: [
        ...chainSteps(uncompensatedStep, buildWaitStep('first')),
        buildCallStep('forward', { actionBody: { $from: 'steps.first.body.url' } }),
        buildWaitStep('second'),
      ],
    });
    const { first, second } = await readCallbackPaths();

    await api.withKey().requestOk('POST', first!, { url: second });

    const result = await api.waitUntilInactive(sagaId);
    const { input } = await api.requestOk('GET', `/api/sagas/${sagaId}/steps/book/input`);
    const lateResponse = await api.withKey().post(second!);
    expect(getStepStatuses(result)).toEqual({
      book: 'succeeded',
      first: 'succeeded',
      forward: 'failed',
      second: 'cancelled',
    });
    expect(result.steps[0].output).toMatchObject({ masked: true, body: { id: 7 } });
    expect(result.gaps[0].details.request.body.first).toMatch(MASKED_URL);
    expect(input.actionBody.first).toMatch(MASKED_URL);
    expect(lateResponse.body).toMatchObject({ status: 409, code: 'SIGNAL_TOO_LATE', hint: 'Do not send it again.' });
    const visibleText = JSON.stringify([result, input, await readLog(sagaId), node.getOutput()]);
    for (const path of [first!, second!]) expect(visibleText).not.toContain(/kiwicb_(\w+)/.exec(path)![1]);
  });

  it('writes the real URL to a row from inside a subsaga, and undoes that row', async () => {
    const databaseUrl = await cluster.postgres.createDatabase();
    await queryRows('CREATE TABLE outbox (id serial PRIMARY KEY, url text)', [], databaseUrl);
    await api.addDatabase('shop', databaseUrl);
    const insertStep = {
      id: 'send',
      operation: 'insert',
      table: 'outbox',
      payload: { url: { $from: 'signalUrls.go' } },
    };
    const sagaId = await api.submit({
      steps: [
        { id: 'ask', operation: 'subsaga', steps: chainSteps(insertStep, buildWaitStep('go')) },
        buildRejectedStep('ask'),
      ],
    });
    const url = await waitUntil(async () => (await queryRows('TABLE outbox', [], databaseUrl))[0].url);

    await api.withKey().requestOk('POST', url.replace(PUBLIC_URL, ''));

    const { status, steps } = await api.waitUntilInactive(sagaId);
    expect([status, await queryRows('TABLE outbox', [], databaseUrl)]).toEqual(['compensated', []]);
    expect(steps.find(({ id }: any) => id === 'ask/send').output.rows[0].url).toMatch(MASKED_URL);
  });
});

describe('conditions on a response', () => {
  beforeAll(() =>
    api.addService('wallet', cluster.service.url, {
      password: API_TOKEN,
      options: {
        successWhen: 'response.status == 200 && !has(response.body.error)',
        compensationSuccessWhen: 'response.body.ok',
        retryWhen: "response.body.?error.orValue('') == 'busy'",
      },
    }),
  );
  const runDebit = (fields: object = {}) =>
    api.run({ steps: [buildCallStep('debit', { dataSource: 'wallet', ...fields }), buildRejectedStep('debit')] });

  it("uses the source's defaults, and does not count a rejected refund as an undo", async () => {
    cluster.service.on('/debit', { body: { error: 'busy' } }, {});
    cluster.service.on('/debit/undo', { body: { ok: false } });

    const result = await runDebit();

    expect(result.steps.map(({ id, status, attempts }: any) => [id, status, attempts])).toEqual([
      ['debit', 'succeeded', 2],
      ['refused', 'failed', 1],
      ['debit:compensation', 'failed', 3],
    ]);
    expect(getGapReasons(result)).toEqual({ debit: 'compensation_failed' });
  });

  it('does not count a refund with an error flag as an undo when the step has only successWhen', async () => {
    cluster.service.on('/debit', { status: 201, body: { id: 1 } });
    cluster.service.on('/debit/undo', { body: { error: 'too_late' } });
    const debit = buildCallStep('debit', { successWhen: 'response.status == 201 && !has(response.body.error)' });

    const result = await api.run({ steps: [debit, buildRejectedStep('debit')] });

    expect(getGapReasons(result)).toEqual({ debit: 'compensation_failed' });
    expect(result.gaps[0].message).toContain('Set "compensationSuccessWhen"');
    expect(cluster.service.listCalls('/debit/undo')).toHaveLength(1);
  });

  it.each([
    ['truncated', { error: 'declined', padding: 'x'.repeat(100_000) }],
    ['masked', { error: `${API_TOKEN} has expired` }],
    ['not JSON', '<html>Maintenance</html>'],
  ])('has an unknown outcome for a body that is %s', async (_description, body) => {
    cluster.service.on('/debit', { body });
    cluster.service.on('/debit/undo', { body: { ok: true } });

    const result = await runDebit();

    expect(getStepStatuses(result)).toEqual({
      debit: 'unknown',
      refused: 'cancelled',
      'debit:compensation': 'succeeded',
    });
    expect(JSON.stringify(result)).not.toContain(API_TOKEN);
  });

  it('opens a gap instead of compensating a 409 that follows an attempt in doubt', async () => {
    cluster.service.on('/debit', { status: 502 }, { status: 409, body: { id: 7 } });
    cluster.service.on('/debit/undo', { body: { ok: true } });

    const result = await runDebit({ idempotent: true, successWhen: 'response.status in [201, 409]' });

    expect([result.status, getGapReasons(result)]).toEqual(['needs_attention', { debit: 'outcome_unknown' }]);
    expect(cluster.service.listCalls('/debit/undo')).toEqual([]);
    expect((await api.repairGap(result.sagaId, 'debit', { action: 'applied' })).status).toBe('compensated');
    expect(cluster.service.listCalls('/debit/undo')).toHaveLength(1);
  });

  it.each(['response.body.', 'steps.a.body.ok', 'response.code == 1'])(
    'rejects the default %j',
    async (successWhen) => {
      const source = { name: 'invalid', type: 'Rest', connectionStringTemplate: cluster.service.url };

      expect((await api.post('/api/datasources', { ...source, options: { successWhen } })).body).toMatchObject({
        status: 422,
        errors: [{ pointer: '/options/successWhen' }],
      });
    },
  );
});

describe('polling', () => {
  it('adds nothing to the log between the first poll and the last', async () => {
    cluster.service.on('/track', { body: { done: false } });
    const sagaId = await api.submit({ steps: [buildPollStep('track')] });
    await cluster.service.waitForCalls('/track', 2);
    const entryCount = (await readLog(sagaId)).length;

    const calls = await cluster.service.waitForCalls('/track', 8);

    expect([entryCount, (await readLog(sagaId)).length]).toEqual([3, 3]);
    expect(
      Math.min(...calls.slice(1).map(({ receivedAt }, index) => receivedAt - calls[index]!.receivedAt)),
    ).toBeGreaterThanOrEqual(99);
    expect(await queryRows('SELECT is_dormant FROM kiwi_sagas WHERE saga_id = $1', [sagaId])).toEqual([
      { is_dormant: true },
    ]);
    cluster.service.on('/track', { status: 503 }, { body: { done: true } });
    expect((await api.waitUntilInactive(sagaId)).steps).toMatchObject([
      { status: 'succeeded', output: { body: { done: true } } },
    ]);
  });

  it('polls for each item of a forEach, and through a 404 that retryWhen accepts', async () => {
    for (const id of [1, 2, 3]) cluster.service.on(`/jobs/${id}`, { status: 404 }, { body: { id } });
    const fields = {
      forEach: [1, 2, 3],
      actionUrl: '/jobs/{id}',
      parameters: { id: { $from: 'item' } },
      retryWhen: 'response.status == 404',
    };

    const { steps } = await api.run({ steps: [buildPollStep('jobs', { until: 'response.body.id == item' }, fields)] });

    expect(steps[0].output.items.map(({ body }: any) => body.id)).toEqual([1, 2, 3]);
    expect(cluster.service.calls).toHaveLength(6);
  });

  it('fails at its timeout with its last response, and deletes its timer', async () => {
    cluster.service.on('/track', { body: { done: false, state: 'booked' } }, { body: { done: false, state: 'late' } });

    const { status, steps } = await api.run({
      steps: chainSteps(buildCallStep('book'), buildPollStep('track', { timeoutMs: 1500 })),
    });

    expect(status).toBe('compensated');
    expect(steps[1]).toMatchObject({
      status: 'failed',
      errorMessage: '"poll.until" was not true within poll.timeoutMs (1500).',
      output: { body: { state: 'late' } },
    });
    await waitUntil(async () => expect(await queryRows('SELECT FROM kiwi_polls')).toEqual([]));
  });
});

it('keeps polls and callbacks through kill -9, a Redis flush and a change of the secret key', async () => {
  const { service } = cluster;
  const newKey = `${SECRET_KEY}, changed`;
  service.on('/between', { body: { done: false } });
  service.deferResponses('/in-flight');
  const sagaIds = await Promise.all(
    [
      [buildPollStep('between', { intervalMs: 1000 })],
      [buildPollStep('in-flight', {}, { timeoutMs: 600_000 })],
      chainSteps(buildCallStep('book', { actionBody: { go: { $from: 'signalUrls.go' } } }), buildWaitStep('go')),
    ].map((steps) => api.submit({ steps })),
  );
  const { go } = await readCallbackPaths();
  await Promise.all([service.waitForCalls('/between'), service.waitForCalls('/in-flight')]);
  await waitUntil(async () => expect(getStepStatuses(await api.getSaga(sagaIds[2]!)).go).toBe('waiting'));
  await sleep(500);
  expect(service.listCalls('/in-flight')).toHaveLength(1);

  await node.stop('SIGKILL');
  await cluster.redis.flush();
  for (const path of ['/between', '/in-flight']) service.on(path, { body: { done: true } });
  await node.start({ KIWI_SECRET_KEY: newKey, KIWI_OTHER_SECRET_KEY: SECRET_KEY });
  await waitUntil(() => expect(node.getOutput()).toContain('No stored secret needs KIWI_OTHER_SECRET_KEY'));
  await node.stop('SIGKILL');
  await node.start({ KIWI_SECRET_KEY: newKey, KIWI_PUBLIC_URL: undefined });
  await api.withKey().requestOk('POST', go!);

  for (const sagaId of sagaIds) expect((await api.waitUntilInactive(sagaId)).status).toBe('succeeded');
  const { body } = await api.post('/api/sagas/plan', {
    steps: [buildCallStep('book', { actionBody: { $from: 'signalUrls.go' } }), buildWaitStep('go')],
  });
  expect(body.errors).toMatchObject([
    { pointer: '/steps/0/actionBody', detail: expect.stringContaining('KIWI_PUBLIC_URL') },
  ]);
});
