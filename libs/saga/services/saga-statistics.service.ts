import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { getTeamFilter, type Principal } from '#auth';
import { databaseClock } from '#runtime';
import { type Period, SagaCountsDto, StatusCountsDto } from '../api/dto/counts.dto.ts';
import { SagaSummaryRepository } from '../store/saga-summary.repository.ts';

const MINUTE_MS = 60_000;
const BUCKETS_BY_PERIOD: Record<Period, { count: number; minutes: number }> = {
  '1h': { count: 60, minutes: 1 },
  '24h': { count: 48, minutes: 30 },
  '7d': { count: 56, minutes: 180 },
  '30d': { count: 60, minutes: 720 },
};
/** A saga's row is committed shortly after the timestamp in its id. */
const MAX_COMMIT_DELAY_MS = MINUTE_MS;

/** Counts sagas with the index that lists them, so that running a saga has no counter to update. */
@Injectable()
export class SagaStatisticsService {
  /** The counts of past buckets whose sagas have all finished. Only retention changes these counts. */
  private readonly finalCounts = new LRUCache<string, StatusCountsDto>({ max: 10_000, ttl: 10 * MINUTE_MS });

  constructor(private readonly summaries: SagaSummaryRepository) {}

  async countSagas(caller: Principal, period: Period = '24h'): Promise<SagaCountsDto> {
    const { team } = getTeamFilter(caller);
    const { count, minutes } = BUCKETS_BY_PERIOD[period];
    const bucketMs = minutes * MINUTE_MS;
    const now = databaseClock.now();
    const buckets = Array.from({ length: count }, (_, index) => {
      const from = (Math.floor(now / bucketMs) - (count - 1 - index)) * bucketMs;
      const key = `${period} ${from} ${team ?? ''}`;
      return { from, key, counts: this.finalCounts.get(key) };
    });

    const uncachedBuckets = buckets.filter(({ counts }) => !counts);
    const queriedCounts = await this.summaries.countByBucket(
      team,
      uncachedBuckets.map(({ from }) => from),
      bucketMs,
    );
    for (const [index, bucket] of uncachedBuckets.entries()) {
      const counts = (bucket.counts = queriedCounts[index]!);
      const unfinishedCount = counts.running + counts.compensating + counts.needs_attention;
      if (unfinishedCount === 0 && bucket.from + bucketMs < now - MAX_COMMIT_DELAY_MS)
        this.finalCounts.set(bucket.key, counts);
    }

    const { activeCount, needsAttentionCount, openGapCount } = await this.summaries.getCurrentCounts(team);
    return {
      bucketMs,
      buckets: buckets.map(({ from, counts }) => ({ from: new Date(from).toISOString(), counts: counts! })),
      underWay: activeCount,
      needingAttention: needsAttentionCount,
      openGaps: openGapCount,
    };
  }
}
