import type { FileHandle } from 'node:fs/promises';
import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import Negotiator from 'negotiator';
import { type ResultFormat, MEDIA_TYPES } from '../engine/results.ts';
import type { QueryResponse } from '../query.service.ts';

const READ_CHUNK_BYTES = 1024 * 1024;

const FORMATS_BY_MEDIA_TYPE = new Map<string, ResultFormat>(
  Object.entries(MEDIA_TYPES).map(([format, mediaType]) => [mediaType, format as ResultFormat]),
);

/** Returns the format that the `accept` header prefers, or else JSON. Ignores wildcards and parameters such as `charset`. */
export function negotiateFormat(accept?: string): ResultFormat {
  const mediaTypes = new Negotiator({ headers: { accept } }).mediaTypes();
  return mediaTypes.map((mediaType) => FORMATS_BY_MEDIA_TYPE.get(mediaType.toLowerCase())).find(Boolean) ?? 'json';
}

/** Sends the result with a `Content-Length`, so that a client can detect a truncated response. */
export async function sendQueryResponse(
  reply: FastifyReply,
  { content, metadata }: QueryResponse,
  format: ResultFormat,
): Promise<void> {
  const size = Buffer.isBuffer(content) ? content.length : content.size;
  const isWrapped = format === 'json';
  const prefix =
    format === 'arrow'
      ? (await import('../engine/arrow.ts')).encodeArrowSchema(metadata)
      : Buffer.from(isWrapped ? '{"rows":[' : '');
  const suffix = Buffer.from(isWrapped ? `],${JSON.stringify(metadata).slice(1)}` : '');
  const start = isWrapped && size > 0 ? ','.length : 0;
  async function* generateChunks(file: FileHandle): AsyncGenerator<Uint8Array> {
    yield prefix;
    yield* file.createReadStream({ start, highWaterMark: READ_CHUNK_BYTES, autoClose: false });
    yield suffix;
  }
  const body = Buffer.isBuffer(content)
    ? Buffer.concat([prefix, content.subarray(start), suffix])
    : Readable.from(generateChunks(content.file), { objectMode: false }).on('close', () => void content.file.close());
  await reply
    .status(200)
    .type(format === 'arrow' ? MEDIA_TYPES.arrow : `${MEDIA_TYPES[format]}; charset=utf-8`)
    .headers({ 'content-length': prefix.length + size - start + suffix.length, 'x-row-count': metadata.rowCount })
    .send(body);
}
