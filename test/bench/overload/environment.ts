import { once } from 'node:events';
import { Agent, createServer, type IncomingMessage, request } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import pg from 'pg';
import type { Cluster } from '../../support/cluster.ts';
import { ADMIN_KEY } from '../../support/fabric.ts';
import { fetchMetrics } from '../../support/metrics.ts';

export type Environment = Awaited<ReturnType<typeof startEnvironment>>;

export const WEBHOOK_KEY = Buffer.alloc(32, 1);
const HEAP_MEGABYTES = 512;
const agent = new Agent({ keepAlive: true });
const LARGE_RESPONSE = Buffer.from(
  JSON.stringify(
    Array.from({ length: 25_000 }, (_, id) => ({ id, name: `customer ${id}`, balance: id / 100, active: true })),
  ),
);

/** Starts a service that discards request bodies. It never responds on `/hang`, and returns 1.7 MB on `/large`. */
export async function startSink() {
  const callCounts = new Map<string, number>();
  const server = createServer({ requestTimeout: 0 }, (request, response) => {
    const path = request.url!;
    request.resume().on('end', () => {
      callCounts.set(path, (callCounts.get(path) ?? 0) + 1);
      if (path === '/hang') return;
      response.setHeader('content-type', 'application/json').end(path === '/large' ? LARGE_RESPONSE : '{}');
    });
  });
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 8192 }), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    countCalls: (path: string) => callCounts.get(path) ?? 0,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** Starts one node with a 512 MB heap. `sink` is registered as the source "sink", and `slowSink` is not registered. */
export async function startEnvironment(cluster: Cluster) {
  await cluster.reset();
  const [sink, slowSink] = [await startSink(), await startSink()];
  const node = await cluster.addNode('all', {
    NODE_OPTIONS: `--max-old-space-size=${HEAP_MEGABYTES} ${process.env.NODE_OPTIONS ?? ''}`,
    KIWI_WEBHOOK_SECRET: `whsec_${WEBHOOK_KEY.toString('base64')}`,
    KIWI_LOG_LEVEL: 'warn',
  });
  await node.api.addService('sink', sink.url);
  const database = new pg.Client(cluster.getDatabaseUrl());
  await database.connect();
  let rejectedCount = 0;

  /** Sends a POST request, and resends it after each 503 with the delay of `Retry-After`. */
  async function post(path: string, body: string | Buffer, prefer = 'wait=3600') {
    const headers = { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json', prefer };
    for (;;) {
      const response = await postOnce(node.url + path, headers, body);
      if (response.status !== 503 || !response.retryAfter) return response;
      rejectedCount++;
      await sleep(1000 * Number(response.retryAfter));
    }
  }

  return {
    cluster,
    node,
    api: node.api,
    sink,
    slowSink,
    post,
    countRejected: () => rejectedCount,
    /** Submits `count` sagas without waiting for their results. */
    submitSagas: async (count: number, buildSaga: (index: number) => object) => {
      await pLimit(16).map(Array(count).keys(), async (index) => {
        const { status, text } = await post('/api/sagas', JSON.stringify(buildSaga(index)), 'respond-async');
        if (status !== 202) throw new Error(`Submission ${index} got status ${status}: ${text}`);
      });
    },
    /** Waits until `expectedCount` sagas have succeeded. Rejects if the node exits first, or after `timeoutMs`. */
    waitForSucceeded: async (expectedCount: number, timeoutMs = 900_000) => {
      for (const deadline = Date.now() + timeoutMs; ; await sleep(200)) {
        const { rowCount } = await database.query("SELECT FROM kiwi_sagas WHERE status = 'succeeded'");
        if (rowCount! >= expectedCount) return;
        if (Date.now() > deadline) throw new Error(`${rowCount} of ${expectedCount} sagas succeeded.`);
        await node.api.requestOk('GET', '/health/live');
      }
    },
    /** Returns the longest event loop delay since the previous call. */
    readMaxEventLoopDelayMs: async () => {
      return 1000 * (await fetchMetrics(node.api)).nodejs_eventloop_lag_max_seconds!;
    },
    async close() {
      await database.end();
      await node.destroy();
      sink.close();
      slowSink.close();
    },
  };
}

/** Unlike `fetch`, `request` does not copy the body, so hundreds of requests can share one buffer. */
async function postOnce(url: string, headers: Record<string, string>, body: string | Buffer) {
  const clientRequest = request(url, { method: 'POST', headers, agent }).end(body);
  const [response] = (await once(clientRequest, 'response')) as [IncomingMessage];
  return { status: response.statusCode!, retryAfter: response.headers['retry-after'], text: await text(response) };
}
