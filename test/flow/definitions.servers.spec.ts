import pg from 'pg';
import { Webhook } from 'standardwebhooks';
import { type Api, buildSagaPath } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { fetchMetrics } from '../support/metrics.ts';
import { startService } from '../support/service.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

const SECRET = `whsec_${Buffer.from('thirty-two bytes for the tests..').toString('base64')}`;
const stack = useStack({ KIWI_WEBHOOK_SECRET: SECRET });
let caller: Api;
beforeAll(async () => {
  await stack.api.addDatabase('shop', (await stack.createDatabase('CREATE TABLE lines (id int PRIMARY KEY)')).url);
  caller = stack.api.withKey(
    (await stack.api.requestOk('POST', '/api/keys', { name: 'caller', scopes: ['saga'], team: 'default' })).key,
  );
});

const buildDefinitionPath = (name: string) => `/api/saga-definitions/${name}`;
const putDefinition = (name: string, body: object) => stack.api.put(buildDefinitionPath(name), body);

describe('a definition', () => {
  it('is written by an admin, and run by any saga key with its SQL and parameters', async () => {
    const body = { steps: [{ id: 'sql', operation: 'rawsql', dataSource: 'shop', actionSql: 'SELECT @n::int AS n' }] };
    expect((await caller.put(buildDefinitionPath('sql'), body)).status).toBe(403);
    expect((await putDefinition('sql', body)).status).toBe(201);

    const result = await caller.run({ definition: 'sql', parameters: { n: 7 } });

    expect(result).toMatchObject({ name: 'sql', version: 1, steps: [{ output: { rows: [{ n: 7 }] } }] });
    expect((await caller.post('/api/sagas', { definition: 'sql' })).body.code).toBe('UNKNOWN_PARAMETER');
    expect((await caller.post('/api/sagas', { definition: 'sql', ...body })).body.code).toBe('UNKNOWN_FIELD');
    expect((await caller.post('/api/sagas', { definition: 'sgl' })).body).toMatchObject({
      code: 'UNKNOWN_DEFINITION',
      hint: 'Did you mean "sql"?',
    });
    expect(
      (await caller.requestOk('POST', '/api/sagas/plan', { definition: 'sql', parameters: { n: 1 } })).levels,
    ).toEqual([['sql']]);
  });

  it('gets a new version for each change, and a saga keeps the version it started with', async () => {
    const buildSteps = (path: string) =>
      chainSteps({ id: 'ok', operation: 'wait', signal: 'go' }, buildCallStep('last', { actionUrl: path }));
    await putDefinition('versioned', { steps: buildSteps('/one') });
    const request = { sagaId: 'kept', definition: 'versioned' };
    await caller.submit(request);

    expect(await putDefinition('versioned', { steps: buildSteps('/one') })).toMatchObject({
      status: 200,
      body: { version: 1 },
    });
    expect((await putDefinition('versioned', { steps: buildSteps('/two') })).body.version).toBe(2);
    expect((await caller.requestOk('GET', `${buildDefinitionPath('versioned')}?version=1`)).steps[1].actionUrl).toBe(
      '/one',
    );
    expect((await caller.requestOk('GET', '/api/saga-definitions')).definitions).toContainEqual(
      expect.objectContaining({ name: 'versioned', version: 2 }),
    );
    expect((await caller.getSaga(await caller.submit({ definition: 'versioned', version: 1 }))).version).toBe(1);
    await stack.api.requestOk('DELETE', buildDefinitionPath('versioned'));
    await caller.requestOk('POST', '/api/sagas/kept/signals/go');

    expect(await caller.run(request)).toMatchObject({ status: 'succeeded', version: 1 });
    expect(stack.service.calls.map(({ url }) => url)).toEqual(['/one']);
    expect((await caller.get(buildDefinitionPath('versioned'))).status).toBe(404);
  });

  it('runs its current steps after each change, including a deletion that repeats a version number', async () => {
    const saveWithPath = (path: string) =>
      putDefinition('changing', { steps: [buildCallStep('a', { actionUrl: path })] });
    const runVersion = async (version?: number) => (await caller.run({ definition: 'changing', version })).version;
    await saveWithPath('/one');
    expect(await runVersion()).toBe(1);

    await saveWithPath('/two');
    expect(await Promise.all([runVersion(), runVersion(1), runVersion(2)])).toEqual([2, 1, 2]);

    await stack.api.requestOk('DELETE', buildDefinitionPath('changing'));
    expect((await caller.post('/api/sagas', { definition: 'changing', version: 1 })).body.code).toBe(
      'UNKNOWN_DEFINITION',
    );

    await saveWithPath('/three');
    expect(await runVersion()).toBe(1);
    expect(stack.service.calls.map(({ url }) => url).sort()).toEqual(['/one', '/one', '/three', '/two', '/two']);
  });

  it('numbers versions sequentially when they are written concurrently', async () => {
    await Promise.all(
      ['a', 'b', 'c', 'd'].map((id) =>
        stack.api.requestOk('PUT', buildDefinitionPath('concurrent'), { steps: [buildCallStep(id)] }),
      ),
    );

    expect((await caller.requestOk('GET', buildDefinitionPath('concurrent'))).version).toBe(4);
  });

  it('shows its headers masked, and keeps them when it is read, edited and written back', async () => {
    await putDefinition('secret', {
      steps: [buildCallStep('a', { actionHeaders: { 'x-api-key': 'planted-secret' } })],
    });
    const { text, body } = await caller.get(buildDefinitionPath('secret'));
    expect(text).not.toContain('planted-secret');

    expect((await putDefinition('secret', { ...body, description: 'Edited.' })).body.version).toBe(2);
    await caller.run({ definition: 'secret' });

    expect(stack.service.calls[0]!.headers['x-api-key']).toBe('planted-secret');
    expect((await putDefinition('copy', body)).body.errors[0].pointer).toBe('/steps/0/actionHeaders/x-api-key');
  });

  it('is validated with the references in its masked headers', async () => {
    const referencingStep = buildCallStep('b', {
      pivot: true,
      actionHeaders: { 'x-token': { $from: 'steps.a.status' } },
    });
    await putDefinition('masked', { steps: [buildCallStep('a'), referencingStep] });
    const { body } = await caller.get(buildDefinitionPath('masked'));

    expect(await putDefinition('masked', body)).toMatchObject({ status: 200, body: { version: 1 } });
    expect((await putDefinition('masked', { steps: body.steps.slice(1) })).body.code).toBe('UNKNOWN_DEPENDENCY');
  });

  it('runs on schedule while the source of another definition is blocked', async () => {
    const blockedDatabase = await stack.createDatabase('CREATE TABLE notes (id int PRIMARY KEY)');
    await stack.api.addDatabase('silent', blockedDatabase.url);
    const lockHolder = new pg.Client(blockedDatabase.url);
    await lockHolder.connect();
    const schedule = { cron: '* * * * * *' };
    try {
      await lockHolder.query('BEGIN; CREATE TABLE kiwi_saga_receipts ()');
      await putDefinition('stalled', {
        steps: [{ id: 'a', operation: 'delete', table: 'notes', filter: { id: 1 } }],
        schedule,
      });
      await waitUntil(async () =>
        expect(await blockedDatabase.sql('SELECT FROM pg_locks WHERE NOT granted')).not.toEqual([]),
      );

      await putDefinition('healthy', { steps: [{ id: 'a', operation: 'wait', durationMs: 0 }], schedule });

      const countSagas = async (name: string) =>
        (await caller.requestOk('GET', `/api/sagas?name=${name}`)).sagas.length;
      await waitUntil(async () => expect(await countSagas('healthy')).toBeGreaterThan(0));
      expect(await countSagas('stalled')).toBe(0);
    } finally {
      for (const name of ['stalled', 'healthy']) await stack.api.requestOk('DELETE', buildDefinitionPath(name));
      await lockHolder.end();
    }
  });

  it('may call an unregistered origin, but a webhookUrl from its caller may not', async () => {
    const unregisteredService = await startService();
    try {
      await putDefinition('foreign', {
        steps: [{ id: 'a', operation: 'restcall', actionUrl: `${unregisteredService.url}/a` }],
        webhookUrl: `${unregisteredService.url}/hook`,
      });

      expect((await caller.run({ definition: 'foreign' })).status).toBe('succeeded');
      await unregisteredService.waitForCalls('/hook');
      expect(
        (await caller.post('/api/sagas', { definition: 'foreign', webhookUrl: unregisteredService.url })).status,
      ).toBe(403);
      expect(
        (await caller.post('/api/sagas', { steps: [buildCallStep('a')], webhookUrl: unregisteredService.url })).status,
      ).toBe(403);
    } finally {
      await unregisteredService.close();
    }
  });

  it('masks its webhookUrl, which is preserved when written back and distinguishes submissions', async () => {
    const { url } = stack.service;
    await putDefinition('with-webhook', { steps: [buildCallStep('a')], webhookUrl: `${url}/hook?key=own` });
    const maskedDefinition = await caller.requestOk('GET', buildDefinitionPath('with-webhook'));
    expect(maskedDefinition.webhookUrl).toBe(`${url}/********`);
    expect((await putDefinition('with-webhook', maskedDefinition)).body.version).toBe(1);
    expect((await putDefinition('with-webhook', { ...maskedDefinition, description: 'Edited' })).body.version).toBe(2);

    const { sagaId } = await caller.run({ definition: 'with-webhook' });
    await waitUntil(() =>
      expect(stack.service.calls.map((receivedCall) => receivedCall.url)).toContain('/hook?key=own'),
    );
    const { request } = await caller.requestOk('GET', `${buildSagaPath(sagaId)}/submission`);
    expect(request.webhookUrl).toBe(maskedDefinition.webhookUrl);
    expect((await caller.post('/api/sagas', request)).body.errors).toMatchObject([{ pointer: '/webhookUrl' }]);
    expect((await putDefinition('copied', maskedDefinition)).body.errors).toMatchObject([{ pointer: '/webhookUrl' }]);

    const runWithWebhookPath = async (path: string) =>
      (await caller.post('/api/sagas', { sagaId: 'with-webhook', definition: 'with-webhook', webhookUrl: url + path }))
        .status;
    expect([
      await runWithWebhookPath('/given'),
      await runWithWebhookPath('/given'),
      await runWithWebhookPath('/other'),
    ]).toEqual([200, 200, 409]);
    await stack.service.waitForCalls('/given');
  });

  it.each([
    ['/steps/0/dependsOn/0', { steps: [buildCallStep('a', { dependsOn: ['b'] })] }],
    ['/schedule/cron', { schedule: { cron: '* * *' } }],
    ['/schedule/cron', { schedule: { cron: '0 0 31 2 *' } }],
    ['/schedule/timeZone', { schedule: { cron: '0 0 * * *', timeZone: 'Middle/Earth' } }],
    ['/steps/0/actionUrl', { steps: [buildCallStep('a', { actionUrl: '/{id}' })], schedule: { cron: '0 0 * * *' } }],
  ])('is rejected with the pointer %s (%#)', async (pointer, body) => {
    expect((await putDefinition('bad', { steps: [buildCallStep('a')], ...body })).body).toMatchObject({
      status: 422,
      errors: [{ pointer }],
    });
    expect((await caller.get(buildDefinitionPath('bad'))).status).toBe(404);
  });

  it('reports in lastError why its schedule starts no saga', async () => {
    await stack.api.addService('temporary', 'http://127.0.0.1:9');
    await putDefinition('orphan', {
      steps: [buildCallStep('a', { dataSource: 'temporary', when: { 'saga.id': '' } })],
      schedule: { cron: '* * * * * *' },
    });

    await waitUntil(() => stack.api.requestOk('DELETE', '/api/datasources/temporary'));

    await waitUntil(async () =>
      expect((await caller.requestOk('GET', buildDefinitionPath('orphan'))).lastError).toContain('"temporary"'),
    );
    await stack.api.requestOk('DELETE', buildDefinitionPath('orphan'));
  });
});

describe('a webhook', () => {
  const runWithWebhook = (steps: object[]) =>
    caller.run({
      steps,
      webhookUrl: `${stack.service.url}/hook?to=shop`,
      webhookRetry: { attempts: 3, backoffMs: 20 },
    });
  const listVerifiedPayloads = () =>
    stack.service
      .listCalls('/hook')
      .map(({ body, headers }) => new Webhook(SECRET).verify(body, headers as any) as any);
  const waitForDeliveryEnd = (sagaId: string) =>
    waitUntil(async () => {
      const lastEvent = (await caller.requestOk('GET', `${buildSagaPath(sagaId)}/events`)).events.at(-1);
      expect(lastEvent.type).toMatch(/^webhook_(succeeded|failed)$/);
      return lastEvent;
    });

  it('sends the signed result, and retries until the receiver accepts it', async () => {
    stack.service.on('/hook', { status: 500 }, { status: 404 }, { status: 204 });

    const result = await runWithWebhook([buildCallStep('Zoë')].map((step) => ({ ...step, actionUrl: '/a' })));

    expect(await waitForDeliveryEnd(result.sagaId)).toMatchObject({ type: 'webhook_succeeded', attempt: 3 });
    expect(listVerifiedPayloads()).toEqual([result, result, result]);
    expect(new Set(stack.service.listCalls('/hook').map(({ headers }) => headers['webhook-id'])).size).toBe(1);
  });

  it('uses no step concurrency permit while its receiver hangs', async () => {
    const releaseResponse = stack.service.deferResponses('/hook');

    const { sagaId } = await runWithWebhook([buildCallStep('a')]);
    await stack.service.waitForCalls('/hook');

    expect(await fetchMetrics(stack.api)).toMatchObject({
      'kiwi_steps_running{source="(webhooks)"}': 1,
      'kiwi_steps_running{source="(none)"}': 0,
    });
    releaseResponse();
    await waitForDeliveryEnd(sagaId);
  });

  it.each([
    [500, 3],
    [410, 1],
  ])('whose receiver responds %d fails after %d attempts', async (status, attemptCount) => {
    stack.service.on('/hook', { status });

    const { sagaId } = await runWithWebhook([buildCallStep('a')]);

    expect(await waitForDeliveryEnd(sagaId)).toMatchObject({ type: 'webhook_failed', attempt: attemptCount });
    expect(stack.service.listCalls('/hook')).toHaveLength(attemptCount);
  });

  it('delivers the original needs_attention result even after the repair, and also the final result', async () => {
    stack.service.on('/a/undo', { status: 401 });
    const releaseResponse = stack.service.deferResponses('/hook');
    const { sagaId } = await runWithWebhook([buildCallStep('a'), buildRejectedStep('a')]);
    await stack.service.waitForCalls('/hook');

    stack.service.on('/hook', {});
    await stack.api.repairGap(sagaId, 'a', { action: 'accept' });
    await stack.service.waitForCalls('/hook', 2);
    releaseResponse({ status: 500 });

    const calls = await stack.service.waitForCalls('/hook', 3);
    expect(listVerifiedPayloads().map(({ status }) => status)).toEqual([
      'needs_attention',
      'compensated_with_gaps',
      'needs_attention',
    ]);
    expect(new Set(calls.map(({ headers }) => headers['webhook-id'])).size).toBe(2);
  });
});
