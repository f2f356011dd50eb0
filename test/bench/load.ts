import { once } from 'node:events';
import { connect } from 'node:net';
import { formatJsonMessage, onHttpMessage } from './http-messages.ts';

export interface Endpoint {
  port: number;
  path: string;
  headers?: Record<string, string>;
}

export interface LoadOptions {
  callerCount: number;
  /** How long a caller waits between a response and its next request. */
  pauseMs?: number;
  /** Whether to send another request. `sentCount` is the number of requests sent so far by all callers. */
  shouldContinue: (sentCount: number) => boolean;
  buildBody: (sentCount: number) => string;
  /** `requestIndex` is the `sentCount` with which the request's body was built. */
  isExpectedResponse: (status: number, body: string, requestIndex: number) => boolean;
}

const RESPONSE_TIMEOUT_MS = 90_000;

/**
 * Runs a closed-loop load: each caller waits for its response before its next POST. Rejects on an unexpected response.
 */
export async function runLoad(
  { port, path, headers = {} }: Endpoint,
  { callerCount, pauseMs, shouldContinue, buildBody, isExpectedResponse }: LoadOptions,
) {
  const headerLines = Object.entries({ host: `127.0.0.1:${port}`, ...headers }).map((header) => header.join(': '));
  const head = [`POST ${path} HTTP/1.1`, ...headerLines].join('\r\n');
  const sockets = Array.from({ length: callerCount }, () => connect({ port, host: '127.0.0.1', noDelay: true }));
  const latenciesMs: number[] = [];
  let sentCount = 0;

  const runCaller = (socket: (typeof sockets)[number]) =>
    new Promise<void>((resolve, reject) => {
      let sentAt = 0;
      let requestIndex = 0;
      const sendNextRequest = () => {
        if (!shouldContinue(sentCount)) return resolve();
        sentAt = performance.now();
        requestIndex = sentCount++;
        socket.write(formatJsonMessage(head, buildBody(requestIndex)));
      };
      onHttpMessage(socket, (responseHead, responseBody) => {
        latenciesMs.push(performance.now() - sentAt);
        const status = Number(responseHead.slice(9, 12));
        if (!isExpectedResponse(status, responseBody, requestIndex))
          reject(new Error(`Unexpected response: ${status} ${responseBody}`));
        else if (pauseMs) setTimeout(sendNextRequest, pauseMs);
        else sendNextRequest();
      });
      socket.setTimeout(RESPONSE_TIMEOUT_MS, () => reject(new Error(`No response within ${RESPONSE_TIMEOUT_MS} ms.`)));
      socket.on('error', reject).on('close', () => reject(new Error('The system under test closed a connection.')));
      sendNextRequest();
    });

  try {
    await Promise.all(sockets.map((socket) => once(socket, 'connect')));
    const startedAt = performance.now();
    await Promise.all(sockets.map(runCaller));
    return { latenciesMs, seconds: (performance.now() - startedAt) / 1000 };
  } finally {
    for (const socket of sockets) socket.destroy();
  }
}
