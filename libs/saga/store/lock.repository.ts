import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { getStoredLockRange, parseStoredLockName } from './lock-names.ts';
import { SAGA_ID_SQL } from './saga-ids.ts';

export interface LockSummary {
  readonly storedName: string;
  /** Null while the first saga in the queue waits for another of its locks. */
  readonly sagaId: string | null;
  readonly waiterCount: number;
}

/** The node whose commit granted the locks normally starts the saga well within this time. */
const GRANT_TIMEOUT_MS = 500;

const buildHeadQuery = (nameLowerBound: string): string =>
  `SELECT name, saga, granted_at FROM kiwi_lock_requests
  WHERE name > ${nameLowerBound} AND ($3::text IS NULL OR name < $3) ORDER BY name, ticket LIMIT 1`;
const SELECT_LOCKS = `
  WITH RECURSIVE heads AS (
    (${buildHeadQuery('greatest($1 COLLATE "C", $4)')}) UNION ALL SELECT next.* FROM heads, LATERAL (${buildHeadQuery('heads.name')}) next
  ) SELECT name AS "storedName",
    (SELECT ${SAGA_ID_SQL} FROM kiwi_sagas WHERE id = saga AND granted_at IS NOT NULL) AS "sagaId",
    (SELECT count(*)::int FROM kiwi_lock_requests WHERE name = heads.name) - (granted_at IS NOT NULL)::int AS "waiterCount"
  FROM heads LIMIT $2`;

const SELECT_BLOCKING_LOCK = `
  SELECT name FROM kiwi_lock_requests own WHERE saga = $1
    AND ticket > (SELECT ticket FROM kiwi_lock_requests WHERE name = own.name ORDER BY ticket LIMIT 1)
  ORDER BY name LIMIT 1`;

/** Reads `kiwi_lock_requests`, the queues of the sagas' `locks`. The group commit maintains it. */
@Injectable()
export class LockRepository {
  constructor(private readonly database: DataSource) {}

  /** Returns the first `limit` locks of `team`, or of all teams, whose stored names follow `previousName`. */
  listLocks(team: string | undefined, previousName: string, limit: number): Promise<LockSummary[]> {
    const { start, end } = getStoredLockRange(team);
    return this.database.query(SELECT_LOCKS, [previousName, limit, end, start]);
  }

  /** Returns a lock for which an earlier saga precedes saga `id`, if there is one. */
  async findBlockingLock(id: string): Promise<string | undefined> {
    const [row] = await this.database.query<{ name: string }[]>(SELECT_BLOCKING_LOCK, [id]);
    return row && parseStoredLockName(row.name).name;
  }

  /** Returns the sagas that have not acquired the locks that they were granted `GRANT_TIMEOUT_MS` ago or earlier. */
  async listOverdueGrants(limit: number): Promise<string[]> {
    const rows = await this.database.query<{ saga: string }[]>(
      `SELECT saga FROM kiwi_lock_requests WHERE granted_at < now() - interval '${GRANT_TIMEOUT_MS} ms' AND NOT is_acquired
       ORDER BY granted_at LIMIT $1`,
      [limit],
    );
    return [...new Set(rows.map(({ saga }) => saga))];
  }
}
