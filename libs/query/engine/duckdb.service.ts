import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { Injectable } from '@nestjs/common';
import pLimit, { type LimitFunction } from 'p-limit';
import { quoteText } from '#connector';
import { openDuckDb } from '#duckdb';
import { getErrorMessage } from '#errors';
import { Settings } from '#runtime';
import { UploadDirectory } from '#storage/upload-paths';
import { PreparedStatementPool } from './prepared-statements.ts';
import { TempDirectoryManager } from './temp-directory-manager.ts';

const LIBUV_DEFAULT_THREADS = 4;
const RESERVED_THREAD_COUNT = 2;

/** Owns the node's DuckDB instance, which the first query opens. */
@Injectable()
export class DuckDbService {
  readonly preparedStatements = new PreparedStatementPool(() => this.connect());
  private readonly concurrencyLimit: LimitFunction;
  private instance?: Promise<DuckDBInstance>;

  constructor(
    private readonly settings: Settings,
    private readonly tempDirectory: TempDirectoryManager,
  ) {
    // Each call occupies a libuv thread, and sagas need some for DNS lookups and file access.
    const threadCount = Number(process.env.UV_THREADPOOL_SIZE) || LIBUV_DEFAULT_THREADS;
    this.concurrencyLimit = pLimit(
      Math.max(1, Math.min(settings.queryConcurrency, threadCount - RESERVED_THREAD_COUNT)),
    );
  }

  /** Opens a connection. Its temporary tables are private, and are dropped when it closes. */
  async connect(): Promise<DuckDBConnection> {
    this.instance ??= this.openInstance().catch((error: unknown) => {
      this.instance = undefined;
      throw error;
    });
    return (await this.instance).connect();
  }

  async runWithConcurrencyLimit<T>(call: () => Promise<T>): Promise<T> {
    try {
      return await this.concurrencyLimit(call);
    } catch (error) {
      // After such an error DuckDB may reject every statement, so the next query opens a new instance.
      if (/^(INTERNAL|FATAL) Error/.test(getErrorMessage(error))) {
        this.instance = undefined;
        this.preparedStatements.closeIdleSessions();
      }
      throw error;
    }
  }

  private async openInstance(): Promise<DuckDBInstance> {
    const instance = await openDuckDb({
      memory_limit: `${this.settings.queryMemoryBytes}B`,
      temp_directory: `${this.tempDirectory.generatePath()}-spill`,
      max_temp_directory_size: `${this.settings.queryDiskBytes}B`,
    });
    const { stored, copies } = new UploadDirectory(this.settings.dataDir);
    const allowedDirectories = [this.tempDirectory.directory, stored, copies];
    const connection = await instance.connect();
    await this.preparedStatements.registerInputFunction(connection);
    await connection.run(`
      SET GLOBAL TimeZone = 'UTC';
      SET GLOBAL Calendar = 'gregorian';
      SET enable_external_file_cache = false;
      SET allowed_directories = [${allowedDirectories.map(quoteText).join(', ')}];
      SET enable_external_access = false;
      SET lock_configuration = true`);
    connection.closeSync();
    return instance;
  }
}
