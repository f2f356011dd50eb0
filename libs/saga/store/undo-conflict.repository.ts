import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { SAGA_ID_SQL } from './saga-ids.ts';
import { IS_UNFINISHED } from './unfinished-saga.repository.ts';

/**
 * Identifies an undo. The keys are column names of `kiwi_undo_conflicts`: the saga's internal id and the step's index.
 */
export interface ConflictKey {
  readonly saga: string;
  readonly step: number;
}

export interface Conflict extends ConflictKey {
  readonly database: string;
  /** A hash of the conflict's message, details and sagas. */
  readonly fingerprint: string;
  /** The internal ids of the sagas that the source names as the cause. */
  readonly conflictingSagas: readonly string[];
}

export interface TriggeredConflict extends ConflictKey {
  /** Increases with each attempt at the undo. */
  readonly revision: number;
}

/** After this many retries of an unchanged conflict, each retry adds a second to the minimum interval between them. */
const IMMEDIATE_RETRY_COUNT = 10;
/**
 * Like `IMMEDIATE_RETRY_COUNT`, for a conflict that keeps changing, as on a busy row. Each such retry adds two
 * revisions.
 */
const IMMEDIATE_REVISION_COUNT = 200;
/** A triggered conflict is taken again after this time, unless an attempt has cleared its trigger. */
const LEASE_MS = 500;

const buildUnfinishedIdsSql = (ids: string): string =>
  `ARRAY(SELECT id FROM kiwi_sagas WHERE id = ANY (${ids}) AND ${IS_UNFINISHED})`;

const buildNotBeforeSql = (retryCount: string): string =>
  `now() + interval '1 s' * greatest(
    ${retryCount} - ${IMMEDIATE_RETRY_COUNT}, (stored.revision - ${IMMEDIATE_REVISION_COUNT}) / 2, 0)`;

const SAVE_CONFLICT = `
  INSERT INTO kiwi_undo_conflicts AS stored (saga, step, database, fingerprint, blocking_sagas, is_triggered, seen_at)
  VALUES ($1, $2, $3, $4, ${buildUnfinishedIdsSql('$5::uuid[]')}, $6, now())
  ON CONFLICT (saga, step) DO UPDATE SET fingerprint = $4, blocking_sagas = excluded.blocking_sagas, is_triggered = $6,
    seen_at = now(), revision = stored.revision + 1, retry_count = 0, not_before = ${buildNotBeforeSql('0')}`;

const CLEAR_TRIGGER = `
  WITH cleared AS (
    UPDATE kiwi_undo_conflicts stored
    SET is_triggered = false, blocking_sagas = ${buildUnfinishedIdsSql('blocking_sagas')},
      retry_count = retry_count + is_triggered::int, revision = revision + 1,
      not_before = ${buildNotBeforeSql('retry_count')}
    WHERE saga = $1 AND step = $2 RETURNING fingerprint
  ) TABLE cleared`;

const TAKE_TRIGGERED = `
  WITH taken AS (
    UPDATE kiwi_undo_conflicts SET is_triggered = true, not_before = now() + interval '${LEASE_MS} ms'
    WHERE (saga, step) IN (
      SELECT saga, step FROM kiwi_undo_conflicts
      WHERE (is_triggered OR blocking_sagas <> '{}') AND not_before <= now()
        AND (is_triggered OR NOT blocking_sagas <@ ${buildUnfinishedIdsSql('blocking_sagas')})
      ORDER BY not_before LIMIT $1 FOR UPDATE SKIP LOCKED)
    RETURNING saga, step, revision
  ) TABLE taken`;

/**
 * Builds the part of the commit statement that triggers conflicts. Each row of `releases` has a saga's `id` and
 * `created_at`, and a `step` of it that was undone or accepted on a `database`.
 *
 * A saga that is newer than a conflict cannot have caused it; the second of tolerance is for clock skew. A step's own
 * conflict is triggered so that it gets deleted. A locked row is skipped, because its holder either triggers it or makes
 * an attempt afterwards.
 */
export function buildTriggerSql(releases: string): string {
  return `UPDATE kiwi_undo_conflicts SET is_triggered = true WHERE (saga, step) IN (
    SELECT conflict.saga, conflict.step FROM ${releases} released, LATERAL (
      SELECT saga, step FROM kiwi_undo_conflicts
      WHERE NOT is_triggered AND database = released.database AND seen_at >= released.created_at - interval '1 s'
        AND (saga <> released.id OR step = released.step)
      FOR UPDATE SKIP LOCKED) conflict)`;
}

/** Stores the undos that ended in a conflict, and whether a later event has triggered their retry. */
@Injectable()
export class UndoConflictRepository {
  constructor(private readonly database: DataSource) {}

  async save(conflict: Conflict, { isTriggered }: { isTriggered: boolean }): Promise<void> {
    const { saga, step, database, fingerprint, conflictingSagas } = conflict;
    await this.database.query(SAVE_CONFLICT, [saga, step, database, fingerprint, conflictingSagas, isTriggered]);
  }

  /** Must precede an attempt at the undo. Returns the fingerprint of its stored conflict, if it has one. */
  async clearTrigger({ saga, step }: ConflictKey): Promise<string | undefined> {
    const [row] = await this.database.query<{ fingerprint: string }[]>(CLEAR_TRIGGER, [saga, step]);
    return row?.fingerprint;
  }

  /** Leases the conflicts that a commit has triggered, or one of whose `blocking_sagas` has finished. */
  takeTriggered(limit: number): Promise<TriggeredConflict[]> {
    return this.database.query(TAKE_TRIGGERED, [limit]);
  }

  /** Does nothing if an attempt has begun since the conflict was taken. */
  async delete({ saga, step, revision }: TriggeredConflict): Promise<void> {
    const sql = 'DELETE FROM kiwi_undo_conflicts WHERE saga = $1 AND step = $2 AND revision = $3';
    await this.database.query(sql, [saga, step, revision]);
  }

  /** Returns the `sagaId` of each of the internal `ids` that belongs to `team`. */
  async listPublicIds(ids: readonly string[], team: string): Promise<string[]> {
    const sql = `SELECT ${SAGA_ID_SQL} AS saga_id FROM kiwi_sagas WHERE id = ANY ($1::uuid[]) AND team = $2 ORDER BY id`;
    return (await this.database.query<{ saga_id: string }[]>(sql, [ids, team])).map((row) => row.saga_id);
  }
}
