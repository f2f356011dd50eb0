import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import type { Bucket } from '#storage/s3';
import type { FileFormat } from '#storage/upload-paths';
import { ObjectCache } from '../file/object-cache.ts';
import { assertUnpackedSize } from '../file/errors.ts';
import type { FileStore } from '../file/store.ts';
import { TableCache } from '../file/table-cache.ts';
import { locateTable, parsePartition, resolveFormat, type TableLocation } from './locate.ts';

const MAX_CONCURRENT_DOWNLOADS = 8;
const MAX_ATTEMPTS = 3;

/** Provides a bucket's current objects to the file readers. An object is downloaded only if it has changed. */
export class ObjectTables {
  private readonly objectCache: ObjectCache;

  constructor(
    private readonly bucket: Bucket,
    private readonly store: FileStore,
  ) {
    this.objectCache = new ObjectCache(bucket, store.uploadDirectory);
  }

  /** Runs `operation` on the table at `location`, and retries if it fails because the objects changed. */
  async withTableCache<T>(
    location: TableLocation,
    format: FileFormat | undefined,
    operation: (cache: TableCache) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    for (let attemptCount = 1; ; attemptCount++) {
      try {
        return await operation(await this.createTableCache(location, resolveFormat(location, format), signal));
      } catch (error) {
        const currentLocation =
          attemptCount < MAX_ATTEMPTS
            ? await locateTable(this.bucket, location.key, signal).catch(() => {})
            : undefined;
        if (!currentLocation || isDeepStrictEqual(currentLocation, location)) throw error;
        location = currentLocation;
      }
    }
  }

  private async createTableCache(
    location: TableLocation,
    format: FileFormat,
    signal?: AbortSignal,
  ): Promise<TableCache> {
    const { kind, key, prefix, objects } = location;
    const { store, objectCache } = this;
    const name = posix.basename(key) || this.bucket.address.bucket;
    if (kind === 'tableFormat') {
      const { address, label } = this.bucket;
      const remoteDirectory = { address, label, prefix, log: objects, dataDir: store.uploadDirectory.dataDir };
      return new TableCache(store, await objectCache.getMultiObjectDirectory(key, objects), {
        name,
        format,
        remote: remoteDirectory,
      });
    }
    const totalBytes = objects.reduce((sum, { size }) => sum + size, 0);
    assertUnpackedSize(store.maxUnpackedBytes, totalBytes);
    // An object with a `Content-Encoding` is larger than its listed size.
    let downloadedBytes = 0;
    const countBytes = (byteCount: number): void =>
      assertUnpackedSize(store.maxUnpackedBytes, (downloadedBytes += byteCount));
    if (kind === 'object')
      return new TableCache(store, await objectCache.getObjectDirectory(objects[0]!, signal, countBytes), {
        name,
        format,
      });

    const limitConcurrency = pLimit(MAX_CONCURRENT_DOWNLOADS);
    const parts = await limitConcurrency
      .map(objects, async (object) => {
        const path = object.key.slice(prefix.length);
        const cache = new TableCache(store, await objectCache.getObjectDirectory(object, signal, countBytes), {
          name: path,
          format,
        });
        return { cache, partition: parsePartition(path) };
      })
      .finally(() => limitConcurrency.clearQueue());
    return new TableCache(store, await objectCache.getMultiObjectDirectory(key, objects), { name, format }, parts);
  }
}
