import { constants } from 'node:buffer';
import { posix } from 'node:path';
import { createGunzip } from 'node:zlib';
import { type ExactNumber, parseJson } from '#json';
import { openAvro } from '../formats/avro-container.ts';
import {
  assertUnpackedSize,
  createPathOutsideTableError,
  createUnreadableFileError,
  createUnsupportedFeatureError,
  quoteExcerpt,
} from '../errors.ts';
import type { TableDirectory } from './table-directory.ts';

type Long = number | ExactNumber;

export type IcebergType =
  | string
  | { readonly type: 'struct'; readonly fields: readonly IcebergField[] }
  | { readonly type: 'list'; readonly element: IcebergType }
  | { readonly type: 'map'; readonly key: IcebergType; readonly value: IcebergType };

export interface IcebergField {
  readonly id: number;
  readonly name: string;
  readonly type: IcebergType;
}

interface Schema {
  readonly 'schema-id'?: number;
  readonly fields: readonly IcebergField[];
}

interface PartitionField {
  readonly 'source-id': number;
  readonly transform: string;
}

/**
 * Format version 1 may have only the singular `schema` and `partition-spec`, and may list a snapshot's manifests
 * inline.
 */
export interface TableMetadata {
  readonly 'format-version': number;
  readonly location: string;
  readonly schema?: Schema;
  readonly schemas?: readonly Schema[];
  readonly 'current-schema-id'?: number;
  readonly 'partition-spec'?: readonly PartitionField[];
  readonly 'partition-specs'?: readonly { readonly 'spec-id': number; readonly fields: readonly PartitionField[] }[];
  readonly properties?: Readonly<Record<string, string>>;
  readonly 'current-snapshot-id'?: Long | null;
  readonly snapshots?: readonly { 'snapshot-id': Long; 'manifest-list'?: string; manifests?: string[] }[];
}

interface Manifest {
  readonly manifest_path: string;
  readonly partition_spec_id?: number;
  readonly sequence_number?: Long;
}

interface ManifestEntry {
  readonly status: number;
  readonly sequence_number?: Long | null;
  readonly data_file: {
    readonly content?: number;
    readonly file_path: string;
    readonly file_format: string;
    readonly partition: object;
    readonly equality_ids?: readonly number[] | null;
  };
}

export interface LiveFile {
  readonly content: 'data' | 'positionDeletes' | 'equalityDeletes';
  /** The path as it appears in the metadata, which is how position deletes refer to the file. */
  readonly metadataPath: string;
  readonly sequence: string;
  readonly specId: number;
  readonly partition: readonly unknown[];
  readonly equalityIds: readonly number[];
}

const DELETED_STATUS = 2;
const CONTENT_KINDS = ['data', 'positionDeletes', 'equalityDeletes'] as const;

export async function readLatestMetadata(directory: TableDirectory, maxUnpackedBytes: number): Promise<TableMetadata> {
  const names = directory.listFiles('metadata');
  const [latestName, secondLatestName] = names
    .filter((name) => /^[^.].*\.metadata\.json(\.gz)?$/.test(name))
    .map((name) => ({ name, version: Number(/^v?(\d+)[.-]/.exec(name)?.[1] ?? -1) }))
    .sort((a, b) => b.version - a.version);
  if (latestName!.version === secondLatestName?.version) {
    throw createUnreadableFileError(
      `Both ${quoteExcerpt(latestName!.name)} and ${quoteExcerpt(secondLatestName.name)} could be the table's newest metadata.`,
      'Remove the metadata file that was not committed.',
    );
  }
  const hintedVersion = names.includes('version-hint.text')
    ? Number(await directory.read('metadata/version-hint.text'))
    : 0;
  if (hintedVersion > latestName!.version && latestName!.version >= 0)
    throw createUnreadableFileError(`The table lacks version ${hintedVersion} of its metadata.`);

  const bytes = await directory.read(`metadata/${latestName!.name}`);
  const metadata = parseJson(
    String(latestName!.name.includes('.gz') ? await decompressGzip(bytes, maxUnpackedBytes) : bytes),
  ) as unknown as TableMetadata;
  if (metadata['format-version'] > 2)
    throw createUnsupportedFeatureError(`the Iceberg format version ${metadata['format-version']}`);
  return metadata;
}

async function decompressGzip(compressedData: Buffer, maxUnpackedBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of createGunzip().end(compressedData) as AsyncIterable<Buffer>) {
    assertUnpackedSize(maxUnpackedBytes, (bytes += chunk.length));
    if (bytes > constants.MAX_STRING_LENGTH)
      throw createUnreadableFileError("The table's metadata exceeds the maximum string length.");
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/** Returns the data files and delete files of the current snapshot. */
export async function listLiveFiles(
  directory: TableDirectory,
  metadata: TableMetadata,
  maxUnpackedBytes: number,
): Promise<LiveFile[]> {
  const snapshotId = String(metadata['current-snapshot-id'] ?? -1);
  if (snapshotId === '-1') return [];
  const snapshot = metadata.snapshots?.find((candidate) => String(candidate['snapshot-id']) === snapshotId);
  if (!snapshot) throw createUnreadableFileError(`The table lacks its current snapshot, ${snapshotId}.`);

  async function* readRecords<T>(path: string): AsyncIterable<T> {
    const { blocks } = await openAvro<T>(directory.stream(toTableRelativePath(path, metadata)), maxUnpackedBytes);
    for await (const records of blocks) yield* records;
  }
  const manifestListPath = snapshot['manifest-list'];
  const manifests = manifestListPath
    ? readRecords<Manifest>(manifestListPath)
    : snapshot.manifests!.map((path): Manifest => ({ manifest_path: path }));
  const files: LiveFile[] = [];
  for await (const manifest of manifests) {
    for await (const { status, sequence_number, data_file: file } of readRecords<ManifestEntry>(
      manifest.manifest_path,
    )) {
      if (status === DELETED_STATUS) continue;
      if (file.file_format.toUpperCase() !== 'PARQUET')
        throw createUnsupportedFeatureError(`files in the format ${quoteExcerpt(file.file_format)}`);
      const content = CONTENT_KINDS[file.content ?? 0];
      if (!content) throw createUnsupportedFeatureError(`files with the content type ${file.content}`);
      files.push({
        content,
        metadataPath: file.file_path,
        sequence: String(sequence_number ?? manifest.sequence_number ?? 0),
        specId: manifest.partition_spec_id ?? 0,
        partition: Object.values(file.partition),
        equalityIds: file.equality_ids ?? [],
      });
    }
  }
  return files;
}

/** Makes `metadataPath` relative to the table. Metadata has absolute paths under the table's original `location`. */
export function toTableRelativePath(metadataPath: string, { location }: TableMetadata): string {
  const stripScheme = (path: string): string => posix.normalize(path.replace(/^[a-z][\w+.-]*:\/*/i, '/'));
  const [path, root] = [stripScheme(metadataPath), stripScheme(`${location}/`)];
  if (!path.startsWith(root)) throw createPathOutsideTableError(metadataPath);
  return path.slice(root.length);
}
