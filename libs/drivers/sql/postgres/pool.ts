import pg from 'pg';
import type { PostgresClient } from '#connections';
import { SERVER_TIMEOUT_GRACE_MS, getRemainingMs, createTimeoutError } from '../../base/deadline.ts';
import { createConnectError } from '../../base/errors.ts';
import type { PostgresSourceConfig } from './config.ts';
import { type ConnectionState, PostgresSession } from './session.ts';

type PoolClient = pg.PoolClient & PostgresClient;

const IDLE_TIMEOUT_MS = 60_000;

/** The connection pool of one source database. */
export class PostgresPool {
  private readonly pool: pg.Pool;
  private readonly states = new WeakMap<PoolClient, ConnectionState>();
  private lastFailureAt = -1;
  private activeSessionCount = 0;
  private onIdle?: () => void;
  private closePromise?: Promise<void>;

  constructor({ endpoint }: PostgresSourceConfig, size: number) {
    this.pool = new pg.Pool({ ...endpoint.poolOptions, max: size, idleTimeoutMillis: IDLE_TIMEOUT_MS });
    // The pool discards an idle connection that fails, and an active connection reports the error through its query.
    this.pool.on('error', () => undefined);
  }

  /** Runs `operation` on a pooled connection, and closes the connection if `deadline` passes. */
  async withSession<T>(deadline: number, operation: (session: PostgresSession) => Promise<T>): Promise<T> {
    let onTimeout: () => void;
    const timer = setTimeout(() => onTimeout(), Math.max(getRemainingMs(deadline + SERVER_TIMEOUT_GRACE_MS), 0));
    this.activeSessionCount++;
    try {
      const client = await new Promise<PoolClient>((resolve, reject) => {
        const pendingClient = this.connect();
        pendingClient.then(resolve, reject);
        onTimeout = () => {
          reject(createTimeoutError());
          pendingClient.then((lateClient) => lateClient.release()).catch(() => undefined);
        };
      });
      const state = this.getConnectionState(client);
      const session = (state.session = new PostgresSession(client, state, deadline));
      onTimeout = () => session.abort(createTimeoutError());
      try {
        return await operation(session);
      } finally {
        state.releasedAt = performance.now();
        const isUnusable = session.connectionError !== undefined || client.isReadOnly;
        if (isUnusable) this.lastFailureAt = state.releasedAt;
        client.release(isUnusable);
      }
    } finally {
      clearTimeout(timer);
      if (--this.activeSessionCount === 0) this.onIdle?.();
    }
  }

  close(): Promise<void> {
    return (this.closePromise ??= this.drain());
  }

  private getConnectionState(client: PoolClient): ConnectionState {
    const existingState = this.states.get(client);
    if (existingState) return existingState;
    const { isBehindPooler } = client;
    const state: ConnectionState = {
      isBehindPooler,
      preparedNames: isBehindPooler ? undefined : new Set(),
      setParameters: client.buildParametersStatement('transaction'),
      timeoutMs: 0,
      releasedAt: 0,
    };
    this.states.set(client, state);
    client.connection.stream.on('data', (chunk: Buffer) => state.session?.countReceivedBytes(chunk.length));
    return state;
  }

  private async drain(): Promise<void> {
    while (this.activeSessionCount > 0) {
      // Rechecks on the next event loop iteration, because a step may acquire another connection right after releasing
      // one.
      await new Promise<void>((resolve) => (this.onIdle = () => setImmediate(resolve)));
    }
    await this.pool.end();
  }

  private async connect(): Promise<PoolClient> {
    for (;;) {
      const client = (await this.pool.connect().catch((error: unknown) => {
        // SQLSTATE class 28 is invalid_authorization_specification.
        throw createConnectError(error, /^28...$/.test(String((error as { code?: string }).code)));
      })) as PoolClient;
      // Discards connections that were idle when another connection failed: the same cause has probably broken them.
      if ((this.states.get(client)?.releasedAt ?? Infinity) > this.lastFailureAt) return client;
      client.connection.stream.destroy();
      client.release(true);
    }
  }
}
