import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { SAGA_STATUSES, type SagaStatus } from '../core/index.ts';

import { buildIdBound } from './internal-ids.ts';
import { SAGA_ID_SQL } from './saga-ids.ts';
import { type SagaFilter, type SagaRow, searchSagas } from './saga-search.ts';

export type StatusCounts = Record<SagaStatus, number>;

export interface CurrentCounts {
  readonly activeCount: number;
  readonly needsAttentionCount: number;
  readonly openGapCount: number;
}

/** A null `$1` stands for all teams. */
const TEAM_SAGAS = 'kiwi_sagas WHERE ($1::text IS NULL OR team = $1)';

const COUNT_OPEN_GAPS = `SELECT coalesce(sum(open_gaps), 0)::int AS count FROM ${TEAM_SAGAS} AND open_gaps > 0`;

const LIST_WITH_OPEN_GAPS = `SELECT id, ${SAGA_ID_SQL} AS "sagaId", team FROM ${TEAM_SAGAS}
  AND open_gaps > 0 AND ($2::uuid IS NULL OR id <= $2) ORDER BY id DESC LIMIT $3`;

const COUNT_CURRENT = `SELECT
  (SELECT count(*)::int FROM ${TEAM_SAGAS} AND status IN ('running', 'compensating')) AS "activeCount",
  (SELECT count(*)::int FROM ${TEAM_SAGAS} AND status = 'needs_attention') AS "needsAttentionCount",
  (${COUNT_OPEN_GAPS}) AS "openGapCount"`;

const COUNT_BY_BUCKET = `SELECT (
    SELECT json_object_agg(counted_status, (
      SELECT count(*) FROM ${TEAM_SAGAS} AND status = counted_status AND id >= start_id AND id < end_id))
    FROM unnest($4::text[]) AS counted_status
  ) AS counts
  FROM unnest($2::uuid[], $3::uuid[]) WITH ORDINALITY AS bucket (start_id, end_id, ordinal) ORDER BY ordinal`;

/** Lists and counts the rows of `kiwi_sagas`. Internal ids increase with time, so they serve as sort key, cursor and time range. */
@Injectable()
export class SagaSummaryRepository {
  constructor(private readonly database: DataSource) {}

  /** Returns the sagas that match `filter`, newest first. */
  listSagas(filter: SagaFilter, limit: number): Promise<SagaRow[]> {
    return searchSagas(this.database, filter, limit);
  }

  /** Returns the sagas that have open gaps, newest first, starting at the internal id `maxId`. */
  listSagasWithOpenGaps(
    team: string | undefined,
    maxId: string | undefined,
    limit: number,
  ): Promise<Pick<SagaRow, 'id' | 'sagaId' | 'team'>[]> {
    return this.database.query(LIST_WITH_OPEN_GAPS, [team, maxId, limit]);
  }

  /** Returns the internal ids in `ids` whose sagas are inactive. */
  async filterInactive(ids: readonly string[]): Promise<string[]> {
    const sql = 'SELECT id FROM kiwi_sagas WHERE id = ANY ($1) AND ended_at IS NOT NULL';
    return (await this.database.query<{ id: string }[]>(sql, [ids])).map(({ id }) => id);
  }

  /** Counts the sagas in `ids` that have a task running or queued. */
  async countNonIdle(ids: readonly string[]): Promise<number> {
    const sql = 'SELECT count(*)::int AS count FROM kiwi_sagas WHERE id = ANY ($1) AND NOT is_dormant';
    const [{ count }] = await this.database.query<[{ count: number }]>(sql, [ids]);
    return count;
  }

  async countOpenGaps(): Promise<number> {
    const [{ count }] = await this.database.query<[{ count: number }]>(COUNT_OPEN_GAPS, [null]);
    return count;
  }

  async getCurrentCounts(team: string | undefined): Promise<CurrentCounts> {
    const [counts] = await this.database.query<[CurrentCounts]>(COUNT_CURRENT, [team]);
    return counts;
  }

  /** For each of `startTimes`, counts the sagas that were submitted in the following `bucketMs`, by their current status. */
  async countByBucket(
    team: string | undefined,
    startTimes: readonly number[],
    bucketMs: number,
  ): Promise<StatusCounts[]> {
    const rows = await this.database.query<{ counts: StatusCounts }[]>(COUNT_BY_BUCKET, [
      team,
      startTimes.map((time) => buildIdBound(time, '0')),
      startTimes.map((time) => buildIdBound(time + bucketMs, '0')),
      SAGA_STATUSES,
    ]);
    return rows.map(({ counts }) => counts);
  }
}
