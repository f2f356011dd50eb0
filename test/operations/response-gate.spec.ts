import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { sendRequest } from '#http/client';
import { type Service, startService } from '../support/service.ts';

const BODY = Buffer.alloc(300_000, 'x');
const MAX_RESPONSE_BYTES = 1_000_000;
const TIMEOUT_MS = 2000;

let service: Service;

beforeAll(async () => (service = await startService()));
afterAll(() => service.close());

async function sendThroughGate(path: string, headers: Record<string, string | number>, body: Buffer, delayMs: number) {
  service.on(path, (_call, response) => void response.writeHead(200, headers).end(body));
  const reservedByteCounts: number[] = [];
  const result = await sendRequest({
    origin: service.url,
    path,
    method: 'GET',
    headers: {},
    timeoutMs: TIMEOUT_MS,
    maxResponseBytes: MAX_RESPONSE_BYTES,
    responseGate: {
      maxUnreservedBytes: 1000,
      reserve: (byteCount) => sleep(delayMs).then(() => void reservedByteCounts.push(byteCount)),
    },
  });
  return { length: 'body' in result ? result.body?.length : undefined, reservedByteCounts };
}

it('receives a complete large body after waiting for the gate longer than timeoutMs', async () => {
  const delayMs = TIMEOUT_MS + 100;

  const results = await Promise.all([
    sendThroughGate('/sized', { 'content-length': BODY.length }, BODY, delayMs),
    sendThroughGate('/closed', { connection: 'close' }, BODY, delayMs),
    sendThroughGate('/compressed', { 'content-encoding': 'gzip' }, gzipSync(BODY), delayMs),
  ]);

  expect(results).toEqual(
    [BODY.length, MAX_RESPONSE_BYTES, MAX_RESPONSE_BYTES].map((byteCount) => ({
      length: BODY.length,
      reservedByteCounts: [byteCount],
    })),
  );
});

it('reserves nothing for a small body, also when it is compressed', async () => {
  const result = await sendThroughGate('/small', { 'content-encoding': 'gzip' }, gzipSync('{}'), 0);

  expect(result).toEqual({ length: 2, reservedByteCounts: [] });
});
