import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { toUsageKey } from './entities.ts';

export interface DueSaga {
  readonly id: string;
  /** Whether a node that committed to the saga has died, so that its jobs may be lost. */
  readonly isOrphaned: boolean;
  /**
   * Whether the saga was created or last visited after the oldest job of a source that it uses, so that its job is
   * probably still queued.
   */
  readonly isQueued: boolean;
  /** Whether the saga's start time, its deadline or one of its timers has passed. */
  readonly isWoken: boolean;
}

export interface QueueBacklog {
  /** The queue key. */
  readonly source: string | undefined;
  /** How long the queue's oldest task has waited. */
  readonly lagMs: number;
  /** The part of `lagMs` for which this node has observed the backlog. */
  readonly confirmedLagMs: number;
}

// A saga is due again after a quarter of its age (between 1 and 10 s), or after the confirmed lag of its queue if that
// is longer, up to a minute.
// A job that a visit enqueues joins the end of the backlog. Without `swept_at`, every later visit would add another.
// The 2 s cover the time from `swept_at` until that job is enqueued, in which a page of sagas is loaded.
const TAKE_DUE_SAGAS = `
  WITH due AS (
    SELECT id, due_at = 'epoch' AS orphaned, coalesce(wake_at <= now(), false) AS woken, (
      SELECT max(confirmed_lag) * interval '1 ms'
      FROM unnest($1::text[], $2::float8[], $3::float8[]) AS backlog (use, lag, confirmed_lag)
      WHERE uses ? use AND coalesce(swept_at + interval '2 s', created_at) > now() - lag * interval '1 ms') AS lag
    FROM kiwi_sagas WHERE due_at < now() ORDER BY due_at LIMIT $4 FOR NO KEY UPDATE SKIP LOCKED
  ), postponed AS (
    UPDATE kiwi_sagas s SET due_at = least(
      CASE WHEN wake_at > now() THEN wake_at WHEN wake_at IS NOT NULL THEN now() + interval '1 s' END,
      now() + least(interval '1 min', greatest(
        interval '1 s', least((now() - created_at) / 4, interval '10 s'), (SELECT lag FROM due WHERE id = s.id)))),
      swept_at = CASE WHEN (SELECT lag IS NULL OR orphaned OR woken FROM due WHERE id = s.id) THEN now() ELSE swept_at END
    WHERE id = ANY (ARRAY(SELECT id FROM due))
  ) SELECT id, orphaned AS "isOrphaned", woken AS "isWoken",
    lag IS NOT NULL AND NOT orphaned AND NOT woken AS "isQueued" FROM due`;

// A dead node may also have held jobs of sagas that it had not yet committed to, so all other non-idle sagas become due
// as well.
const MARK_ORPHANED = `
  WITH open AS (
    SELECT id, EXISTS (SELECT FROM kiwi_saga_log WHERE saga = id AND version > 0 AND kiwi_saga_log.node = ANY ($1)) AS touched
    FROM kiwi_sagas WHERE due_at IS NOT NULL AND NOT is_dormant FOR NO KEY UPDATE SKIP LOCKED
  ) UPDATE kiwi_sagas s SET due_at = CASE WHEN touched THEN 'epoch' ELSE least(due_at, now()) END
  FROM open WHERE s.id = open.id AND (touched OR due_at > now())`;

/** Maintains `kiwi_sagas.due_at`, which tells the sweeper when to visit each saga. */
@Injectable()
export class DueSagaRepository {
  constructor(private readonly database: DataSource) {}

  async hasDueSagas(): Promise<boolean> {
    const rows = await this.database.query<unknown[]>(
      'SELECT FROM kiwi_sagas WHERE due_at < now() ORDER BY due_at LIMIT 1',
    );
    return rows.length > 0;
  }

  /** Returns up to `limit` due sagas, and postpones their next visit. */
  takeDueSagas(backlogs: readonly QueueBacklog[], limit: number): Promise<DueSaga[]> {
    return this.database.query(TAKE_DUE_SAGAS, [
      backlogs.map(({ source }) => toUsageKey('source', source)),
      backlogs.map(({ lagMs }) => lagMs),
      backlogs.map(({ confirmedLagMs }) => confirmedLagMs),
      limit,
    ]);
  }

  async markOrphaned(deadNodeIds: readonly number[]): Promise<void> {
    await this.database.query(MARK_ORPHANED, [deadNodeIds]);
  }
}
