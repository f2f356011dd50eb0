import { Redis } from 'ioredis';
import { MASK } from '#connector';
import { buildSagaPath, getGapReasons } from '../../support/api.ts';
import { startProxy } from '../../support/proxy.ts';
import { dumpDatabase, runSql } from '../../support/sql.ts';
import { buildCallStep, buildRejectedStep, chainSteps } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import type { Fixture } from './fixture.ts';
import { addReceiptSources } from './receipt-sources.ts';

const ONE_MS_IN_DAYS = 1 / 86_400_000;
const WAIT_STEP = { id: 'wait', operation: 'wait', signal: 'go' };

/** SQLite's receipts hold text in hex. MongoDB's hold it in base64, at any of three alignments. */
function listEncodings(text: string): string[] {
  const base64Texts = [0, 1, 2].map((offset) => btoa(text.slice(offset)).slice(0, -4));
  return [text, Buffer.from(text).toString('hex'), ...base64Texts];
}

export function defineErasureTests(fixture: Fixture) {
  const { cluster } = fixture;
  const cleanups = new AsyncDisposableStack();
  afterAll(() => cleanups.disposeAsync());
  const eraseSaga = (sagaId: string) => fixture.api.requestOk('DELETE', buildSagaPath(sagaId));
  const dumpOwnDatabase = () => dumpDatabase(cluster.getDatabaseUrl());
  const getErrorCode = async (sagaId: string) => (await fixture.api.get(buildSagaPath(sagaId))).body.code;
  const listErasers = async (sagaId: string) =>
    (await fixture.api.requestOk('GET', '/api/audit?action=saga_erased')).entries
      .filter(({ target }: any) => target === sagaId)
      .map(({ by }: any) => by);

  it('removes a value from our database and from the receipts of every driver, and keeps the id taken', async () => {
    const { api } = fixture;
    const email = 'erased.bea@example.com';
    const sources = await addReceiptSources(fixture, cleanups);
    const sourceNames = sources.map(({ name }) => name);
    const insertSteps = sourceNames.map((name) => ({
      id: name,
      operation: 'insert',
      table: `${name}_people`,
      payload: { id: name === 'redis' ? '10' : 10, email },
    }));
    const request = {
      sagaId: 'to-erase',
      name: email,
      labels: { email },
      steps: [...insertSteps, { id: 'fail', operation: 'fail', message: email, dependsOn: sourceNames }],
    };
    const listHolders = async () => {
      const dumps = await Promise.all([dumpOwnDatabase(), ...sources.map(({ dumpReceipts }) => dumpReceipts())]);
      return ['own', ...sourceNames].filter((_, index) =>
        listEncodings(email).some((text) => dumps[index]!.includes(text)),
      );
    };
    expect((await api.run(request)).status).toBe('compensated');
    expect(await listHolders()).toEqual(['own', 'postgres', 'sqlite', 'mariadb', 'mongo', 'redis']);

    const erasure = await eraseSaga('to-erase');

    expect(erasure).toEqual({ sagaId: 'to-erase', pendingSources: [] });
    expect(await listHolders()).toEqual([]);
    expect((await api.post('/api/sagas', request)).body).toMatchObject({ status: 410, code: 'SAGA_ERASED' });
    expect(await listHolders()).toEqual([]);
    for (const suffix of ['', '/events', '/submission', '/steps/fail/input'])
      expect((await api.get(`/api/sagas/to-erase${suffix}`)).status).toBe(410);
    expect((await api.post('/api/sagas/to-erase/rerun', {})).status).toBe(410);
    expect((await api.requestOk('GET', '/api/sagas?search=to-erase')).sagas).toEqual([
      {
        sagaId: 'to-erase',
        team: 'default',
        success: false,
        status: 'compensated',
        erased: true,
        createdAt: expect.any(String),
        durationMs: expect.any(Number),
      },
    ]);
    expect(await eraseSaga('to-erase')).toEqual(erasure);
    expect(await listErasers('to-erase')).toHaveLength(1);
  });

  it("keeps the evidence that stops another saga's undo from reverting the erased saga's write", async () => {
    const { api } = fixture;
    await runSql(fixture.shopUrl, "INSERT INTO customers VALUES (20, 'old')");
    const update = {
      id: 'set',
      operation: 'update',
      table: 'customers',
      filter: { id: 20 },
      setClauses: { email: 'new' },
    };
    const releaseResponse = cluster.service.deferResponses('/held');
    await api.submit({ sagaId: 'earlier', steps: chainSteps(update, buildCallStep('held')) });
    await cluster.service.waitForCalls('/held');
    await api.run({ sagaId: 'later', steps: [update] });

    await eraseSaga('later');
    releaseResponse({ status: 402 });

    expect(getGapReasons(await api.waitUntilInactive('earlier'))).toEqual({ set: 'conflict' });
    expect(await runSql(fixture.shopUrl, 'SELECT email FROM customers WHERE id = 20')).toEqual([{ email: 'new' }]);
  });

  it('removes a value from the filters and failures of bulk operations, with the last saga that has it', async () => {
    const { api } = fixture;
    const email = 'erased.dee@example.com';
    const saveDefinition = (step: object) => api.requestOk('PUT', '/api/saga-definitions/mailing', { steps: [step] });
    await saveDefinition({ id: 'fail', operation: 'fail', message: 'Stopped.' });
    const fields = { definition: 'mailing', name: email, parameters: { email } };
    for (const sagaId of ['mail-1', 'mail-2']) await api.run({ ...fields, sagaId, labels: { email, kind: 'mail' } });
    await api.run({ definition: 'mailing', labels: { kind: 'mail' } });
    // A rerun now fails validation, with a message that quotes the parameter.
    await saveDefinition({ id: 'time', operation: 'query', sql: 'SELECT GETDATE() AT TIME ZONE @email AS local_time' });
    const filter = { name: email, label: [`email:${email}`, 'kind:mail'] };
    const { id } = await api.requestOk('POST', '/api/bulk-operations', {
      action: 'rerun',
      filter,
      note: `For ${email}.`,
    });
    const getOperation = () => api.requestOk('GET', `/api/bulk-operations/${id}`);
    await waitUntil(async () => expect((await getOperation()).failedCount).toBe(2));

    await eraseSaga('mail-1');
    const partlyErased = await getOperation();
    await eraseSaga('mail-2');

    expect(partlyErased).toMatchObject({
      filter,
      note: MASK,
      failures: [
        { sagaId: 'mail-1', message: MASK },
        { sagaId: 'mail-2', message: expect.stringContaining(email) },
      ],
    });
    expect((await getOperation()).filter).toEqual({ name: MASK, label: [MASK, 'kind:mail'] });
    expect(await dumpOwnDatabase()).not.toContain(email);
  });

  it("leaves the bulk failure of another team's saga that has the same sagaId", async () => {
    const { api } = fixture;
    const steps = chainSteps({ ...buildCallStep('pivot', { compensationUrl: undefined }), pivot: true }, WAIT_STEP);
    for (const team of ['first', 'second']) {
      await api.requestOk('POST', `/api/sagas?team=${team}`, { sagaId: 'twin', steps }, { prefer: 'respond-async' });
      await waitUntil(async () =>
        expect((await api.requestOk('GET', `/api/sagas/twin?team=${team}`)).steps[1].status).toBe('waiting'),
      );
    }
    const { id } = await api.requestOk('POST', '/api/bulk-operations', {
      action: 'cancel',
      filter: { search: 'twin' },
    });
    const listFailures = async () => (await api.requestOk('GET', `/api/bulk-operations/${id}`)).failures;
    await waitUntil(async () => expect(await listFailures()).toHaveLength(2));

    await api.requestOk('POST', '/api/sagas/twin/signals/go?team=first');
    await waitUntil(() => api.requestOk('DELETE', '/api/sagas/twin?team=first'));

    const messagesByTeam = Object.fromEntries((await listFailures()).map(({ team, message }: any) => [team, message]));
    expect(messagesByTeam).toEqual({ first: MASK, second: expect.stringContaining('pivot') });
  });

  it('deletes the failed jobs of the saga, and not those of another team or of a longer sagaId', async () => {
    const redis = new Redis(cluster.redis.url);
    const readJobErrors = async () => {
      const jobKeys = (await redis.keys('*:source-service:*')).filter((key) => /:\d+$/.test(key));
      return (await Promise.all(jobKeys.map((key) => redis.hget(key, 'failedReason')))).join();
    };

    try {
      for (const [sagaId, team, id] of [
        ['job-error', 'first', 'erased'],
        ['job-error', 'second', 'other_team'],
        ['job-error/1', 'first', 'longer_id'],
      ]) {
        await fixture.api.requestOk('POST', `/api/sagas?team=${team}`, {
          sagaId,
          steps: [{ ...buildRejectedStep(), id }],
        });
        await waitUntil(async () => expect(await readJobErrors()).toContain(`${sagaId}/${id}:`));
      }
      await fixture.api.requestOk('DELETE', '/api/sagas/job-error?team=first');

      expect(new Set((await readJobErrors()).match(/job-error[/\w]+/g))).toEqual(
        new Set(['job-error/other_team', 'job-error/1/longer_id']),
      );
    } finally {
      redis.disconnect();
    }
  });

  it('rejects a saga that is unfinished or has an open gap, and a key without the scope', async () => {
    const { api } = fixture;
    await api.submit({ sagaId: 'unfinished', steps: [WAIT_STEP] });
    const steps = [buildCallStep('kept', { compensationUrl: undefined }), buildRejectedStep('kept')];
    await api.run({ sagaId: 'with-gap', steps });
    const { key } = await api.requestOk('POST', '/api/keys', { name: 'app', scopes: ['saga'] });

    const responses = await Promise.all([
      ...['unfinished', 'with-gap', 'unknown'].map((sagaId) => api.delete(buildSagaPath(sagaId))),
      api.withKey(key).delete('/api/sagas/with-gap'),
    ]);

    expect(responses.map(({ body }) => body.code)).toEqual([
      'SAGA_UNFINISHED',
      'SAGA_UNFINISHED',
      'NOT_FOUND',
      'MISSING_SCOPE',
    ]);
    await api.repairGap('with-gap', 'kept', { action: 'accept' });
    expect((await eraseSaga('with-gap')).pendingSources).toEqual([]);
  });

  it("erases a saga after its definition's retentionDays, but not before it has finished", async () => {
    const { api } = fixture;
    await api.requestOk('PUT', '/api/saga-definitions/brief', { retentionDays: ONE_MS_IN_DAYS, steps: [WAIT_STEP] });
    await api.run({ sagaId: 'retained', retentionDays: 1, steps: [{ id: 'copy', operation: 'compute', value: 1 }] });
    await api.submit({ sagaId: 'brief-waiting', definition: 'brief' });
    await api.submit({ sagaId: 'brief', definition: 'brief', retentionDays: 30 });

    await api.post('/api/sagas/brief/signals/go');

    await waitUntil(async () => expect(await getErrorCode('brief')).toBe('SAGA_ERASED'));
    expect(await listErasers('brief')).toEqual(['retention']);
    expect((await api.getSaga('retained')).status).toBe('succeeded');
    expect((await api.getSaga('brief-waiting')).status).toBe('running');
    await api.post('/api/sagas/brief-waiting/signals/go');
    await waitUntil(async () => expect(await getErrorCode('brief-waiting')).toBe('SAGA_ERASED'));
  });

  it('finishes in a source that was unreachable, after a crash, and leaves a tombstone for a write that was in doubt', async () => {
    const { api, node } = fixture;
    const email = 'erased.cy@example.com';
    const url = await cluster.postgres.createDatabase('remote');
    await runSql(url, 'CREATE TABLE people (id int PRIMARY KEY, email text)');
    const proxy = await startProxy(url);
    cleanups.defer(proxy.close);
    await api.addDatabase('remote', proxy.toProxyUrl(url), { prefix: 'remote_' });
    const setConnectionsAllowed = async (isAllowed: boolean) => {
      await runSql(cluster.postgres.getUrl(), `ALTER DATABASE remote ALLOW_CONNECTIONS ${isAllowed}`);
      proxy.disconnectAll();
    };
    const pausedReply = proxy.pauseReply(/erased\.cy/);
    await api.submit({
      sagaId: 'in-doubt',
      sensitive: ['parameters.email'],
      parameters: { email },
      steps: [
        {
          id: 'add',
          operation: 'insert',
          table: 'remote_people',
          payload: { id: 1, email: { $from: 'parameters.email' } },
        },
      ],
    });
    await pausedReply.waitUntilReached();
    await setConnectionsAllowed(false);
    await waitUntil(async () => expect((await api.getSaga('in-doubt')).steps[0].errorMessage).toBeDefined());
    await setConnectionsAllowed(true);
    expect((await api.waitUntilInactive('in-doubt')).status).toBe('succeeded');
    await setConnectionsAllowed(false);

    expect(await eraseSaga('in-doubt')).toEqual({ sagaId: 'in-doubt', pendingSources: ['remote'] });
    await node.stop('SIGKILL');
    await setConnectionsAllowed(true);
    const selectReceipts = () => runSql(url, 'SELECT state, content FROM kiwi_saga_receipts WHERE step >= 0');
    expect(await selectReceipts()).toEqual([{ state: 'applied', content: expect.stringContaining(email) }]);
    await node.start(fixture.keySettings);

    await waitUntil(async () => expect(await selectReceipts()).toEqual([{ state: 'barred', content: null }]));
    expect((await eraseSaga('in-doubt')).pendingSources).toEqual([]);
  });
}
