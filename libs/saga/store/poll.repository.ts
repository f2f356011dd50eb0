import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import type { TaskRef } from '../core/index.ts';
import { toUsageKey } from './entities.ts';

/** Identifies the timer of one polling step. */
export interface PollKey extends Pick<TaskRef, 'stepIndex' | 'fencingToken'> {
  /** The saga's internal id. */
  readonly saga: string;
}

/** How long a job may take to reach a worker, or a worker to reschedule its poll, before the poll is queued again. */
const LEASE_MARGIN_MS = 3000;

const MATCHES_KEY = '(saga, step, fencing_token) = ($1, $2, $3)';

// The lease includes the backlog of the saga's queues, so that a backlog does not fill with duplicate jobs.
const TAKE_DUE_POLLS = `
  UPDATE kiwi_polls SET is_queued = true, node = NULL, due_at = now() + interval '1 ms' * (${LEASE_MARGIN_MS} + (
    SELECT coalesce(max(lag), 0) FROM unnest($1::text[], $2::float8[]) AS backlog (use, lag)
    WHERE (SELECT uses ? use FROM kiwi_sagas WHERE id = saga)))
  WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM kiwi_polls WHERE due_at <= now() ORDER BY due_at LIMIT $3 FOR UPDATE SKIP LOCKED))
  RETURNING saga, step AS "stepIndex", fencing_token AS "fencingToken"`;

/**
 * Maintains `kiwi_polls`, which has one row for each polling step. The group commit inserts the row. `due_at` is the time
 * of the next poll or, while a poll is queued or running, the end of its lease.
 */
@Injectable()
export class PollRepository {
  constructor(private readonly database: DataSource) {}

  async hasDuePolls(): Promise<boolean> {
    const rows = await this.database.query<unknown[]>(
      'SELECT FROM kiwi_polls WHERE due_at <= now() ORDER BY due_at LIMIT 1',
    );
    return rows.length > 0;
  }

  /** Marks up to `limit` due polls as queued, and returns them. `lags` holds each queue's lag in milliseconds. */
  async takeDuePolls(lags: ReadonlyMap<string | undefined, number>, limit: number): Promise<PollKey[]> {
    const [rows] = await this.database.query<[PollKey[], number]>(TAKE_DUE_POLLS, [
      [...lags.keys()].map((source) => toUsageKey('source', source)),
      [...lags.values()],
      limit,
    ]);
    return rows;
  }

  /** Leases a queued poll to `node` for an attempt of up to `timeoutMs`. Returns false for a duplicate job. */
  async claimPoll(key: PollKey, node: number, timeoutMs: number): Promise<boolean> {
    const [, rowCount] = await this.database.query<[unknown[], number]>(
      `UPDATE kiwi_polls SET is_queued = false, node = $4, due_at = now() + interval '1 ms' * $5
       WHERE ${MATCHES_KEY} AND is_queued`,
      [...toParameters(key), node, timeoutMs + LEASE_MARGIN_MS],
    );
    return rowCount > 0;
  }

  async scheduleNextPoll(key: PollKey, delayMs: number): Promise<void> {
    await this.database.query(
      `UPDATE kiwi_polls SET is_queued = false, node = NULL, due_at = now() + interval '1 ms' * $4 WHERE ${MATCHES_KEY}`,
      [...toParameters(key), delayMs],
    );
  }

  async deletePoll(key: PollKey): Promise<void> {
    await this.database.query(`DELETE FROM kiwi_polls WHERE ${MATCHES_KEY}`, toParameters(key));
  }

  /** Ends the leases of the polls that `deadNodeIds` were running. */
  async expireLeases(deadNodeIds: readonly number[]): Promise<void> {
    await this.database.query('UPDATE kiwi_polls SET due_at = now() WHERE node = ANY ($1)', [deadNodeIds]);
  }
}

function toParameters({ saga, stepIndex, fencingToken }: PollKey): unknown[] {
  return [saga, stepIndex, fencingToken];
}
