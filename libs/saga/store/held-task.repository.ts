import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import type { Phase } from '../core/index.ts';

export interface HeldTask {
  /** The saga's internal id. */
  readonly saga: string;
  readonly stepIndex: number;
  readonly phase: Phase;
  /** The log version that began the hold. */
  readonly version: number;
}

export interface HeldTaskCounts {
  readonly undoCount: number;
  readonly actionCount: number;
}

/** How long a node may take to release a hold before another node does. */
const LEASE_MS = 3000;

// One index look-up for each source, however many tasks wait for it.
const SELECT_SOURCES = `
  WITH RECURSIVE sources AS (
    SELECT min(source) AS name FROM kiwi_held_tasks
    UNION ALL SELECT (SELECT min(source) FROM kiwi_held_tasks WHERE source > name) FROM sources WHERE name IS NOT NULL
  ) SELECT name FROM sources WHERE name IS NOT NULL`;

const NEXT_TASKS =
  'FROM kiwi_held_tasks WHERE source = $1 AND leased_until < now() ORDER BY is_action, saga, step LIMIT $2';

const COUNT_TASKS = `
  SELECT (count(*) FILTER (WHERE NOT is_action))::int AS "undoCount", (count(*) FILTER (WHERE is_action))::int AS "actionCount"
  FROM (SELECT is_action ${NEXT_TASKS}) next_tasks`;

const FIND_EARLIER_TASK = `
  SELECT FROM kiwi_held_tasks WHERE source = $1 AND leased_until < now() AND (is_action, saga, step) < (true, $2, $3)
  ORDER BY is_action, saga, step LIMIT 1`;

const LEASE_TASKS = `
  WITH leased AS (
    UPDATE kiwi_held_tasks SET leased_until = now() + interval '${LEASE_MS} ms'
    WHERE ctid = ANY (ARRAY(SELECT ctid ${NEXT_TASKS} FOR UPDATE SKIP LOCKED)) RETURNING *
  ) SELECT saga, step AS "stepIndex", CASE WHEN is_action THEN 'action' ELSE 'undo' END AS phase, version
  FROM leased ORDER BY is_action, saga, step`;

/**
 * Maintains `kiwi_held_tasks`, the index of tasks on hold, whose rows the group commit inserts. A source's tasks are
 * ordered with undos first, and then by the submission of their sagas.
 */
@Injectable()
export class HeldTaskRepository {
  constructor(private readonly database: DataSource) {}

  async listSources(): Promise<string[]> {
    return (await this.database.query<{ name: string }[]>(SELECT_SOURCES)).map(({ name }) => name);
  }

  /** Counts the first `limit` tasks of `source` that are not leased. */
  async countTasks(source: string, limit: number): Promise<HeldTaskCounts> {
    const [counts] = await this.database.query<[HeldTaskCounts]>(COUNT_TASKS, [source, limit]);
    return counts;
  }

  /** Whether a hold of the action `stepIndex` of saga `id` would be the next that `source` releases. */
  async wouldBeNext(source: string, id: string, stepIndex: number): Promise<boolean> {
    return (await this.database.query<object[]>(FIND_EARLIER_TASK, [source, id, stepIndex])).length === 0;
  }

  leaseTasks(source: string, limit: number): Promise<HeldTask[]> {
    return this.database.query(LEASE_TASKS, [source, limit]);
  }

  async deleteTasks(tasks: readonly HeldTask[]): Promise<void> {
    await this.database.query(
      `DELETE FROM kiwi_held_tasks WHERE (saga, step, version) IN (
         SELECT * FROM json_to_recordset($1) AS task (saga uuid, "stepIndex" int, version int))`,
      [JSON.stringify(tasks)],
    );
  }
}
