import { constants } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import { type Entry, openPromise, type ZipFile } from 'yauzl';
import { FabricError, getErrorMessage } from '#errors';
import { assertUnpackedSize, createUnreadableFileError, quoteExcerpt } from '../errors.ts';
import type { UploadedFile } from '../tables.ts';

/** A zip archive. An entry's name is used only as a lookup key, never as a path on disk. */
export class Archive {
  private constructor(
    private readonly zip: ZipFile,
    private readonly entries: ReadonlyMap<string, Entry>,
  ) {}

  static async withOpen<T>(file: UploadedFile, callback: (archive: Archive) => Promise<T>): Promise<T> {
    const zip = await openPromise(file.path, { autoClose: false });
    try {
      return await callback(new Archive(zip, await readEntries(zip, file)));
    } finally {
      zip.close();
    }
  }

  get names(): string[] {
    return [...this.entries.keys()];
  }

  has(name: string): boolean {
    return this.entries.has(name);
  }

  /**
   * Streams the entry `name` and verifies its CRC. yauzl checks only that an entry does not exceed its declared size.
   */
  async *stream(name: string): AsyncGenerator<Buffer> {
    const entry = this.entries.get(name);
    if (!entry) throw createUnreadableFileError(`The archive lacks ${quoteExcerpt(name)}.`);
    let checksum = 0;
    for await (const chunk of (await this.zip.openReadStreamPromise(entry)) as AsyncIterable<Buffer>) {
      checksum = crc32(chunk, checksum);
      yield chunk;
    }
    if (checksum !== entry.crc32)
      throw createUnreadableFileError(`The entry ${quoteExcerpt(name)} of the archive is damaged.`);
  }

  read(name: string): Promise<Buffer> {
    return buffer(this.stream(name));
  }
}

async function readEntries(zip: ZipFile, { name, maxUnpackedBytes }: UploadedFile): Promise<Map<string, Entry>> {
  const entries = new Map<string, Entry>();
  let unpackedBytes = 0;
  try {
    for await (const entry of zip.eachEntry()) {
      assertUnpackedSize(maxUnpackedBytes, (unpackedBytes += entry.uncompressedSize));
      if (entry.isEncrypted()) throw createUnreadableFileError(`"${name}" is protected by a password.`);
      if (((entry.externalFileAttributes >>> 16) & constants.S_IFMT) === constants.S_IFLNK) {
        throw createUnsafeEntryError(`a link: ${entry.fileName}`);
      }
      entries.set(entry.fileName.replace(/^\.\//, ''), entry);
    }
  } catch (error) {
    throw /^(invalid relative|absolute) path/.test(getErrorMessage(error))
      ? createUnsafeEntryError(`an ${getErrorMessage(error)}`)
      : error;
  }
  return entries;
}

function createUnsafeEntryError(entry: string): FabricError {
  return new FabricError(
    'PATH_OUTSIDE_ROOT',
    `The archive has an entry that may resolve outside its root, ${entry.slice(0, 200)}.`,
  );
}
