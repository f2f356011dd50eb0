import pLimit, { type LimitFunction } from 'p-limit';
import { SERVER_TIMEOUT_GRACE_MS, getRemainingMs, createTimeoutError } from '../../base/deadline.ts';
import { SourceError } from '../../base/errors.ts';
import type { Connection } from './connection.ts';
import { type Dialect, Session } from './dialect.ts';

const createClosedError = (): SourceError => new SourceError('disconnected', 'The connection was closed.');

/** A pool of connections to one database. */
export class Pool {
  private readonly limit: LimitFunction;
  private readonly idleConnections: { connection: Connection; timer: NodeJS.Timeout }[] = [];
  private readonly pendingPromises = new Set<Promise<unknown>>();

  constructor(
    private readonly dialect: Dialect,
    size: number,
  ) {
    this.limit = pLimit(size);
  }

  /** Runs `operation` with a connection, and closes the connection if `deadline` passes or `signal` aborts. */
  runWithSession<T>(deadline: number, operation: (session: Session) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return new Promise((resolve, reject) => {
      let activeConnection: Connection | undefined;
      let isExpired = false;
      const onExpiry = (): void => {
        isExpired = true;
        // A timeout may be due to an unresponsive server, which would also affect the idle connections.
        if (activeConnection && getRemainingMs(deadline) <= SERVER_TIMEOUT_GRACE_MS) this.closeIdleConnections();
        if (activeConnection) this.trackPromise(activeConnection.end(createTimeoutError()));
        else reject(createTimeoutError());
      };
      const timer = setTimeout(onExpiry, Math.max(getRemainingMs(deadline + SERVER_TIMEOUT_GRACE_MS), 0));
      signal?.addEventListener('abort', onExpiry);
      const runOperation = async (): Promise<T> => {
        if (isExpired) throw createTimeoutError();
        const connection = (activeConnection = await this.acquireConnection());
        try {
          if (isExpired) throw createTimeoutError();
          return await operation(new Session(this.dialect, connection, deadline));
        } finally {
          activeConnection = undefined;
          this.releaseConnection(connection);
        }
      };
      const result = this.limit(runOperation).finally(() => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', onExpiry);
      });
      this.trackPromise(result.then(resolve, reject));
    });
  }

  async close(): Promise<void> {
    while (this.pendingPromises.size > 0 || this.idleConnections.length > 0) {
      this.closeIdleConnections();
      await Promise.all(this.pendingPromises);
    }
  }

  private async acquireConnection(): Promise<Connection> {
    for (let entry = this.idleConnections.pop(); entry; entry = this.idleConnections.pop()) {
      clearTimeout(entry.timer);
      if (!entry.connection.fatalError) return entry.connection;
    }
    return this.dialect.connect();
  }

  private releaseConnection(connection: Connection): void {
    // The failure that broke this connection has probably broken the idle connections too.
    const reason = connection.fatalError ?? (connection.isReadOnly ? createClosedError() : undefined);
    if (reason?.kind === 'disconnected') this.closeIdleConnections();
    if (reason) return this.trackPromise(connection.end(reason));
    // `idleConnections` is ordered by age, so the connection whose idle timeout elapses is always the first.
    const timer = setTimeout(() => this.closeIdleConnections(1), this.dialect.idleTimeoutMs);
    this.idleConnections.push({ connection, timer });
  }

  private closeIdleConnections(count = this.idleConnections.length): void {
    for (const { connection, timer } of this.idleConnections.splice(0, count)) {
      clearTimeout(timer);
      this.trackPromise(connection.end(createClosedError()));
    }
  }

  private trackPromise(promise: Promise<unknown>): void {
    const trackedPromise = promise.finally(() => this.pendingPromises.delete(trackedPromise));
    this.pendingPromises.add(trackedPromise);
  }
}
