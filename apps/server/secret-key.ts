import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { link, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fsyncPath } from '#runtime/fsync';
import { SecretCipher, type Settings } from '#runtime';

export async function createSecretCipher(settings: Settings): Promise<SecretCipher> {
  return new SecretCipher(await loadSecretKey(settings), settings.otherSecretKey);
}

/** Returns `KIWI_SECRET_KEY`, or else the key in the data directory, which is generated at the first start. */
async function loadSecretKey({ secretKey, dataDir }: Settings): Promise<string> {
  if (secretKey !== undefined) return secretKey;
  const path = join(dataDir, 'secret.key');
  if (!existsSync(path)) await generateKeyFile(path, dataDir);
  return (await readFile(path, 'utf8')).trim();
}

/** Creates the key file atomically and durably. If two nodes race, the first `link` wins and both use that key. */
async function generateKeyFile(path: string, directory: string): Promise<void> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const temporaryPath = `${path}.${process.pid}`;
  await writeFile(temporaryPath, `${randomBytes(32).toString('hex')}\n`, { mode: 0o600, flush: true });
  await link(temporaryPath, path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EEXIST') throw error;
  });
  await rm(temporaryPath);
  await fsyncPath(directory);
}
