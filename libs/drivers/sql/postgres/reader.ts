import pLimit, { type LimitFunction } from 'p-limit';
import {
  type FetchContext,
  type FetchSummary,
  type Reader,
  type ScanPlan,
  type ScanRequest,
  type PushdownQuery,
} from '#connector';
import { FabricError } from '#errors';
import type { Json, JsonObject } from '#json';
import { retryOnceOnDisconnect, toReadError } from '../../base/read-errors.ts';
import { getColumnIndexes, planRead } from '../scan-plan.ts';
import { canPushDown } from '../pushdown-select.ts';
import { createNamedStatement } from './batch.ts';
import type { PostgresSourceConfig } from './config.ts';
import { estimateQuery } from './estimate.ts';
import { PostgresPool } from './pool.ts';
import { listTableNames, ReadLocker } from './read-locks.ts';
import { CharacterRepertoire } from './repertoire.ts';
import { buildCallStatement, listResultColumns, resolveRoutine } from './routines.ts';
import { createScanDialect } from './select.ts';
import type { PostgresSession } from './session.ts';
import { isKeyLookup, SharedLookups } from './shared-lookups.ts';
import { readInOneSnapshot, ReadSplitter, type SessionRunner } from './split-reads.ts';
import { GROUP_TIMEOUT_MS } from './transaction-batcher.ts';
import { getValueCodec, type PostgresType } from './types.ts';
import { decodeValue } from './values.ts';

/** These settings are transaction-local, so they apply only to the batch that they are sent in. */
const READ_SETTINGS =
  createNamedStatement(`SELECT set_config('transaction_read_only', 'on', true), set_config('TimeZone', 'UTC', true),
  set_config('DateStyle', 'ISO', true), set_config('extra_float_digits', '3', true)`);
/**
 * Added to the server's timeout, so that the query's own timeout fires first. The server's timeout covers a crashed
 * node.
 */
const SERVER_GRACE_MS = 1000;
const CSV_CHUNK_BYTES = 128 * 1024;
/** Small enough to come from Node's buffer pool, since a lookup returns only a few rows. */
const FIRST_CSV_CHUNK_BYTES = 2048;
const ROWS_PER_WRITE = 1000;
/** Each error names only one character that the database's encoding cannot represent. */
const MAX_ENCODING_RETRIES = 200;

/**
 * Executes the reads of federated queries. It has a separate pool, so that saga steps never wait for a query's
 * connection.
 */
export class PostgresReader implements Reader {
  private readonly pool: PostgresPool;
  private readonly limitConcurrency: LimitFunction;
  private readonly repertoire = new CharacterRepertoire();
  private readonly scanDialect = createScanDialect(this.repertoire.isStorable);
  private readonly splitter = new ReadSplitter((request) => this.planWithoutRetry(request).statement);
  private readonly locker = new ReadLocker();
  private readonly sharedLookups = new SharedLookups(
    (operation) => this.limitConcurrency(() => this.pool.withSession(performance.now() + GROUP_TIMEOUT_MS, operation)),
    READ_SETTINGS,
    this.locker,
  );

  constructor(
    private readonly sourceName: string,
    config: PostgresSourceConfig,
    maxConnections: number,
  ) {
    this.pool = new PostgresPool(config, maxConnections);
    // Time spent in the pool's queue would count towards the connect timeout.
    this.limitConcurrency = pLimit(maxConnections);
  }

  /**
   * Plans `request`. If the database rejects a character as untranslatable, the fetch is planned again without that
   * character.
   */
  planScan(request: ScanRequest, retryCount = 0): ScanPlan {
    const plan = this.planWithoutRetry(request);
    const runFetch = (context: FetchContext): Promise<FetchSummary> =>
      plan.fetch(context).catch((error: unknown) => {
        const nextPlan = this.planScan(request, retryCount + 1);
        const wasRejected = error instanceof FabricError && error.code === 'QUERY_FAILED';
        if (!wasRejected || nextPlan.statement === plan.statement || retryCount === MAX_ENCODING_RETRIES) throw error;
        return nextPlan.fetch(context);
      });
    return { ...plan, fetch: runFetch };
  }

  private planWithoutRetry(request: ScanRequest): ScanPlan {
    const plan: ScanPlan = planRead(request, this.scanDialect, {
      select: async (sql, context): Promise<FetchSummary> => {
        const isLookup = !request.pushdownQuery && isKeyLookup(request.table, plan.filters);
        const rows =
          isLookup &&
          (await this.sharedLookups.readRows({
            tableNames: listTableNames(request),
            selectSql: sql,
            copySql: buildCopySql(sql),
          }));
        if (!rows) return { rowCount: await this.copyRows(request, plan, context) };
        context.signal.throwIfAborted();
        await context.writeCsv(Buffer.concat(rows));
        return { rowCount: rows.length };
      },
      estimate: (sql, context) => this.runRead(context, (session) => estimateQuery(session, sql)),
      call: (inputs, context) => this.runRead(context, (session) => callRoutine(session, request, inputs, context)),
    });
    return plan;
  }

  /** Writes the rows of `plan` to `context`, and returns their count. */
  private async copyRows(request: ScanRequest, plan: ScanPlan, context: FetchContext): Promise<number> {
    const { activeCount, concurrency } = this.limitConcurrency;
    // A split adds work, so it is faster only on a source with idle cores.
    const isIdle = activeCount + 2 <= concurrency / 2;
    const tableNames = listTableNames(request);
    const halves =
      isIdle &&
      !this.locker.hasParentTable(tableNames) &&
      (await this.splitter.splitRead(request, plan, (operation) => this.runRead(context, operation)));
    const copyWhole = (session: PostgresSession): Promise<number> => {
      session.queue(...this.locker.buildLockStatements([{ tableNames, selectSql: plan.statement }]));
      return copyAsCsv(session, plan.statement, context);
    };
    if (!halves) return this.runRead(context, copyWhole);
    let hasStarted = false;
    const copyHalf = (session: PostgresSession, sql: string): Promise<number> => {
      hasStarted = true;
      return copyAsCsv(session, sql, context);
    };
    const runHelperSession: SessionRunner = (operation) => this.runRead(context, operation, () => false);
    const copyHalves = (session: PostgresSession): Promise<number> =>
      readInOneSnapshot(session, runHelperSession, tableNames, halves, copyHalf).catch((error: unknown) => {
        if (hasStarted || session.connectionError) throw error;
        // A table could not be locked without waiting, or the snapshot could not be exported.
        return copyWhole(session);
      });
    return this.runRead(context, copyHalves, () => !hasStarted);
  }

  canPushDown(query: PushdownQuery): boolean {
    return canPushDown(query, this.scanDialect);
  }

  close(): Promise<void> {
    return this.limitConcurrency(() => this.pool.close());
  }

  private async runRead<T>(
    context: Pick<FetchContext, 'signal' | 'deadline'>,
    operation: (session: PostgresSession) => Promise<T>,
    canRetry = (): boolean => true,
  ): Promise<T> {
    const { signal, deadline } = context;
    let hasRows = false;
    const runCancellable = async (session: PostgresSession): Promise<T> => {
      signal.throwIfAborted();
      const cancelQuery = (): void => session.cancel();
      signal.addEventListener('abort', cancelQuery);
      try {
        return await operation(session);
      } finally {
        hasRows = session.hasStreamed;
        signal.removeEventListener('abort', cancelQuery);
      }
    };
    const readOnce = (): Promise<T> =>
      this.limitConcurrency(() => {
        signal.throwIfAborted();
        return this.pool.withSession(deadline + SERVER_GRACE_MS, runCancellable);
      });
    try {
      return await retryOnceOnDisconnect(readOnce, () => !hasRows && canRetry());
    } catch (error) {
      signal.throwIfAborted();
      this.repertoire.recordError(error);
      // `rejected` matches a scalar subquery of several rows, invalid data, a procedure's RAISE and a write in a read-only transaction.
      throw toReadError(this.sourceName, error, { rejected: /^(21|22|P0|25006)/, missingObject: /^42(703|P01|883)$/ });
    }
  }
}

function buildCopySql(selectSql: string): string {
  return `COPY (${selectSql}) TO STDOUT (FORMAT csv)`;
}

/** Writes the rows of `selectSql` as CSV, and returns their count. */
async function copyAsCsv(session: PostgresSession, selectSql: string, { writeCsv }: FetchContext): Promise<number> {
  let buffer = Buffer.allocUnsafe(FIRST_CSV_CHUNK_BYTES);
  let usedBytes = 0;
  session.queue(READ_SETTINGS);
  // The server sends each row as one message.
  const { tag } = await session.stream({
    text: buildCopySql(selectSql),
    onCopyData(row) {
      if (usedBytes + row.length > buffer.length) {
        if (usedBytes > 0) session.pauseUntil(writeCsv(buffer.subarray(0, usedBytes)));
        buffer = Buffer.allocUnsafe(Math.max(row.length, CSV_CHUNK_BYTES));
        usedBytes = 0;
      }
      buffer.set(row, usedBytes);
      usedBytes += row.length;
    },
  });
  await writeCsv(buffer.subarray(0, usedBytes));
  return Number(tag.slice('COPY '.length));
}

async function callRoutine(
  session: PostgresSession,
  { table, columns }: ScanRequest,
  inputs: JsonObject,
  { writeRows }: FetchContext,
): Promise<FetchSummary> {
  const routine = await resolveRoutine(session, table);
  const resultColumns = listResultColumns(routine);
  const columnIndexes = getColumnIndexes({ table, columns }, resultColumns);
  const rows: Json[][] = [];
  session.queue(READ_SETTINGS);
  const { returnedRowCount } = await session.stream({
    ...buildCallStatement(routine, inputs),
    onRow(fields) {
      rows.push(
        columnIndexes.map((columnIndex) =>
          decodeResultValue(fields[columnIndex] ?? null, resultColumns[columnIndex]!.type),
        ),
      );
      if (rows.length === ROWS_PER_WRITE) session.pauseUntil(writeRows(rows.splice(0)));
    },
  });
  await writeRows(rows);
  return { rowCount: returnedRowCount };
}

function decodeResultValue(text: string | null, type: PostgresType): Json {
  if (type.builtIn === 'bpchar') return text?.replace(/(?<! ) +$/, '') ?? null;
  return getValueCodec(type) === 'number' ? text : decodeValue(text, getValueCodec(type));
}
