import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rm, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { databaseClock, type PeriodicTask, Logger, startPeriodicTask, Settings } from '#runtime';

const HOUR_MS = 3_600_000;

/**
 * Manages the directory for fetched rows, results and DuckDB's spill files. Nodes may share it, so file names are
 * random.
 */
@Injectable()
export class TempDirectoryManager implements OnModuleInit, OnModuleDestroy {
  readonly directory: string;
  private sweepTask?: PeriodicTask;

  constructor(
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {
    this.directory = resolve(settings.dataDir, 'queries');
  }

  onModuleInit(): void {
    this.sweepTask = startPeriodicTask('Removing the files of interrupted queries', HOUR_MS, this.log, () =>
      this.removeAbandonedFiles(),
    );
  }

  async onModuleDestroy(): Promise<void> {
    await this.sweepTask?.stop();
  }

  async ensureDirectory(): Promise<void> {
    await mkdir(this.directory, { recursive: true, mode: 0o700 });
  }

  generatePath(): string {
    return join(this.directory, randomUUID());
  }

  /** No query runs longer than `queryTimeoutMs`, so an older file belongs to a dead node. */
  private async removeAbandonedFiles(): Promise<void> {
    const cutoffTime = databaseClock.now() - this.settings.queryTimeoutMs - HOUR_MS;
    for (const name of await readdir(this.directory, { recursive: true }).catch(() => [])) {
      const path = join(this.directory, name);
      const stats = await stat(path).catch(() => undefined);
      if (stats?.isFile() && stats.mtimeMs < cutoffTime) await rm(path, { force: true });
    }
  }
}
