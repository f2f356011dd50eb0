import type { DataSource } from 'typeorm';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import { Batcher } from '#runtime';

/** The entries of saga `id` after `version`. */
export interface LogPosition {
  readonly id: string;
  readonly version: number;
}

/** The text of each entry, or only their total size in bytes when that exceeds `MAX_UNRESERVED_BYTES`. */
export type SmallTail = string[] | number;

const PAGE_BYTES = 1024 * 1024;
const PAGE_ENTRY_COUNT = 2000;

// octet_length reads the size from the TOAST pointer without fetching the value. OFFSET keeps the lookup on the
// primary key, whatever the statistics say.
const READ_SMALL_TAILS = `
  SELECT ordinal::int - 1 AS index, size::float8, CASE WHEN size <= ${MAX_UNRESERVED_BYTES} THEN entry END AS entry
  FROM unnest($1::uuid[], $2::int[]) WITH ORDINALITY AS requested (id, after_version, ordinal), LATERAL (
    SELECT version, entry, sum(octet_length(entry)) OVER () AS size
    FROM kiwi_saga_log WHERE saga = id AND version > after_version OFFSET 0) log
  WHERE size <= ${MAX_UNRESERVED_BYTES} OR version = after_version + 1 ORDER BY version`;

const READ_PAGE = `
  SELECT entry FROM (
    SELECT version, entry, sum(octet_length(entry)) OVER (ORDER BY version) - octet_length(entry) AS preceding_bytes
    FROM kiwi_saga_log WHERE saga = $1 AND version > $2 ORDER BY version LIMIT ${PAGE_ENTRY_COUNT}) log
  WHERE preceding_bytes < ${PAGE_BYTES} ORDER BY version`;

/** Reads saga logs with a bound on the bytes that one query returns. */
export class LogReader {
  private readonly batcher = new Batcher((positions: LogPosition[]) => this.readSmallTails(positions), {
    maxItems: 200,
  });

  constructor(private readonly database: DataSource) {}

  readSmallTail(position: LogPosition): Promise<SmallTail> {
    return this.batcher.add(position);
  }

  /** Returns the next entries up to about `PAGE_BYTES`, and at least one if there is any. */
  async readPage({ id, version }: LogPosition): Promise<string[]> {
    const rows = await this.database.query<{ entry: string }[]>(READ_PAGE, [id, version]);
    return rows.map(({ entry }) => entry);
  }

  private async readSmallTails(positions: LogPosition[]): Promise<SmallTail[]> {
    const rows = await this.database.query<{ index: number; size: number; entry: string | null }[]>(READ_SMALL_TAILS, [
      positions.map(({ id }) => id),
      positions.map(({ version }) => version),
    ]);
    const tails = positions.map((): SmallTail => []);
    for (const { index, size, entry } of rows) {
      if (entry === null) tails[index] = size;
      else (tails[index] as string[]).push(entry);
    }
    return tails;
  }
}
