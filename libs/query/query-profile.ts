import { v7 as uuidv7 } from 'uuid';
import type { ExactPredicate, ScanPlan } from '#connector';
import { databaseClock } from '#runtime';
import type { PlannedSourceDto, SourceSummaryDto, SpanDto } from './api/queries.dto.ts';
import type { Fetch } from './core/plan.ts';
import { formatPredicate } from './core/predicate-text.ts';
import type { FilterDependency } from './core/schedule.ts';

/** The number of characters reported from each end of a statement that lists many keys. */
const SQL_EXCERPT_LENGTH = 1000;

interface FetchDescription {
  readonly fetch: Fetch;
  /** The plan of the fetch's first request, if it makes one. */
  readonly plan?: ScanPlan;
  readonly dependencies: readonly FilterDependency[];
}

/** Records the phases and fetches of one query. Times are milliseconds from the query's start. */
export class QueryProfile {
  /** From `databaseClock`, because the query log orders and purges the entries of all nodes by the time in their ids. */
  readonly startedAt = new Date(databaseClock.now());
  readonly requestId = uuidv7({ msecs: this.startedAt.getTime() });
  readonly timeline: SpanDto[] = [];

  private readonly summaries: { summary: SourceSummaryDto; position: number }[] = [];
  private readonly startTime = performance.now();
  private readonly openSpans = new Set<Pick<SpanDto, 'startMs' | 'durationMs'>>();

  /** The summaries, in the order of their tables in the statement. */
  get sourceSummaries(): SourceSummaryDto[] {
    return this.summaries.toSorted((left, right) => left.position - right.position).map(({ summary }) => summary);
  }

  get rowsFetched(): number {
    return this.summaries.reduce((total, { summary }) => total + (summary.rowsFetched ?? 0), 0);
  }

  measureSpan<T>(name: SpanDto['name'], operation: () => Promise<T>): Promise<T> {
    const span = { name, startMs: this.getElapsedMs(), durationMs: 0 };
    this.timeline.push(span);
    return this.measureDuration([span], operation);
  }

  async measureFetch<T extends { rowCount: number }>(
    description: FetchDescription & { position: number },
    operation: () => Promise<T[]>,
  ): Promise<T[]> {
    const timing = { startMs: this.getElapsedMs(), durationMs: 0 };
    const summary: SourceSummaryDto = { ...toPlannedSourceDto(description), rowsFetched: null, ...timing };
    const span: SpanDto = { name: 'fetch', tableName: summary.tableName, ...timing };
    this.summaries.push({ summary, position: description.position });
    this.timeline.push(span);
    const parts = await this.measureDuration([summary, span], operation);
    summary.rowsFetched = parts.reduce((total, { rowCount }) => total + rowCount, 0);
    return parts;
  }

  /** Ends the spans that a failure left open, and returns the total duration. */
  finish(): number {
    for (const timing of this.openSpans) this.endSpan(timing);
    return this.getElapsedMs();
  }

  private async measureDuration<T>(
    timings: readonly Pick<SpanDto, 'startMs' | 'durationMs'>[],
    operation: () => Promise<T>,
  ): Promise<T> {
    for (const timing of timings) this.openSpans.add(timing);
    try {
      return await operation();
    } finally {
      for (const timing of timings) this.endSpan(timing);
    }
  }

  private endSpan(timing: Pick<SpanDto, 'startMs' | 'durationMs'>): void {
    if (this.openSpans.delete(timing)) timing.durationMs = roundToTenth(this.getElapsedMs() - timing.startMs);
  }

  getElapsedMs(): number {
    return roundToTenth(performance.now() - this.startTime);
  }
}

export function toPlannedSourceDto({ fetch, plan, dependencies }: FetchDescription): PlannedSourceDto {
  const [table, ...joinedTables] = fetch.tables;
  const { pushdownQuery } = fetch.request;
  const isFilter = ({ kind }: ExactPredicate): boolean => kind !== 'pair';
  const predicates = [
    ...(pushdownQuery?.tables.flatMap(({ on }) => on.filter(isFilter)) ?? []),
    ...(pushdownQuery?.where ?? []),
    ...(pushdownQuery?.having ?? []),
  ];
  const pushedPredicates = [...predicates, ...fetch.plan.filters].map(formatPredicate);
  const whereSql =
    plan?.isReadByEngine && pushedPredicates.length > 0 ? ` WHERE ${pushedPredicates.join(' AND ')}` : '';
  const sql = (plan?.statement ?? '') + whereSql;
  const isLong = dependencies.length > 0 && sql.length > 3 * SQL_EXCERPT_LENGTH;
  return {
    dataSourceName: table!.dataSourceName,
    tableName: table!.name,
    predicatePushdown: pushedPredicates.length + dependencies.length > 0,
    projectionPushdown: table!.supportsProjection && fetch.plan.isProjected,
    pagingPushdown: fetch.plan.isPaged,
    aggregatePushdown: pushdownQuery?.groupBy !== undefined,
    joinedTables: joinedTables.map(({ name }) => name),
    pushedPredicates,
    pushedKeys: dependencies.map(
      ({ dynamicFilter, sourceFetch }) =>
        `${dynamicFilter.column.name} from ${sourceFetch?.request.name ?? 'the statement'}`,
    ),
    executedSql: isLong ? `${sql.slice(0, SQL_EXCERPT_LENGTH)} … ${sql.slice(-SQL_EXCERPT_LENGTH)}` : sql,
  };
}

function roundToTenth(ms: number): number {
  return Math.round(ms * 10) / 10;
}
