import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { type Principal, recordAuditEntry } from '#auth';
import type { SagaStatus } from '../core/index.ts';
import { type ErasedSaga, eraseFromBulkOperations } from './bulk-operation-erasure.ts';
import { ID_VERSION_INDEX } from './internal-ids.ts';
import { EXPIRED_SAGA_COLUMNS, type ExpiredReceiptRow, type ExpiredSaga } from './retention.repository.ts';
import { SAGA_ID_SQL } from './saga-ids.ts';
import { IS_UNFINISHED } from './unfinished-saga.repository.ts';
import { REMOVE_DEPENDENT_ROWS_CTES } from './saga-removal-sql.ts';

export interface ErasureCandidate extends ExpiredSaga {
  readonly status: SagaStatus;
  readonly openGapCount: number;
}

const SAGAS_PER_BATCH = 500;
const IS_ERASABLE = `NOT (${IS_UNFINISHED}) AND open_gaps = 0`;

// Changing the id has the effect that retention gets by deleting the row: no node can append to the saga's log or
// update its summary. The row keeps the `sagaId` taken until retention deletes it.
const ERASE_SAGAS = `
  WITH erased AS (
    UPDATE kiwi_sagas saga SET id = overlay(id::text PLACING '8' FROM ${ID_VERSION_INDEX + 1})::uuid,
      name = NULL, error_message = NULL, uses = '[]', due_at = NULL, wake_at = NULL, is_dormant = true
    FROM unnest($1::uuid[]) AS original_id WHERE id = original_id AND id = ANY ($1) AND ${IS_ERASABLE}
    RETURNING original_id, saga_id, team
  ), removed AS (
    SELECT original_id FROM erased
  ), ${REMOVE_DEPENDENT_ROWS_CTES}, queued_receipts AS (
    INSERT INTO kiwi_expired_receipts
    SELECT * FROM json_populate_recordset(NULL::kiwi_expired_receipts, $2) WHERE saga IN (TABLE removed)
  ) SELECT original_id AS id, ${SAGA_ID_SQL} AS "sagaId", team, (SELECT name FROM kiwi_sagas WHERE id = original_id),
    ARRAY(SELECT label FROM kiwi_saga_labels WHERE saga = original_id) AS labels
  FROM erased`;

// Postpones each due row, so that nodes get different batches and a crash loses no erasure. A saga that is unfinished,
// or has an open gap or an undelivered webhook, is checked again after a tenth of its age: between 1 s and 1 h.
const LEASE_DUE_ERASURES = `
  WITH due AS (
    SELECT saga FROM kiwi_scheduled_erasures WHERE due_at <= now()
    ORDER BY due_at LIMIT ${SAGAS_PER_BATCH} FOR UPDATE SKIP LOCKED
  ), postponed AS (
    UPDATE kiwi_scheduled_erasures erasure SET due_at = coalesce((
      SELECT CASE WHEN coalesce(ended_at, now()) + retention > now() + interval '1 s' THEN coalesce(ended_at, now()) + retention
        ELSE now() + greatest(interval '1 s', least((now() - created_at) / 10, interval '1 h')) END
      FROM kiwi_sagas WHERE id = erasure.saga), 'infinity')
    WHERE saga = ANY (ARRAY(TABLE due)) RETURNING saga AS saga_row_id, retention
  ) SELECT ${EXPIRED_SAGA_COLUMNS}, ${IS_ERASABLE} AND due_at IS NULL AND ended_at + retention <= now() AS "isDue"
  FROM postponed, LATERAL (SELECT * FROM kiwi_sagas WHERE id = saga_row_id OFFSET 0) saga`;

/** Erases the rows of sagas, and reads `kiwi_scheduled_erasures`, which the group commit fills. */
@Injectable()
export class ErasureRepository {
  constructor(private readonly database: DataSource) {}

  async findCandidate(id: string): Promise<ErasureCandidate | undefined> {
    const sql = `SELECT ${EXPIRED_SAGA_COLUMNS}, status, open_gaps AS "openGapCount" FROM kiwi_sagas WHERE id = $1`;
    return (await this.database.query<ErasureCandidate[]>(sql, [id]))[0];
  }

  /** Returns the next batch of sagas whose `retentionDays` may have passed. `isDue` marks those that can be erased. */
  leaseScheduledErasures(): Promise<(ExpiredSaga & { readonly isDue: boolean })[]> {
    return this.database.query(LEASE_DUE_ERASURES);
  }

  /**
   * Erases the sagas in `ids` that are finished and have no open gap, and queues their logs and their `receipts` for
   * deletion. Returns their count.
   */
  eraseSagas(
    ids: readonly string[],
    receipts: readonly ExpiredReceiptRow[],
    caller: Pick<Principal, 'name'>,
  ): Promise<number> {
    return this.database.transaction(async (manager) => {
      const rows = await manager.query<ErasedSaga[]>(ERASE_SAGAS, [ids, JSON.stringify(receipts)]);
      await eraseFromBulkOperations(manager, rows);
      for (const { sagaId, team } of rows)
        await recordAuditEntry(manager, caller, { action: 'saga_erased', target: sagaId, details: { team } });
      return rows.length;
    });
  }
}
