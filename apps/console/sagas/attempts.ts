import type { SagaEvent } from '#client';

export interface Attempt {
  readonly startMs: number;
  durationMs: number;
  /**
   * The type of the event that ended the attempt, such as `succeeded` or `retrying`. Until then, `running` or
   * `waiting`.
   */
  outcome: string;
}

const OUTCOME_BY_START_EVENT: Record<string, string> = {
  step_started: 'running',
  step_settling: 'running',
  step_waiting: 'waiting',
};

/**
 * Returns the attempts of each step and compensation, in order of first start. Times are relative to the saga's
 * submission.
 */
export function listAttempts(events: readonly SagaEvent[], nowMs: number): Map<string, Attempt[]> {
  const originMs = Date.parse(events[0]!.at);
  const attempts = new Map<string, Attempt[]>();
  const openAttempts = new Map<string, Attempt>();
  for (const { type, stepId, at: timestamp } of events) {
    if (stepId === undefined || !type.startsWith('step_') || type === 'step_polled') continue;
    const offsetMs = Date.parse(timestamp) - originMs;
    const endedAttempt = openAttempts.get(stepId);
    if (endedAttempt) {
      endedAttempt.durationMs = Math.max(0, offsetMs - endedAttempt.startMs);
      // A start event with no end event before it means that the previous attempt's node crashed.
      endedAttempt.outcome = type in OUTCOME_BY_START_EVENT ? 'retrying' : type.slice('step_'.length);
      openAttempts.delete(stepId);
    }
    // A step that sends no request, such as `compute`, has only an end event.
    if (!attempts.has(stepId) && (type === 'step_succeeded' || type === 'step_failed'))
      attempts.set(stepId, [{ startMs: offsetMs, durationMs: 0, outcome: type.slice('step_'.length) }]);
    if (!(type in OUTCOME_BY_START_EVENT)) continue;
    const attempt = {
      startMs: offsetMs,
      durationMs: Math.max(0, nowMs - offsetMs),
      outcome: OUTCOME_BY_START_EVENT[type]!,
    };
    openAttempts.set(stepId, attempt);
    if (!attempts.get(stepId)?.push(attempt)) attempts.set(stepId, [attempt]);
  }
  return attempts;
}
