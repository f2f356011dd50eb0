import type { Socket } from 'node:net';
import { setImmediate as waitForImmediate } from 'node:timers/promises';
import { Connection as Client, type ConnectionConfiguration, Request } from 'tedious';
import { awaitWithDeadline, CONNECT_TIMEOUT_MS } from '../../base/deadline.ts';
import { createConnectError, SourceError } from '../../base/errors.ts';
import {
  RowCollector,
  type Connection,
  type StatementResult,
  type ResultColumn,
  type ResultSink,
} from '../multi-statement/connection.ts';
import { type SessionIdentity, SessionProbe } from '../multi-statement/session-probe.ts';
import type { ValueCodec } from '../receipt-content.ts';
import type { ClientConfig } from './config.ts';
import { toSourceError } from './errors.ts';
import { type Field, getFieldCodec, toImage, findPrecisionError } from './results.ts';

/**
 * Each batch ends by selecting @@ROWCOUNT under this name, because tedious's count includes the rows of triggers and
 * SELECTs.
 */
const ROW_COUNT_COLUMN = 'kiwi_changed';

// The pool closes a connection at its deadline, and the saga engine performs retries.
const CONNECTION_OPTIONS = {
  connectTimeout: CONNECT_TIMEOUT_MS,
  requestTimeout: 0,
  maxRetriesOnTransientErrors: 0,
  lowerCaseGuids: true,
  useUTC: true,
};

const READ_ONLY_CODE = '3906';
const IDENTITY_SQL = 'SELECT @@SERVERNAME, @@SPID';
// Without VIEW SERVER STATE, the view shows only the caller's own request, and this returns no rows.
const RUNNING_SESSIONS_SQL = `SELECT @@SERVERNAME, IIF(wait_type = 'ASYNC_NETWORK_IO', NULL, session_id)
  FROM sys.dm_exec_requests WHERE session_id <> @@SPID`;

const probes = new WeakMap<ClientConfig, SessionProbe>();

export class SqlServerConnection implements Connection {
  readonly version = 'SQL Server';
  fatalError?: SourceError;
  isReadOnly = false;
  identity?: SessionIdentity;
  /** Rejects the command in progress, if any. */
  private rejectPendingCommand?: (sourceError: SourceError) => void;

  private constructor(private readonly client: Client) {
    client.on('error', (error) => void this.end(toSourceError(error)));
    client.on('end', () => void this.end(toSourceError(new Error('The server closed the connection'))));
  }

  static async open(config: ClientConfig): Promise<SqlServerConnection> {
    const openConnection = (): Promise<SqlServerConnection> => SqlServerConnection.connectWithFallback(config);
    const probe = probes.getOrInsertComputed(config, () => new SessionProbe(openConnection, RUNNING_SESSIONS_SQL));
    return probe.monitorConnection(await openConnection());
  }

  private static async connectWithFallback({ allowsPlaintext, ...config }: ClientConfig): Promise<SqlServerConnection> {
    try {
      return await SqlServerConnection.connect(config).catch((error: unknown) => {
        if (!allowsPlaintext || (error as { code?: string }).code !== 'EENCRYPT') throw error;
        return SqlServerConnection.connect({ ...config, options: { ...config.options, encrypt: false } });
      });
    } catch (error) {
      const cause: unknown = error instanceof AggregateError ? error.errors[0] : error;
      // tedious drops the error number. The temporary login errors have another message, or append a reason.
      throw createConnectError(cause, /^Login failed for user '.*'\.$/.test((cause as Error).message));
    }
  }

  private static async connect(config: ConnectionConfiguration): Promise<SqlServerConnection> {
    const client = new Client({ ...config, options: { ...config.options, ...CONNECTION_OPTIONS } });
    try {
      await new Promise<void>((resolve, reject) => client.connect((error) => (error ? reject(error) : resolve())));
      const connection = new SqlServerConnection(client);
      const collector = new RowCollector();
      await awaitWithDeadline(connection.send(IDENTITY_SQL, collector), performance.now() + CONNECT_TIMEOUT_MS);
      const [serverName, sessionId] = collector.rows[0] ?? [];
      if (serverName && sessionId) connection.identity = { serverName, sessionId };
      return connection;
    } catch (error) {
      await waitForImmediate();
      client.close();
      throw error;
    }
  }

  get isAwaitingResponse(): boolean {
    return this.rejectPendingCommand !== undefined;
  }

  get socket(): Socket {
    return this.client.socket!;
  }

  async send(sql: string, sink: ResultSink): Promise<StatementResult> {
    let changedRowCount: number | undefined;
    let precisionError: SourceError | undefined;
    await this.runCommand((onComplete) => {
      const request = new Request(`${sql};\nSELECT @@ROWCOUNT AS ${ROW_COUNT_COLUMN}`, onComplete);
      let [fields, codecs]: [Field[], ValueCodec[]] = [[], []];
      const isRowCountResult = (): boolean => fields[0]?.colName === ROW_COUNT_COLUMN;
      const closeWithError = (error: unknown): void => void this.end(error as SourceError);
      const callSink = (sinkCall: () => Promise<void> | void): void => {
        try {
          const backpressure = this.fatalError ? undefined : sinkCall();
          if (!backpressure) return;
          request.pause();
          backpressure.then(() => this.fatalError ?? request.resume(), closeWithError);
        } catch (error) {
          closeWithError(error);
        }
      };
      request.on('columnMetadata', (columns) => {
        fields = columns as Field[];
        codecs = fields.map(getFieldCodec);
        if (!isRowCountResult())
          callSink(() =>
            sink.onColumns(
              fields.map(({ colName }, columnIndex): ResultColumn => ({ name: colName, codec: codecs[columnIndex]! })),
            ),
          );
      });
      request.on('row', (cells: { value: unknown }[]) => {
        const values = cells.map(({ value }) => value);
        precisionError ??= findPrecisionError(values, fields);
        if (isRowCountResult()) changedRowCount = Number(values[0]);
        else if (!precisionError)
          callSink(() =>
            sink.onRow(values.map((value, columnIndex) => toImage(value, fields[columnIndex]!, codecs[columnIndex]!))),
          );
      });
      // `execSql` would run as a procedure call. A batch's transaction and settings persist after it.
      this.client.execSqlBatch(request);
    });
    // Thrown only after the whole response is read, so that the transaction can still be rolled back.
    if (precisionError) throw precisionError;
    return { affectedRowCount: changedRowCount };
  }

  reset(): Promise<void> {
    return this.runCommand((onComplete) => this.client.reset(onComplete));
  }

  /** Closes the connection. The server then stops the running statement and rolls back the transaction. */
  async end(reason: SourceError): Promise<void> {
    this.fatalError ??= reason;
    this.rejectPendingCommand?.(this.fatalError);
    // tedious throws an uncatchable error if it is closed while processing a fully received response, or is resumed
    // after that.
    await waitForImmediate();
    this.client.close();
  }

  private async runCommand(start: (onComplete: (error?: Error | null) => void) => void): Promise<void> {
    if (this.fatalError) throw this.fatalError;
    try {
      await new Promise<void>((resolve, reject) => {
        this.rejectPendingCommand = reject;
        start((error) => (error ? reject(toSourceError(error)) : resolve()));
      });
    } catch (error) {
      this.isReadOnly ||= error instanceof SourceError && error.code === READ_ONLY_CODE;
      if (error instanceof SourceError && error.kind === 'disconnected') void this.end(error);
      throw error;
    } finally {
      this.rejectPendingCommand = undefined;
    }
  }
}
