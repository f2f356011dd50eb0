import { createWriteStream } from 'node:fs';
import { mkdir, utimes } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { databaseClock } from '#runtime';
import type { Bucket, StoredObject } from '#storage/s3';
import { getContentPath, type UploadDirectory } from '#storage/upload-paths';
import { createDirectoryAtomically } from './atomic-directory.ts';
import { awaitWithSignal } from './await-with-signal.ts';

const downloads = new Map<string, Promise<unknown>>();

/** This node's cache of a bucket's objects. Each version of an object has its own directory, so no entry goes stale. */
export class ObjectCache {
  constructor(
    private readonly bucket: Bucket,
    private readonly uploadDirectory: UploadDirectory,
  ) {}

  /**
   * Returns the directory with the content of `object`, and downloads the content if it is not cached. With `onBytes`,
   * a `Content-Encoding` is decoded. `onBytes` gets each chunk's size, and throws to stop the download.
   */
  async getObjectDirectory(
    object: Omit<StoredObject, 'size'>,
    signal?: AbortSignal,
    onBytes?: (byteCount: number) => void,
  ): Promise<string> {
    const directory = this.getDirectoryPath(object.key, [object.etag, object.modifiedAt]);
    while (!(await touchDirectory(directory))) {
      // A download is aborted with the query that started it. A waiting query then starts a new download.
      const activeDownload = downloads.get(directory)?.catch(() => {});
      await (activeDownload
        ? awaitWithSignal(activeDownload, signal)
        : this.downloadObject(object, directory, signal, onBytes));
    }
    return directory;
  }

  /** Returns the cache directory for a table that consists of several `objects`, and creates it if necessary. */
  async getMultiObjectDirectory(name: string, objects: readonly StoredObject[]): Promise<string> {
    const directory = this.getDirectoryPath(`${name}/`, objects);
    await mkdir(directory, { recursive: true, mode: 0o700 });
    await touchDirectory(directory);
    return directory;
  }

  private downloadObject(
    object: Omit<StoredObject, 'size'>,
    directory: string,
    signal?: AbortSignal,
    onBytes?: (byteCount: number) => void,
  ): Promise<unknown> {
    const download = createDirectoryAtomically(this.uploadDirectory, directory, async (stagingDirectory) => {
      await mkdir(this.uploadDirectory.copies, { recursive: true, mode: 0o700 });
      await pipeline(
        this.bucket.read(object, signal, { decompress: onBytes !== undefined }),
        async function* (chunks) {
          for await (const chunk of chunks) {
            onBytes?.(chunk.length);
            yield chunk;
          }
        },
        createWriteStream(getContentPath(stagingDirectory)),
      );
    })
      .then(() => touchDirectory(directory))
      .finally(() => downloads.delete(directory));
    downloads.set(directory, download);
    return download;
  }

  /**
   * The path includes the source's label, because a source may have permission to list an object but not to read it.
   */
  private getDirectoryPath(key: string, version: unknown): string {
    const { label, address } = this.bucket;
    return this.uploadDirectory.getCopyPath([label, address.endpoint, address.bucket, key], version);
  }
}

/** Updates the modification time of `directory`, which postpones its eviction. Returns false if it does not exist. */
async function touchDirectory(directory: string): Promise<boolean> {
  try {
    // Another node may run the eviction, so the time is the database's.
    const now = new Date(databaseClock.now());
    await utimes(directory, now, now);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return false;
    throw error;
  }
}
