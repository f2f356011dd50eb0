import { connect, type Socket } from 'node:net';
import { callbackify } from 'node:util';
import pg from 'pg';
import { LivenessMonitor, type ProbeResult } from './liveness-monitor.ts';
import { parseStartupOptions, type PostgresConfig } from './postgres-config.ts';

/** What a client needs from its `PostgresEndpoint`. */
interface Endpoint {
  readonly config: PostgresConfig;
  readonly ownsSession: boolean;
  probeBackend(backend: BackendIdentity): Promise<ProbeResult>;
  trackClient(client: PostgresClient): void;
}

interface PostgresClientOptions extends pg.ClientConfig {
  readonly endpoint: Endpoint;
  /** A probe's connection is not itself identified or monitored. */
  readonly isProbe?: boolean;
}

/** Identifies the server process behind a connection. */
export interface BackendIdentity {
  readonly pid: number;
  readonly serverStartTime: string;
  readonly isReplica: boolean;
}

/** Members that `pg` has on its client and omits from its types. */
interface ClientInternals {
  readonly processID: number;
  readonly secretKey: number;
  readonly readyForQuery: boolean;
  readonly connectionParameters: { options?: string };
}

export const IDENTITY_COLUMNS = `pg_backend_pid() AS pid, pg_is_in_recovery() AS "isReplica",
  extract(epoch FROM pg_postmaster_start_time())::text AS "serverStartTime"`;
const SET_PARAMETERS = 'SELECT set_config(key, value, $2) FROM json_each_text($1)';
const CANCEL_REQUEST_CODE = 80_877_102;
const CANCEL_TIMEOUT_MS = 5000;
const READ_ONLY_TRANSACTION = '25006';
const INVALID_AUTHORIZATION = '28000';

/** A `pg` client that negotiates TLS as libpq does, works behind a pooler, and closes itself on a silent peer. */
export class PostgresClient extends pg.Client {
  /** Whether the connection goes through a pooler, which may assign a different backend to each transaction. */
  isBehindPooler = false;
  /** Whether the server has rejected a write as read-only. After a failover, a new connection reaches the primary. */
  isReadOnly = false;
  monitor?: LivenessMonitor;
  private readonly serverParameters: ReadonlyMap<string, string>;
  declare private readonly sslNegotiation: string;
  private readonly internals = this as unknown as ClientInternals;
  private readonly endpoint: Endpoint;
  private readonly isProbe: boolean;
  private readonly setupTimeoutMs?: number;

  constructor(options?: string | pg.ClientConfig) {
    super(options);
    const { endpoint, isProbe = false, options: startupOptions = '', ...config } = options as PostgresClientOptions;
    this.endpoint = endpoint;
    this.isProbe = isProbe;
    this.setupTimeoutMs = config.connectionTimeoutMillis;
    this.serverParameters = parseStartupOptions(startupOptions);
    // `pg` replaces an empty value with this process's PGOPTIONS.
    this.internals.connectionParameters.options = startupOptions;
  }

  override connect(): Promise<pg.Client>;
  override connect(callback: (error: Error, client: pg.Client) => void): void;
  override connect(callback?: (error: Error, client: pg.Client) => void): Promise<pg.Client> | void {
    return callback ? callbackify(() => this.openConnection())(callback) : this.openConnection();
  }

  /** Returns the statement that sets the server parameters of the connection string, if a pooler has dropped them. */
  buildParametersStatement(scope: 'session' | 'transaction'): { text: string; values: string[] } | undefined {
    if (!this.isBehindPooler || this.serverParameters.size === 0) return undefined;
    const parameters = Object.fromEntries(this.serverParameters);
    const readOnlyDefault = parameters.default_transaction_read_only;
    // A default affects only later transactions.
    if (scope === 'transaction' && readOnlyDefault) parameters.transaction_read_only = readOnlyDefault;
    return { text: SET_PARAMETERS, values: [JSON.stringify(parameters), String(scope === 'transaction')] };
  }

  /** Sends a CancelRequest on a new connection. Resolves when the server has processed it or the attempt has failed. */
  cancelStatement(): Promise<void> {
    const { host, port, internals } = this;
    const request = Buffer.alloc(16);
    const fields = [request.length, CANCEL_REQUEST_CODE, internals.processID, internals.secretKey];
    for (const [index, field] of fields.entries()) request.writeInt32BE(field, index * 4);
    const socket = host.startsWith('/') ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, host);
    socket.on('error', () => {}).setTimeout(CANCEL_TIMEOUT_MS, () => socket.destroy());
    socket.resume().write(request);
    return new Promise((resolve) => socket.once('close', () => resolve()));
  }

  private async openConnection(): Promise<pg.Client> {
    await this.connectWithFallbacks();
    if (this.isProbe) return this;
    // The pending query reports the error. A pool adds its own listener only after this method returns.
    this.on('error', () => {});
    try {
      await this.setUpSession();
    } catch (error) {
      this.connection.stream.destroy();
      throw error;
    }
    return this;
  }

  private async connectWithFallbacks(): Promise<void> {
    let tlsLoginError: unknown;
    for (;;) {
      try {
        await (this.endpoint.config.client.enableChannelBinding ? this.connectWithChannelBinding() : super.connect());
        return;
      } catch (error) {
        const { message, code } = error as pg.DatabaseError;
        const canDropTls = this.ssl && this.endpoint.config.allowsPlaintext;
        const parameters = this.internals.connectionParameters;
        this.connection.stream.destroy();
        if (canDropTls && code === INVALID_AUTHORIZATION) [this.ssl, tlsLoginError] = [false, error];
        else if (canDropTls && message === 'The server does not support SSL connections') this.ssl = false;
        else if (parameters.options && message.startsWith('unsupported startup parameter')) parameters.options = '';
        else throw tlsLoginError ?? error;
        this.resetConnection();
      }
    }
  }

  /**
   * Connects, and fails unless the server uses channel binding. `pg` only prefers channel binding, and would send the
   * password to an unverified server that requests it.
   */
  private async connectWithChannelBinding(): Promise<void> {
    const { connection } = this;
    const error = new Error('channel_binding is "require", but the server did not authenticate with channel binding');
    const abortLogin = (): void => void connection.stream.destroy(error);
    let isChannelBound = false;
    // These listeners run before those of `pg`, which writes nothing to a destroyed stream.
    connection
      .on('authenticationCleartextPassword', abortLogin)
      .on('authenticationMD5Password', abortLogin)
      .on('authenticationSASL', ({ mechanisms }: { mechanisms: string[] }) => {
        if (!this.ssl || !mechanisms.includes('SCRAM-SHA-256-PLUS')) abortLogin();
      })
      .on('authenticationSASLFinal', () => (isChannelBound = true));
    await super.connect();
    if (isChannelBound) return;
    // The server accepted the connection without authentication. `pg` emits an error event when that connection closes.
    this.on('error', () => {});
    throw error;
  }

  /**
   * Prepares the client for another connection attempt. `pg` allows one attempt per client, and the client cannot be
   * replaced because a pool has already registered it.
   */
  private resetConnection(): void {
    this.connection.removeAllListeners().on('error', () => {});
    const connection = new pg.Connection({ ssl: this.ssl, sslNegotiation: this.sslNegotiation } as pg.ConnectionConfig);
    Object.assign(this, { connection, _connecting: false, _connectionError: false, _ended: false });
  }

  private async setUpSession(): Promise<void> {
    const { ownsSession } = this.endpoint;
    const timeout = { query_timeout: this.setupTimeoutMs };
    const { rows } = await this.query<BackendIdentity>({ text: `SELECT ${IDENTITY_COLUMNS}`, ...timeout });
    const backend = rows[0]!;
    // A pooler sends a cancellation key of its own in place of the backend's process ID.
    this.isBehindPooler = backend.pid !== this.internals.processID;
    const setParameters = ownsSession && this.buildParametersStatement('session');
    if (setParameters) await this.query({ ...setParameters, ...timeout });
    const socket = this.connection.stream as Socket;
    this.connection.on('errorMessage', ({ code }: pg.DatabaseError) => {
      this.isReadOnly ||= code === READ_ONLY_TRANSACTION;
      // These connections belong to the pools of TypeORM and BullMQ, which discard a connection only after it closes.
      if (this.isReadOnly && ownsSession) setImmediate(() => socket.destroy());
    });
    const isBackendKnown = ownsSession || !this.isBehindPooler;
    this.monitor = new LivenessMonitor(socket, {
      isAwaitingResponse: () => !this.internals.readyForQuery,
      onSilentPeer: (error) => socket.destroy(error),
      probe: async () => (isBackendKnown ? this.endpoint.probeBackend(backend) : 'unknown'),
      sendHeartbeat: ownsSession ? () => this.sendHeartbeat() : undefined,
    });
    this.endpoint.trackClient(this);
  }

  private sendHeartbeat(): void {
    // A heartbeat inside a transaction would restart idle_in_transaction_session_timeout.
    if (this.getTransactionStatus() === 'I') this.query('').catch(() => {});
  }
}
