import { parseEpochMilliseconds } from '#expression';
import type { WaitStep } from '../../model/request.ts';
import { type ReferenceResolver, UNRESOLVED } from '../../references/resolver.ts';
import { createLocalStepPlan, LOCAL_OPERATION_DEFAULTS, runWithResolver } from '../local-operation.ts';
import type { LocalOperation } from '../step-operation.ts';

/** The maximum timeout or duration of a saga or a `wait` step: 3,660 days. */
export const MAX_WAIT_MS = 3660 * 24 * 3_600_000;

/** Waits for a signal, for `durationMs`, or `until` a time. */
export const waitOperation: LocalOperation<WaitStep> = {
  ...LOCAL_OPERATION_DEFAULTS,
  actionFields: ['signal', 'durationMs', 'until', 'timeoutMs'],
  outputFields: ['body'],

  planStep(step, { resolver }) {
    const { signal, durationMs, until, timeoutMs, forEach } = step;
    if ([signal, durationMs, until].filter((field) => field !== undefined).length !== 1) {
      resolver.addIssue('INVALID_FIELD', '/signal', 'A wait step takes one of "signal", "durationMs" and "until".');
    } else if (signal === undefined && timeoutMs !== undefined) {
      resolver.addIssue('INVALID_FIELD', '/timeoutMs', '"timeoutMs" requires "signal".');
    } else if (signal !== undefined && forEach !== undefined) {
      const detail = '"forEach" cannot be combined with "signal", because a signal does not identify an item.';
      resolver.addIssue('INVALID_FIELD', '/forEach', detail);
    } else {
      resolveEndTime(step, resolver, 0);
    }
    return createLocalStepPlan();
  },

  runLocally(step, context, now) {
    const body = step.signal === undefined ? undefined : context.state.signals.get(step.signal);
    if (body !== undefined) return { status: 'succeeded', endedAt: now, output: { body } };
    return runWithResolver(context, now, (resolver) => {
      const waitEndsAt = resolveEndTime(step, resolver, now);
      const hasElapsed = waitEndsAt !== undefined && waitEndsAt <= now;
      return hasElapsed ? { status: 'succeeded', endedAt: now, output: { body: null } } : { waitEndsAt };
    });
  },

  expireWait({ signal, timeoutMs }) {
    if (signal === undefined) return { status: 'succeeded', output: { body: null } };
    const timeout = typeof timeoutMs === 'number' ? `${timeoutMs} ms` : 'its timeoutMs';
    return { status: 'failed', error: `The signal "${signal}" was not received within ${timeout}.` };
  },

  getSignalName: ({ signal }) => signal,
  canFail: ({ timeoutMs, durationMs, until }) =>
    timeoutMs !== undefined || typeof durationMs === 'object' || typeof until === 'object',
  describeTarget: ({ signal }) => signal ?? 'timer',
};

/** Returns undefined if the wait has no end, or if its field is unresolved or invalid. */
function resolveEndTime(step: WaitStep, resolver: ReferenceResolver, now: number): number | undefined {
  const field = (['until', 'durationMs', 'timeoutMs'] as const).find((name) => step[name] !== undefined);
  if (field === undefined) return undefined;
  const value = resolver.resolve(step[field]!, `/${field}`);
  if (value === UNRESOLVED) return undefined;
  if (field === 'until') {
    const time = typeof value === 'string' ? parseEpochMilliseconds(value) : undefined;
    if (time !== undefined) return time;
    resolver.addIssue('INVALID_FIELD', '/until', '"until" must be an ISO 8601 time, such as 2030-01-31T09:00:00Z.');
    return undefined;
  }
  const minMs = field === 'timeoutMs' ? 1 : 0;
  if (typeof value === 'number' && Number.isInteger(value) && value >= minMs && value <= MAX_WAIT_MS)
    return now + value;
  resolver.addIssue('INVALID_FIELD', `/${field}`, `"${field}" must be an integer from ${minMs} to ${MAX_WAIT_MS}.`);
  return undefined;
}
