import { hash } from 'node:crypto';
import { cpSync, existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const TEMPLATES_DIRECTORY = fileURLToPath(new URL('../../node_modules/.cache/kiwi', import.meta.url));

/**
 * Fills `directory` from a cached copy. On a cache miss, runs `fillDirectory` and caches the result. `cacheKey` must
 * include every input of `fillDirectory`.
 */
export async function fillFromTemplate(
  directory: string,
  cacheKey: string,
  fillDirectory: () => Promise<unknown>,
): Promise<void> {
  const template = join(TEMPLATES_DIRECTORY, hash('sha256', cacheKey).slice(0, 12));
  if (existsSync(template)) return cpSync(template, directory, { recursive: true });

  await fillDirectory();
  await mkdir(TEMPLATES_DIRECTORY, { recursive: true });
  const temporaryDirectory = await mkdtemp(`${template}-draft-`);
  cpSync(directory, temporaryDirectory, { recursive: true });
  await rename(temporaryDirectory, template).catch(async (error: unknown) => {
    // Another test process may have created the template first.
    if (!existsSync(template)) throw error;
    await rm(temporaryDirectory, { recursive: true });
  });
}
