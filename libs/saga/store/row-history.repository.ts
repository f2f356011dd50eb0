import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import type { HistoryUpdate } from '#connector';
import { Batcher } from '#runtime';

const BATCH_SIZE = 2000;
const MIN_UUID = '00000000-0000-0000-0000-000000000000';

// The ORDER BY makes nodes lock records in the same order, so they cannot deadlock.
const UPDATE_RECORDS = `
  INSERT INTO kiwi_row_history AS stored
  SELECT row_key, history, now() FROM unnest($1::uuid[], $2::text[]) AS updates (row_key, history) ORDER BY row_key
  ON CONFLICT (row_key) DO UPDATE SET history = excluded.history, changed_at = excluded.changed_at
    WHERE stored.history = $3::jsonb ->> stored.row_key::text
  RETURNING row_key`;

const PRUNE_RECORDS = `
  WITH batch AS (
    SELECT row_key FROM kiwi_row_history WHERE row_key > $2 ORDER BY row_key LIMIT ${BATCH_SIZE}
  ), deleted AS (
    DELETE FROM kiwi_row_history WHERE row_key IN (
      SELECT row_key FROM kiwi_row_history
      WHERE row_key IN (TABLE batch) AND now() - changed_at > $1 * interval '1 ms' FOR UPDATE SKIP LOCKED)
  ) SELECT row_key FROM batch ORDER BY row_key DESC LIMIT 1`;

/** Stores the row history of sources without receipts. Concurrent updates share a statement and a commit. */
@Injectable()
export class RowHistoryRepository {
  private readonly updates = new Batcher<HistoryUpdate, boolean>((updates) => this.commitUpdates(updates), {
    maxItems: BATCH_SIZE,
  });

  constructor(private readonly database: DataSource) {}

  async readHistory(rowKeys: readonly string[]): Promise<Map<string, string>> {
    const rows = await this.database.query<{ row_key: string; history: string }[]>(
      'SELECT row_key, history FROM kiwi_row_history WHERE row_key = ANY ($1)',
      [rowKeys],
    );
    return new Map(rows.map(({ row_key, history }) => [row_key, history]));
  }

  updateHistory(update: HistoryUpdate): Promise<boolean> {
    return this.updates.add(update);
  }

  /** Returns the next number of the sequence that orders the writes of all nodes. */
  async getNextWriteOrder(): Promise<number> {
    const [{ nextval }] = await this.database.query<[{ nextval: string }]>("SELECT nextval('kiwi_write_order')");
    return Number(nextval);
  }

  /** Has the contract of `Writer.pruneRowHistory`. */
  async pruneRowHistory(minAgeMs: number, cursor = MIN_UUID): Promise<string | undefined> {
    const [lastRow] = await this.database.query<{ row_key: string }[]>(PRUNE_RECORDS, [minAgeMs, cursor]);
    return lastRow?.row_key;
  }

  private async commitUpdates(updates: readonly HistoryUpdate[]): Promise<boolean[]> {
    // A statement can update a record only once, so the other updates of the same record fail their comparison.
    const updateByKey = new Map(updates.map((update) => [update.rowKey, update]));
    const distinctUpdates = [...updateByKey.values()];
    const rows = await this.database.query<{ row_key: string }[]>(UPDATE_RECORDS, [
      [...updateByKey.keys()],
      distinctUpdates.map(({ next }) => next),
      JSON.stringify(Object.fromEntries(distinctUpdates.map(({ rowKey, expected }) => [rowKey, expected]))),
    ]);
    const storedUpdates = new Set(rows.map(({ row_key }) => updateByKey.get(row_key)));
    return updates.map((update) => storedUpdates.has(update));
  }
}
