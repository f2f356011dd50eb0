import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { databaseClock, type PeriodicTask, Logger, startPeriodicTask, Settings } from '#runtime';
import { UploadDirectory } from '#storage/upload-paths';

const SWEEP_INTERVAL_MS = 60_000;
const MAX_IDLE_MS = 2 * 86_400_000;

/**
 * Deletes idle local copies of bucket objects, and the tables converted from them. All of them can be downloaded again.
 */
@Injectable()
export class CopySweeper implements OnModuleInit, OnApplicationShutdown {
  private sweepTask?: PeriodicTask;

  constructor(
    private readonly uploadDirectory: UploadDirectory,
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {}

  onModuleInit(): void {
    this.sweepTask = startPeriodicTask('Deleting idle cached objects', SWEEP_INTERVAL_MS, this.log, () =>
      this.removeIdleCopies(),
    );
  }

  async onApplicationShutdown(): Promise<void> {
    await this.sweepTask?.stop();
  }

  /**
   * Removes a copy after `MAX_IDLE_MS` or, if another version of its object was used more recently, once no query can
   * still be reading it. Nodes may share the directory, so a copy's modification time is a `databaseClock` time.
   */
  private async removeIdleCopies(): Promise<void> {
    const copies = [];
    for (const name of await readdir(this.uploadDirectory.copies).catch(() => [])) {
      const stats = await stat(join(this.uploadDirectory.copies, name)).catch(() => undefined);
      if (stats) copies.push({ name, objectHash: name.split('-')[0], idleMs: databaseClock.now() - stats.mtimeMs });
    }
    const seenHashes = new Set<string | undefined>();
    for (const { name, objectHash, idleMs } of copies.sort((a, b) => a.idleMs - b.idleMs)) {
      if (idleMs > (seenHashes.has(objectHash) ? this.settings.queryTimeoutMs + SWEEP_INTERVAL_MS : MAX_IDLE_MS))
        await this.removeCopy(name);
      seenHashes.add(objectHash);
    }
  }

  /** Renames the copy before deleting it, so that a partly deleted copy is never read as a complete one. */
  private async removeCopy(name: string): Promise<void> {
    const pendingPath = join(this.uploadDirectory.pending, name);
    await mkdir(this.uploadDirectory.pending, { recursive: true, mode: 0o700 });
    await rename(join(this.uploadDirectory.copies, name), pendingPath);
    await rm(pendingPath, { recursive: true, force: true });
  }
}
