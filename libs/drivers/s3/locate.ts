import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import { FabricError } from '#errors';
import type { Bucket, StoredObject } from '#storage/s3';
import { FILE_FORMATS, type FileFormat, detectFormatFromName } from '#storage/upload-paths';
import { createUnreadableFileError, quoteExcerpt } from '../file/errors.ts';
import type { Partition } from '../file/tables.ts';

/** The objects that currently make up a table. For a Delta or Iceberg table, `objects` are the files of its log. */
export interface TableLocation {
  readonly kind: 'object' | 'directory' | 'tableFormat';
  readonly key: string;
  /** The table's directory: empty, or ending in a slash. */
  readonly prefix: string;
  readonly objects: readonly StoredObject[];
  readonly tableFormat?: FileFormat;
}

const MAX_OBJECT_COUNT = 100_000;
const TABLE_FORMATS = [
  { format: 'Delta', log: '_delta_log/', marker: /(^|\/)_delta_log\/[^/]+$/ },
  { format: 'Iceberg', log: 'metadata/', marker: /(^|\/)metadata\/[^/]+\.metadata\.json(\.gz)?$/ },
] as const;
/**
 * Hadoop's convention for non-data files, such as `_SUCCESS`. A partition directory may also start with `_`, and is not
 * hidden.
 */
const HIDDEN_PATH_PATTERN = /(^|\/)(\.|_[^/=]*\/|_[^/]*$)/;

/** Finds the table at `key`. A last segment that contains `*` selects files by name at any depth of its directory. */
export async function locateTable(
  bucket: Bucket,
  key: string,
  signal?: AbortSignal,
): Promise<TableLocation | undefined> {
  const pattern = posix.basename(key).includes('*') ? posix.basename(key) : undefined;
  const prefix = pattern ? key.slice(0, -pattern.length) : key && `${key}/`;
  const singleTable = pattern
    ? undefined
    : ((await findObjectTable(bucket, key, signal)) ?? (await findLogBasedTable(bucket, key, signal)));
  if (singleTable) return singleTable;
  const objects = selectDataFiles(await listAllObjects(bucket, prefix, signal), prefix, pattern);
  return objects.length > 0 ? { kind: 'directory', key, prefix, objects } : undefined;
}

/** Whether `key` names one table, as opposed to a directory that may hold several. */
export async function isSingleTable(bucket: Bucket, key: string): Promise<boolean> {
  return (
    posix.basename(key).includes('*') ||
    !!((await findObjectTable(bucket, key)) ?? (await findLogBasedTable(bucket, key)))
  );
}

async function findObjectTable(bucket: Bucket, key: string, signal?: AbortSignal): Promise<TableLocation | undefined> {
  const object = key === '' ? undefined : await bucket.findObject(key, signal);
  // Some stores represent a directory as an empty object.
  return object?.size ? { kind: 'object', key, prefix: '', objects: [object] } : undefined;
}

async function findLogBasedTable(
  bucket: Bucket,
  key: string,
  signal?: AbortSignal,
): Promise<TableLocation | undefined> {
  const prefix = key && `${key}/`;
  for (const { format, log, marker } of TABLE_FORMATS) {
    const objects = await listAllObjects(bucket, prefix + log, signal);
    if (objects.some((object) => marker.test(object.key.slice(prefix.length)))) {
      return { kind: 'tableFormat', key, prefix, objects, tableFormat: format };
    }
  }
  return undefined;
}

/** Returns the table's file format. A file with another extension is an error, because skipping it would omit rows. */
export function resolveFormat(
  { objects, tableFormat, prefix }: TableLocation,
  explicitFormat?: FileFormat,
): FileFormat {
  if (tableFormat) return tableFormat;
  const format = explicitFormat ?? detectFormatFromName(objects[0]!.key);
  const mismatchedObject = explicitFormat
    ? undefined
    : objects.find(({ key }) => !format || detectFormatFromName(key) !== format);
  if (!mismatchedObject) return format!;
  const detail = format
    ? `${quoteExcerpt(mismatchedObject.key.slice(prefix.length))} is not in the format of the directory's other files, ${format}.`
    : `The name ${quoteExcerpt(posix.basename(mismatchedObject.key))} has no extension of a supported format.`;
  throw createUnreadableFileError(
    detail,
    `Choose files with a "sourceName" such as directory/*.csv, or set the option "format" to one of ${FILE_FORMATS.join(', ')}.`,
  );
}

/** Parses Hive partition directories such as `year=2024` in `path`. */
export function parsePartition(path: string): Partition {
  return [...path.matchAll(/([^/=]+)=([^/]*)\//g)].map(([, name, value]) => [
    unescape(name!),
    value === '__HIVE_DEFAULT_PARTITION__' ? null : unescape(value!),
  ]);
}

/** Lists the files and directories directly under `path` that may be tables, with their table names. */
export async function listTableEntries(bucket: Bucket, path: string): Promise<{ name: string; path: string }[]> {
  const prefix = path && `${path}/`;
  const entries = [];
  for await (const { objects, directories } of bucket.list(prefix, true)) {
    const files = objects.filter(({ key, size }) => size > 0 && detectFormatFromName(key)).map(({ key }) => key);
    for (const entry of [...files, ...directories].map((key) => key.slice(prefix.length))) {
      const name = entry.endsWith('/') ? entry.slice(0, -1) : posix.parse(entry).name;
      if (name && !HIDDEN_PATH_PATTERN.test(entry)) entries.push({ name, path: entry.replace(/\/$/, '') });
    }
    assertObjectLimit(entries.length);
  }
  return entries;
}

function selectDataFiles(objects: readonly StoredObject[], prefix: string, pattern = '*'): StoredObject[] {
  const logObject = objects.find(({ key }) =>
    TABLE_FORMATS.some(({ marker }) => marker.test(key.slice(prefix.length))),
  );
  if (logObject) {
    // Its data files may contain rows that its log has deleted.
    const table = quoteExcerpt(posix.dirname(posix.dirname(logObject.key)));
    throw createUnreadableFileError(`${table} is a Delta or Iceberg table, and must be named by itself.`);
  }
  const escapeLiteral = (text: string): string => text.replace(/[^\w]/g, (character) => `[\\${character}]`);
  const namePattern = new RegExp(`^${pattern.split(/\*+/).map(escapeLiteral).join('.*')}$`, 's');
  return objects.filter(
    ({ key, size }) =>
      size > 0 && !HIDDEN_PATH_PATTERN.test(key.slice(prefix.length)) && namePattern.test(posix.basename(key)),
  );
}

async function listAllObjects(bucket: Bucket, prefix: string, signal?: AbortSignal): Promise<StoredObject[]> {
  const objects: StoredObject[] = [];
  for await (const page of bucket.list(prefix, false, signal)) assertObjectLimit(objects.push(...page.objects));
  return objects;
}

function assertObjectLimit(objectCount: number): void {
  if (objectCount <= MAX_OBJECT_COUNT) return;
  throw new FabricError('LIMIT_EXCEEDED', `The prefix holds more than the limit of ${MAX_OBJECT_COUNT} objects.`, {
    hint: 'Name a subdirectory of the prefix.',
  });
}
