import { mkdir, mkdtempDisposable, readdir, utimes } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createLogger, databaseClock, Settings } from '#runtime';
import { UploadDirectory } from '#storage/upload-paths';
import { CopySweeper } from './copy-sweeper.ts';

const DAY_MS = 86_400_000;

it('measures idle time on the database clock when the system clock is ahead', async () => {
  await using dataDirectory = await mkdtempDisposable(join(tmpdir(), 'kiwi-copies-'));
  const uploadDirectory = new UploadDirectory(dataDirectory.path);
  databaseClock.synchronize(Date.now() - 30 * DAY_MS, performance.now(), performance.now());
  for (const [name, idleDays] of Object.entries({ 'recent-1': 1, 'idle-1': 3 })) {
    const usedAt = new Date(databaseClock.now() - idleDays * DAY_MS);
    await mkdir(join(uploadDirectory.copies, name), { recursive: true });
    await utimes(join(uploadDirectory.copies, name), usedAt, usedAt);
  }
  const sweeper = new CopySweeper(uploadDirectory, new Settings({}), await createLogger('silent'));

  sweeper.onModuleInit();
  await sweeper.onApplicationShutdown();

  expect(await readdir(uploadDirectory.copies)).toEqual(['recent-1']);
});
