import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import type { SagaStatus } from '../core/index.ts';
import { buildIdBound } from './internal-ids.ts';
import { HAS_IN_FLIGHT_TASK_SQL } from './task-codec.ts';
import { getBucketStartMs, IS_IN_BUCKET_SQL, isTableUsageKey } from './saga-buckets.ts';
import { REMOVE_DEPENDENT_ROWS_CTES } from './saga-removal-sql.ts';

export interface ExpiredSaga {
  readonly id: string;
  /** The usage keys of the saga's sources and tables. */
  readonly uses: string[];
  /** Whether any attempt was ever in doubt while it could still commit. */
  readonly wasInDoubt: boolean;
}

/** A row of `kiwi_expired_receipts`: an expired saga whose receipts are still in `source`. */
export interface ExpiredReceiptRow {
  readonly source: string;
  readonly saga: string;
  /** Whether an attempt may still arrive at `source`. */
  readonly had_doubt: boolean;
}

const SAGAS_PER_BATCH = 500;
const LOGS_PER_BATCH = 1000;
const ENTRIES_PER_STATEMENT = 5000;

// A saga with an undelivered webhook still has a `due_at`.
const IS_EXPIRED = 'status = $1 AND ended_at < $2 AND open_gaps = 0 AND due_at IS NULL';

/** The select list of an `ExpiredSaga`, from a row of `kiwi_sagas`. */
export const EXPIRED_SAGA_COLUMNS = `id, uses, coalesce((
    SELECT true FROM kiwi_saga_log WHERE saga = id AND ${HAS_IN_FLIGHT_TASK_SQL} LIMIT 1
  ), false) AS "wasInDoubt"`;

// Ids increase with the submission time, which precedes the end time, so the id range needs no index on `ended_at`.
const SELECT_EXPIRED_SAGAS = `
  SELECT ${EXPIRED_SAGA_COLUMNS}
  FROM kiwi_sagas WHERE ${IS_EXPIRED} AND id > $3 AND id <= $4 ORDER BY id LIMIT ${SAGAS_PER_BATCH}`;

const DELETE_SAGAS = `
  WITH removed AS (
    DELETE FROM kiwi_sagas WHERE ${IS_EXPIRED} AND id = ANY ($3) RETURNING id
  ), ${REMOVE_DEPENDENT_ROWS_CTES} INSERT INTO kiwi_expired_receipts
  SELECT * FROM json_populate_recordset(NULL::kiwi_expired_receipts, $4) WHERE saga IN (TABLE removed)`;

const DELETE_EMPTY_BUCKETS = `
  DELETE FROM kiwi_saga_buckets WHERE ctid = ANY (ARRAY(
    SELECT entry FROM (SELECT DISTINCT * FROM unnest($1::text[], $2::bigint[])) input (usage_key, start_ms), LATERAL (
      SELECT ctid AS entry FROM kiwi_saga_buckets WHERE usage_key = input.usage_key AND start_ms = input.start_ms OFFSET 0
    ) bucket
    WHERE (SELECT true FROM kiwi_sagas WHERE ${IS_IN_BUCKET_SQL} AND uses ? usage_key LIMIT 1) IS NULL))`;

const SELECT_LOG_WRITERS = `
  SELECT virtualtransaction AS id FROM pg_locks
  WHERE relation = 'kiwi_saga_log'::regclass AND mode = 'RowExclusiveLock' AND pid <> pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`;

// Deletes the newest entries first, so that a late job reads a valid prefix of the log, or nothing.
const DELETE_LOG_ENTRIES = `
  DELETE FROM kiwi_saga_log WHERE ctid = ANY (ARRAY(
    SELECT entry FROM unnest($1::uuid[]) AS id,
      LATERAL (SELECT ctid AS entry FROM kiwi_saga_log WHERE saga = id ORDER BY version DESC OFFSET 0) log
    LIMIT ${ENTRIES_PER_STATEMENT}))`;

const DEQUEUE_EMPTY_LOGS = `
  DELETE FROM kiwi_expired_logs expired
  WHERE saga = ANY ($1) AND (SELECT true FROM kiwi_saga_log WHERE saga = expired.saga LIMIT 1) IS NULL`;

// One primary key lookup for each source, however many rows an unavailable source has accumulated.
const SELECT_RECEIPT_SOURCES = `
  WITH RECURSIVE sources AS (
    SELECT min(source) AS source FROM kiwi_expired_receipts
    UNION ALL SELECT (SELECT min(source) FROM kiwi_expired_receipts WHERE source > sources.source)
    FROM sources WHERE source IS NOT NULL
  ) SELECT source FROM sources WHERE source IS NOT NULL`;

/** Deletes expired sagas, and maintains the tables that queue their logs and receipts for deletion. */
@Injectable()
export class RetentionRepository {
  constructor(private readonly database: DataSource) {}

  /** Returns the next batch of sagas with `status` that ended before `cutoffTime`, in id order after `afterId`. */
  listExpiredSagas(status: SagaStatus, cutoffTime: number, afterId = buildIdBound(0, '0')): Promise<ExpiredSaga[]> {
    return this.database.query(SELECT_EXPIRED_SAGAS, [
      status,
      new Date(cutoffTime),
      afterId,
      buildIdBound(cutoffTime, 'f'),
    ]);
  }

  /** Deletes the sagas in `ids` that are still expired, and queues their logs and their `receipts` for deletion. */
  async deleteSagas(
    status: SagaStatus,
    cutoffTime: number,
    ids: readonly string[],
    receipts: readonly ExpiredReceiptRow[],
  ): Promise<void> {
    await this.database.query(DELETE_SAGAS, [status, new Date(cutoffTime), ids, JSON.stringify(receipts)]);
  }

  /** Deletes from the index by table the buckets of `deletedSagas` that have no saga left. */
  async deleteEmptyBuckets(deletedSagas: readonly ExpiredSaga[]): Promise<void> {
    const buckets = deletedSagas.flatMap(({ id, uses }) =>
      uses.filter(isTableUsageKey).map((usageKey) => ({ usageKey, startMs: getBucketStartMs(id) })),
    );
    if (buckets.length === 0) return;
    await this.database.query(DELETE_EMPTY_BUCKETS, [
      buckets.map(({ usageKey }) => usageKey),
      buckets.map(({ startMs }) => startMs),
    ]);
  }

  /** Returns the next batch of internal ids whose logs are queued for deletion. */
  listExpiredLogs(): Promise<string[]> {
    return this.selectIds(`SELECT saga AS id FROM kiwi_expired_logs ORDER BY saga LIMIT ${LOGS_PER_BATCH}`);
  }

  async isLogQueued(id: string): Promise<boolean> {
    return (await this.database.query<object[]>('SELECT FROM kiwi_expired_logs WHERE saga = $1', [id])).length > 0;
  }

  /** Returns the ids of the other transactions that are writing to `kiwi_saga_log`. */
  listLogWriters(): Promise<string[]> {
    return this.selectIds(SELECT_LOG_WRITERS);
  }

  /** Deletes up to `ENTRIES_PER_STATEMENT` entries of the logs in `ids`, and dequeues the logs that are then empty. */
  async deleteLogEntries(ids: readonly string[]): Promise<void> {
    await this.database.query(DELETE_LOG_ENTRIES, [ids]);
    await this.database.query(DEQUEUE_EMPTY_LOGS, [ids]);
  }

  /** Returns the names of the sources that hold receipts of expired sagas. */
  async listReceiptSources(): Promise<string[]> {
    return (await this.database.query<{ source: string }[]>(SELECT_RECEIPT_SOURCES)).map(({ source }) => source);
  }

  countReceiptsBySource(): Promise<{ source: string; count: number }[]> {
    return this.database.query('SELECT source, count(*)::float8 AS count FROM kiwi_expired_receipts GROUP BY source');
  }

  listExpiredReceipts(source: string, limit: number): Promise<ExpiredReceiptRow[]> {
    const sql = 'SELECT source, saga, had_doubt FROM kiwi_expired_receipts WHERE source = $1 ORDER BY saga LIMIT $2';
    return this.database.query(sql, [source, limit]);
  }

  /** Returns the rows of the saga `id`, in order of source. */
  async listReceiptsOfSaga(id: string): Promise<ExpiredReceiptRow[]> {
    const sql =
      'SELECT source, saga, had_doubt FROM kiwi_expired_receipts WHERE source = ANY ($1) AND saga = $2 ORDER BY 1';
    return this.database.query(sql, [await this.listReceiptSources(), id]);
  }

  async dequeueReceipts(source: string, ids: readonly string[]): Promise<void> {
    await this.database.query('DELETE FROM kiwi_expired_receipts WHERE source = $1 AND saga = ANY ($2)', [source, ids]);
  }

  private async selectIds(sql: string): Promise<string[]> {
    return (await this.database.query<{ id: string }[]>(sql)).map(({ id }) => id);
  }
}
