import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { decodeText, getRetryAfterMs, sendRequest } from '#http/client';
import { type Service, startService } from '../support/service.ts';

const BODY = JSON.stringify({ id: 'ch_1', padding: 'x'.repeat(1000) });

let service: Service;
beforeAll(async () => (service = await startService()));
afterAll(() => service.close());

function fetchBytes(bytes, contentEncoding, { status = 200, ...request } = {} as any): Promise<any> {
  service.on('/', (_call, response) => {
    response.writeHead(status, { 'content-encoding': contentEncoding, 'content-length': bytes.length }).end(bytes);
  });
  const defaults = { path: '/', method: 'GET', headers: {}, timeoutMs: 30_000, maxResponseBytes: BODY.length };
  return sendRequest({ origin: service.url, ...defaults, ...request });
}

describe.each([
  ['gzip', 'gzip', gzipSync],
  ['x-gzip in upper case', 'X-GZIP', gzipSync],
  ['deflate', 'deflate', deflateSync],
  ['deflate without a zlib header', 'deflate', deflateRawSync],
  ['br', 'br', brotliCompressSync],
  ['zstd', 'zstd', zstdCompressSync],
  ['two codings', 'gzip, br', (text: string) => brotliCompressSync(gzipSync(text))],
  ['a repeated header', ['gzip', 'br'], (text: string) => brotliCompressSync(gzipSync(text))],
])('a response compressed with %s', (_title, contentEncoding, compressBody) => {
  it.each([200, 422])('is decompressed under status %d', async (status) => {
    const { body, headers } = await fetchBytes(compressBody(BODY), contentEncoding, { status });

    expect(String(body)).toBe(BODY);
    expect(headers).not.toHaveProperty('content-encoding');
    expect(headers).not.toHaveProperty('content-length');
  });

  it.each([
    ['decompresses to more than maxResponseBytes', compressBody(`${BODY} `)],
    ['is incomplete', compressBody(BODY).subarray(0, -9)],
  ])('keeps its status and has no body if it %s', async (_condition, bytes) => {
    expect(await fetchBytes(bytes, contentEncoding)).toEqual({
      kind: 'response',
      status: 200,
      headers: expect.anything(),
    });
  });
});

it('returns the empty body of a HEAD response that has Content-Encoding', async () => {
  expect((await fetchBytes(gzipSync(BODY), 'gzip', { method: 'HEAD' })).body).toHaveLength(0);
});

it.each(['identity', 'UTF-8'])('leaves the body unchanged under Content-Encoding: %s', async (contentEncoding) => {
  expect(String((await fetchBytes(Buffer.from(BODY), contentEncoding)).body)).toBe(BODY);
});

it.each([
  [{}, 'kiwi-fabric'],
  [{ 'user-agent': 'shop/2' }, 'shop/2'],
])('sends the headers %j with the User-Agent %s', async (headers, expected) => {
  await fetchBytes(Buffer.alloc(0), 'identity', { headers });

  expect(service.calls.at(-1)!.headers['user-agent']).toBe(expected);
});

it.each([
  ['application/json; charset=ISO-8859-1', Buffer.from('Köln', 'latin1'), 'Köln'],
  ['text/plain;CHARSET="windows-1252"', Buffer.from([0x80]), '€'],
  ['text/plain; charset=Shift_JIS', Buffer.from([0x93, 0xfa]), '日'],
  ['application/json; charset=utf-16', Buffer.from('\ufeffKöln', 'utf16le'), 'Köln'],
  ['application/json', Buffer.from('\ufeffKöln'), 'Köln'],
  ['application/json; charset=binary', Buffer.from('Köln'), 'Köln'],
  [undefined, Buffer.from('Köln'), 'Köln'],
])('decodes text under Content-Type: %s', (contentType, bytes, expected) => {
  expect(decodeText(bytes, { 'content-type': contentType })).toBe(expected);
});

it.each([
  ['4.5', 4500],
  ['2', 2000],
  [['3', '3'], 3000],
  ['Sun, 06 Nov 1994 08:49:37 GMT', 7000],
  ['Sunday, 06-Nov-94 08:49:37 GMT', 7000],
  ['Sun Nov  6 08:49:37 1994', 7000],
  ['Sun, 06 Nov 1994 08:00:00 GMT', 0],
  ['soon', 0],
  [undefined, 0],
])('reads Retry-After: %j as %d ms', (retryAfter: any, expectedMs) => {
  expect(getRetryAfterMs({ 'retry-after': retryAfter, date: 'Sun, 06 Nov 1994 08:49:30 GMT' })).toBe(expectedMs);
});
