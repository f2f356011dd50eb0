import { Redis } from 'ioredis';
import { MASK } from '#connector';
import { buildSagaPath, getGapReasons } from '../../support/api.ts';
import { SECRET_KEY } from '../../support/fabric.ts';
import { dumpDatabase, runSql } from '../../support/sql.ts';
import { buildCallStep, buildRejectedStep, chainSteps } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import type { Fixture } from './fixture.ts';

const CARD = '4000056655665556';
const EMAIL = 'planted.ann@example.com';
const CLIENT_SECRET = 'cs_planted_9f2b71';
const APPROVAL_CODE = 'planted-approval-code';
/** The result of an expression over `CARD`. */
const DERIVED_CARD = '55665556-400005';

export function defineMaskingTests(fixture: Fixture) {
  const { cluster } = fixture;

  /** Returns the responses of every route that shows a part of the saga. */
  async function readAllResponses(sagaId: string): Promise<string> {
    const { api } = fixture;
    const sagaPath = buildSagaPath(sagaId);
    const stepIds: string[] = (await api.getSaga(sagaId)).steps.map(({ id }: any) => id);
    const paths = [
      ...['', '/events', '/submission'].map((suffix) => sagaPath + suffix),
      ...stepIds.filter((id) => !id.includes(':')).map((id) => `${sagaPath}/steps/${encodeURIComponent(id)}/input`),
      ...['sagas', 'gaps', 'locks', 'query-log', 'audit', 'saga-definitions'].map((name) => `/api/${name}`),
    ];
    const responses = await Promise.all([
      ...paths.map((path) => api.get(path)),
      api.get(`${sagaPath}/events`, { accept: 'text/event-stream' }),
    ]);
    expect(responses.filter(({ status }) => status !== 200)).toEqual([]);
    return responses.map(({ text }) => text).join('\n');
  }

  /** Returns the hashes and streams in Redis, which hold the data, the results and the errors of jobs. */
  async function dumpJobs(): Promise<string> {
    const redis = new Redis(cluster.redis.url);
    const readKey = async (key: string) => {
      const type = await redis.type(key);
      return type === 'hash' ? redis.hgetall(key) : type === 'stream' ? redis.xrange(key, '-', '+') : type;
    };
    return JSON.stringify(await Promise.all((await redis.keys('*')).map(readKey)).finally(() => redis.disconnect()));
  }

  /** Waits until the saga is in each channel, and then asserts that no channel has any of `values`. */
  async function expectNoLeak(sagaId: string, values: string[], earlierText = '') {
    const channels = await waitUntil(async () => {
      const texts = {
        logs: fixture.node.getOutput(),
        traces: fixture.collector.calls.map(({ body }) => body).join(),
        jobs: await dumpJobs(),
        database: await dumpDatabase(cluster.getDatabaseUrl()),
        responses: await readAllResponses(sagaId),
      };
      expect(Object.entries(texts).filter(([, text]) => !text.includes(sagaId))).toEqual([]);
      return { ...texts, earlierText };
    });
    const leaks = Object.entries(channels).flatMap(([channel, text]) =>
      values.filter((value) => text.toLowerCase().includes(value)).map((value) => `${value} in ${channel}`),
    );
    expect(leaks).toEqual([]);
  }

  it('gives steps and undos the real values after a restart and a key rotation, and shows them nowhere', async () => {
    const { api, node } = fixture;
    const { service } = cluster;
    service.on('/charge', ({ body }) => ({ body: { id: 'ch_1', client_secret: CLIENT_SECRET, echo: body } }));
    service.on('/charge/undo', ({ body }) => ({ body: { echo: body } }));
    const derivedCard = { $cel: 'parameters.card.substring(8) + "-" + parameters.card.substring(0, 6)' };
    const charge = buildCallStep('charge', {
      actionHeaders: { authorization: 'Bearer planted-header' },
      actionBody: { card: { $from: 'parameters.card' }, derivedCard },
      compensationBody: { secret: { $from: 'steps.charge.body.client_secret' }, card: { $from: 'parameters.card' } },
    });
    await api.requestOk('PUT', '/api/saga-definitions/payment', {
      sensitive: ['parameters.card', 'steps.charge.body.client_secret'],
      steps: [charge],
      output: { secret: { $from: 'steps.charge.body.client_secret' }, id: { $from: 'steps.charge.body.id' } },
    });
    const email = { $from: 'parameters.email' };
    const request = {
      sagaId: 'rotated',
      sensitive: ['parameters.email', 'steps.approve.body.code'],
      parameters: { cardNumber: CARD, email: EMAIL },
      webhookUrl: `${service.url}/hook`,
      steps: chainSteps(
        { id: 'add', operation: 'insert', table: 'customers', payload: { id: 1, email } },
        {
          id: 'find',
          operation: 'query',
          sql: 'SELECT REVERSE(email) AS reversed FROM customers WHERE email = @email',
        },
        {
          id: 'pay',
          operation: 'subsaga',
          definition: 'payment',
          parameters: { card: { $from: 'parameters.cardNumber' } },
        },
        { id: 'approve', operation: 'wait', signal: 'approve' },
        buildCallStep('confirm', {
          actionHeaders: { 'x-token': 'planted-token' },
          actionBody: [email, { $from: 'steps.pay.output.secret' }],
        }),
        { id: 'decline', operation: 'fail', message: { $cel: '"No " + steps.approve.body.code.upperAscii()' } },
      ),
    };
    const plan = await api.requestOk('POST', '/api/sagas/plan', request);
    await api.submit(request);
    await waitUntil(async () => expect((await api.getSaga('rotated')).steps[4].status).toBe('waiting'));
    const earlierTexts = [JSON.stringify(plan), await dumpDatabase(cluster.getDatabaseUrl()), node.getOutput()];
    fixture.keySettings = { KIWI_SECRET_KEY: 'the key that replaces the first, which is long enough too' };

    await node.stop();
    await node.start({ ...fixture.keySettings, KIWI_OTHER_SECRET_KEY: SECRET_KEY });
    await waitUntil(() => expect(node.getOutput()).toContain('No stored secret needs KIWI_OTHER_SECRET_KEY'));
    await node.stop();
    await node.start(fixture.keySettings);
    await api.requestOk('POST', '/api/sagas/rotated/signals/approve', { code: APPROVAL_CODE });
    const [webhook] = await service.waitForCalls('/hook');

    const readCall = (path: string) => service.listCalls(path).map(({ body }) => JSON.parse(body));
    expect(readCall('/charge')).toEqual([{ card: CARD, derivedCard: DERIVED_CARD }]);
    expect(readCall('/confirm')).toEqual([[EMAIL, CLIENT_SECRET]]);
    expect(service.listCalls('/confirm')[0]!.headers['x-token']).toBe('planted-token');
    expect(readCall('/charge/undo')).toEqual([{ secret: CLIENT_SECRET, card: CARD }]);
    expect(await runSql(fixture.shopUrl, 'TABLE customers')).toEqual([]);
    const result = await api.run(request);
    expect(result).toMatchObject({ status: 'compensated', errorMessage: `Step "decline" failed: ${MASK}` });
    expect(Object.fromEntries(result.steps.map(({ id, output }: any) => [id, output]))).toMatchObject({
      add: { rowCount: 1, rows: [{ id: 1, email: MASK, born: null }] },
      find: { rowCount: 1, rows: [{ reversed: MASK }] },
      pay: { output: { secret: MASK, id: 'ch_1' } },
      'pay/charge': { body: { id: 'ch_1', client_secret: MASK, echo: `{"card":"${MASK}","derivedCard":"${MASK}"}` } },
      approve: { body: { code: MASK } },
    });
    expect(JSON.parse(webhook!.body).steps).toEqual(result.steps);
    const lateSignal = await api.post('/api/sagas/rotated/signals/approve', { code: 'other' });
    const values = [CARD, DERIVED_CARD, 'planted', 'detnalp'];
    await expectNoLeak('rotated', values, [...earlierTexts, lateSignal.text].join());
  });

  it('masks a value that a database quotes in an error', async () => {
    const born = 'planted-invalid-date';
    const result = await fixture.api.run({
      sagaId: 'quoted',
      sensitive: ['parameters.born'],
      parameters: { born },
      steps: [{ id: 'cast', operation: 'rawsql', dataSource: 'shop', actionSql: 'SELECT (@born::text)::date' }],
    });

    expect(result.errorMessage).toContain(`invalid input syntax for type date: "${MASK}"`);
    await expectNoLeak('quoted', [born]);
  });

  it('masks the rows of a conflict, and the note of its repair', async () => {
    const { api, shopUrl } = fixture;
    const payload = { id: 2, email: { $from: 'parameters.email' }, born: { $from: 'parameters.born' } };
    const releaseResponse = cluster.service.deferResponses('/slow');
    await api.submit({
      sagaId: 'conflicting',
      sensitive: ['parameters'],
      parameters: { email: EMAIL, born: '1984-03-09' },
      steps: chainSteps({ id: 'add', operation: 'insert', table: 'customers', payload }, buildCallStep('slow')),
    });
    await cluster.service.waitForCalls('/slow');
    await runSql(shopUrl, 'UPDATE customers SET born = born + 1 WHERE id = 2');

    releaseResponse({ status: 402 });
    const result = await api.waitUntilInactive('conflicting');

    expect(getGapReasons(result)).toEqual({ add: 'conflict' });
    expect(result.gaps[0].details.rows).toMatchObject([{ key: { id: 2 }, current: { born: MASK } }]);
    await expectNoLeak('conflicting', [EMAIL, '1984-03']);
    const repair = await api.repairGap('conflicting', 'add', { action: 'accept', note: `Wrote to ${EMAIL}` });
    expect(repair.gaps[0].accepted.note).toBe(`Wrote to ${MASK}`);
    await expectNoLeak('conflicting', [EMAIL, '1984-03']);
  });

  it('masks a value in a validation error', async () => {
    const { status, text } = await fixture.api.post('/api/sagas/plan', {
      sensitive: ['parameters.zone'],
      parameters: { zone: 'planted-zone' },
      steps: [{ id: 'time', operation: 'query', sql: 'SELECT GETDATE() AT TIME ZONE @zone AS local_time' }],
    });

    expect([status, text.includes(MASK), text.includes('planted')]).toEqual([422, true, false]);
  });

  it("keeps a definition's paths in its runs and reruns, and its schedule's parameters encrypted", async () => {
    const { api } = fixture;
    const path = '/api/saga-definitions/nightly';
    const sendStep = buildCallStep('send', {
      actionBody: [{ $from: 'parameters.token' }, { $from: 'parameters.pin' }],
    });
    const schedule = { cron: '* * * * * *', paused: true, parameters: { token: 'planted-schedule-token', pin: 1 } };
    const savedDefinition = await api.requestOk('PUT', path, {
      sensitive: ['parameters.token'],
      schedule,
      steps: [sendStep, buildRejectedStep('send')],
    });
    expect(savedDefinition.schedule.parameters).toEqual({ token: MASK, pin: 1 });

    await api.requestOk('PUT', path, { ...savedDefinition, schedule: { ...savedDefinition.schedule, paused: false } });
    const [scheduledCall] = await cluster.service.waitForCalls('/send');
    await api.requestOk('PUT', path, savedDefinition);
    const parameters = { token: 'planted-run-token', pin: 'planted-pin' };
    await api.run({ sagaId: 'by-hand', definition: 'nightly', sensitive: ['parameters.pin'], parameters });
    await api.requestOk('POST', '/api/sagas/by-hand/rerun', { sagaId: 'rerun-by-hand' });

    expect(scheduledCall!.body).toBe('["planted-schedule-token",1]');
    expect(cluster.service.listCalls('/send').filter(({ body }) => body.includes('planted-pin'))).toHaveLength(2);
    await expectNoLeak('rerun-by-hand', ['planted']);
  });
}
