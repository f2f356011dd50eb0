import { toUsageKey } from './entities.ts';
import { parseIdTime } from './internal-ids.ts';

// The index by table is sparse. A row of `kiwi_saga_buckets` says that a saga which uses the table was submitted in a
// bucket of `BUCKET_MS`, and a search scans that range of the primary key. A node therefore writes at most one row for
// each table, team and bucket, however many sagas it accepts.

/** Part of the stored format. */
export const BUCKET_MS = 64;
const TABLE_PREFIX = toUsageKey('table');

/** The buckets that a saga must add to the index. */
export interface SagaBuckets {
  readonly team: string;
  readonly startMs: number;
  readonly usageKeys: readonly string[];
}

export function isTableUsageKey(usageKey: string): boolean {
  return usageKey.startsWith(TABLE_PREFIX);
}

export function getBucketStartMs(id: string): number {
  return Math.floor(parseIdTime(id) / BUCKET_MS) * BUCKET_MS;
}

/** An SQL condition: the column `id` is in the bucket that starts at the column `start_ms`. */
export const IS_IN_BUCKET_SQL = `id >= ${buildIdBoundSql('start_ms')} AND id < ${buildIdBoundSql(`start_ms + ${BUCKET_MS}`)}`;

function buildIdBoundSql(timeSql: string): string {
  return `rpad(lpad(to_hex(${timeSql}), 12, '0'), 32, '0')::uuid`;
}

/** Remembers the latest bucket that this node has committed for each table and team. */
export class CommittedBuckets {
  private readonly startMsByTeam = new Map<string, Map<string, number>>();

  /** Returns the buckets of saga `id` that may not be in the index yet, if there are any. */
  findMissing(id: string, team: string, usageKeys: ReadonlySet<string>): SagaBuckets | undefined {
    let missing: { team: string; startMs: number; usageKeys: string[] } | undefined;
    for (const usageKey of usageKeys) {
      if (!isTableUsageKey(usageKey)) continue;
      const startMs = getBucketStartMs(id);
      if (this.startMsByTeam.get(team)?.get(usageKey) !== startMs)
        (missing ??= { team, startMs, usageKeys: [] }).usageKeys.push(usageKey);
    }
    return missing;
  }

  markCommitted({ team, startMs, usageKeys }: SagaBuckets): void {
    const startMsByUsageKey = this.startMsByTeam.getOrInsertComputed(team, () => new Map());
    for (const usageKey of usageKeys) startMsByUsageKey.set(usageKey, startMs);
  }
}
