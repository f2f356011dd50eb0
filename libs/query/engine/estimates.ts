import pTimeout from 'p-timeout';
import type { Estimate, ScanPlan } from '#connector';
import type { BoundQuery } from '#tsql';
import { planDistinctValues } from '../core/dynamic-filters.ts';
import { type Fetch, type PlanContext, planQuery, type QueryPlan } from '../core/plan.ts';
import {
  deriveCardinality,
  NEGLIGIBLE_KEY_COUNT,
  guessCardinality,
  exceedsKeyLimit,
  isIneffectiveGrouping,
  isSpeculationCheaper,
  computeKeyLimit,
  scheduleFetches,
  findKeySourceFetch,
  type ScheduledFetch,
  type FilterDependency,
} from '../core/schedule.ts';
import type { EstimateCache } from './estimate-cache.ts';
import type { QueryWorkspace } from './workspace.ts';

const ESTIMATE_TIMEOUT_MS = 2000;

export type ScheduledPlan = QueryPlan & { readonly scheduledFetches: readonly ScheduledFetch[] };

/** Makes the decisions of one query that depend on the sources' size estimates. */
export class Estimator {
  /** The plans whose source failed to give an estimate, or timed out. */
  private readonly unestimatedPlans = new Set<ScanPlan>();

  constructor(
    private readonly workspace: QueryWorkspace,
    readonly cache: EstimateCache,
  ) {}

  async choosePlan(bound: BoundQuery, context: PlanContext): Promise<ScheduledPlan> {
    const plan = planQuery(bound, context, { allowsSpeculation: true });
    const [speculativePlan, safePlan] = await Promise.all([
      plan.isSpeculative && this.schedulePlan(plan, true),
      this.schedulePlan(plan.isSpeculative ? planQuery(bound, context) : plan, plan.isSpeculative),
    ]);
    if (
      speculativePlan &&
      !plan.fetches.some((fetch) => this.unestimatedPlans.has(fetch.plan)) &&
      !speculativePlan.scheduledFetches.some(isIneffectiveGrouping) &&
      isSpeculationCheaper(speculativePlan.scheduledFetches, safePlan.scheduledFetches)
    )
      return speculativePlan;
    return safePlan.scheduledFetches.some(isIneffectiveGrouping)
      ? this.schedulePlan(planQuery(bound, context, { allowsPartialAggregation: false }), false)
      : safePlan;
  }

  async estimateKeyLimit({ fetch, estimate }: ScheduledFetch, { dynamicFilter }: FilterDependency): Promise<number> {
    const distinctEstimate = await this.requestEstimate(fetch, planDistinctValues(fetch, dynamicFilter.column));
    return Math.min(dynamicFilter.maxKeys, computeKeyLimit(estimate, distinctEstimate?.rowCount));
  }

  /** Returns the filter dependencies of `scheduledFetch` that are not estimated to exceed their key limit. */
  async listUsefulDependencies(scheduledFetch: ScheduledFetch): Promise<FilterDependency[]> {
    const usefulDependencies = scheduledFetch.dependencies.map(async (dependency) =>
      dependency.expectedKeyCount > NEGLIGIBLE_KEY_COUNT &&
      exceedsKeyLimit(dependency, await this.estimateKeyLimit(scheduledFetch, dependency))
        ? []
        : [dependency],
    );
    return (await Promise.all(usefulDependencies)).flat();
  }

  /** Unless `needsTotalCost`, requests an estimate from a source only if the estimate could change the schedule. */
  private async schedulePlan(plan: QueryPlan, needsTotalCost: boolean): Promise<ScheduledPlan> {
    const { fetches } = plan;
    const linkedFetches = new Set(
      fetches.flatMap((fetch) => fetch.dynamicFilters.flatMap((link) => [fetch, findKeySourceFetch(link, fetches)])),
    );
    const estimateFetchSize = async (fetch: Fetch): Promise<[Fetch, Estimate]> => {
      const needsEstimate = needsTotalCost || linkedFetches.has(fetch) || fetch.isPartial;
      const estimate =
        deriveCardinality(fetch) ?? (needsEstimate ? await this.requestEstimate(fetch, fetch.plan) : undefined);
      return [fetch, estimate ?? guessCardinality(fetch)];
    };
    return { ...plan, scheduledFetches: scheduleFetches(new Map(await Promise.all(fetches.map(estimateFetchSize)))) };
  }

  /** Returns undefined if the source fails or times out. The fetch of its rows then reports the cause. */
  private async requestEstimate(fetch: Fetch, plan: ScanPlan | undefined): Promise<Estimate | undefined> {
    if (!plan?.estimate) return undefined;
    const { workspace } = this;
    return this.cache.getEstimate(fetch, plan, () =>
      pTimeout(
        workspace.runTask(() => plan.estimate!(workspace)),
        { milliseconds: ESTIMATE_TIMEOUT_MS },
      ).catch(() => void this.unestimatedPlans.add(plan)),
    );
  }
}
