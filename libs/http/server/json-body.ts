import { FabricError, getErrorMessage } from '#errors';
import { measureJson, NestingError } from '#json';

/** The settings that limit a JSON body, of a request or of a message. */
export interface BodyLimits {
  readonly maxBodyBytes: number;
  readonly maxJsonDepth: number;
}

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** With the default KIWI_MAX_BODY_BYTES, this limits the heap of one parsed body to about 200 MB. */
const MIN_BYTES_PER_NODE = 16;
const MIN_NODE_LIMIT = 2 ** 20;
/** Parsing and storing a body hold this many copies of its text beside the parsed value. */
const TEXT_COPY_COUNT = 2;

/** Drops a byte-order mark, and throws on invalid UTF-8 so that corrupted text is never stored. */
export function decodeBody(bytes: Buffer): string {
  return utf8.decode(bytes);
}

/** Returns the heap that parsing and storing `bytes` needs. Throws if the body has too many nodes. */
export function estimateBodyHeap(bytes: Buffer, limits: BodyLimits): number {
  // Latin-1 preserves JSON's structure, and Node keeps a large Latin-1 string off the heap.
  const { nodeCount, heapBytes } = measureJson(bytes.toString('latin1'), limits.maxJsonDepth);
  assertNodeCount(nodeCount, 'arrays, objects, keys and long numbers', limits);
  return heapBytes + TEXT_COPY_COUNT * bytes.length;
}

export function assertNodeCount(count: number, description: string, { maxBodyBytes }: BodyLimits): void {
  const limit = Math.max(MIN_NODE_LIMIT, Math.floor(maxBodyBytes / MIN_BYTES_PER_NODE));
  if (count <= limit) return;
  throw new FabricError('LIMIT_EXCEEDED', `The body has ${count} ${description}; the limit is ${limit}.`, {
    hint: `The limit is KIWI_MAX_BODY_BYTES divided by ${MIN_BYTES_PER_NODE}, and at least ${MIN_NODE_LIMIT}.`,
  });
}

/** Converts an error from decoding, measuring or parsing a body. */
export function toBodyError(error: unknown): FabricError {
  if (error instanceof FabricError) return error;
  if (error instanceof NestingError) {
    return new FabricError('LIMIT_EXCEEDED', error.message, {
      hint: 'The setting KIWI_MAX_JSON_DEPTH raises the limit.',
    });
  }
  // V8's message quotes the text around the syntax error, which may contain a password.
  return new FabricError(
    'MALFORMED_REQUEST',
    `The body is not valid JSON: ${getErrorMessage(error).replace(/, (\.\.\.)?".*/s, '')}.`,
  );
}
