import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** Starts a TCP relay to the database at `url`, which can drop responses and break connections. */
export async function startRelay(url: string) {
  const target = new URL(url);
  const sockets = new Set<Socket>();
  let pendingFault: { request: RegExp; action: 'reset' | 'hang'; stopsListening: boolean } | undefined;
  const server = createServer((client) => {
    const upstream = connect(Number(target.port), target.hostname);
    let activeFault: typeof pendingFault;
    for (const [socket, peer] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => undefined).on('close', () => peer.destroy());
    }
    client.on('data', (chunk) => {
      if (pendingFault?.request.test(chunk.toString('latin1'))) [activeFault, pendingFault] = [pendingFault, undefined];
      upstream.write(chunk);
    });
    upstream.on('data', (chunk) => {
      if (!activeFault) client.write(chunk);
      if (activeFault?.stopsListening) server.close();
      if (activeFault?.action === 'reset') client.destroy();
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: url.replace(`:${target.port}/`, `:${(server.address() as AddressInfo).port}/`),
    /**
     * Forwards the next request that matches `request` and drops its response. With `stopsListening`, the relay then
     * accepts no new connections.
     */
    dropReplyTo(request: RegExp, action: 'reset' | 'hang', { stopsListening = false } = {}) {
      pendingFault = { request, action, stopsListening };
    },
    /** Makes every connection half-open: the client detects the failure only when it next sends. */
    makeConnectionsHalfOpen() {
      for (const socket of sockets) socket.removeAllListeners('data').on('data', () => socket.destroy());
    },
    async close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
