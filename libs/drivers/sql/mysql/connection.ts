import type { Socket } from 'node:net';
import mysql, { type ConnectionOptions, type FieldPacket, type ResultSetHeader } from 'mysql2';
import { CONNECT_TIMEOUT_MS } from '../../base/deadline.ts';
import { createConnectError, SourceError } from '../../base/errors.ts';
import { MAX_STEP_BYTES, STEP_TOO_LARGE_MESSAGE } from '../../base/limits.ts';
import {
  RowCollector,
  type Connection,
  type StatementResult,
  type ResultColumn,
  type ResultSink,
} from '../multi-statement/connection.ts';
import { type SessionIdentity, SessionProbe } from '../multi-statement/session-probe.ts';
import type { MysqlConfig } from './config.ts';
import { toSourceError } from './errors.ts';
import { buildTimeZoneSql } from './instants.ts';
import { getFieldCodec } from './types.ts';

const KILL_TIMEOUT_MS = 2000;
const PACKET_OVERHEAD_BYTES = 16;
const READ_ONLY_CODES = ['1290', '1836'];

const SERVER_NAME_SQL = `concat(@@hostname, ':', @@port)`;
// Sessions that are blocked on sending are excluded: their response is not reaching the client.
const RUNNING_SESSIONS_SQL = `SELECT ${SERVER_NAME_SQL}, nullif(ID, connection_id()) FROM information_schema.PROCESSLIST
  WHERE COMMAND <> 'Sleep' AND coalesce(STATE, '') NOT IN ('Writing to net', 'Sending to client')`;

const CONNECTION_OPTIONS: ConnectionOptions = {
  charset: 'UTF8MB4_GENERAL_CI',
  // Values are returned as the server's text, so that no precision is lost in a number or a Date.
  typeCast: false,
  rowsAsArray: true,
  supportBigNumbers: true,
  connectTimeout: CONNECT_TIMEOUT_MS,
  flags: ['-LOCAL_FILES', '-IGNORE_SPACE'],
};

const probes = new WeakMap<MysqlConfig, SessionProbe>();

export class MysqlConnection implements Connection {
  version = '';
  fatalError?: SourceError;
  isReadOnly = false;
  identity?: SessionIdentity;
  private serverName = '';
  private maxPacketBytes = Infinity;
  /** Rejects the command in progress, if any. */
  private rejectPendingCommand?: (sourceError: SourceError) => void;
  private closePromise?: Promise<void>;

  private constructor(
    private readonly client: mysql.Connection,
    private readonly options: ConnectionOptions,
  ) {
    client.on('error', (error) => this.markDisconnected(toSourceError(error)));
  }

  static async open(config: MysqlConfig): Promise<MysqlConnection> {
    const openConnection = (): Promise<MysqlConnection> => MysqlConnection.connectWithFallback(config);
    const probe = probes.getOrInsertComputed(config, () => new SessionProbe(openConnection, RUNNING_SESSIONS_SQL));
    return probe.monitorConnection(await openConnection());
  }

  private static async connectWithFallback({ client, allowsPlaintext }: MysqlConfig): Promise<MysqlConnection> {
    try {
      return await MysqlConnection.connect(client).catch((error: unknown) => {
        if (!allowsPlaintext || (error as { code?: string }).code !== 'HANDSHAKE_NO_SSL_SUPPORT') throw error;
        return MysqlConnection.connect({ ...client, ssl: undefined });
      });
    } catch (error) {
      // SQLSTATE 28000 is "Access denied".
      throw createConnectError(error, (error as { sqlState?: string }).sqlState === '28000');
    }
  }

  private static async connect(options: ConnectionOptions, timeoutMs = CONNECT_TIMEOUT_MS): Promise<MysqlConnection> {
    const connection = new MysqlConnection(mysql.createConnection({ ...CONNECTION_OPTIONS, ...options }), options);
    const timer = setTimeout(
      () => connection.socket.destroy(new Error(`The server did not respond within ${timeoutMs} ms`)),
      timeoutMs,
    );
    try {
      await new Promise<void>((resolve, reject) =>
        connection.client.connect((error) => (error ? reject(error) : resolve())),
      );
      const serverInfo = new RowCollector();
      await connection.runStatement(
        `SELECT version(), @@max_allowed_packet, ${SERVER_NAME_SQL}, connection_id()`,
        serverInfo,
      );
      const [version, maxAllowedPacket, serverName, sessionId] = serverInfo.rows[0] ?? [];
      // A proxy sends an ID of its own in the handshake.
      const identity = sessionId === String(connection.client.threadId) ? { serverName, sessionId } : undefined;
      return Object.assign(connection, { version, maxPacketBytes: Number(maxAllowedPacket), serverName, identity });
    } catch (error) {
      connection.socket.destroy();
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  async send(sql: string, sink: ResultSink): Promise<StatementResult> {
    const zoneSql = buildTimeZoneSql(sql);
    if (!zoneSql) return this.runStatement(sql, sink);
    await this.runStatement(zoneSql);
    return this.runStatement(sql, sink).finally(() => this.runStatement('SET time_zone = DEFAULT'));
  }

  async reset(): Promise<void> {
    await this.runCommand<void>((resolve, reject) => this.client.reset((error) => (error ? reject(error) : resolve())));
    // A reset keeps the database that was last used.
    await this.runStatement(`USE ${mysql.escapeId(this.options.database, true)}`);
  }

  end(reason: SourceError): Promise<void> {
    const [isOpen, isBusy] = [!this.fatalError, this.isAwaitingResponse];
    this.markDisconnected(reason);
    return (this.closePromise ??= (async () => {
      if (isOpen && isBusy) await this.killSession().catch(() => undefined);
      // Sending COM_QUIT prevents an "Aborted connection" warning in the server's log.
      if (isOpen && !isBusy) this.client.end(() => undefined);
      this.socket.destroySoon();
      this.socket.resume();
    })());
  }

  get isAwaitingResponse(): boolean {
    return this.rejectPendingCommand !== undefined;
  }

  get socket(): Socket {
    return (this.client as unknown as { stream: Socket }).stream;
  }

  /**
   * Kills this session from a second connection. The server does not detect a disconnect while a statement is running
   * or waiting for a lock.
   */
  private async killSession(): Promise<void> {
    const killConnection = await MysqlConnection.connect(this.options, KILL_TIMEOUT_MS);
    const timer = setTimeout(() => killConnection.socket.destroy(), KILL_TIMEOUT_MS);
    try {
      // After a restart, or on another server behind the same address, the thread ID belongs to another session.
      if (killConnection.serverName === this.serverName && !this.socket.destroyed)
        await killConnection.runStatement(`KILL ${this.client.threadId}`);
    } finally {
      clearTimeout(timer);
      await killConnection.end(this.fatalError!);
    }
  }

  private runStatement(sql: string, sink: ResultSink = new RowCollector()): Promise<StatementResult> {
    // The server would close the connection without reporting the cause.
    if (Buffer.byteLength(sql) + PACKET_OVERHEAD_BYTES > this.maxPacketBytes) {
      const message = `The rows need a statement larger than the server's max_allowed_packet, ${this.maxPacketBytes} bytes.`;
      return Promise.reject(new SourceError('rejected', message));
    }
    return this.runCommand<StatementResult>((resolve, reject) => {
      let reply: StatementResult = {};
      let encodings: BufferEncoding[] = [];
      const callSink = (sinkCall: () => Promise<void> | void): void => {
        const closeWithError = (error: unknown): void => void this.end(error as SourceError);
        try {
          const backpressure = this.fatalError ? undefined : sinkCall();
          if (!backpressure) return;
          this.client.pause();
          backpressure.then(() => this.client.resume(), closeWithError);
        } catch (error) {
          closeWithError(error);
        }
      };
      this.client
        .query(sql)
        .on('fields', (fields?: FieldPacket[]) => {
          if (!fields) return;
          const columns = fields.map((field): ResultColumn => ({ name: field.name, codec: getFieldCodec(field) }));
          encodings = columns.map(({ codec }) => (codec === 'binary' || codec === 'bits' ? 'hex' : 'utf8'));
          callSink(() => sink.onColumns(columns));
        })
        .on('result', (result: unknown) => {
          if (!Array.isArray(result)) return void (reply = toReply(result as ResultSetHeader));
          callSink(() =>
            sink.onRow(result.map((bytes: Buffer | null, columnIndex) => decodeField(bytes, encodings[columnIndex]))),
          );
        })
        .on('error', reject)
        .on('end', () => resolve(reply));
    });
  }

  private async runCommand<T>(
    start: (resolve: (value: T) => void, reject: (error: unknown) => void) => void,
  ): Promise<T> {
    if (this.fatalError) throw this.fatalError;
    try {
      return await new Promise<T>((resolve, reject) => {
        this.rejectPendingCommand = reject;
        start(resolve, (error) => {
          const sourceError = toSourceError(error);
          this.isReadOnly ||= READ_ONLY_CODES.includes(sourceError.code ?? '');
          if (sourceError.kind === 'disconnected') this.markDisconnected(sourceError);
          reject(sourceError);
        });
      });
    } finally {
      this.rejectPendingCommand = undefined;
    }
  }

  private markDisconnected(sourceError: SourceError): void {
    this.fatalError ??= sourceError;
    this.rejectPendingCommand?.(this.fatalError);
  }
}

function decodeField(bytes: Buffer | null, encoding?: BufferEncoding): string | null {
  if (bytes && bytes.length > MAX_STEP_BYTES) throw new SourceError('rejected', STEP_TOO_LARGE_MESSAGE);
  return bytes && bytes.toString(encoding);
}

function toReply({ affectedRows, insertId }: ResultSetHeader): StatementResult {
  return { affectedRowCount: affectedRows, insertId: String(insertId) };
}
