import { createReadStream } from 'node:fs';
import { createAmbiguousFileError } from '../errors.ts';

const ENCODINGS_BY_BOM: Readonly<Record<string, string>> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** Creates a strict decoder for the encoding that the byte-order mark in `firstBytes` names, else `encoding` or UTF-8. */
export function createDecoder(firstBytes: Buffer, encoding?: string): InstanceType<typeof TextDecoder> {
  return new TextDecoder(ENCODINGS_BY_BOM[firstBytes.toString('hex', 0, 2)] ?? encoding, { fatal: true });
}

/** Streams the text of `path`, decoded as `createDecoder` selects. */
export async function* streamText(path: string, encoding?: string): AsyncGenerator<string> {
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  try {
    for await (const bytes of createReadStream(path) as AsyncIterable<Buffer>) {
      decoder ??= createDecoder(bytes, encoding);
      yield decoder.decode(bytes, { stream: true });
    }
    decoder?.decode();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw createEncodingError(decoder!.encoding);
  }
}

export function createEncodingError(encoding: string): Error {
  const valueHint = 'to the one that it was saved in, such as "windows-1252" or "utf-16le"';
  return createAmbiguousFileError(
    'encoding',
    `The file is not text in the encoding ${encoding.toUpperCase()}.`,
    valueHint,
  );
}
