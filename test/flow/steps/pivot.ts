import { listCompensatedStepIds, getGapReasons, buildSagaPath } from '../../support/api.ts';
import { buildCallStep, chainSteps } from '../../support/steps.ts';
import { listRequestBodies, cancelSaga, buildReference, runSteps, shop, stack } from './environment.ts';

describe('a pivot', () => {
  const buildPivotSteps = (pivotFields: object = {}, afterFields: object = {}) =>
    chainSteps(
      buildCallStep('before'),
      buildCallStep('pivot', { pivot: true, ...pivotFields }),
      buildCallStep('after', afterFields),
      buildCallStep('last'),
    );

  it.each([
    [200, 'succeeded', []],
    [402, 'compensated', ['before']],
  ])('that receives HTTP %d after a cancel leaves the saga %s', async (status, finalStatus, compensatedIds) => {
    const releaseResponse = stack.service.deferResponses('/pivot');
    const sagaId = await stack.api.submit({ steps: buildPivotSteps() });
    await stack.service.waitForCalls('/pivot');

    await cancelSaga(sagaId);
    releaseResponse({ status });

    const result = await stack.api.waitUntilInactive(sagaId);
    expect(result.status).toBe(finalStatus);
    expect(listCompensatedStepIds(result)).toEqual(compensatedIds);
    expect(stack.service.listCalls('/last')).toHaveLength(finalStatus === 'succeeded' ? 1 : 0);
  });

  it.each([
    ['applied', 'succeeded'],
    ['not_applied', 'compensated'],
  ])('with an unknown outcome undoes nothing, until "%s" makes the saga %s', async (action, finalStatus) => {
    const result = await runSteps(...buildPivotSteps({ actionUrl: '/status/500' }));

    expect(getGapReasons(result)).toEqual({ before: 'blocked', pivot: 'outcome_unknown' });
    expect(result.gaps[1].actions).toEqual(['applied', 'not_applied']);
    expect(listCompensatedStepIds(result)).toEqual([]);
    expect((await stack.api.repairGap(result.sagaId, 'pivot', { action })).status).toBe(finalStatus);
  });

  it('requires the output that later steps read to be declared applied, as does a later forEach item', async () => {
    const unknownOutcomeFields = { actionUrl: '/status/500' };
    const { sagaId } = await runSteps(
      buildCallStep('pivot', { ...unknownOutcomeFields, pivot: true }),
      buildCallStep('each', { ...unknownOutcomeFields, forEach: [buildReference('steps.pivot.body.id')] }),
      buildCallStep('skipped', {
        when: { 'steps.pivot.body.id': 0 },
        actionBody: buildReference('steps.pivot.body.never'),
      }),
      buildCallStep('last', { actionBody: buildReference('steps.each.items.0.body.code') }),
    );
    const declareApplied = async (stepId: string, body: object) =>
      (await stack.api.post(`${buildSagaPath(sagaId)}/gaps/${stepId}`, { action: 'applied', output: { body } })).body;

    expect(await declareApplied('pivot', {})).toMatchObject({
      status: 422,
      detail: expect.stringContaining('body.id'),
    });
    expect(getGapReasons(await declareApplied('pivot', { id: 1 }))).toEqual({ 'each[0]': 'outcome_unknown' });
    expect(await declareApplied('each[0]', {})).toMatchObject({
      status: 422,
      detail: expect.stringContaining('body.code'),
    });
    expect(await declareApplied('each[0]', { code: 7 })).toMatchObject({ status: 'succeeded', gaps: [] });
    expect(listRequestBodies('/last')).toEqual([7]);
  });

  it('makes a later failure a gap, which no cancel undoes and a retry sends under a new key', async () => {
    stack.service.on('/after', { status: 409 }, {});
    const { sagaId, status, gaps } = await runSteps(...buildPivotSteps());

    expect(status).toBe('needs_attention');
    expect(gaps).toMatchObject([{ stepId: 'after', reason: 'step_failed', actions: ['retry', 'accept'] }]);
    expect((await cancelSaga(sagaId)).body.code).toBe('PAST_PIVOT');
    expect(await stack.api.repairGap(sagaId, 'after', { action: 'retry' })).toMatchObject({ success: true, gaps: [] });
    expect(new Set(stack.service.listCalls('/after').map(({ headers }) => headers['idempotency-key'])).size).toBe(2);
  });

  it('lets an operator retry one failed write after it, and accept the failure of another', async () => {
    await shop.sql('INSERT INTO lines VALUES (1)');
    const insertStep = {
      id: 'add',
      operation: 'insert',
      table: 'lines',
      forEach: [{ id: 1 }, { id: 2, note: 'bad' }, { id: 3 }],
    };
    const result = await runSteps(
      ...chainSteps(
        buildCallStep('pivot', { pivot: true }),
        { ...insertStep, concurrency: 1, payload: buildReference('item') },
        buildCallStep('last'),
      ),
    );
    expect(getGapReasons(result)).toEqual({ 'add[0]': 'step_failed', 'add[1]': 'step_failed' });

    await shop.sql('DELETE FROM lines WHERE id = 1');
    await stack.api.repairGap(result.sagaId, 'add[0]', { action: 'retry' });
    const finalResult = await stack.api.repairGap(result.sagaId, 'add[1]', { action: 'accept' });

    expect(finalResult).toMatchObject({ status: 'succeeded', gaps: [{ stepId: 'add[1]', accepted: { by: 'admin' } }] });
    expect(await shop.sql('SELECT id FROM lines ORDER BY id')).toEqual([{ id: 1 }, { id: 3 }]);
    expect(stack.service.listCalls('/last')).toHaveLength(1);
  });

  it('has `plan` warn of a missing compensation only before it', async () => {
    const steps = buildPivotSteps().map((step) => ({ ...step, compensationUrl: undefined }));

    const { possibleGaps } = await stack.api.requestOk('POST', '/api/sagas/plan', { steps });

    const listStepIdsByReason = (reason: string) =>
      possibleGaps.flatMap((gap: any) => (gap.reason === reason ? [gap.stepId] : []));
    expect(listStepIdsByReason('no_compensation')).toEqual(['before']);
    expect(listStepIdsByReason('step_failed')).toEqual(['after', 'last']);
  });
});
