import type pg from 'pg';
import { PROBE_TIMEOUT_MS, type ProbeResult } from './liveness-monitor.ts';
import { type BackendIdentity, IDENTITY_COLUMNS, PostgresClient } from './postgres-client.ts';
import type { PostgresConfig } from './postgres-config.ts';

interface ServerActivity extends BackendIdentity {
  /** The backends that are not waiting for their client. */
  readonly runningPids: number[];
}

const CONNECT_TIMEOUT_MS = 10_000;
// `wait_event` is NULL for a backend that is using the CPU, and for one that this role may not inspect.
const SELECT_ACTIVITY = `SELECT ${IDENTITY_COLUMNS}, ARRAY(
  SELECT pid FROM pg_stat_activity WHERE coalesce(wait_event, '') NOT IN ('ClientRead', 'ClientWrite')) AS "runningPids"`;

/** A PostgreSQL server's address, and the state that all connections to it share. */
export class PostgresEndpoint {
  private readonly clients = new Set<PostgresClient>();
  private pendingProbe?: Promise<ServerActivity>;

  constructor(
    readonly config: PostgresConfig,
    /** Whether each connection keeps one backend for its lifetime, even behind a pooler. */
    readonly ownsSession: boolean,
  ) {}

  /** Options for a `pg.Pool`, or for a library that creates one. */
  get poolOptions(): pg.PoolConfig {
    const options = { Client: PostgresClient, endpoint: this, connectionTimeoutMillis: CONNECT_TIMEOUT_MS };
    return { ...this.config.client, ...options };
  }

  get hasSuspectConnection(): boolean {
    return this.clients.values().some(({ monitor }) => monitor!.isSuspect);
  }

  createClient(overrides: pg.ClientConfig & { isProbe?: boolean } = {}): PostgresClient {
    return new PostgresClient({ ...this.poolOptions, ...overrides });
  }

  trackClient(client: PostgresClient): void {
    this.clients.add(client);
    client.connection.stream.once('close', () => this.clients.delete(client));
  }

  /** Checks on a new connection whether `backend` is executing a statement. Concurrent calls share the connection. */
  async probeBackend(backend: BackendIdentity): Promise<ProbeResult> {
    this.pendingProbe ??= this.fetchActivity().finally(() => (this.pendingProbe = undefined));
    const { serverStartTime, isReplica, runningPids } = await this.pendingProbe;
    if (serverStartTime === backend.serverStartTime) return runningPids.includes(backend.pid) ? 'running' : 'lost';
    // A different primary means a restart or a failover. A different replica proves nothing, since replicas may share
    // an address.
    return isReplica || backend.isReplica ? 'unknown' : 'lost';
  }

  /** Whether two open connections are served by one backend, which only a pooler in transaction mode does. */
  async detectTransactionPooling(): Promise<boolean> {
    return this.withProbeClient((firstClient) =>
      this.withProbeClient(async (secondClient) => {
        const pids: number[] = [];
        for (const client of [firstClient, secondClient, firstClient]) {
          pids.push((await client.query<BackendIdentity>(`SELECT ${IDENTITY_COLUMNS}`)).rows[0]!.pid);
        }
        return pids[0] === pids[1] || pids[0] !== pids[2];
      }),
    );
  }

  private fetchActivity(): Promise<ServerActivity> {
    return this.withProbeClient(async (client) => (await client.query<ServerActivity>(SELECT_ACTIVITY)).rows[0]!);
  }

  private async withProbeClient<T>(operation: (client: PostgresClient) => Promise<T>): Promise<T> {
    const client = this.createClient({ isProbe: true, query_timeout: PROBE_TIMEOUT_MS });
    try {
      await client.on('error', () => {}).connect();
      return await operation(client);
    } finally {
      void client.end();
    }
  }
}
