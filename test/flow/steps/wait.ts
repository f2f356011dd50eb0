import { listCompensatedStepIds, getStepStatuses } from '../../support/api.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import {
  cancelSaga,
  buildReference,
  waitForStepStatuses,
  runSteps,
  sendSignal,
  stack,
  buildWaitStep,
} from './environment.ts';

describe('a wait', () => {
  it('outputs the body of the first signal without loss of precision, even if sent early or repeated', async () => {
    const releaseResponse = stack.service.deferResponses('/first');
    const steps = chainSteps(
      buildCallStep('first'),
      buildWaitStep('ok', { signal: 'go' }),
      buildCallStep('last', { actionBody: buildReference('steps.ok.body') }),
    );
    const sagaId = await stack.api.submit({ steps });

    expect((await sendSignal(sagaId, 'go', '{"id":9007199254740993}')).status).toBe(200);
    expect((await sendSignal(sagaId, 'go', { id: 2 })).status).toBe(200);
    releaseResponse();

    expect((await stack.api.waitUntilInactive(sagaId)).status).toBe('succeeded');
    expect((await sendSignal(sagaId, 'go', { id: 3 })).status).toBe(200);
    expect(stack.service.listCalls('/last').map(({ body }) => body)).toEqual(['{"id":9007199254740993}']);
  });

  it('fails at its timeout, compensates the saga, and rejects a late signal', async () => {
    const result = await runSteps(
      ...chainSteps(buildCallStep('first'), buildWaitStep('ok', { signal: 'go', timeoutMs: 50 })),
    );

    expect(result).toMatchObject({ status: 'compensated', errorMessage: expect.stringContaining('within 50 ms') });
    expect(listCompensatedStepIds(result)).toEqual(['first']);
    expect((await sendSignal(result.sagaId, 'go')).body.code).toBe('SIGNAL_TOO_LATE');
  });

  it('rejects a signal that is unknown or too large, and is ended by a cancel', async () => {
    const sagaId = await stack.api.submit({
      steps: chainSteps(buildCallStep('first'), buildWaitStep('ok', { signal: 'approved' })),
    });
    await waitForStepStatuses(sagaId, { ok: 'waiting' });

    expect((await sendSignal(sagaId, 'aproved')).body).toMatchObject({ status: 404, hint: 'Did you mean "approved"?' });
    expect((await sendSignal(sagaId, 'approved', { text: 'x'.repeat(1000) })).status).toBe(413);
    await cancelSaga(sagaId);

    expect(getStepStatuses(await stack.api.waitUntilInactive(sagaId))).toMatchObject({
      ok: 'cancelled',
      'first:compensation': 'succeeded',
    });
  });

  it("is ended by the saga's deadline", async () => {
    const result = await stack.api.run({ timeoutMs: 100, steps: [buildWaitStep('long', { durationMs: 3_600_000 })] });

    expect(result).toMatchObject({ status: 'compensated', errorMessage: expect.stringContaining('deadline') });
  });

  it('starts nothing before `startAt` or a timer, and counts the deadline from the start', async () => {
    const startTime = Date.now() + 2500;
    const steps = chainSteps(
      buildCallStep('first'),
      buildWaitStep('pause', { durationMs: 300 }),
      buildCallStep('last'),
    );

    const result = await stack.api.run({ startAt: new Date(startTime).toISOString(), timeoutMs: 2400, steps });

    const [firstCallTime, lastCallTime] = stack.service.calls.map(({ receivedAt }) => receivedAt);
    expect(result.status).toBe('succeeded');
    expect(firstCallTime).toBeGreaterThanOrEqual(startTime);
    expect(lastCallTime! - firstCallTime!).toBeGreaterThanOrEqual(300);
  });
});
