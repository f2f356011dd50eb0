import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fsyncPath } from '#runtime/fsync';
import type { UploadDirectory } from '#storage/upload-paths';

/**
 * Calls `writeContents` on a staging directory, then renames it to `target`. Nodes can safely create the same `target`
 * concurrently: the first rename wins.
 */
export async function createDirectoryAtomically(
  { pending }: UploadDirectory,
  target: string,
  writeContents: (stagingDirectory: string) => Promise<void>,
): Promise<void> {
  const stagingDirectory = join(pending, `table-${randomUUID()}`);
  try {
    await mkdir(stagingDirectory, { recursive: true, mode: 0o700 });
    await writeContents(stagingDirectory);
    for (const name of [...(await readdir(stagingDirectory)), '.']) await fsyncPath(join(stagingDirectory, name));
    await rename(stagingDirectory, target);
  } catch (error) {
    if (!existsSync(target)) throw error;
  } finally {
    await rm(stagingDirectory, { recursive: true, force: true });
  }
}
