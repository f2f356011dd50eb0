import { createReadStream } from 'node:fs';
import { Bucket, type StoredObject } from '#storage/s3';
import { getContentPath, UploadDirectory } from '#storage/upload-paths';
import { ObjectCache } from '../object-cache.ts';
import { assertUnpackedSize, createUnreadableFileError, quoteExcerpt } from '../errors.ts';
import type { RemoteTable } from '../tables.ts';

/** A table's directory in a bucket. Only the files that the table's log names are downloaded, each at most once. */
export class RemoteDirectory {
  private bytesRead = 0;

  private constructor(
    private readonly objects: ReadonlyMap<string, StoredObject>,
    private readonly objectCache: ObjectCache,
    private readonly maxBytes: number,
    /** The names of the log files. The log is listed before the data, so `objects` has every file that it names. */
    readonly names: readonly string[],
  ) {}

  static async open({ address, label, prefix, log, dataDir }: RemoteTable, maxBytes: number): Promise<RemoteDirectory> {
    const bucket = new Bucket(address, label);
    const getRelativeName = ({ key }: StoredObject): string => key.slice(prefix.length);
    const objects = new Map<string, StoredObject>();
    for await (const page of bucket.list(prefix, false)) {
      for (const object of page.objects) objects.set(getRelativeName(object), object);
    }
    return new RemoteDirectory(
      objects,
      new ObjectCache(bucket, new UploadDirectory(dataDir)),
      maxBytes,
      log.map(getRelativeName),
    );
  }

  async *stream(name: string): AsyncGenerator<Buffer> {
    const object = this.objects.get(name);
    if (!object) throw createUnreadableFileError(`The table's directory lacks ${quoteExcerpt(name)}.`);
    assertUnpackedSize(this.maxBytes, (this.bytesRead += object.size));
    yield* createReadStream(getContentPath(await this.objectCache.getObjectDirectory(object)));
  }
}
