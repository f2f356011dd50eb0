import { createWriteStream, rmSync } from 'node:fs';
import { lstat, rename, rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { EXIT_CODES } from '../exit.ts';
import { escapeMultilineText } from './text.ts';

/** Large enough for network reads and disk writes to overlap. */
const WRITE_BUFFER_BYTES = 4 * 1024 * 1024;

/** Writes `bytes` to `path` atomically, through a temporary file, or to the standard output if `path` is undefined. */
export async function writeOutput(bytes: AsyncIterable<Uint8Array>, path: string | undefined): Promise<void> {
  if (path === undefined)
    return pipeline(process.stdout.isTTY ? escapeForTerminal(bytes) : bytes, process.stdout, { end: false });
  const existingStats = await lstat(path).catch(() => undefined);
  const writeFile = (target: string): Promise<void> =>
    pipeline(bytes, createWriteStream(target, { highWaterMark: WRITE_BUFFER_BYTES, mode: existingStats?.mode }));
  // Write directly to a device, pipe or symbolic link, since a rename would replace it with a regular file.
  if (existingStats && !existingStats.isFile()) return writeFile(path);
  const temporaryPath = `${path}.${process.pid}.part`;
  process.once('SIGINT', () => {
    rmSync(temporaryPath, { force: true });
    process.exit(EXIT_CODES.interrupted);
  });
  try {
    await writeFile(temporaryPath);
    await rename(temporaryPath, path);
  } catch (error) {
    await rm(temporaryPath, { force: true });
    throw Object.assign(error as Error, { path });
  }
}

async function* escapeForTerminal(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let text = '';
  for await (const chunk of bytes) yield (text = escapeMultilineText(decoder.decode(chunk, { stream: true })));
  if (!text.endsWith('\n')) yield '\n';
}
