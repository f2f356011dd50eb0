import type { Socket } from 'node:net';
import { LivenessMonitor, PROBE_TIMEOUT_MS, type ProbeResult } from '#connections';
import { createTimeoutError } from '../../base/deadline.ts';
import { createConnectionLostError } from '../../base/errors.ts';
import { RowCollector, type Connection } from './connection.ts';

/** Identifies a connection's session on its server. */
export interface SessionIdentity {
  readonly serverName: string;
  readonly sessionId: string;
}

interface MonitoredConnection extends Connection {
  readonly socket: Socket;
  readonly isAwaitingResponse: boolean;
  /** Undefined when a proxy may move the connection between sessions. */
  readonly identity?: SessionIdentity;
}

/** Determines whether a statement that has had no response is still running. It uses at most one extra connection. */
export class SessionProbe {
  private pendingProbe?: Promise<RowCollector>;

  /**
   * `runningSessionsSql` returns rows of the server's name and a session ID, which list every other session that is
   * executing a statement. An ID may be NULL. It returns no rows only when the user may not see other sessions.
   */
  constructor(
    private readonly connect: () => Promise<Connection>,
    private readonly runningSessionsSql: string,
  ) {}

  /** Closes `connection` if it is waiting for a response while the server has no running statement for it. */
  monitorConnection<T extends MonitoredConnection>(connection: T): T {
    new LivenessMonitor(connection.socket, {
      isAwaitingResponse: () => connection.isAwaitingResponse,
      onSilentPeer: (error) =>
        void connection.end(createConnectionLostError(error)).then(() => connection.socket.destroy()),
      probe: () => this.probeSession(connection.identity),
    });
    return connection;
  }

  private async probeSession(identity?: SessionIdentity): Promise<ProbeResult> {
    if (!identity) return 'unknown';
    this.pendingProbe ??= this.fetchRunningSessions().finally(() => (this.pendingProbe = undefined));
    const { rows } = await this.pendingProbe;
    // A load balancer may have chosen another server of the cluster.
    if (rows[0]?.[0] !== identity.serverName) return 'unknown';
    return rows.some(([, sessionId]) => sessionId === identity.sessionId) ? 'running' : 'lost';
  }

  private async fetchRunningSessions(): Promise<RowCollector> {
    const connection = await this.connect();
    const timer = setTimeout(() => void connection.end(createTimeoutError()), PROBE_TIMEOUT_MS);
    try {
      const collector = new RowCollector();
      await connection.send(this.runningSessionsSql, collector);
      return collector;
    } finally {
      clearTimeout(timer);
      await connection.end(createTimeoutError());
    }
  }
}
