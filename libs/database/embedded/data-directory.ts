import { existsSync } from 'node:fs';
import { mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fsyncPath } from '#runtime/fsync';
import { forkDatabaseProcess } from './fork-process.ts';

const STAGING_PREFIX = 'initdb-';

/**
 * Returns PostgreSQL's data directory inside `directory`, creating it if necessary. A new data directory is built under
 * a temporary name and renamed after fsync, so a crash cannot leave it incomplete.
 */
export async function ensureDataDirectory(directory: string): Promise<string> {
  const dataDirectory = join(directory, 'data');
  // A crash leaves PostgreSQL's lock file behind. Deleting it is safe because the caller holds the directory lock.
  await rm(join(dataDirectory, 'postmaster.pid'), { force: true });
  if (existsSync(dataDirectory)) return dataDirectory;

  for (const name of await readdir(directory)) {
    if (name.startsWith(STAGING_PREFIX)) await rm(join(directory, name), { recursive: true, maxRetries: 3 });
  }
  const stagingDirectory = await mkdtemp(join(directory, STAGING_PREFIX));
  // initdb needs several times the memory of a running database, and WebAssembly never releases memory, so it runs in a
  // separate process.
  const { child, exited } = forkDatabaseProcess('initdb-process', stagingDirectory);
  await exited;
  if (child.exitCode !== 0) throw new Error(`initdb failed with ${child.signalCode ?? `exit code ${child.exitCode}`}.`);

  for (const path of ['.', ...(await readdir(stagingDirectory, { recursive: true }))])
    await fsyncPath(join(stagingDirectory, path));
  await rename(stagingDirectory, dataDirectory);
  await fsyncPath(directory);
  await fsyncPath(dirname(directory));
  return dataDirectory;
}
