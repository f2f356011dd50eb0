import { randomBytes } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { RequestRouter } from '../../libs/http/client/request-router.ts';
import { RequestThread } from '../../libs/http/client/request-thread.ts';
import { sendOnce } from '../../libs/http/client/send.ts';
import { findFreePort } from '../support/free-port.ts';
import { type Service, startService } from '../support/service.ts';
import { waitUntil } from '../support/wait-until.ts';

const LARGE_BODY = randomBytes(300_000);
const ALL_BYTES = Buffer.from(Array.from({ length: 256 }, (_, index) => index));

let service: Service;
let thread: RequestThread;

async function startThread() {
  const startedThread = new RequestThread(() => {});
  await waitUntil(() => expect(startedThread.state).toBe('ready'));
  return startedThread;
}

function buildRequest(path: string, fields = {}) {
  const defaults = { method: 'POST', headers: {}, timeoutMs: 60_000, maxResponseBytes: 1_000_000 };
  return { origin: service.url, path, ...defaults, ...fields };
}

function serveBytes(path: string, bytes: Buffer, headers = {}, status = 200) {
  service.on(path, (_call, response) => {
    response.writeHead(status, { date: 'Sun, 06 Nov 1994 08:49:30 GMT', ...headers }).end(bytes);
  });
}

beforeAll(async () => ([service, thread] = await Promise.all([startService(), startThread()])));
afterAll(() => Promise.all([service.close(), thread.worker.terminate()]));

it.each([
  ['an empty body', Buffer.alloc(0), {}, Buffer.alloc(0)],
  ['every byte value', ALL_BYTES, { 'x-repeated': ['a', 'b'] }, ALL_BYTES],
  ['a large body', LARGE_BODY, {}, LARGE_BODY],
  ['a compressed body', gzipSync(LARGE_BODY), { 'content-encoding': 'gzip' }, LARGE_BODY],
  ['a body above maxResponseBytes', Buffer.alloc(1_000_001), {}, undefined],
])('returns the same response as the main thread for %s', async (_title, bytes, headers, expectedBody) => {
  serveBytes('/bytes', bytes, headers);

  const [result, mainResult]: any[] = await Promise.all([
    thread.sendOnce(buildRequest('/bytes')),
    sendOnce(buildRequest('/bytes')),
  ]);

  expect(result.body?.toString('hex')).toBe(expectedBody?.toString('hex'));
  expect({ ...result, body: undefined }).toEqual({ ...mainResult, body: undefined });
});

it('gives each of many concurrent requests its own response', async () => {
  service.on('/echo', ({ body, headers }, response) => void response.end(`${body} ${String(headers['x-number'])}`));
  const numbers = Array.from({ length: 50 }, (_, index) => String(index));

  const results: any[] = await Promise.all(
    numbers.map((number) =>
      thread.sendOnce(buildRequest('/echo', { body: `日本${number}`, headers: { 'x-number': number } })),
    ),
  );

  expect(results.map(({ body }) => String(body))).toEqual(numbers.map((number) => `日本${number} ${number}`));
});

it('distinguishes a request that was not sent from one that got no response', async () => {
  service.on('/reset', (_call, response) => void response.destroy());
  const closedOrigin = `http://127.0.0.1:${await findFreePort()}`;

  const results = await Promise.all([
    thread.sendOnce(buildRequest('/', { origin: closedOrigin })),
    thread.sendOnce(buildRequest('/reset')),
  ]);

  expect(results.map(({ kind }) => kind)).toEqual(['not_sent', 'no_response']);
});

it('waits for the response gate, and reports Retry-After to the throttle', async () => {
  serveBytes('/throttled', LARGE_BODY, { 'retry-after': '3', 'content-length': LARGE_BODY.length }, 429);
  const events: string[] = [];
  const reserve = (byteCount) => sleep(50).then(() => void events.push(`reserved ${byteCount}`));
  const throttle = { startBackoff: (durationMs) => events.push(`backoff ${durationMs}`) };

  const result: any = await thread.sendOnce(
    buildRequest('/throttled', { throttle, responseGate: { maxUnreservedBytes: 1000, reserve } }),
  );

  expect([...events, result.body.length]).toEqual(['backoff 3000', 'reserved 300000', 300_000]);
});

it('reports a request as in doubt if the thread stops', async () => {
  const stoppingThread = await startThread();
  service.on('/stop', () => stoppingThread.worker.terminate().then(() => new Promise(() => {})));

  const result = await stoppingThread.sendOnce(buildRequest('/stop'));

  expect([result.kind, stoppingThread.state]).toEqual(['no_response', 'stopped']);
});

it('starts a thread only for many concurrent requests', async () => {
  const router = new RequestRouter();
  serveBytes('/ok', Buffer.from('ok'));
  const sendConcurrently = (length: number) =>
    Promise.all(Array.from({ length }, () => router.sendOnce(buildRequest('/ok'))));

  await sendConcurrently(20);
  expect(router.thread).toBeUndefined();
  const sendBurst = async () => {
    expect(await sendConcurrently(250)).toMatchObject(Array(250).fill({ status: 200 }));
    expect(router.thread?.state).toBe(availableParallelism() > 1 ? 'ready' : undefined);
  };
  await waitUntil(sendBurst);
  await router.thread?.worker.terminate();

  // The router replaces a thread that has stopped.
  await waitUntil(sendBurst);
  await router.thread?.worker.terminate();
});

it.each([
  ['be created', new URL('https://localhost/worker.js'), 'The URL must be'],
  ['load its module', new URL('missing-worker.js', import.meta.url), 'missing-worker.js'],
])('reports the cause, and sends from the main thread, if a thread cannot %s', async (_title, moduleUrl, reason) => {
  const router = new RequestRouter((onStop) => new RequestThread(onStop, moduleUrl));
  const reasons = new Set<string>();
  router.onThreadFailure = (reportedReason) => reasons.add(reportedReason);
  // An aborted request counts as in flight, and needs no connection.
  const abortedRequest = buildRequest('/ok', { signal: AbortSignal.abort() });
  serveBytes('/ok', Buffer.from('ok'));

  const requests = [...Array(1000).fill(abortedRequest), buildRequest('/ok')];
  const results = await Promise.all(requests.map((request) => router.sendOnce(request)));

  expect(results.at(-1)).toMatchObject({ status: 200 });
  await waitUntil(() => expect([...reasons].some((text) => text.includes(reason))).toBe(availableParallelism() > 1));
});
