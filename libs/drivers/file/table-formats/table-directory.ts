import { createReadStream } from 'node:fs';
import { posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Workspace } from '../convert/workspace.ts';
import { Archive } from '../formats/archive.ts';
import { createPathOutsideTableError, createUnreadableFileError, quoteExcerpt } from '../errors.ts';
import type { UploadedFile } from '../tables.ts';
import { RemoteDirectory } from './remote-directory.ts';

type Entries = Archive | RemoteDirectory;

export async function withEntries<T>(file: UploadedFile, callback: (entries: Entries) => Promise<T>): Promise<T> {
  return file.remote
    ? callback(await RemoteDirectory.open(file.remote, file.maxUnpackedBytes))
    : Archive.withOpen(file, callback);
}

/** The root directory of a Delta or Iceberg table, in a bucket or at any depth of a zip archive. */
export class TableDirectory {
  private readonly root: string;
  private readonly localPaths = new Map<string, Promise<string>>();

  /** `marker` matches a file that identifies the table format, and captures the path of the table's root. */
  constructor(
    private readonly entries: Entries,
    private readonly workspace: Workspace,
    marker: RegExp,
    markerDescription: string,
  ) {
    const names = entries.names.filter((name) => !name.startsWith('__MACOSX/'));
    const [root, secondRoot] = new Set(names.flatMap((name) => marker.exec(name)?.[1] ?? []));
    if (root === undefined)
      throw createUnreadableFileError(
        `The archive has no ${markerDescription}.`,
        "Upload a zip of the table's directory.",
      );
    if (secondRoot !== undefined)
      throw createUnreadableFileError(
        `The archive has two tables, ${quoteExcerpt(root)} and ${quoteExcerpt(secondRoot)}.`,
      );
    this.root = root;
  }

  /** Returns the names of the files directly in the subdirectory `directory`. */
  listFiles(directory: string): string[] {
    const prefix = `${this.root}${directory}/`;
    const names = this.entries.names.flatMap((name) => (name.startsWith(prefix) ? [name.slice(prefix.length)] : []));
    return names.filter((name) => !name.includes('/'));
  }

  stream(path: string): AsyncIterable<Buffer> {
    return this.entries.stream(this.resolveEntryName(path));
  }

  read(path: string): Promise<Buffer> {
    return buffer(this.stream(path));
  }

  async readRange(path: string, start: number, length: number): Promise<Buffer> {
    return buffer(createReadStream(await this.extractFile(path), { start, end: start + length - 1 }));
  }

  /** Copies `path` to a temporary file that DuckDB can read, and returns that file's path. */
  extractFile(path: string): Promise<string> {
    return this.localPaths.getOrInsertComputed(path, () => this.workspace.writeTempFile(this.stream(path)));
  }

  private resolveEntryName(path: string): string {
    const normalizedPath = posix.normalize(path);
    if (/^(\.\.\/|\/|[a-z][\w+.-]*:\/)/i.test(normalizedPath)) throw createPathOutsideTableError(path);
    return this.root + normalizedPath;
  }
}
