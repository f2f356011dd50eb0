import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { isUUID } from 'class-validator';
import pLimit from 'p-limit';
import { getTeamFilter, type Principal } from '#auth';
import { FabricError, getErrorMessage } from '#errors';
import { parseJsonAsWritten, stringifyJson } from '#json';
import { databaseClock, type PeriodicTask, Logger, startPeriodicTask, getRetention, Settings } from '#runtime';
import { Metrics } from '#runtime/telemetry';
import type { QueryRequestDto } from '../api/queries.dto.ts';
import type { QueryProfile } from '../query-profile.ts';
import type { QueryDetailDto, QueryLogPageDto, QueryLogQueryDto, QuerySummaryDto } from './query-log.dto.ts';
import { QUERY_STATUSES, type QueryLogEntity } from './query-log.entity.ts';
import { QueryLogRepository } from './query-log.repository.ts';

export interface FinishedQuery extends QueryRequestDto {
  readonly keyName: string;
  readonly team: string;
  readonly profile: QueryProfile;
  readonly totalMs: number;
  readonly rowCount?: number;
  readonly error?: unknown;
}

const ROWS_PER_STATEMENT = 1000;
/** Entries are batched, because inserting one alone costs more than a lookup query. */
const FLUSH_DELAY_MS = 50;
const LISTED_SQL_LENGTH = 1000;

/**
 * Records and reads the history of queries. A response does not wait for its entry, and writes use at most one
 * connection.
 */
@Injectable()
export class QueryLogService implements OnModuleInit, OnModuleDestroy {
  private readonly pendingRows: QueryLogEntity[] = [];
  private readonly runExclusive = pLimit(1);
  private readonly countQuery;
  private readonly durationHistogram;
  private purgeTask?: PeriodicTask;

  constructor(
    private readonly repository: QueryLogRepository,
    private readonly settings: Settings,
    private readonly log: Logger,
    metrics: Metrics,
  ) {
    this.countQuery = metrics.createEnumCounter(
      'kiwi_queries_total',
      'Queries that ended on this node',
      'status',
      QUERY_STATUSES,
    );
    this.durationHistogram = metrics.createDurationHistogram(
      'kiwi_query_duration_seconds',
      'From a query to its result or failure',
    );
  }

  onModuleInit(): void {
    const { retentionMs, intervalMs } = getRetention(this.settings);
    this.purgeTask = startPeriodicTask('Purging the query log', intervalMs, this.log, (signal) =>
      this.repository.deleteOlderThan(databaseClock.now() - retentionMs, signal),
    );
  }

  async onModuleDestroy(): Promise<void> {
    await this.purgeTask?.stop();
  }

  record(query: FinishedQuery): void {
    const row = toQueryLogRow(query);
    this.countQuery(row.status);
    this.durationHistogram.observe(query.totalMs / 1000);
    if (this.pendingRows.push(row) === 1) setTimeout(() => void this.flush(), FLUSH_DELAY_MS).unref();
  }

  async list({ status, search, cursor, limit = '50' }: QueryLogQueryDto, caller: Principal): Promise<QueryLogPageDto> {
    await this.flush();
    const rows = await this.repository.listSummaries(
      { ...getTeamFilter(caller), status, search },
      cursor,
      Number(limit) + 1,
    );
    const page = rows.slice(0, Number(limit));
    return {
      queries: page.map(({ summary }) => JSON.parse(summary) as QuerySummaryDto),
      nextCursor: rows.length > page.length ? page.at(-1)!.id : null,
    };
  }

  async get(id: string, caller: Principal): Promise<QueryDetailDto> {
    await this.flush();
    const row = isUUID(id) ? await this.repository.findById(id, getTeamFilter(caller)) : null;
    if (!row) throw new FabricError('NOT_FOUND', `The query log has no request "${id}".`);
    return { ...(JSON.parse(row.summary) as object), ...(parseJsonAsWritten(row.detail) as object) } as QueryDetailDto;
  }

  flush(): Promise<void> {
    return this.runExclusive(async () => {
      while (this.pendingRows.length > 0) {
        const rows = this.pendingRows.splice(0, ROWS_PER_STATEMENT);
        await this.repository
          .insert(rows)
          .catch((error: unknown) =>
            this.log.warn(`The query log has lost ${rows.length} entries: ${getErrorMessage(error)}`),
          );
      }
    });
  }
}

function toQueryLogRow({
  sql,
  parameters = {},
  keyName,
  team,
  profile,
  totalMs,
  rowCount,
  error,
}: FinishedQuery): QueryLogEntity {
  const { requestId, startedAt, sourceSummaries, timeline } = profile;
  const { code, message } =
    error instanceof FabricError ? error : { code: 'INTERNAL', message: "The server's log has the cause." };
  const status = error === undefined ? 'succeeded' : code === 'QUERY_CANCELLED' ? 'cancelled' : 'failed';
  const summary: QuerySummaryDto = {
    requestId,
    status,
    startedAt: startedAt.toISOString(),
    keyName,
    originalSql: sql.slice(0, LISTED_SQL_LENGTH),
    totalMs,
    rowCount,
    error: error === undefined ? undefined : { code, detail: message },
  };
  const detail = { originalSql: sql, parameters, sourceSummaries, timeline };
  return { id: requestId, team, status, summary: JSON.stringify(summary), detail: stringifyJson(detail) };
}
