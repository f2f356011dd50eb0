import type { Transform } from 'node:stream';
import { promisify } from 'node:util';
import {
  brotliDecompress,
  createBrotliDecompress,
  createGunzip,
  createInflate,
  createZstdDecompress,
  gunzip,
  inflate,
  inflateRaw,
  zstdDecompress,
} from 'node:zlib';

type Decompressor = (bytes: Buffer, options: { maxOutputLength: number }) => Promise<Buffer>;

const MAX_CONTENT_CODINGS = 3;
const ZLIB_DEFLATE_METHOD = 8;

const DECOMPRESSORS = new Map<string, Decompressor>([
  ['gzip', promisify(gunzip)],
  ['x-gzip', promisify(gunzip)],
  ['br', promisify(brotliDecompress)],
  ['zstd', promisify(zstdDecompress)],
  // RFC 9110, 8.4.1.2: some servers send "deflate" without the zlib header.
  [
    'deflate',
    (bytes, options) => promisify((bytes[0]! & 0x0f) === ZLIB_DEFLATE_METHOD ? inflate : inflateRaw)(bytes, options),
  ],
]);

/**
 * Returns the supported codings of a `Content-Encoding` header, outermost first. Other values are ignored, as in
 * `fetch`: misconfigured servers send `identity`, `none` or a charset with an uncompressed body.
 */
export function parseContentCodings(header: string | string[]): string[] {
  const codings = String(header).toLowerCase().split(',');
  return codings
    .map((coding) => coding.trim())
    .filter((coding) => DECOMPRESSORS.has(coding))
    .reverse();
}

/** Decompresses on the thread pool. Rejects if `body` is corrupt or decompresses to more than `maxBytes`. */
export async function decompressBody(body: Buffer, codings: readonly string[], maxBytes: number): Promise<Buffer> {
  if (codings.length > MAX_CONTENT_CODINGS) throw new Error(`more than ${MAX_CONTENT_CODINGS} content codings`);
  let bytes = body;
  for (const coding of codings) bytes = await DECOMPRESSORS.get(coding)!(bytes, { maxOutputLength: maxBytes });
  return bytes;
}

/** Returns the streams that decompress a body which is too large to buffer, in pipeline order. */
export function createDecompressionStreams(contentEncoding = ''): Transform[] {
  const factories: Record<string, () => Transform> = {
    br: createBrotliDecompress,
    zstd: createZstdDecompress,
    deflate: createInflate,
  };
  return parseContentCodings(contentEncoding).map((coding) => (factories[coding] ?? createGunzip)());
}
