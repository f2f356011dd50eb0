import { hash } from 'node:crypto';
import { extname, join, resolve } from 'node:path';
import { FabricError } from '#errors';

// Formats and paths shared by the files module, which stores uploads, and the File driver, which reads them.

export const FILE_FORMATS = ['Csv', 'Tsv', 'Json', 'Parquet', 'Excel', 'Avro', 'Delta', 'Iceberg'] as const;
export type FileFormat = (typeof FILE_FORMATS)[number];

const FORMATS_BY_EXTENSION: Readonly<Record<string, FileFormat>> = {
  '.csv': 'Csv',
  '.tsv': 'Tsv',
  '.tab': 'Tsv',
  '.json': 'Json',
  '.jsonl': 'Json',
  '.ndjson': 'Json',
  '.parquet': 'Parquet',
  '.xlsx': 'Excel',
  '.xlsm': 'Excel',
  '.avro': 'Avro',
};

export function detectFormatFromName(name: string): FileFormat | undefined {
  return FORMATS_BY_EXTENSION[extname(name).toLowerCase()];
}

export interface Upload {
  readonly id: string;
  readonly format: FileFormat;
  readonly originalName: string;
}

const RELATIVE_PATH = /^([a-z]+)\/([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})\/([^/\\]+)$/;

/** Returns the `relativePath` by which a `File` source references an upload. It is never used as a file system path. */
export function formatUploadPath({ format, id, originalName }: Upload): string {
  return `${format.toLowerCase()}/${id}/${originalName}`;
}

export function parseUploadPath(relativePath: string): Upload {
  const [, formatSegment, id, originalName] = RELATIVE_PATH.exec(relativePath) ?? [];
  const format = FILE_FORMATS.find((candidate) => candidate.toLowerCase() === formatSegment);
  if (!format) throw createUploadNotFoundError();
  return { id: id!, format, originalName: originalName! };
}

export function createUploadNotFoundError(): FabricError {
  return new FabricError('INVALID_FIELD', 'A File source can name only an upload, and no upload has this path.', {
    pointer: '/connectionStringTemplate',
    hint: 'Use the "relativePath" from the response of POST /api/files. A source of another kind needs a "type".',
  });
}

/** The directories of uploads on disk. The server generates every name in them. */
export class UploadDirectory {
  /** Has a directory for each upload, with its content and the tables converted from it. */
  readonly stored: string;
  /** Has a directory for each operation in progress. */
  readonly pending: string;
  /** Has a directory for each version of a bucket object, with the same layout as an upload's. */
  readonly copies: string;
  readonly dataDir: string;

  constructor(dataDir: string) {
    this.dataDir = resolve(dataDir);
    this.copies = resolve(dataDir, 'files', 'copies');
    this.stored = resolve(dataDir, 'files', 'stored');
    this.pending = resolve(dataDir, 'files', 'pending');
  }

  getStoredPath(id: string): string {
    return join(this.stored, id);
  }

  /**
   * Returns the directory of a local copy. All versions of one `identity` share the part of the name before the dash.
   */
  getCopyPath(identity: unknown, version: unknown = null): string {
    const digests = [identity, version].map((part) => hash('sha256', JSON.stringify(part)).slice(0, 32));
    return join(this.copies, digests.join('-'));
  }
}

/** Returns an upload's key under a bucket's `prefix`. The layout mirrors `UploadDirectory.stored`. */
export function getSharedUploadKey(prefix: string, id: string): string {
  return `${prefix && `${prefix}/`}${id}/content`;
}

export function getContentPath(directory: string): string {
  return join(directory, 'content');
}
