import { open } from 'node:fs/promises';

/** Flushes a file's content, or a directory's entries, to disk so that they survive a power failure. */
export async function fsyncPath(path: string): Promise<void> {
  // Windows flushes only what is open for writing.
  const handle = await open(path, process.platform === 'win32' ? 'r+' : 'r');
  await handle.sync().finally(() => handle.close());
}
