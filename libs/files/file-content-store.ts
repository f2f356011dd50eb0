import { createWriteStream } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { validate as isUuid } from 'uuid';
import { fsyncPath } from '#runtime/fsync';
import { FabricError } from '#errors';
import { DatabaseAddress, type PeriodicTask, Logger, startPeriodicTask, Settings } from '#runtime';
import { getContentPath, getSharedUploadKey, UploadDirectory } from '#storage/upload-paths';
import { FileEntity } from './entities.ts';
import { SharedUploads } from './shared-uploads.ts';

export type ContentWriter = (bytes: AsyncIterable<Buffer> | Iterable<Buffer>) => Promise<void>;

const SWEEP_INTERVAL_MS = 600_000;
/** A pending directory with no write for this long is assumed to belong to a dead node. */
const ABANDONED_AFTER_MS = 3_600_000;

/**
 * Stores the content of uploads. While an upload's row is inserted or deleted, its directory is in `pending`, so after
 * a crash the row's existence decides whether to keep the directory. If the content is in a shared bucket, the
 * directory is empty.
 */
@Injectable()
export class FileContentStore implements OnModuleInit, OnApplicationShutdown {
  private sweepTask?: PeriodicTask;

  constructor(
    private readonly uploadDirectory: UploadDirectory,
    private readonly sharedUploads: SharedUploads,
    private readonly database: DataSource,
    private readonly address: DatabaseAddress,
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {}

  async onModuleInit(): Promise<void> {
    if (this.address.isEmbedded) await this.sweepPendingFiles(Infinity);
    this.sweepTask = startPeriodicTask('Deleting incomplete uploads', SWEEP_INTERVAL_MS, this.log, () =>
      this.sweepAbandonedFiles(),
    );
  }

  async onApplicationShutdown(): Promise<void> {
    await this.sweepTask?.stop();
  }

  assertWithinSizeLimit(sizeBytes: number): void {
    const limit = this.settings.maxUploadBytes;
    if (sizeBytes <= limit) return;
    throw new FabricError('BODY_TOO_LARGE', `The file is larger than the limit of ${limit} bytes.`, {
      hint: 'The setting KIWI_MAX_UPLOAD_BYTES raises it.',
    });
  }

  async write(id: string, bytes: Parameters<ContentWriter>[0]): Promise<void> {
    await mkdir(this.uploadDirectory.stored, { recursive: true, mode: 0o700 });
    await mkdir(this.getPendingPath(id), { recursive: true, mode: 0o700 });
    await pipeline(this.enforceSizeLimit(bytes), createWriteStream(getContentPath(this.getPendingPath(id))));
  }

  /** Makes the content from `write` durable, and returns its size in bytes. */
  async persist(id: string): Promise<number> {
    const pendingPath = this.getPendingPath(id);
    const { size } = await stat(getContentPath(pendingPath));
    const { pending } = this.uploadDirectory;
    const { bucket } = this.sharedUploads;
    if (bucket) {
      const touchPendingDirectory = (): void => void utimes(pendingPath, new Date(), new Date()).catch(() => {});
      await bucket.write(
        getSharedUploadKey(bucket.address.path, id),
        getContentPath(pendingPath),
        touchPendingDirectory,
      );
      await rm(getContentPath(pendingPath));
    } else {
      await Promise.all(
        [getContentPath(pendingPath), pendingPath, pending, join(pending, '..'), join(pending, '../..')].map(fsyncPath),
      );
    }
    return size;
  }

  /** Makes the content from `persist` readable before its row exists. The empty pending directory still marks it. */
  async exposePending(id: string): Promise<void> {
    if (this.sharedUploads.bucket) return;
    const storedPath = this.uploadDirectory.getStoredPath(id);
    await mkdir(storedPath, { mode: 0o700 });
    await rename(getContentPath(this.getPendingPath(id)), getContentPath(storedPath));
    await Promise.all([storedPath, this.uploadDirectory.stored, this.getPendingPath(id)].map(fsyncPath));
  }

  /** Returns the whole content of `id`, or undefined if it is neither in the data directory nor in the shared bucket. */
  async read(id: string): Promise<Buffer | undefined> {
    const content = await readFile(getContentPath(this.uploadDirectory.getStoredPath(id))).catch(ignoreMissingFile);
    const { bucket } = this.sharedUploads;
    if (content || !bucket) return content;
    const object = await bucket.findObject(getSharedUploadKey(bucket.address.path, id));
    return object && buffer(bucket.read(object));
  }

  async moveToPending(id: string): Promise<void> {
    await mkdir(this.uploadDirectory.pending, { recursive: true, mode: 0o700 });
    await rename(this.uploadDirectory.getStoredPath(id), this.getPendingPath(id)).catch(ignoreMissingFile);
    await mkdir(this.getPendingPath(id), { recursive: true, mode: 0o700 });
  }

  /** Moves the pending directory of `id` to `stored` if the upload's row exists, and otherwise deletes the content. */
  async reconcile(id: string): Promise<void> {
    if (await this.hasFileRow(id)) return this.moveToStored(id);
    const names = await readdir(this.getPendingPath(id)).catch(ignoreMissingFile);
    for (const name of names ?? []) await rm(join(this.getPendingPath(id), name), { recursive: true, force: true });
    await rm(this.uploadDirectory.getStoredPath(id), { recursive: true, force: true });
    // If the bucket deletion fails, the empty directory remains, so that a later sweep retries.
    if (names && (await this.removeFromBucket(id))) await rm(this.getPendingPath(id), { recursive: true, force: true });
  }

  private async removeFromBucket(id: string): Promise<boolean> {
    const { bucket } = this.sharedUploads;
    try {
      if (bucket && isUuid(id)) await bucket.remove(getSharedUploadKey(bucket.address.path, id));
      return true;
    } catch (error) {
      this.log.warn({ err: error, fileId: id }, 'The bytes of a removed upload are still in the bucket');
      return false;
    }
  }

  private async sweepAbandonedFiles(): Promise<void> {
    const { pending } = this.uploadDirectory;
    if (!(await readdir(pending).catch(ignoreMissingFile))?.length) return;
    // The probe fails on a full disk, which must still be swept.
    const now = await readFileSystemTime(pending).catch(() => Date.now());
    await this.sweepPendingFiles(now - ABANDONED_AFTER_MS);
  }

  private async sweepPendingFiles(idleSince: number): Promise<void> {
    for (const id of (await readdir(this.uploadDirectory.pending).catch(ignoreMissingFile)) ?? []) {
      const writtenAt = await readLastWriteTime(this.getPendingPath(id)).catch(ignoreMissingFile);
      if (writtenAt !== undefined && writtenAt < idleSince) await this.reconcile(id);
      else if (await this.hasFileRow(id)) await this.moveToStored(id);
    }
  }

  private async moveToStored(id: string): Promise<void> {
    const names = await readdir(this.getPendingPath(id)).catch(ignoreMissingFile);
    if (names?.length === 0) await rm(this.getPendingPath(id), { recursive: true, force: true });
    else await rename(this.getPendingPath(id), this.uploadDirectory.getStoredPath(id)).catch(ignoreMissingFile);
  }

  private async hasFileRow(id: string): Promise<boolean> {
    return isUuid(id) && this.database.manager.existsBy(FileEntity, { id });
  }

  private async *enforceSizeLimit(bytes: Parameters<ContentWriter>[0]): AsyncIterable<Buffer> {
    let size = 0;
    for await (const chunk of bytes) {
      this.assertWithinSizeLimit((size += chunk.length));
      yield chunk;
    }
  }

  private getPendingPath(id: string): string {
    return join(this.uploadDirectory.pending, id);
  }
}

/** Returns the time of the clock that sets modification times in `directory`. On a shared volume it is not the node's. */
async function readFileSystemTime(directory: string): Promise<number> {
  const probe = await mkdtemp(join(directory, 'clock-'));
  const { mtimeMs } = await stat(probe).finally(() => rm(probe, { recursive: true, force: true }));
  return mtimeMs;
}

async function readLastWriteTime(directory: string): Promise<number> {
  let lastWriteMs = 0;
  for (const name of ['.', ...(await readdir(directory))])
    lastWriteMs = Math.max(lastWriteMs, (await stat(join(directory, name))).mtimeMs);
  return lastWriteMs;
}

function ignoreMissingFile(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}
