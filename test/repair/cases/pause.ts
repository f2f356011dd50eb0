import { buildSagaPath, getGapReasons, getStepStatuses, listCompensatedStepIds } from '../../support/api.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { runCli, stack } from './environment.ts';

const steps = chainSteps(buildCallStep('reserve'), buildCallStep('charge'), buildCallStep('ship'));
const listCalledUrls = () => stack.service.calls.map(({ url }) => url);

describe('onFailure "pause"', () => {
  beforeEach(() => stack.service.on('/charge', { status: 402 }, { status: 200 }));

  it('undoes nothing, and continues from the failed step on a retry', async () => {
    await stack.api.requestOk('PUT', '/api/saga-definitions/pausing', { onFailure: 'pause', steps });
    const pausedResult = await stack.api.run({ definition: 'pausing' });
    expect(pausedResult).toMatchObject({
      status: 'needs_attention',
      gaps: [{ stepId: 'charge', reason: 'step_failed', actions: ['retry', 'accept'] }],
    });
    expect(getStepStatuses(pausedResult)).toEqual({ reserve: 'succeeded', charge: 'failed', ship: 'pending' });

    const result = await stack.api.repairGap(pausedResult.sagaId, 'charge', { action: 'retry' });

    expect(result).toMatchObject({ status: 'succeeded', gaps: [] });
    expect(listCalledUrls()).toEqual(['/reserve', '/charge', '/charge', '/ship']);
    stack.service.on('/charge', { status: 402 });
    expect((await stack.api.run({ definition: 'pausing', onFailure: 'compensate' })).status).toBe('compensated');
  });

  it('is undone without a gap by a cancel', async () => {
    const { stdout, code } = await runCli('--json saga run - --on-failure pause', JSON.stringify(steps));
    expect(code).toBe(4);
    const { sagaId } = JSON.parse(stdout);

    await stack.api.requestOk('POST', `${buildSagaPath(sagaId)}/cancel`);

    expect(await stack.api.waitUntilInactive(sagaId)).toMatchObject({ status: 'compensated', gaps: [] });
    expect(listCalledUrls()).toEqual(['/reserve', '/charge', '/reserve/undo']);
  });

  it('is undone at its deadline', async () => {
    const failingSteps = [{ id: 'check', operation: 'fail', message: 'Rejected.' }];
    const sagaId = await stack.api.submit({ onFailure: 'pause', timeoutMs: 500, steps: failingSteps });

    await waitUntil(async () =>
      expect(await stack.api.getSaga(sagaId)).toMatchObject({
        status: 'compensated',
        errorMessage: 'The saga passed its deadline of 500 ms.',
      }),
    );
  });

  it('waits for a decision about a step whose outcome is unknown', async () => {
    stack.service.on('/charge', { status: 500 });
    const pausedResult = await stack.api.run({ onFailure: 'pause', steps });
    expect(getGapReasons(pausedResult)).toEqual({ charge: 'outcome_unknown' });

    const result = await stack.api.repairGap(pausedResult.sagaId, 'charge', { action: 'applied' });

    expect(result.status).toBe('succeeded');
    expect(listCompensatedStepIds(result)).toEqual([]);
  });

  it('requires the output that a later step reads before it continues from a step declared applied', async () => {
    stack.service.on('/charge', { status: 500 });
    const shipStep = buildCallStep('ship', { actionBody: { $from: 'steps.charge.body.id' } });
    const { sagaId } = await stack.api.run({
      onFailure: 'pause',
      steps: chainSteps(buildCallStep('charge'), shipStep),
    });

    const { body } = await stack.api.post(`${buildSagaPath(sagaId)}/gaps/charge`, { action: 'applied' });

    expect(body).toMatchObject({ status: 422, detail: expect.stringContaining('A later step needs more "output".') });
    const result = await stack.api.repairGap(sagaId, 'charge', { action: 'applied', output: { body: { id: 7 } } });
    expect(result.status).toBe('succeeded');
    expect(stack.service.listCalls('/ship')).toMatchObject([{ body: '7' }]);
  });

  it('does not offer to continue without a failed pivot', async () => {
    const result = await stack.api.run({ onFailure: 'pause', steps: [buildCallStep('charge', { pivot: true })] });

    expect(result.gaps).toMatchObject([{ reason: 'step_failed', actions: ['retry'] }]);
  });

  it('adds step_failed to the possible gaps of each step that is not optional', async () => {
    const request = {
      onFailure: 'pause',
      steps: [buildCallStep('charge'), buildCallStep('notify', { optional: true })],
    };

    const { possibleGaps } = await stack.api.requestOk('POST', '/api/sagas/plan', request);

    expect(possibleGaps.filter(({ reason }: any) => reason === 'step_failed')).toMatchObject([{ stepId: 'charge' }]);
  });
});
