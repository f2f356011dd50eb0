import { Injectable } from '@nestjs/common';
import { Catalog, type RateLimiter, type RatePermit, type Source } from '#catalog';
import { Batcher } from '#runtime';
import {
  findSourceByOrigin,
  getOperation,
  getQueueKey,
  getStep,
  getTask,
  type PlannedSaga,
  type ReplayedSaga,
  type SourceWait,
  type TaskName,
} from '../core/index.ts';
import { HeldTaskRepository } from '../store/held-task.repository.ts';

/** With `waitingFor`, the task must be put on hold. With `ratePermit`, the caller must use or cancel it. */
export interface Admission {
  readonly waitingFor?: SourceWait;
  readonly ratePermit?: RatePermit;
}

interface PermitRequest {
  readonly source: Source;
  readonly key: string;
  readonly isUndo: boolean;
}

/** Decides whether a task may be claimed, given the pauses, rate limits and backoffs of its sources. */
@Injectable()
export class SourceAdmission {
  private readonly permitBatcher = new Batcher((requests: PermitRequest[]) => this.takePermits(requests), {
    maxItems: 1000,
  });

  constructor(
    private readonly catalog: Catalog,
    private readonly heldTasks: HeldTaskRepository,
  ) {}

  /** Whether the task may be claimed only after `admitTask`. It makes no query. */
  isRequired(saga: PlannedSaga, task: TaskName): boolean {
    // The catalog that the saga was planned against may have a pause that this node has not loaded.
    if (this.catalog.current.version < saga.catalogVersion) return true;
    if (!this.catalog.mayRestrictSources) return false;
    return (
      this.findPausedSource(saga, task) !== undefined ||
      this.listSources(saga, task).some(({ throttle }) => throttle.isActive)
    );
  }

  /** Returns the pause or the backoff that blocks the task, if any. */
  async findBlocker(saga: PlannedSaga, task: TaskName): Promise<SourceWait | undefined> {
    await this.catalog.waitForVersion(saga.catalogVersion);
    // Another node may have resumed the source, and released this task.
    if (this.findPausedSource(saga, task)) await this.catalog.refresh();
    const source =
      this.findPausedSource(saga, task) ?? this.listSources(saga, task).find(({ throttle }) => throttle.backoffMs > 0);
    return source && { kind: source.row.isPaused ? 'source' : 'rate_limit', name: source.name };
  }

  /** The check of a job that is already queued needs no rate permit, so a rate limit does not delay the job's removal. */
  async admitTask({ saga, state }: ReplayedSaga, task: TaskName): Promise<Admission> {
    const waitingFor = await this.findBlocker(saga, task);
    const limitedSources = new Set(this.listSources(saga, task).filter(({ throttle }) => throttle.limiter));
    const [source, ...otherSources] = [...limitedSources].sort(compareLimitedSources);
    if (waitingFor || !source || getTask(state, task)?.job) return { waitingFor };
    const request = { source, key: getReservationKey(saga.id, task), isUndo: task.phase === 'undo' };
    const ratePermit = await this.permitBatcher.add(request);
    const exhaustedSource = ratePermit ? await this.spendOtherPermits(ratePermit, otherSources, saga.id, task) : source;
    return exhaustedSource ? { waitingFor: { kind: 'rate_limit', name: exhaustedSource.name } } : { ratePermit };
  }

  /**
   * Spends a permit of each database in `sources`, for a `query` step of saga `id` that has `firstPermit`. Otherwise
   * gives up `firstPermit` too, and returns a source that has no permit. An HTTP source counts its requests itself.
   *
   * Sources with backlogs never have a free permit at the same time. So a task that is next at the exhausted source keeps
   * its permits reserved for one interval of that source. The order of `compareLimitedSources` prevents a deadlock, and
   * withholds no permit for much longer than its own interval.
   */
  private async spendOtherPermits(
    firstPermit: RatePermit,
    sources: readonly Source[],
    id: string,
    task: TaskName,
  ): Promise<Source | undefined> {
    const key = getReservationKey(id, task);
    const permits = [firstPermit];
    try {
      for (const source of sources) {
        const limiter = source.throttle.limiter!;
        if (limiter.isHttpSource) continue;
        const permit = (await limiter.takeReserved([key])).get(key) ?? (await limiter.takeAvailable(1, false))[0];
        if (!permit) {
          if (await this.heldTasks.wouldBeNext(source.name, id, task.stepIndex))
            await Promise.all(permits.map((takenPermit) => takenPermit.reserveFor(key, limiter.maxDelayMs)));
          return source;
        }
        permits.push(permit);
      }
      // The query is sent later, so each permit's interval starts after the longest transit time.
      for (const permit of permits.splice(0).slice(1)) void permit.use(() => Promise.withResolvers().promise);
      return undefined;
    } finally {
      for (const permit of permits) permit.cancel();
    }
  }

  /** Also considers the source of an absolute URL, which may differ from the source of its step. */
  private findPausedSource(saga: PlannedSaga, task: TaskName): Source | undefined {
    const sources = this.listSources(saga, task);
    if (task.phase === 'webhook' || sources.length === 0) return undefined;
    const step = getStep(saga, task.stepIndex);
    const origin = getOperation(step).getOrigin?.(step, task.phase);
    const callsOtherOrigin = origin !== undefined && origin !== sources[0]!.connector.service?.origin;
    const calledSource = callsOtherOrigin ? findSourceByOrigin(this.catalog.current, origin) : undefined;
    return [...sources, calledSource].find((source) => source?.row.isPaused);
  }

  private listSources(saga: PlannedSaga, task: TaskName): Source[] {
    const sourceName = task.phase === 'webhook' ? undefined : getQueueKey(saga, task);
    if (sourceName === undefined) return [];
    const snapshot = this.catalog.current;
    const sources = saga.plan[task.stepIndex]!.queriedTables?.map((name) => snapshot.findTable(name)?.source);
    return (sources ?? [snapshot.findSource(sourceName)]).filter((source) => source !== undefined);
  }

  private async takePermits(requests: readonly PermitRequest[]): Promise<(RatePermit | undefined)[]> {
    const permits = new Map<PermitRequest, RatePermit>();
    await Promise.all(
      Array.from(
        Map.groupBy(requests, ({ source }) => source),
        ([{ name, throttle }, sourceRequests]) =>
          this.takeSourcePermits(name, throttle.limiter!, sourceRequests, permits),
      ),
    );
    return requests.map((request) => permits.get(request));
  }

  /** A task that was released from its hold has a reserved permit. No other task overtakes one that is on hold. */
  private async takeSourcePermits(
    sourceName: string,
    limiter: RateLimiter,
    requests: readonly PermitRequest[],
    permits: Map<PermitRequest, RatePermit>,
  ): Promise<void> {
    const reservedPermits = await limiter.takeReserved(requests.map(({ key }) => key));
    for (const request of requests) {
      const permit = reservedPermits.get(request.key);
      if (permit && reservedPermits.delete(request.key)) permits.set(request, permit);
    }
    if (requests.every((request) => permits.has(request))) return;
    const { undoCount, actionCount } = await this.heldTasks.countTasks(sourceName, 1);
    for (const isUndo of [true, false]) {
      if (undoCount > 0 || (!isUndo && actionCount > 0)) return;
      const pendingRequests = requests.filter((request) => request.isUndo === isUndo && !permits.has(request));
      const takenPermits = await limiter.takeAvailable(pendingRequests.length, !isUndo);
      takenPermits.forEach((permit, index) => permits.set(pendingRequests[index]!, permit));
    }
  }
}

/** Orders rate-limited sources by descending `intervalMs`, and then by name. */
function compareLimitedSources(first: Source, second: Source): number {
  const getIntervalMs = ({ throttle }: Source): number => throttle.limiter!.rateLimit.intervalMs;
  return getIntervalMs(second) - getIntervalMs(first) || (first.name < second.name ? -1 : 1);
}

/** Identifies a task to `RatePermit.reserveFor`. `id` is its saga's internal id. */
export function getReservationKey(id: string, { stepIndex, phase }: TaskName): string {
  return `${id}/${stepIndex}/${phase}`;
}
