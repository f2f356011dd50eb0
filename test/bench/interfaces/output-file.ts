import { createWriteStream } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';

/** The file that a streamed response is written to, relative to the working directory. */
export const OUTPUT_FILE = 'saved';

export const writeOutputFile = (bytes: AsyncIterable<Uint8Array>) => pipeline(bytes, createWriteStream(OUTPUT_FILE));

/** Reads and then deletes the output file. */
export const consumeOutputFile = () => readFile(OUTPUT_FILE).finally(() => rm(OUTPUT_FILE));

export async function countOutputLines() {
  const bytes = await consumeOutputFile();
  let lineCount = 0;
  for (let offset = bytes.indexOf('\n'); offset >= 0; offset = bytes.indexOf('\n', offset + 1)) lineCount++;
  return lineCount;
}
