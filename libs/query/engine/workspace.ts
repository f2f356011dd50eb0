import { setMaxListeners } from 'node:events';
import { rm, stat, writeFile } from 'node:fs/promises';
import type { DuckDBConnection, DuckDBMaterializedResult, DuckDBValue } from '@duckdb/node-api';
import pLimit from 'p-limit';
import { FabricError } from '#errors';
import type { Settings } from '#runtime';
import type { DuckDbService } from './duckdb.service.ts';
import { EngineError, createDiskLimitError } from './errors.ts';
import type { InterruptibleRunner } from './prepared-statements.ts';
import type { TempDirectoryManager } from './temp-directory-manager.ts';

const DISK_CHECK_INTERVAL_MS = 250;
const INTERRUPT_INTERVAL_MS = 10;
/** Shared by all queries, because capturing a stack trace is a large part of the cost of a lookup. */
const QUERY_ENDED_ERROR = new Error('The query has ended.');

/** The resources of one query: a private DuckDB connection and temporary files, with their time and disk limits. */
export class QueryWorkspace {
  readonly deadline: number;
  readonly signal: AbortSignal;

  private readonly abortController = new AbortController();
  private readonly rejectionOnAbort: Promise<never>;
  private readonly timers: NodeJS.Timeout[];
  private readonly runExclusive = pLimit(1);
  private readonly paths: string[] = [];
  private readonly tasks: Promise<unknown>[] = [];
  private connection?: DuckDBConnection;
  private directoryCreation?: Promise<void>;
  private resultPath?: string;
  private storedBytes = 0;

  constructor(
    private readonly duckDb: DuckDbService,
    private readonly tempDirectory: TempDirectoryManager,
    { queryTimeoutMs, queryDiskBytes }: Settings,
    /** The time that earlier attempts of the query used. */
    elapsedMs: number,
  ) {
    this.deadline = performance.now() + queryTimeoutMs - elapsedMs;
    this.signal = this.abortController.signal;
    setMaxListeners(0, this.signal);
    this.rejectionOnAbort = new Promise((_, reject) =>
      this.signal.addEventListener('abort', () => reject(this.signal.reason)),
    );
    this.rejectionOnAbort.catch(() => undefined);
    this.timers = [
      setTimeout(() => this.stop(createTimeoutError(queryTimeoutMs)), Math.max(queryTimeoutMs - elapsedMs, 0)),
      setInterval(() => void this.enforceDiskLimit(queryDiskBytes), DISK_CHECK_INTERVAL_MS),
    ];
  }

  /** Aborts all of the query's operations, including requests to sources. Only the first `reason` is kept. */
  stop(reason: unknown): void {
    this.abortController.abort(reason);
  }

  /** Runs `operation`, and rejects as soon as the query is stopped. `close` waits for `operation` itself to end. */
  runTask<T>(operation: () => Promise<T>): Promise<T> {
    if (this.signal.aborted) return this.rejectionOnAbort;
    const task = operation();
    this.tasks.push(task);
    return Promise.race([this.rejectionOnAbort, task]);
  }

  /** Returns the path of a new file with this content. */
  writeTempFile(content: readonly Buffer[]): Promise<string> {
    return this.runTask(async () => {
      const path = await this.allocatePath();
      const bytes = Buffer.concat(content);
      this.storedBytes += bytes.length;
      await writeFile(path, bytes);
      return path;
    });
  }

  async allocateResultPath(): Promise<string> {
    return (this.resultPath = await this.allocatePath());
  }

  /** Opens the connection while the sources are being fetched. A failure is reported by the first `useConnection`. */
  connectEarly(): void {
    this.useConnection(async () => undefined).catch(() => undefined);
  }

  /** Runs `operation` with exclusive use of the connection. */
  useConnection<T>(operation: (connection: DuckDBConnection) => Promise<T>): Promise<T> {
    return this.runInDuckDb(async () =>
      this.runInterruptible((this.connection ??= await this.duckDb.connect()), operation),
    );
  }

  /** Runs a statement whose result is small. */
  queryRows(sql: string): Promise<DuckDBValue[][]> {
    return this.useConnection(async (connection) => readRows(await connection.run(sql)));
  }

  /** Like `queryRows`, for a statement that reads only its `inputs`, and stays prepared for later queries. */
  queryPrepared(sql: string, inputs: readonly string[]): Promise<DuckDBValue[][]> {
    const runInterruptible: InterruptibleRunner = (connection, operation) =>
      this.runInterruptible(connection, operation);
    return this.runInDuckDb(async () =>
      readRows(await this.duckDb.preparedStatements.runStatement(sql, inputs, runInterruptible)),
    );
  }

  /** Releases the connection and deletes the files. A file that is still open remains readable. */
  async close(): Promise<void> {
    for (const timer of this.timers) clearTimeout(timer);
    this.stop(QUERY_ENDED_ERROR);
    await Promise.allSettled(this.tasks);
    this.connection?.closeSync();
    for (const path of this.paths) await rm(path, { force: true });
  }

  private runInDuckDb<T>(operation: () => Promise<T>): Promise<T> {
    return this.runTask(() => this.runExclusive(() => this.duckDb.runWithConcurrencyLimit(operation)));
  }

  private async runInterruptible<T>(
    connection: DuckDBConnection,
    operation: (connection: DuckDBConnection) => Promise<T>,
  ): Promise<T> {
    this.signal.throwIfAborted();
    // Repeated, because DuckDB ignores an interrupt that arrives before the statement has started.
    const interruptTimer = setInterval(() => this.signal.aborted && connection.interrupt(), INTERRUPT_INTERVAL_MS);
    try {
      return await operation(connection);
    } catch (error) {
      throw EngineError.from(error);
    } finally {
      clearInterval(interruptTimer);
    }
  }

  private async allocatePath(): Promise<string> {
    await (this.directoryCreation ??= this.tempDirectory.ensureDirectory());
    this.paths.push(this.tempDirectory.generatePath());
    return this.paths.at(-1)!;
  }

  private async enforceDiskLimit(limit: number): Promise<void> {
    const result = this.resultPath === undefined ? undefined : await stat(this.resultPath).catch(() => undefined);
    if (this.storedBytes + (result?.size ?? 0) > limit) this.stop(createDiskLimitError());
  }
}

/** The result is already materialized, so chunks are read synchronously. Awaiting each would go through the thread pool. */
function readRows(result: DuckDBMaterializedResult): DuckDBValue[][] {
  try {
    return Array.from({ length: result.chunkCount }, (_, chunkIndex) => result.getChunk(chunkIndex).getRows()).flat();
  } finally {
    result.closeSync();
  }
}

function createTimeoutError(limitMs: number): FabricError {
  return new FabricError('QUERY_TIMEOUT', `The query took longer than the limit of ${limitMs} ms.`, {
    hint: 'The query log shows the duration of each fetch. The setting KIWI_QUERY_TIMEOUT_MS raises the limit.',
  });
}
