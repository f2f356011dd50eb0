import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { type Principal, recordAuditEntry } from '#auth';
import type { BulkAction } from '../api/dto/bulk-operations.dto.ts';
import type { MatchedGap } from '../core/index.ts';

export interface BulkOperation {
  readonly id: string;
  readonly action: BulkAction;
  readonly note: string | null;
  /** The caller that created the operation, as whom it acts. */
  readonly principal: Principal;
}

export interface LeasedBulkOperation extends BulkOperation {
  readonly isStopRequested: boolean;
}

export interface BulkOperationRecord extends BulkOperation {
  readonly filter: object;
  readonly createdAt: Date;
  readonly endedAt: Date | null;
  readonly matchedCount: number;
  readonly succeededCount: number;
  readonly failedCount: number;
  readonly failures: BulkFailure[];
}

/** A saga, or one of its gaps, that a bulk operation acts on. */
export interface BulkMatch {
  /** The saga's internal id. */
  readonly id: string;
  readonly sagaId: string;
  readonly gap?: MatchedGap | null;
}

export interface PendingMatch extends BulkMatch {
  readonly ordinal: number;
  /** Null if the saga has been deleted. */
  readonly team: string | null;
}

/** Stored in `kiwi_bulk_failures.failure`. */
export interface BulkFailure {
  /** Must stay the first key, by which erasure finds the row. */
  readonly sagaId: string;
  /** Absent if the saga had been deleted. */
  readonly team?: string;
  readonly stepId?: string;
  readonly code: string;
  readonly message: string;
}

export interface MatchOutcome {
  readonly ordinal: number;
  readonly failure?: BulkFailure;
}

const MAX_LISTED_FAILURES = 1000;

const INSERT_OPERATION = `
  WITH operation AS (
    INSERT INTO kiwi_bulk_operations (id, action, note, principal, filter, matched_count, ended_at, note_sagas)
    VALUES ($1, $2, $3, $4, $5, cardinality($6::uuid[]), CASE WHEN cardinality($6::uuid[]) = 0 THEN now() END,
      CASE WHEN $3::text IS NOT NULL THEN $6::uuid[] END)
  ) INSERT INTO kiwi_bulk_matches (operation, ordinal, saga, saga_id, gap)
  SELECT $1, ordinal, saga, saga_id, gap
  FROM unnest($6::uuid[], $7::text[], $8::json[]) WITH ORDINALITY AS input (saga, saga_id, gap, ordinal)`;

const FIND_OPERATION = `
  SELECT id, action, note, principal, filter, created_at AS "createdAt", ended_at AS "endedAt",
    matched_count AS "matchedCount", succeeded_count AS "succeededCount", failed_count AS "failedCount",
    ARRAY(SELECT failure::json FROM kiwi_bulk_failures WHERE operation = id ORDER BY ordinal LIMIT ${MAX_LISTED_FAILURES})
      AS failures
  FROM kiwi_bulk_operations WHERE id = $1`;

// The lease only avoids duplicate work: acting on a match twice has the effect of acting on it once.
const LEASE_OPERATION = `
  WITH leased AS (
    UPDATE kiwi_bulk_operations SET node = $1, due_at = now() + interval '30 s' WHERE id = (
      SELECT id FROM kiwi_bulk_operations operation
      WHERE ended_at IS NULL AND (due_at <= now() OR (SELECT is_dead FROM kiwi_nodes WHERE id = operation.node))
      ORDER BY due_at LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
    RETURNING id, action, note, principal, is_stop_requested AS "isStopRequested"
  ) TABLE leased`;

const LIST_PENDING_MATCHES = `
  SELECT ordinal, saga AS id, saga_id AS "sagaId", gap, (SELECT team FROM kiwi_sagas WHERE id = saga)
  FROM kiwi_bulk_matches
  WHERE operation = $1 ORDER BY ordinal LIMIT $2`;

// Only the statement that deletes a match counts it.
const RECORD_OUTCOMES = `
  WITH deleted AS (
    DELETE FROM kiwi_bulk_matches WHERE operation = $1 AND ordinal = ANY ($2) RETURNING ordinal
  ), failed AS (
    INSERT INTO kiwi_bulk_failures (operation, ordinal, failure)
    SELECT $1, ordinal, failure FROM unnest($2::int[], $3::text[]) AS outcome (ordinal, failure)
    WHERE failure IS NOT NULL AND ordinal IN (TABLE deleted) RETURNING ordinal
  ) UPDATE kiwi_bulk_operations SET
    succeeded_count = succeeded_count + deleted_count - failure_count,
    failed_count = failed_count + failure_count,
    ended_at = coalesce(ended_at, CASE WHEN succeeded_count + failed_count + deleted_count = matched_count THEN now() END)
  FROM (SELECT count(*) AS deleted_count FROM deleted) deletions, (SELECT count(*) AS failure_count FROM failed) failures
  WHERE id = $1`;

const REQUEST_STOP = `
  WITH updated AS (
    UPDATE kiwi_bulk_operations SET is_stop_requested = true
    WHERE id = $1 AND ended_at IS NULL AND NOT is_stop_requested RETURNING id
  ) TABLE updated`;

// Reading `deleted` locks the matches before the operation, in the same order as RECORD_OUTCOMES.
const END_OPERATION = `
  WITH deleted AS (DELETE FROM kiwi_bulk_matches WHERE operation = $1 RETURNING ordinal)
  UPDATE kiwi_bulk_operations SET ended_at = coalesce(ended_at, now())
  FROM (SELECT count(*) FROM deleted) deletions WHERE id = $1`;

/** Stores bulk operations. A match has a row in `kiwi_bulk_matches` until its outcome is recorded. */
@Injectable()
export class BulkOperationRepository {
  constructor(private readonly database: DataSource) {}

  async insertOperation(
    { id, action, note, principal }: BulkOperation,
    filter: object,
    matches: readonly BulkMatch[],
  ): Promise<void> {
    await this.database.transaction(async (manager) => {
      await manager.query(INSERT_OPERATION, [
        id,
        action,
        note,
        JSON.stringify(principal),
        JSON.stringify(filter),
        matches.map((match) => match.id),
        matches.map(({ sagaId }) => sagaId),
        matches.map(({ gap }) => gap && JSON.stringify(gap)),
      ]);
      const details = { action, matchedCount: matches.length };
      await recordAuditEntry(manager, principal, { action: 'bulk_operation_created', target: id, details });
    });
  }

  async findOperation(id: string): Promise<BulkOperationRecord | undefined> {
    return (await this.database.query<BulkOperationRecord[]>(FIND_OPERATION, [id]))[0];
  }

  /** Leases to `node` the unfinished operation that has waited longest, if there is any. */
  async leaseOperation(node: number): Promise<LeasedBulkOperation | undefined> {
    return (await this.database.query<LeasedBulkOperation[]>(LEASE_OPERATION, [node]))[0];
  }

  async releaseLease(id: string, node: number): Promise<void> {
    const sql = 'UPDATE kiwi_bulk_operations SET node = NULL, due_at = now() WHERE id = $1 AND node = $2';
    await this.database.query(sql, [id, node]);
  }

  listPendingMatches(id: string, limit: number): Promise<PendingMatch[]> {
    return this.database.query(LIST_PENDING_MATCHES, [id, limit]);
  }

  /** Counts `outcomes`, and ends the operation if they are its last. */
  async recordOutcomes(id: string, outcomes: readonly MatchOutcome[]): Promise<void> {
    await this.database.query(RECORD_OUTCOMES, [
      id,
      outcomes.map(({ ordinal }) => ordinal),
      outcomes.map(({ failure }) => failure && JSON.stringify(failure)),
    ]);
  }

  /** Has no effect if the operation has ended, or if a stop has already been requested. */
  async requestStop(id: string, caller: Principal): Promise<void> {
    await this.database.transaction(async (manager) => {
      const updatedRows = await manager.query<object[]>(REQUEST_STOP, [id]);
      if (updatedRows.length > 0)
        await recordAuditEntry(manager, caller, { action: 'bulk_operation_stopped', target: id });
    });
  }

  /** Ends the operation, and discards its pending matches. */
  async endOperation(id: string): Promise<void> {
    await this.database.query(END_OPERATION, [id]);
  }

  async deleteEndedOperations(cutoffTime: number): Promise<void> {
    await this.database.query('DELETE FROM kiwi_bulk_operations WHERE ended_at < $1', [new Date(cutoffTime)]);
  }
}
