import { createWriteStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { quoteText } from '#connector';
import { openDuckDb } from '#duckdb';
import { buildReadParquetSql } from '../sql.ts';
import { TABLE_FILE } from '../tables.ts';

export type Row = readonly (string | null | undefined)[];

const CHUNK_LENGTH = 1 << 16;
const MAX_ROW_BYTES = 32 * 1024 * 1024;

/** The resources of one conversion step: a DuckDB instance, and temporary files that are deleted on disposal. */
export class Workspace {
  private tempFileCount = 0;

  private constructor(
    private readonly outputDirectory: string,
    private readonly tempDirectory: string,
    private readonly instance: DuckDBInstance,
    private readonly connection: DuckDBConnection,
  ) {}

  static async create(outputDirectory: string): Promise<Workspace> {
    const tempDirectory = join(outputDirectory, 'scratch');
    await mkdir(tempDirectory);
    const instance = await openDuckDb({ memory_limit: '2GiB', temp_directory: tempDirectory });
    const connection = await instance.connect();
    await connection.run(
      "SET TimeZone = 'UTC'; SET parquet_metadata_cache = true; SET enable_external_file_cache = false",
    );
    return new Workspace(outputDirectory, tempDirectory, instance, connection);
  }

  /** Returns the rows of `sql`, with 64-bit integers as strings. */
  async query<T>(sql: string): Promise<T[]> {
    return (await this.connection.runAndReadAll(sql)).getRowObjectsJson() as T[];
  }

  async queryOne<T>(sql: string): Promise<T> {
    return (await this.query<T>(sql))[0]!;
  }

  /** Writes the step's table, and returns the relation that reads it. */
  async writeTable(select: string): Promise<string> {
    const path = join(this.outputDirectory, TABLE_FILE);
    await this.query(`COPY (${select}) TO ${quoteText(path)} (FORMAT parquet)`);
    return buildReadParquetSql(path);
  }

  /** Writes `chunks` to a temporary file and returns its path. Paths sort in the order of the calls. */
  async writeTempFile(chunks: AsyncIterable<string | Buffer> | Iterable<string | Buffer>): Promise<string> {
    const path = join(this.tempDirectory, String(this.tempFileCount++).padStart(9, '0'));
    await pipeline(chunks, createWriteStream(path));
    return path;
  }

  /** Loads `batches` into DuckDB as a relation of text columns `c0`, `c1`…, with the width of the widest row. */
  async loadRows(batches: AsyncIterable<readonly Row[]> | Iterable<readonly Row[]>, minWidth = 1): Promise<TextRows> {
    let width = minWidth;
    async function* generateCsv(): AsyncIterable<string> {
      let text = '';
      for await (const rows of batches) {
        for (const row of rows) {
          width = Math.max(width, row.length);
          // The first field keeps a row of nulls from being an empty line.
          text += 'r';
          for (const cell of row) text += typeof cell === 'string' ? `,"${cell.replaceAll('"', '""')}"` : ',';
          text += '\n';
          if (text.length < CHUNK_LENGTH) continue;
          yield text;
          text = '';
        }
      }
      yield text;
    }
    const path = await this.writeTempFile(generateCsv());
    const settings = `delim = ',', new_line = '\\n', allow_quoted_nulls = false, null_padding = true, parallel = false,
      max_line_size = ${MAX_ROW_BYTES}, buffer_size = ${2 * MAX_ROW_BYTES}`;
    return {
      relation: `(SELECT * EXCLUDE (r) FROM ${buildReadCsvSql(path, ['r', ...listCellColumns(width)], settings)})`,
      width,
    };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.connection.closeSync();
    this.instance.closeSync();
    await rm(this.tempDirectory, { recursive: true, force: true });
  }
}

export interface TextRows {
  readonly relation: string;
  readonly width: number;
}

export function listCellColumns(width: number): string[] {
  return Array.from({ length: width }, (_, index) => `c${index}`);
}

export function buildReadCsvSql(path: string, columns: readonly string[], settings: string): string {
  return `read_csv(${quoteText(path)}, auto_detect = false, header = false, hive_partitioning = false, quote = '"',
    escape = '"', columns = {${columns.map((name) => `${name}: 'VARCHAR'`).join(', ')}}, ${settings})`;
}
