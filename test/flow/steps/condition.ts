import { ExactNumber } from '#json';
import { getStepStatuses } from '../../support/api.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../../support/steps.ts';
import { buildReference, runSteps, stack } from './environment.ts';

describe('a condition', () => {
  it.each([
    [new ExactNumber('9007199254740993'), { $gt: 9007199254740992 }, 'succeeded'],
    [new ExactNumber('9007199254740993'), 9007199254740992, 'skipped'],
    [-2, { $lt: -1.5, $gte: -2 }, 'succeeded'],
    ['2030-01-02', { $lte: '2030-01-01' }, 'skipped'],
    ['gold', { $in: ['silver', 'gold'] }, 'succeeded'],
    ['1', 1, 'skipped'],
    [null, null, 'succeeded'],
    [null, { $gt: 0 }, 'skipped'],
    [{ a: [1], b: 2 }, { b: 2, a: [1] }, 'succeeded'],
    [{ a: [1] }, { $ne: { a: [1, 2] } }, 'succeeded'],
  ])('on the value %j with the predicate %j gives the step status %s', async (value, predicate, status) => {
    const steps = [buildCallStep('step', { when: { 'parameters.value': predicate } })];

    expect(getStepStatuses(await stack.api.run({ parameters: { value }, steps }))).toEqual({ step: status });
  });

  it('runs the dependents of a skipped step, and undoes them before its dependencies', async () => {
    stack.service.on('/last/undo', { delayMs: 100 });
    const steps = chainSteps(
      buildCallStep('first'),
      buildCallStep('conditional', { when: { 'steps.first.status': 201 } }),
      buildCallStep('last'),
      buildRejectedStep(),
    );

    const result = await runSteps(...steps);

    expect(getStepStatuses(result)).toMatchObject({ conditional: 'skipped', last: 'succeeded' });
    const [lastUndoTime, firstUndoTime] = ['/last/undo', '/first/undo'].map(
      (path) => stack.service.listCalls(path)[0]!.receivedAt,
    );
    expect(firstUndoTime! - lastUndoTime!).toBeGreaterThanOrEqual(99);
    expect(result.gaps).toEqual([]);
  });

  it('does not require the parameters of a step that is known at submission to be skipped', async () => {
    const when = { 'parameters.coupon': { $ne: null } };
    const steps = [
      buildCallStep('redeem', {
        when,
        actionUrl: '/coupons/{coupon}',
        actionBody: buildReference('parameters.campaign'),
      }),
      buildCallStep('each', { when, forEach: buildReference('parameters.coupon') }),
    ];

    const result = await stack.api.run({ parameters: { coupon: null }, steps });

    expect(getStepStatuses(result)).toEqual({ redeem: 'skipped', each: 'skipped' });
    expect((await stack.api.post('/api/sagas', { parameters: { coupon: 'A' }, steps })).status).toBe(422);
  });

  it('fails its step when a path does not resolve, unless another predicate is false', async () => {
    const when = { 'steps.first.body.missing': 1 };

    const guardedResult = await runSteps(
      buildCallStep('first'),
      buildCallStep('step', { when: { ...when, 'steps.first.status': 404 } }),
    );
    const unguardedResult = await runSteps(buildCallStep('first'), buildCallStep('step', { when }));

    expect(getStepStatuses(guardedResult).step).toBe('skipped');
    expect(unguardedResult.steps[1]).toMatchObject({
      status: 'failed',
      errorMessage: expect.stringContaining('has no value'),
    });
  });
});
