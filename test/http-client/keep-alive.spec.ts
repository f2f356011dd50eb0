import type { Socket } from 'node:net';
import { setImmediate as yieldToEventLoop, setTimeout as sleep } from 'node:timers/promises';
import { KeepAliveAgent } from '../../libs/http/client/keep-alive-agent.ts';
import { sendOnce } from '../../libs/http/client/send.ts';
import { type Service, startService } from '../support/service.ts';
import { waitUntil } from '../support/wait-until.ts';

const DEFAULT_TIMEOUT_MS = 1;
const PROBE_MS = 300;

let service: Service;
let agent: KeepAliveAgent;
beforeEach(async () => {
  service = await startService();
  // Disables the Keep-Alive header and the server's own timeout.
  service.server.keepAliveTimeout = 0;
  agent = new KeepAliveAgent(
    { keepAliveTimeout: DEFAULT_TIMEOUT_MS },
    { probeMs: PROBE_MS, extendedTimeoutMs: 60_000 },
  );
});
afterEach(() => service.close());

/** Sends a request after more than the default timeout, and returns the server's end of its connection. */
async function sendAfterPause(afterResponse?: (socket: Socket) => void): Promise<Socket> {
  let socket!: Socket;
  service.on('/', (_call, response) => {
    socket = response.socket!;
    response.once('finish', () => afterResponse?.(socket));
    return {};
  });
  // undici starts a connection's idle time one event loop iteration after the response.
  await yieldToEventLoop();
  await sleep(20 * DEFAULT_TIMEOUT_MS);
  const request = {
    origin: service.url,
    path: '/',
    method: 'POST',
    headers: {},
    timeoutMs: 30_000,
    maxResponseBytes: 99,
  };
  expect(await sendOnce(request, agent.dispatch.bind(agent))).toMatchObject({ kind: 'response', status: 200 });
  return socket;
}

const waitUntilClosed = (socket: Socket) => waitUntil(() => expect(socket.closed).toBe(true));

it('reuses an idle connection once the probed connection has stayed open', async () => {
  await waitUntilClosed(await sendAfterPause());

  expect(await sendAfterPause()).toBe(await sendAfterPause());
});

it('keeps the default timeout if the server closes the probed connection', async () => {
  await sendAfterPause((socket) => socket.end());
  await sleep(2 * PROBE_MS);

  expect(await sendAfterPause()).not.toBe(await sendAfterPause());
});

it('probes again after the server closes a connection within the extended timeout', async () => {
  await waitUntilClosed(await sendAfterPause());
  await waitUntilClosed(await sendAfterPause((socket) => socket.end()));

  expect(await sendAfterPause()).not.toBe(await sendAfterPause());
});
