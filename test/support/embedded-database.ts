import { readFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startEmbeddedPostgres } from '#database/embedded';
import { fillFromTemplate } from './template.ts';

export type EmbeddedDatabase = Awaited<ReturnType<typeof startEmbeddedDatabase>>;

const TEMPLATE_INPUT_FILES = [
  'node_modules/@electric-sql/pglite/package.json',
  'libs/database/embedded/initdb-process.ts',
];

/** Starts an empty embedded database in a temporary directory. */
export async function startEmbeddedDatabase() {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-embedded-'));
  await seedEmbeddedDirectory(directory);
  const postgres = await startEmbeddedPostgres(directory);
  return {
    url: postgres.url,
    async destroy() {
      await postgres.stop();
      await rm(directory, { recursive: true });
    },
  };
}

/**
 * Copies an empty database into `directory`, such as a server's `KIWI_DATA_DIR/postgres`, so that start-up skips
 * initdb.
 */
export async function seedEmbeddedDirectory(directory: string): Promise<void> {
  const cacheKey = TEMPLATE_INPUT_FILES.map((file) =>
    readFileSync(new URL(`../../${file}`, import.meta.url), 'utf8'),
  ).join();
  await fillFromTemplate(directory, cacheKey, async () => (await startEmbeddedPostgres(directory)).stop());
}
