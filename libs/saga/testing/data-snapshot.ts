import { randomUUID } from 'node:crypto';
import { type FileHandle, mkdir, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { KeyedDocument } from '#connector';
import { FabricError } from '#errors';
import type { RowFormat } from './row-format.ts';
import { BUCKET_COUNT, hashRows } from './row-hashes.ts';

export interface TableName {
  readonly dataSource: string;
  readonly table: string;
}

/** The rows of one table: where they are in the file, and a checksum of each bucket that is independent of row order. */
export interface TableSnapshot extends TableName {
  readonly format: RowFormat;
  /** For each bucket, the sums of the two halves of its rows' hashes. */
  readonly checksums: Int32Array;
  readonly chunks: { readonly position: number; readonly length: number }[];
}

/** The contents of several databases at one time. The rows are in a file, so memory does not grow with their number. */
export class DataSnapshot implements AsyncDisposable {
  /** By an id that is equal for the same table in each snapshot. */
  readonly tables = new Map<string, TableSnapshot>();
  private byteCount = 0;

  private constructor(
    private readonly file: FileHandle,
    private readonly maxBytes: number,
  ) {}

  /** The file is unlinked at once, so that not even a crash leaves a copy of the data. */
  static async create(directory: string, maxBytes: number): Promise<DataSnapshot> {
    await mkdir(directory, { recursive: true, mode: 0o700 });
    const path = join(directory, `snapshot-${randomUUID()}`);
    const file = await open(path, 'wx+', 0o600);
    await rm(path);
    return new DataSnapshot(file, maxBytes);
  }

  /** Adds `csv`, which has only complete rows, to the table `id`. */
  async appendRows(id: string, name: TableName, format: RowFormat, csv: Buffer): Promise<void> {
    if (csv.length === 0) return;
    const position = this.byteCount;
    if ((this.byteCount += csv.length) > this.maxBytes) {
      throw new FabricError(
        'LIMIT_EXCEEDED',
        `The compared tables exceed ${this.maxBytes} bytes, at "${name.table}" of source "${name.dataSource}".`,
        { hint: 'List large tables that the saga does not change in "ignore", or raise KIWI_QUERY_DISK_BYTES.' },
      );
    }
    const { checksums, chunks } = this.tables.getOrInsertComputed(id, () => ({
      ...name,
      format,
      checksums: new Int32Array(2 * BUCKET_COUNT),
      chunks: [],
    }));
    chunks.push({ position, length: csv.length });
    const pendingWrite = this.file.write(csv, 0, csv.length, position);
    hashRows(csv, format.keyFieldCount, (bucket, firstHash, secondHash) => {
      checksums[2 * bucket]! += firstHash;
      checksums[2 * bucket + 1]! += secondHash;
    });
    if ((await pendingWrite).bytesWritten < csv.length)
      throw new FabricError('UNAVAILABLE', 'The disk of KIWI_DATA_DIR has no space for a copy of the compared tables.');
  }

  /** Returns how often each CSV row of `buckets` occurs in the table `id`. The rows are Latin-1 byte strings. */
  async countRows(id: string, buckets: ReadonlySet<number>): Promise<Map<string, number>> {
    const rowCounts = new Map<string, number>();
    const table = this.tables.get(id);
    for (const { position, length } of table?.chunks ?? []) {
      const { buffer } = await this.file.read(Buffer.allocUnsafe(length), 0, length, position);
      hashRows(buffer, table!.format.keyFieldCount, (bucket, _firstHash, _secondHash, start, end) => {
        if (!buckets.has(bucket)) return;
        const row = buffer.toString('latin1', start, end);
        rowCounts.set(row, (rowCounts.get(row) ?? 0) + 1);
      });
    }
    return rowCounts;
  }

  /** Decodes a row that `countRows` returned. */
  decodeRow(id: string, row: string): KeyedDocument {
    return this.tables.get(id)!.format.decodeRow(Buffer.from(row, 'latin1'));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.file.close();
  }
}
