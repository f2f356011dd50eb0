import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitUntil } from './wait-until.ts';

export type Service = Awaited<ReturnType<typeof startService>>;

export interface Call {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
  receivedAt: number;
}

export interface Reply {
  status?: number;
  headers?: Record<string, string>;
  /** A string is sent unchanged, and any other value as JSON. */
  body?: unknown;
  delayMs?: number;
}

/** A function that returns undefined must write the response itself. */
type Handler = Reply | ((call: Call, response: ServerResponse) => Reply | void | Promise<Reply | void>);

/**
 * Starts an HTTP service that records its calls. By default `/status/N…` responds with status N, and any other path
 * with 200.
 */
export async function startService() {
  const calls: Call[] = [];
  const handlers = new Map<string, Handler[]>();
  const server = createServer((request, response) => {
    void (async () => {
      const call: Call = {
        method: request.method!,
        url: request.url!,
        headers: request.headers,
        body: await text(request),
        receivedAt: Date.now(),
      };
      calls.push(call);
      const handlerQueue = handlers.get(call.url.split('?')[0]!);
      const handler = handlerQueue
        ? handlerQueue.length > 1
          ? handlerQueue.shift()!
          : handlerQueue[0]!
        : { status: Number(/^\/status\/(\d+)/.exec(call.url)?.[1] ?? 200) };
      const reply = typeof handler === 'function' ? await handler(call, response) : handler;
      if (!reply) return;
      if (reply.delayMs) await sleep(reply.delayMs);
      const { status = 200, headers, body = {} } = reply;
      response.writeHead(status, { 'content-type': 'application/json', ...headers });
      response.end(typeof body === 'string' ? body : JSON.stringify(body));
    })().catch(() => response.destroy());
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 8192 }), 'listening');

  const listCalls = (path: string) => calls.filter(({ url }) => url.split('?')[0] === path);
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    server,
    calls,
    listCalls,
    /** Sets the handlers of `path`. Each call uses the next handler, and the last handler is repeated. */
    on: (path: string, ...pathHandlers: Handler[]) => void handlers.set(path, pathHandlers),
    /** Defers the responses of `path` until the returned function is called. */
    deferResponses(path: string) {
      let releaseResponse!: (reply?: Reply) => void;
      const deferredReply = new Promise<Reply>((resolve) => (releaseResponse = (reply = {}) => resolve(reply)));
      handlers.set(path, [() => deferredReply]);
      return releaseResponse;
    },
    waitForCalls: (path: string, count = 1) =>
      waitUntil(() => {
        if (listCalls(path).length < count)
          throw new Error(`${path} has received ${listCalls(path).length} of ${count} calls.`);
        return listCalls(path);
      }),
    reset() {
      calls.length = 0;
      handlers.clear();
    },
    async close() {
      server.close();
      server.closeAllConnections();
      await once(server, 'close');
    },
  };
}
