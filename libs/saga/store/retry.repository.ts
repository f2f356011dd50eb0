import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';

export interface Probe {
  readonly target: string;
  /** The internal id of a saga that has a task suspended on `target`. */
  readonly saga: string;
}

export interface SourceRetries {
  readonly source: string | null;
  readonly sagaCount: number;
  readonly maxAgeSeconds: number;
}

// One index look-up for each target, however many sagas are suspended on it.
const buildFirstRowQuery = (condition: string): string => `
  SELECT unreachable_target AS target, saga, probe_at FROM kiwi_retries
  WHERE unreachable_target ${condition} AND saga <> ALL ($1::uuid[])
  ORDER BY unreachable_target, probe_at LIMIT 1`;
const SELECT_DUE_PROBES = `
  WITH RECURSIVE probes AS (
    (${buildFirstRowQuery('IS NOT NULL')})
    UNION ALL SELECT next.* FROM probes, LATERAL (${buildFirstRowQuery('> probes.target')}) next
  ) SELECT target, saga FROM probes WHERE probe_at <= now()`;

// A node of an earlier release can finish a saga without deleting its rows.
const SELECT_BY_SOURCE = `
  SELECT source, count(DISTINCT saga)::int AS "sagaCount",
    extract(epoch FROM now() - min(retrying_since))::float8 AS "maxAgeSeconds"
  FROM kiwi_retries WHERE (SELECT ended_at IS NULL FROM kiwi_sagas WHERE id = saga) GROUP BY source`;

/** Reads `kiwi_retries`, the index of tasks in extended retry. The group commit maintains it. */
@Injectable()
export class RetryRepository {
  constructor(private readonly database: DataSource) {}

  /** Returns at most one probe for each unreachable target, and none of `excludedSagas`. */
  listDueProbes(excludedSagas: readonly string[]): Promise<Probe[]> {
    return this.database.query(SELECT_DUE_PROBES, [excludedSagas]);
  }

  async listSuspendedSagas(target: string): Promise<string[]> {
    const rows = await this.database.query<{ saga: string }[]>(
      'SELECT saga FROM kiwi_retries WHERE unreachable_target = $1 ORDER BY retrying_since',
      [target],
    );
    return rows.map(({ saga }) => saga);
  }

  /** Deletes a row that the saga's log contradicts, unless a commit has replaced it since `version`. */
  async deleteStaleProbe({ saga, target }: Probe, version: number): Promise<void> {
    await this.database.query(
      `DELETE FROM kiwi_retries WHERE saga = $1 AND unreachable_target = $2
         AND NOT EXISTS (SELECT FROM kiwi_saga_log WHERE saga = $1 AND version > $3)`,
      [saga, target, version],
    );
  }

  summarizeBySource(): Promise<SourceRetries[]> {
    return this.database.query(SELECT_BY_SOURCE);
  }
}
