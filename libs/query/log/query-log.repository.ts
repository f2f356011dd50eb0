import { Injectable } from '@nestjs/common';
import { DataSource, type FindOperator, LessThan, Raw } from 'typeorm';
import { v7 as uuidv7 } from 'uuid';
import { QueryLogEntity, type QueryStatus } from './query-log.entity.ts';

const DELETE_BATCH_SIZE = 1000;

/**
 * Matches a summary whose `originalSql` contains `text`. The JSON is searched as text, because PostgreSQL cannot parse a
 * string that has a NUL character or an unpaired surrogate.
 */
function createSqlSearch(text: string): FindOperator<string> {
  return Raw((summary) => `strpos(lower(substring(${summary} from :sqlPattern)), lower(:escapedText)) > 0`, {
    sqlPattern: '"originalSql":"(.*)","totalMs":',
    escapedText: JSON.stringify(text).slice(1, -1),
  }) as FindOperator<string>;
}

/** Reads and writes the table `kiwi_query_log`. */
@Injectable()
export class QueryLogRepository {
  constructor(private readonly database: DataSource) {}

  async insert(rows: QueryLogEntity[]): Promise<void> {
    await this.database.manager.insert(QueryLogEntity, rows);
  }

  findById(id: string, teamFilter: { team?: string }): Promise<QueryLogEntity | null> {
    return this.database.manager.findOneBy(QueryLogEntity, { id, ...teamFilter });
  }

  /** Returns up to `limit` entries with ids below `beforeId`, newest first. */
  listSummaries(
    { team, status, search }: { team?: string; status?: QueryStatus; search?: string },
    beforeId: string | undefined,
    limit: number,
  ): Promise<Pick<QueryLogEntity, 'id' | 'summary'>[]> {
    return this.database.manager.find(QueryLogEntity, {
      select: { id: true, summary: true },
      where: {
        ...(team !== undefined && { team }),
        ...(status && { status }),
        ...(search && { summary: createSqlSearch(search) }),
        ...(beforeId && { id: LessThan(beforeId) }),
      },
      order: { id: 'DESC' },
      take: limit,
    });
  }

  /** Deletes the entries of queries that started before `cutoffTimeMs`, in batches, until `signal` aborts. */
  async deleteOlderThan(cutoffTimeMs: number, signal: AbortSignal): Promise<void> {
    const cutoffId = uuidv7({ msecs: Math.max(0, cutoffTimeMs) });
    let deletedCount = DELETE_BATCH_SIZE;
    while (deletedCount === DELETE_BATCH_SIZE && !signal.aborted) {
      [, deletedCount] = await this.database.query<[unknown, number]>(
        'DELETE FROM kiwi_query_log WHERE id = ANY (ARRAY(SELECT id FROM kiwi_query_log WHERE id < $1 ORDER BY id LIMIT $2))',
        [cutoffId, DELETE_BATCH_SIZE],
      );
    }
  }
}
