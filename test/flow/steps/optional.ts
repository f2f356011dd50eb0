import { getGapReasons, getStepStatuses } from '../../support/api.ts';
import { buildCallStep, chainSteps, buildRejectedStep } from '../../support/steps.ts';
import { runSteps, stack } from './environment.ts';

describe('an optional step', () => {
  it('does not fail the saga when rejected, and a condition can read its HTTP status', async () => {
    const result = await runSteps(
      { ...buildRejectedStep(), optional: true },
      buildCallStep('fallback', { when: { 'steps.refused.status': 402 } }),
    );

    expect(result).toMatchObject({ success: true, gaps: [] });
    expect(getStepStatuses(result)).toEqual({ refused: 'failed', fallback: 'succeeded' });
  });

  it.each([429, 500])('lets a condition read the status %d of its last attempt', async (status) => {
    const result = await runSteps(
      buildCallStep('primary', { actionUrl: `/status/${status}`, optional: true }),
      buildCallStep('fallback', { when: { 'steps.primary.status': { $gte: 400 } } }),
    );

    expect(getStepStatuses(result)).toEqual({ primary: status === 429 ? 'failed' : 'unknown', fallback: 'succeeded' });
  });

  it('is a gap when its outcome is unknown, and the saga still runs to its end', async () => {
    const result = await runSteps(
      ...chainSteps(buildCallStep('email', { actionUrl: '/status/502', optional: true }), buildCallStep('last')),
    );

    expect(result.status).toBe('needs_attention');
    expect(getGapReasons(result)).toEqual({ email: 'outcome_unknown' });
    expect(getStepStatuses(result).last).toBe('succeeded');
    expect((await stack.api.repairGap(result.sagaId, 'email', { action: 'not_applied' })).status).toBe('succeeded');
  });
});
