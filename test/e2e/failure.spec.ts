import { listCompensatedStepIds, getGapReasons, buildSagaPath, getStepStatuses } from '../support/api.ts';
import { waitUntil } from '../support/wait-until.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../support/steps.ts';

const stack = useStack();
const runSteps = (...steps: object[]) => stack.api.run({ steps });
const cancelSaga = (sagaId: string) => stack.api.post(`${buildSagaPath(sagaId)}/cancel`);
const waitUntilStatus = (sagaId: string, status: string) =>
  waitUntil(async () => expect((await stack.api.getSaga(sagaId)).status).toBe(status));

describe('after a failure', () => {
  it('undoes each step after its dependents, and starts no further step', async () => {
    const diamond = [
      buildCallStep('top'),
      buildCallStep('left', { dependsOn: ['top'] }),
      buildCallStep('right', { dependsOn: ['top'] }),
      buildCallStep('join', { dependsOn: ['left', 'right'] }),
    ];

    const result = await runSteps(
      buildCallStep('never', { dependsOn: ['refused'] }),
      buildRejectedStep('join'),
      ...diamond,
    );

    expect(result).toMatchObject({
      success: false,
      status: 'compensated',
      errorMessage: 'Step "refused" failed: POST /status/402 returned status 402.',
      gaps: [],
    });
    expect(result.steps.slice(0, 2)).toMatchObject([
      { id: 'never', status: 'cancelled', attempts: 0 },
      { id: 'refused', status: 'failed' },
    ]);
    expect(listCompensatedStepIds(result).join()).toMatch(/^join,(left,right|right,left),top$/);
    expect(
      stack.service.calls
        .slice(5)
        .map(({ url }) => url)
        .join(),
    ).toMatch(/^\/join\/undo,.*,\/top\/undo$/);
  });

  it('waits for a running sibling, and undoes its late success', async () => {
    const releaseResponse = stack.service.deferResponses('/slow');
    stack.service.on('/gate', () => stack.service.waitForCalls('/slow').then(() => ({})));
    const sagaId = await stack.api.submit({
      steps: [buildCallStep('slow'), buildCallStep('gate'), buildRejectedStep('gate')],
    });
    await waitUntilStatus(sagaId, 'compensating');
    expect(listCompensatedStepIds(await stack.api.getSaga(sagaId))).toEqual([]);

    releaseResponse();

    expect(listCompensatedStepIds(await stack.api.waitUntilInactive(sagaId)).sort()).toEqual(['gate', 'slow']);
  });

  it('does not wait for a sibling that is between retries', async () => {
    stack.service.on('/throttled', { status: 503, headers: { 'retry-after': '3600' } });
    stack.service.on('/gate', () => stack.service.waitForCalls('/throttled').then(() => ({ delayMs: 100 })));

    const result = await runSteps(buildCallStep('throttled'), buildCallStep('gate'), buildRejectedStep('gate'));

    expect(result).toMatchObject({ status: 'compensated', steps: { 0: { status: 'failed', attempts: 1 } } });
  });

  it('gives a compensation its full retry budget after the action exhausted its own', async () => {
    stack.service.on('/charge', { status: 429 }, { status: 429 }, {});
    stack.service.on('/charge/undo', { status: 500 }, { status: 400 }, { status: 429 }, { status: 502 }, {});

    const result = await runSteps(
      buildCallStep('charge', { compensationRetry: { backoffMs: 5 } }),
      buildRejectedStep('charge'),
    );

    expect(result.status).toBe('compensated');
    expect(result.steps.map(({ attempts }: any) => attempts)).toEqual([3, 1, 5]);
  });
});

describe('cancellation and the deadline', () => {
  it('cancellation starts no further step, and undoes the completed steps', async () => {
    const releaseResponse = stack.service.deferResponses('/second');
    const sagaId = await stack.api.submit({
      steps: chainSteps(buildCallStep('first'), buildCallStep('second'), buildCallStep('third')),
    });
    await stack.service.waitForCalls('/second');

    expect(await cancelSaga(sagaId)).toMatchObject({ status: 200, body: { status: 'compensating' } });
    releaseResponse();

    const result = await stack.api.waitUntilInactive(sagaId);
    expect(result).toMatchObject({ status: 'compensated', errorMessage: 'The saga was cancelled by "admin".' });
    expect(getStepStatuses(result).third).toBe('cancelled');
    expect(listCompensatedStepIds(result)).toEqual(['second', 'first']);
  });

  it('neither interrupts a running compensation', async () => {
    const releaseResponse = stack.service.deferResponses('/second/undo');
    const sagaId = await stack.api.submit({
      timeoutMs: 1500,
      steps: chainSteps(buildCallStep('first'), buildCallStep('second'), buildRejectedStep()),
    });
    await stack.service.waitForCalls('/second/undo');

    expect((await cancelSaga(sagaId)).status).toBe(200);
    await waitUntil(async () => expect((await stack.api.getSaga(sagaId)).durationMs).toBeGreaterThan(1800));
    releaseResponse();

    expect(listCompensatedStepIds(await stack.api.waitUntilInactive(sagaId))).toEqual(['second', 'first']);
  });

  it('a saga that has succeeded cannot be cancelled', async () => {
    const { sagaId } = await runSteps(buildCallStep('only'));

    expect(await cancelSaga(sagaId)).toMatchObject({ status: 409, body: { code: 'SAGA_FINISHED' } });
    expect((await cancelSaga('no such saga')).status).toBe(404);
  });

  it('the deadline aborts a saga that has no running step', async () => {
    stack.service.on('/second', { status: 503, headers: { 'retry-after': '3600' } });

    const result = await stack.api.run({
      timeoutMs: 1000,
      steps: chainSteps(buildCallStep('first'), buildCallStep('second')),
    });

    expect(result).toMatchObject({ status: 'compensated', errorMessage: 'The saga passed its deadline of 1000 ms.' });
    expect(listCompensatedStepIds(result)).toEqual(['first']);
  });
});

describe('gaps', () => {
  it('a step with no compensation is a gap, and the steps before it are still undone', async () => {
    const result = await runSteps(
      ...chainSteps(
        buildCallStep('order'),
        buildCallStep('email', { compensationUrl: undefined }),
        buildRejectedStep(),
      ),
    );

    expect(result.status).toBe('compensated_with_gaps');
    expect(result.gaps).toMatchObject([{ stepId: 'email', reason: 'no_compensation', actions: ['accept'] }]);
    expect(listCompensatedStepIds(result)).toEqual(['order']);
  });

  it('a failing refund blocks the undo of the order but not of another branch, until a retry succeeds', async () => {
    stack.service.on('/charge/undo', { status: 401 });
    const charge = buildCallStep('charge', {
      dependsOn: ['order'],
      compensationRetry: { attempts: 3, backoffMs: 100 },
    });
    const resultWithGaps = await runSteps(
      buildCallStep('order'),
      charge,
      buildCallStep('branch'),
      buildRejectedStep('charge', 'branch'),
    );

    const [firstCallTime, secondCallTime, thirdCallTime] = stack.service
      .listCalls('/charge/undo')
      .map(({ receivedAt }) => receivedAt);
    expect(secondCallTime! - firstCallTime!).toBeGreaterThanOrEqual(95);
    expect(thirdCallTime! - secondCallTime!).toBeGreaterThanOrEqual(195);
    expect(resultWithGaps.status).toBe('needs_attention');
    expect(resultWithGaps.gaps).toMatchObject([
      { stepId: 'order', reason: 'blocked', actions: [] },
      {
        stepId: 'charge',
        reason: 'compensation_failed',
        actions: ['retry', 'accept'],
        details: { request: { url: '/charge/undo' } },
      },
    ]);
    expect(listCompensatedStepIds(resultWithGaps).sort()).toEqual(['branch', 'charge']);

    stack.service.on('/charge/undo', {});
    const result = await stack.api.repairGap(resultWithGaps.sagaId, 'charge', { action: 'retry', note: 'New token.' });

    expect(result).toMatchObject({ status: 'compensated', gaps: [] });
    expect(listCompensatedStepIds(result).at(-1)).toBe('order');
    expect((await stack.api.requestOk('GET', `${buildSagaPath(resultWithGaps.sagaId)}/events`)).events).toContainEqual(
      expect.objectContaining({
        type: 'gap_repaired',
        stepId: 'charge',
        action: 'retry',
        by: 'admin',
        note: 'New token.',
      }),
    );
  });

  describe('of a charge whose refund needs its id', () => {
    const charge = buildCallStep('charge', {
      actionUrl: '/status/504',
      compensationUrl: '/refunds/{id}',
      parameters: { id: { $from: 'steps.charge.body.id' } },
    });
    let sagaId: string;
    beforeEach(async () => {
      ({ sagaId } = await runSteps(...chainSteps(buildCallStep('order'), charge)));
    });

    it('"applied" requires the output that the refund references', async () => {
      const incompleteOutputResponse = await stack.api.post(`${buildSagaPath(sagaId)}/gaps/charge`, {
        action: 'applied',
        output: { body: {} },
      });
      expect(incompleteOutputResponse).toMatchObject({ status: 422, body: { errors: [{ pointer: '/output' }] } });

      const result = await stack.api.repairGap(sagaId, 'charge', {
        action: 'applied',
        output: { body: { id: 'ch_7' } },
      });

      expect(result.status).toBe('compensated');
      expect(stack.service.calls.slice(2).map(({ url }) => url)).toEqual(['/refunds/ch_7', '/order/undo']);
    });

    it('"not_applied" marks the step as failed, and leaves no gap', async () => {
      const result = await stack.api.repairGap(sagaId, 'charge', { action: 'not_applied' });

      expect(result.status).toBe('compensated');
      expect(getStepStatuses(result)).toEqual({
        order: 'succeeded',
        charge: 'failed',
        'order:compensation': 'succeeded',
      });
    });

    it('"accept" resumes compensation, and the gap stays in the result but is no longer listed as open', async () => {
      const result = await stack.api.repairGap(sagaId, 'charge', { action: 'accept', note: 'Written off.' });

      expect(result.status).toBe('compensated_with_gaps');
      expect(result.gaps).toMatchObject([
        { stepId: 'charge', actions: [], accepted: { by: 'admin', note: 'Written off.' } },
      ]);
      expect((await stack.api.requestOk('GET', '/api/gaps')).gaps).not.toContainEqual(
        expect.objectContaining({ sagaId }),
      );
    });

    it.each([
      ['charge', 'force', 409],
      ['order', 'accept', 409],
      ['nothing', 'accept', 404],
      ['charge', 'ignore', 422],
    ])('rejects, for step %s, the action %s', async (stepId, action, status) => {
      expect((await stack.api.post(`${buildSagaPath(sagaId)}/gaps/${stepId}`, { action })).status).toBe(status);
      expect(getGapReasons(await stack.api.getSaga(sagaId))).toEqual({ order: 'blocked', charge: 'outcome_unknown' });
    });
  });

  it('"applied" resends a compensation that may have preceded its action, with a new idempotency key', async () => {
    const { sagaId } = await runSteps(buildCallStep('charge', { actionUrl: '/status/504' }));

    expect((await stack.api.repairGap(sagaId, 'charge', { action: 'applied' })).status).toBe('compensated');
    expect(new Set(stack.service.listCalls('/charge/undo').map(({ headers }) => headers['idempotency-key'])).size).toBe(
      2,
    );
  });

  it('are paginated without duplicates', async () => {
    const emails = ['a', 'b', 'c'].map((id) => buildCallStep(id, { compensationUrl: undefined }));
    await Promise.all([1, 2].map(() => runSteps(...emails, buildRejectedStep('a', 'b', 'c'))));
    const { gaps } = await stack.api.requestOk('GET', '/api/gaps?limit=1000');

    const pagedGaps = [];
    for (let cursor = ''; cursor !== null;) {
      const page = await stack.api.requestOk('GET', `/api/gaps?limit=2${cursor && `&cursor=${cursor}`}`);
      pagedGaps.push(...page.gaps);
      cursor = page.nextCursor;
    }

    expect(gaps.length).toBeGreaterThanOrEqual(6);
    expect(pagedGaps).toEqual(gaps);
  });
});
