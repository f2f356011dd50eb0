import type { QueueBacklog } from '../store/due-saga.repository.ts';

/** The most that one measurement adds to `confirmedLagMs`, however long ago the previous one was. */
const MAX_GROWTH_MS = 1000;

/**
 * Distinguishes a backlog from an old job that passes through an empty queue, such as a stalled job of a dead node.
 * The lag of a backlog grows no faster than the clock, whereas the old job makes the lag jump for a moment.
 */
export class BacklogTracker {
  private backlogs: readonly QueueBacklog[] = [];
  private measuredAt = -Infinity;

  /** `lags` has the lag in milliseconds of each queue that has waiting tasks at `measuredAt`, by queue key. */
  recordLags(lags: ReadonlyMap<string | undefined, number>, measuredAt: number): readonly QueueBacklog[] {
    const growthMs = Math.min(MAX_GROWTH_MS, measuredAt - this.measuredAt);
    const previousLags = new Map(this.backlogs.map(({ source, confirmedLagMs }) => [source, confirmedLagMs]));
    this.measuredAt = measuredAt;
    return (this.backlogs = [...lags].map(([source, lagMs]) => ({
      source,
      lagMs,
      confirmedLagMs: Math.min(lagMs, (previousLags.get(source) ?? 0) + growthMs),
    })));
  }
}
