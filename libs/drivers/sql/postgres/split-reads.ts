// PostgreSQL looks up a list of keys on one core, because starting a parallel worker takes about as long as the lookup.
// Two pooled connections each read half of the keys instead, in one snapshot.
import { LRUCache } from 'lru-cache';
import { type Predicate, quoteText, type ScanPlan, type ScanRequest } from '#connector';
import { estimateQuery } from './estimate.ts';
import { buildNoWaitLock, listTableNames } from './read-locks.ts';
import type { PostgresSession } from './session.ts';

const MIN_KEY_COUNT = 16;
/** A lookup of this size takes some milliseconds. For a smaller one, two more round trips exceed the gain. */
const MIN_PROCESSED_ROWS = 50_000;
/** Each connection repeats the work that does not depend on the keys, so a sample of the keys must cost much less. */
const SAMPLE_FRACTION = 1 / 8;
const MAX_SAMPLE_COST_FRACTION = 0.3;
const MAX_CACHE_CHARACTERS = 256 * 1024;
const DECISION_TTL_MS = 5 * 60_000;
/** Different texts of this form are different values, so no row matches both halves of a list. */
const CANONICAL_INTEGER = /^(?:0|-?[1-9]\d*)$/;
const BEGIN_SQL = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';

type KeyFilter = Predicate & { kind: 'in' };
export type SessionRunner = <T>(operation: (session: PostgresSession) => Promise<T>) => Promise<T>;

/** Decides which reads to split, and remembers each decision for other keys of a similar count. */
export class ReadSplitter {
  private readonly decisions = new LRUCache<string, 'undecided' | 'split' | 'whole'>({
    ttl: DECISION_TTL_MS,
    maxSize: MAX_CACHE_CHARACTERS,
    sizeCalculation: (_, key) => key.length,
  });

  constructor(private readonly buildSelectSql: (request: ScanRequest) => string) {}

  /**
   * Returns two statements whose rows together are those of `plan`, if that is likely to be faster. The first read of
   * its kind is never split, so a statement that runs only once sends no estimate query.
   */
  async splitRead(
    request: ScanRequest,
    plan: ScanPlan,
    runSession: SessionRunner,
  ): Promise<[string, string] | undefined> {
    const filter = plan.isPaged ? undefined : plan.filters.find((item) => isSplittable(item, request));
    if (!filter) return undefined;
    const keys = [...new Set(filter.values)];
    if (keys.length < MIN_KEY_COUNT) return undefined;
    const buildSqlForKeys = (values: readonly string[]): string =>
      this.buildSelectSql({
        ...request,
        filters: plan.filters.map((item) => (item === filter ? { ...filter, values } : item)),
        paging: undefined,
      });

    const cacheKey = `${Math.round(Math.log2(keys.length))} ${buildSqlForKeys(['0'])}`;
    let decision = this.decisions.get(cacheKey);
    if (decision === 'undecided') {
      const sampleSql = buildSqlForKeys(keys.slice(0, keys.length * SAMPLE_FRACTION));
      // If the source has failed, the read itself reports the cause.
      const isFaster = await runSession((session) =>
        isSplitFaster(session, listTableNames(request), plan.statement, sampleSql),
      ).catch(() => false);
      this.decisions.set(cacheKey, (decision = isFaster ? 'split' : 'whole'));
    } else if (!decision) this.decisions.set(cacheKey, 'undecided');
    const halfCount = Math.ceil(keys.length / 2);
    return decision === 'split'
      ? [buildSqlForKeys(keys.slice(0, halfCount)), buildSqlForKeys(keys.slice(halfCount))]
      : undefined;
  }
}

function isSplittable(filter: Predicate, { pushdownQuery }: ScanRequest): filter is KeyFilter {
  if (filter.kind !== 'in' || filter.isNegated || !['int', 'long'].includes(filter.column.type)) return false;
  // In a grouped query, an output that is a field is a grouping key, so no group spans both halves.
  const isField = !pushdownQuery || pushdownQuery.outputs.get(filter.column)?.kind === 'field';
  return (
    isField && filter.values.length >= MIN_KEY_COUNT && filter.values.every((value) => CANONICAL_INTEGER.test(value))
  );
}

async function isSplitFaster(
  session: PostgresSession,
  tableNames: readonly string[],
  sql: string,
  sampleSql: string,
): Promise<boolean> {
  const { processedRowCount, isParallel } = await estimateQuery(session, sql);
  if (isParallel || processedRowCount < MIN_PROCESSED_ROWS) return false;
  // Fails if a table cannot be locked, and on a server that only implements PostgreSQL's protocol.
  await session.transact(BEGIN_SQL, () => lockAndExportSnapshot(session, tableNames));
  const sampleEstimate = await estimateQuery(session, sampleSql);
  return sampleEstimate.processedRowCount <= processedRowCount * MAX_SAMPLE_COST_FRACTION;
}

async function lockAndExportSnapshot(session: PostgresSession, tableNames: readonly string[]): Promise<string> {
  session.queue({ ...buildNoWaitLock(tableNames), precedesSnapshot: true });
  return (await session.queryValue({ text: 'SELECT pg_export_snapshot()' }))!;
}

/**
 * Runs two statements in one snapshot, and returns their total row count. `session` runs the first, and also the second
 * unless a helper session has imported the snapshot and locked `tableNames` by then. It never waits for the helper while
 * it holds locks. `runHelperSession` must not retry its operation.
 */
export async function readInOneSnapshot(
  session: PostgresSession,
  runHelperSession: SessionRunner,
  tableNames: readonly string[],
  [firstSql, secondSql]: readonly [string, string],
  copyRows: (session: PostgresSession, sql: string) => Promise<number>,
): Promise<number> {
  let secondReader: PostgresSession | undefined;
  const copySecondHalf = async (reader: PostgresSession): Promise<number> =>
    (secondReader ??= reader) === reader ? copyRows(reader, secondSql) : 0;
  let helperRowCount = Promise.resolve(0);
  try {
    const rowCount = await session.transact(BEGIN_SQL, async () => {
      const snapshotId = await lockAndExportSnapshot(session, tableNames);
      helperRowCount = runHelperSession((helper) =>
        helper.transact(BEGIN_SQL, async () => {
          helper.queue({ text: `SET TRANSACTION SNAPSHOT ${quoteText(snapshotId)}`, precedesSnapshot: true });
          await helper.query(buildNoWaitLock(tableNames));
          return copySecondHalf(helper);
        }),
      );
      // A failure of the helper matters only if it reads the second half.
      helperRowCount.catch(() => undefined);
      return (await copyRows(session, firstSql)) + (await copySecondHalf(session));
    });
    return secondReader === session ? rowCount : rowCount + (await helperRowCount);
  } finally {
    // After a failure, a helper that has not started must write no rows.
    secondReader ??= session;
  }
}
