import { buildSagaPath } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

const stack = useStack();
const listJobs = async (status: string) => {
  const { queues } = await stack.api.requestOk(
    'GET',
    `/admin/queues/api/queues?activeQueue=source-service&status=${status}&jobsPerPage=100`,
  );
  return queues.find(({ name }: any) => name === 'source-service').jobs as any[];
};

describe('a saga id', () => {
  it('runs the saga once under concurrent submissions, regardless of JSON key order', async () => {
    const steps = [buildCallStep('only', { actionHeaders: { 'x-token': 'a' }, actionBody: { a: 1, b: 2 } })];
    const reorderedSteps = [buildCallStep('only', { actionBody: { b: 2, a: 1 }, actionHeaders: { 'x-token': 'a' } })];

    const results = await Promise.all([
      ...Array.from({ length: 10 }, () => stack.api.run({ sagaId: 'once', steps })),
      stack.api.requestOk('POST', '/api/sagas', { steps: reorderedSteps }, { 'idempotency-key': 'once' }),
    ]);

    expect(stack.service.calls).toHaveLength(1);
    for (const result of [...results, await stack.api.run({ steps, sagaId: 'once' })])
      expect(result).toEqual(results[0]);
  });

  it.each([{ actionBody: 2 }, { actionHeaders: { 'x-token': 'b' } }])(
    'is rejected when reused with a different body, such as %j',
    async (change) => {
      const step = buildCallStep('only', { actionBody: 1, actionHeaders: { 'x-token': 'a' } });
      await stack.api.run({ sagaId: 'taken', steps: [step] });

      const response = await stack.api.post('/api/sagas', { sagaId: 'taken', steps: [{ ...step, ...change }] });

      expect(response).toMatchObject({ status: 409, body: { code: 'SAGA_ID_REUSED' } });
    },
  );

  it('returns the stored result on resubmission after the data source is deleted', async () => {
    await stack.api.addService('temporary', stack.service.url);
    const request = { sagaId: 'deleted-source', steps: [buildCallStep('only', { dataSource: 'temporary' })] };
    const first = await stack.api.run(request);
    await stack.api.requestOk('DELETE', '/api/datasources/temporary');

    expect(await stack.api.run(request)).toEqual(first);
  });

  it.each(['42', 'a:b', 'a/b?c#d%e', `'; DROP TABLE "x" \\ {,}`, 'NULL', '🥝'.repeat(200)])(
    'may be %s',
    async (sagaId) => {
      const { headers } = await stack.api.post(
        '/api/sagas',
        { sagaId, name: sagaId, steps: [buildCallStep('only')] },
        { prefer: 'respond-async' },
      );

      expect(headers.location).toBe(buildSagaPath(sagaId));
      expect(await stack.api.waitUntilInactive(sagaId)).toMatchObject({ sagaId, name: sagaId, success: true });
    },
  );
});

describe('waiting for the result', () => {
  it.each(['respond-async', 'wait=1'])('with "Prefer: %s" responds with 202 and the current state', async (prefer) => {
    const releaseResponse = stack.service.deferResponses('/slow');

    const response = await stack.api.post('/api/sagas', { steps: [buildCallStep('slow')] }, { prefer });

    expect(response).toMatchObject({ status: 202, body: { status: 'running', success: false } });
    releaseResponse();
    expect((await stack.api.waitUntilInactive(response.body.sagaId)).success).toBe(true);
  });

  it('does not cancel the saga when the client disconnects', async () => {
    const releaseResponse = stack.service.deferResponses('/slow');
    const abortController = new AbortController();
    const headers = { authorization: 'Bearer admin-key-for-tests', 'content-type': 'application/json' };
    const body = JSON.stringify({
      sagaId: 'abandoned',
      steps: chainSteps(buildCallStep('slow'), buildCallStep('next')),
    });
    const pendingResponse = fetch(`${stack.fabric.url}/api/sagas`, {
      method: 'POST',
      headers,
      body,
      signal: abortController.signal,
    });
    await stack.service.waitForCalls('/slow');

    abortController.abort();
    await pendingResponse.catch(() => {});
    releaseResponse();

    expect((await stack.api.waitUntilInactive('abandoned')).success).toBe(true);
  });
});

describe('jobs', () => {
  it('run four independent steps concurrently, as four jobs', async () => {
    // The service responds to each call only after all four calls have arrived.
    stack.service.on('/barrier', () => stack.service.waitForCalls('/barrier', 4).then(() => ({})));
    const ids = ['a', 'b', 'c', 'd'];

    expect(
      (await stack.api.run({ sagaId: 'four', steps: ids.map((id) => buildCallStep(id, { actionUrl: '/barrier' })) }))
        .success,
    ).toBe(true);

    await waitUntil(async () => {
      const jobs = (await listJobs('completed')).filter(({ name }) => name.startsWith('four/'));
      expect(jobs.map(({ name, returnValue }) => `${name} ${returnValue}`).sort()).toEqual(
        ids.map((id) => `four/${id} four/${id}: succeeded`),
      );
    });
  });

  it('report the failed step and its error, contain no payload, and are read-only', async () => {
    await stack.api.run({
      sagaId: 'inspected',
      steps: [buildCallStep('first', { actionBody: 'private text' }), buildRejectedStep('first')],
    });

    const job = await waitUntil(async () => {
      const failedJob = (await listJobs('failed')).find(({ failedReason }) => failedReason.includes('inspected/first'));
      expect(failedJob.failedReason).toContain('inspected/refused: failed: POST /status/402 returned status 402.');
      return failedJob;
    });

    expect(JSON.stringify(job)).not.toContain('private text');
    for (const action of [`${job.id}/retry`, `${job.id}/clean`, 'pause', 'empty', 'obliterate']) {
      expect((await stack.api.put(`/admin/queues/api/queues/source-service/${action}`)).status).toBe(405);
    }
  });

  it('run 300 independent steps within the concurrency limit of their source', async () => {
    await stack.api.addService('narrow', stack.service.url, { options: { concurrency: 3 } });
    let [activeCallCount, maxActiveCallCount] = [0, 0];
    stack.service.on('/counted', async () => {
      maxActiveCallCount = Math.max(maxActiveCallCount, ++activeCallCount);
      await stack.service.waitForCalls('/counted', 3);
      activeCallCount--;
      return {};
    });

    const result = await stack.api.run({
      steps: Array.from({ length: 300 }, (_, index) =>
        buildCallStep(`s${index}`, { dataSource: 'narrow', actionUrl: '/counted' }),
      ),
    });

    expect([result.success, stack.service.calls.length, maxActiveCallCount]).toEqual([true, 300, 3]);
  });
});

describe('reading sagas', () => {
  it('returns the same events as JSON and as server-sent events', async () => {
    const releaseResponse = stack.service.deferResponses('/first');
    const sagaId = await stack.api.submit({ steps: [buildCallStep('first'), buildRejectedStep('first')] });
    const streamResponse = stack.api.get(`${buildSagaPath(sagaId)}/events`, { accept: 'text/event-stream' });
    await stack.service.waitForCalls('/first');
    releaseResponse();

    const { text, headers } = await streamResponse;

    const { events } = await stack.api.requestOk('GET', `${buildSagaPath(sagaId)}/events`);
    expect(events.map(({ type, stepId }: any) => `${type} ${stepId ?? ''}`.trim())).toEqual([
      'saga_submitted',
      'step_started first',
      'step_succeeded first',
      'step_started refused',
      'step_failed refused',
      'saga_aborted',
      'saga_compensating',
      'step_started first:compensation',
      'step_succeeded first:compensation',
      'saga_compensated',
    ]);
    expect(headers['content-type']).toMatch(/^text\/event-stream/);
    expect([...text.matchAll(/^data: (.*)$/gm)].map(([, data]) => JSON.parse(data!))).toEqual(events);
  });

  it('lists sagas newest first, with filters and pagination', async () => {
    const sagas = [];
    for (const [index, step] of [buildCallStep('a'), buildRejectedStep(), buildCallStep('a')].entries()) {
      sagas.push(await stack.api.run({ sagaId: `listed-${index}`, name: 'listed', steps: [step] }));
    }
    const listSagas = (query: string) => stack.api.requestOk('GET', `/api/sagas?name=listed&${query}`);
    const listIdSuffixes = async (query: string) =>
      (await listSagas(query)).sagas.map(({ sagaId }: any) => sagaId.at(-1)).join('');

    expect(await listIdSuffixes('')).toBe('210');
    expect(await listIdSuffixes('status=succeeded')).toBe('20');
    expect(await listIdSuffixes(`from=${sagas[1].createdAt}`)).toBe('21');
    expect(await listIdSuffixes(`to=${sagas[1].createdAt}`)).toBe('10');
    expect(await listSagas(`cursor=${(await listSagas('limit=1')).nextCursor}`)).toMatchObject({
      sagas: [
        {
          sagaId: 'listed-1',
          status: 'compensated',
          errorMessage: sagas[1].errorMessage,
          durationMs: sagas[1].durationMs,
        },
        { sagaId: 'listed-0' },
      ],
      nextCursor: null,
    });
  });

  it.each(['status=done', 'limit=0', 'cursor=x', 'from=yesterday', 'name=%00', 'sttus=running'])(
    'rejects the query string %s',
    async (query) => {
      expect((await stack.api.get(`/api/sagas?${query}`)).status).toBe(422);
    },
  );
});

describe('inspection', () => {
  it('returns the submitted request and its plan, with the headers masked', async () => {
    const first = buildCallStep('first', { actionHeaders: { 'X-Token': 'a secret token' } });
    const { sagaId } = await stack.api.run({ name: 'inspected', steps: chainSteps(first, buildCallStep('second')) });

    const { body, text } = await stack.api.get(`${buildSagaPath(sagaId)}/submission`);

    expect(body.request).toEqual({
      name: 'inspected',
      steps: chainSteps({ ...first, actionHeaders: { 'X-Token': '********' } }, buildCallStep('second')),
    });
    expect(body.plan.steps).toMatchObject([{ dependsOn: [] }, { id: 'second', dependsOn: ['first'] }]);
    expect(text + (await stack.api.get(`${buildSagaPath(sagaId)}/steps/first/input`)).text).not.toContain('secret');
  });

  it('rejects a resubmitted request that contains masked headers', async () => {
    const headers = { 'X-Token': 'a secret token' };
    const { sagaId } = await stack.api.run({
      steps: [buildCallStep('pay', { actionHeaders: headers, compensationHeaders: headers })],
    });
    const { request } = await stack.api.requestOk('GET', `${buildSagaPath(sagaId)}/submission`);

    const { status, body } = await stack.api.post('/api/sagas', request);

    expect(status).toBe(422);
    expect(body.errors).toMatchObject([
      { pointer: '/steps/0/actionHeaders/X-Token' },
      { pointer: '/steps/0/compensationHeaders/X-Token' },
    ]);
    expect(stack.service.listCalls('/pay')).toHaveLength(1);
  });

  it("resolves the references in a step's input whose outputs are available", async () => {
    stack.service.on('/first', { body: { id: 7 } });
    const releaseResponse = stack.service.deferResponses('/second/eu');
    const second = buildCallStep('second', {
      actionUrl: '/second/{region}',
      actionBody: { of: [{ $from: 'steps.first.body.id' }], raw: { $literal: { $from: 'x' } } },
      compensationUrl: '/second/{id}',
      parameters: { id: { $from: 'steps.second.body.id' } },
    });
    const sagaId = await stack.api.submit({
      parameters: { region: 'eu', other: 1 },
      steps: [buildCallStep('first'), second],
    });
    await stack.service.waitForCalls('/second/eu');
    const getStepInput = () => stack.api.requestOk('GET', `${buildSagaPath(sagaId)}/steps/second/input`);

    expect(await getStepInput()).toEqual({
      input: {
        actionUrl: '/second/{region}',
        actionBody: { of: [7], raw: { $from: 'x' } },
        parameters: { region: 'eu' },
      },
      compensationInput: { compensationUrl: '/second/{id}', parameters: { id: { $from: 'steps.second.body.id' } } },
    });
    releaseResponse({ body: { id: 8 } });
    await stack.api.waitUntilInactive(sagaId);
    expect((await getStepInput()).compensationInput.parameters).toEqual({ id: 8 });
    expect((await stack.api.get(`${buildSagaPath(sagaId)}/steps/third/input`)).status).toBe(404);
  });

  it('shows a forEach step unexpanded in the plan, and returns the input of each item', async () => {
    const forEachStep = buildCallStep('loop', {
      forEach: { $from: 'parameters.list' },
      actionBody: { $from: 'item.n' },
    });
    const list = [{ n: 1 }, { n: 2 }];
    const { sagaId } = await stack.api.run({
      parameters: { list },
      steps: chainSteps(buildCallStep('first'), forEachStep),
    });
    const getSagaResource = (path: string) => stack.api.requestOk('GET', `${buildSagaPath(sagaId)}/${path}`);

    expect((await getSagaResource('submission')).plan).toMatchObject({
      levels: [['first'], ['loop']],
      steps: [{ id: 'first' }, { id: 'loop', dependsOn: ['first'], compensation: 'restcall' }],
    });
    expect(await getSagaResource('steps/loop/input')).toEqual({ input: { forEach: list } });
    expect((await getSagaResource('steps/loop%5B1%5D/input')).input).toEqual({ actionUrl: '/loop', actionBody: 2 });
  });

  it('searches sagas by a prefix of their id or name, with LIKE wildcards escaped', async () => {
    for (const [sagaId, name] of [['find_1'], ['findX2'], ['other', 'find_me']]) {
      await stack.api.run({ sagaId, name, steps: [buildCallStep('only')] });
    }
    const searchSagaIds = async (search: string) =>
      (await stack.api.requestOk('GET', `/api/sagas?search=${encodeURIComponent(search)}`)).sagas.map(
        (saga: any) => saga.sagaId,
      );

    expect(await searchSagaIds('find_')).toEqual(['other', 'find_1']);
    expect(await searchSagaIds('%')).toEqual([]);
    expect(await searchSagaIds('\\')).toEqual([]);
  });

  it.each(['1h', '30d'])('counts the sagas of the last %s by status', async (period) => {
    const getTotals = async () => {
      const { buckets, openGaps } = await stack.api.requestOk('GET', `/api/saga-counts?period=${period}`);
      const sumCounts = (status: string) =>
        buckets.reduce((total: number, { counts }: any) => total + counts[status], 0);
      return [sumCounts('succeeded'), sumCounts('compensated'), sumCounts('compensated_with_gaps'), openGaps];
    };
    const totalsBefore = await getTotals();

    await stack.api.run({ steps: [buildCallStep('only')] });
    await stack.api.run({ steps: [buildCallStep('only')] });
    await stack.api.run({ steps: [buildCallStep('kept', { compensationUrl: undefined }), buildRejectedStep('kept')] });

    expect((await getTotals()).map((total, index) => total - totalsBefore[index])).toEqual([2, 0, 1, 1]);
  });
});

it('recovers every acknowledged saga, with its headers, after SIGKILL', async () => {
  const releaseResponse = stack.service.deferResponses('/held');
  const finishedSaga = await stack.api.run({ steps: [buildCallStep('only')] });
  const steps = chainSteps(
    buildCallStep('held', { idempotent: true }),
    buildCallStep('next', { actionHeaders: { 'x-token': 'kept-secret' } }),
  );
  const unfinishedSagaIds = await Promise.all(Array.from({ length: 20 }, () => stack.api.submit({ steps })));

  await stack.fabric.stop('SIGKILL');
  releaseResponse();
  await stack.fabric.start();

  expect(await stack.api.getSaga(finishedSaga.sagaId)).toEqual(finishedSaga);
  for (const sagaId of unfinishedSagaIds) expect((await stack.api.waitUntilInactive(sagaId)).success).toBe(true);
  expect(stack.service.listCalls('/next').map(({ headers }) => headers['x-token'])).toEqual(
    unfinishedSagaIds.map(() => 'kept-secret'),
  );
});
