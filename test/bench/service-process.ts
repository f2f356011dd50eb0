// The HTTP service that sagas call, with and without TLS. It responds to POST /reject with 402, to POST /slow after 1 s,
// to POST /charge after 20 ms, and to any other POST with 200 immediately. A GET returns one of `REPORTS`.
import { readFileSync } from 'node:fs';
import { createServer, type Socket } from 'node:net';
import { createServer as createTlsServer } from 'node:tls';
import { formatJsonMessage, onHttpMessage } from './http-messages.ts';

const CHARGE_DELAY_MS = 20;
const SLOW_DELAY_MS = 1000;
const DECLINED_RESPONSE = formatJsonMessage('HTTP/1.1 402 Payment Required', '{"error":"declined"}');

/** The number of POST requests by path, and the sum of the accepted charges. */
const effectCounts: Record<string, number> = {};
const slowCalls = { current: 0, peak: 0 };
let tlsConnectionCount = 0;
let lastId = 0;

const REPORTS: Record<string, () => unknown> = {
  '/': () => effectCounts,
  '/peak': () => slowCalls.peak,
  '/tls-connections': () => tlsConnectionCount,
};

function addEffect(name: string, amount = 1): void {
  effectCounts[name] = (effectCounts[name] ?? 0) + amount;
}

function buildResponse(path: string, body: string): string {
  addEffect(path);
  if (path === '/reject') return DECLINED_RESPONSE;
  if (path === '/slow') slowCalls.current--;
  if (path === '/charge') {
    const { card, amount } = JSON.parse(body);
    if (card === 'declined') return DECLINED_RESPONSE;
    addEffect('cents charged', Math.round(100 * amount));
  }
  return formatJsonMessage('HTTP/1.1 200 OK', `{"id":${++lastId}}`);
}

function handleConnection(socket: Socket): void {
  onHttpMessage(socket, (head, body) => {
    const [method, path] = head.split(' ', 2) as [string, string];
    if (method === 'GET')
      return socket.write(formatJsonMessage('HTTP/1.1 200 OK', JSON.stringify(REPORTS[path]?.() ?? effectCounts)));
    const sendResponse = () => socket.write(buildResponse(path, body));
    if (path === '/charge') return setTimeout(sendResponse, CHARGE_DELAY_MS);
    if (path !== '/slow') return sendResponse();
    slowCalls.peak = Math.max(slowCalls.peak, ++slowCalls.current);
    return setTimeout(sendResponse, SLOW_DELAY_MS);
  });
  socket.on('error', (error) => console.error(error.message));
}

const { PORT, TLS_PORT, KEY_PATH, CERTIFICATE_PATH } = process.env;
const listenOptions = { host: '127.0.0.1', backlog: 8192 };
createTlsServer(
  { noDelay: true, key: readFileSync(KEY_PATH!), cert: readFileSync(CERTIFICATE_PATH!) },
  handleConnection,
)
  .on('secureConnection', () => tlsConnectionCount++)
  .listen({ ...listenOptions, port: Number(TLS_PORT) });
createServer({ noDelay: true }, handleConnection).listen({ ...listenOptions, port: Number(PORT) });
