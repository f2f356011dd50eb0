import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { waitUntil } from './wait-until.ts';

export type Proxy = Awaited<ReturnType<typeof startProxy>>;

/** A node opens up to 1,000 connections to a REST source at once. The kernel may reset those that exceed the backlog. */
const LISTEN_OPTIONS = { host: '127.0.0.1', backlog: 8192 };

type Direction = 'request' | 'reply';

interface Breakpoint {
  readonly direction: Direction;
  readonly pattern: RegExp;
  connection?: ProxiedConnection;
}

/** A client's connection to the proxy, paired with the proxy's connection to the server. */
class ProxiedConnection {
  isBlackHoled = false;
  private readonly bufferedChunks: Partial<Record<Direction, Buffer[]>> = {};

  constructor(
    private readonly client: Socket,
    private readonly server: Socket,
  ) {}

  forwardChunk(direction: Direction, chunk: Buffer) {
    if (this.isBlackHoled) return;
    const bufferedChunks = this.bufferedChunks[direction];
    if (bufferedChunks) bufferedChunks.push(chunk);
    else (direction === 'request' ? this.server : this.client).write(chunk);
  }

  pause(direction: Direction) {
    this.bufferedChunks[direction] ??= [];
  }

  hasBufferedChunks(direction: Direction) {
    return Boolean(this.bufferedChunks[direction]?.length);
  }

  resume(direction: Direction) {
    const chunks = this.bufferedChunks[direction] ?? [];
    delete this.bufferedChunks[direction];
    for (const chunk of chunks) this.forwardChunk(direction, chunk);
  }

  startBlackHole() {
    this.isBlackHoled = true;
    // With half-open sockets, a FIN from a peer is not acknowledged with a FIN.
    this.client.allowHalfOpen = this.server.allowHalfOpen = true;
  }

  disconnect() {
    this.client.destroy();
    this.server.destroy();
  }
}

/**
 * Starts a TCP proxy for the loopback server at `serverUrl`. Data that is buffered when its connection closes is
 * discarded.
 */
export async function startProxy(serverUrl: string) {
  const connections = new Set<ProxiedConnection>();
  const breakpoints = new Set<Breakpoint>();
  let targetUrl = serverUrl;
  let areRepliesPaused = false;

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: '127.0.0.1', port: Number(new URL(targetUrl).port), noDelay: true });
    const connection = new ProxiedConnection(client, server);
    connections.add(connection);
    if (areRepliesPaused) connection.pause('reply');
    client.on('data', (chunk: Buffer) => {
      for (const breakpoint of breakpoints) {
        if (!breakpoint.pattern.test(chunk.toString('latin1'))) continue;
        breakpoints.delete(breakpoint);
        breakpoint.connection = connection;
        connection.pause(breakpoint.direction);
      }
      connection.forwardChunk('request', chunk);
    });
    server.on('data', (chunk: Buffer) => connection.forwardChunk('reply', chunk));
    client.on('error', () => {}).on('close', () => connection.isBlackHoled || server.end());
    server
      .on('error', () => {})
      .on('close', () => connection.isBlackHoled || client.end(() => connections.delete(connection)));
  });
  await once(listener.listen({ ...LISTEN_OPTIONS, port: 0 }), 'listening');

  /**
   * Adds a one-time breakpoint. From the first request that matches `pattern`, the proxy buffers the data of that
   * connection in `direction`.
   */
  function addBreakpoint(direction: Direction, pattern: RegExp) {
    const breakpoint: Breakpoint = { direction, pattern };
    breakpoints.add(breakpoint);
    return {
      waitUntilReached: () =>
        waitUntil(() => {
          if (!breakpoint.connection?.hasBufferedChunks(direction))
            throw new Error(`No ${direction} is buffered for ${pattern}.`);
        }),
      resume: () => breakpoint.connection!.resume(direction),
      disconnect: () => breakpoint.connection!.disconnect(),
    };
  }

  function disconnectAll() {
    areRepliesPaused = false;
    for (const connection of connections) connection.disconnect();
  }
  async function close() {
    listener.close();
    disconnectAll();
    await once(listener, 'close');
  }
  return {
    /** Returns the server URL `url` with the proxy's port. */
    toProxyUrl: (url: string) => Object.assign(new URL(url), { port: (listener.address() as AddressInfo).port }).href,
    /** Buffers the first matching request, so the server does not receive it. */
    pauseRequest: (pattern: RegExp) => addBreakpoint('request', pattern),
    /** Forwards the first matching request and buffers its reply, so the server acts but the client gets no response. */
    pauseReply: (pattern: RegExp) => addBreakpoint('reply', pattern),
    /** Buffers all further replies until `disconnectAll`, also on new connections. */
    pauseAllReplies: () => {
      areRepliesPaused = true;
      for (const connection of connections) connection.pause('reply');
    },
    /**
     * Discards all traffic of the open connections, as after a failover: neither side receives data or sees the other
     * close. New connections work. The returned function closes the affected connections on both sides.
     */
    startBlackHole: () => {
      const affectedConnections = [...connections];
      for (const connection of affectedConnections) connection.startBlackHole();
      return () => {
        for (const connection of affectedConnections) {
          connection.disconnect();
          connections.delete(connection);
        }
      };
    },
    /** Sends new connections to another loopback server, and leaves the open ones as they are. */
    redirectTo: (url: string) => void (targetUrl = url),
    disconnectAll,
    /** Closes the listener and all connections. The returned function listens again on the same port. */
    makeUnreachable: async () => {
      const { port } = listener.address() as AddressInfo;
      await close();
      return () => once(listener.listen({ ...LISTEN_OPTIONS, port }), 'listening');
    },
    clearBreakpoints: () => breakpoints.clear(),
    close,
  };
}
