import type { Workspace } from '../convert/workspace.ts';
import { createUnreadableFileError, createUnsupportedFeatureError, quoteExcerpt } from '../errors.ts';
import { buildReadParquetSql } from '../sql.ts';
import { toJsonSql } from '../type-inference/stored-types.ts';
import type { DeletionVector } from './deletion-vectors.ts';
import type { TableDirectory } from './table-directory.ts';

interface AddedFile {
  readonly path: string;
  readonly partitionValues?: Readonly<Record<string, string | null>> | null;
  readonly deletionVector?: DeletionVector | null;
}

export interface Metadata {
  readonly schemaString: string;
  readonly partitionColumns: readonly string[];
  readonly configuration?: Readonly<Record<string, string>> | null;
}

interface Protocol {
  readonly minReaderVersion: number;
  readonly readerFeatures?: readonly string[] | null;
}

interface Action {
  readonly add?: AddedFile | null;
  readonly remove?: AddedFile | null;
  readonly metaData?: Metadata | null;
  readonly protocol?: Protocol | null;
}

const LOG_DIRECTORY = '_delta_log';
const READER_FEATURES = ['columnMapping', 'deletionVectors', 'timestampNtz', 'vacuumProtocolCheck'];
const CLASSIC_CHECKPOINT = /^(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet$/;

/** Returns the current state of a Delta table, from its last complete checkpoint and every later commit. */
export async function replayLog(
  workspace: Workspace,
  directory: TableDirectory,
): Promise<{ metadata: Metadata; files: AddedFile[] }> {
  const names = directory.listFiles(LOG_DIRECTORY);
  const files = new Map<string, AddedFile>();
  let metadata: Metadata | undefined;
  let protocol: Protocol | undefined;
  const applyAction = (action: Action): void => {
    if (action.remove) files.delete(getFileKey(action.remove));
    if (action.add) files.set(getFileKey(action.add), action.add);
    metadata = action.metaData ?? metadata;
    protocol = action.protocol ?? protocol;
  };

  const checkpoint = findLastCheckpoint(names);
  for (const part of checkpoint.parts) {
    const relation = buildReadParquetSql(await directory.extractFile(`${LOG_DIRECTORY}/${part}`));
    const rows = await workspace.query<{ action: string }>(
      `SELECT ${toJsonSql('t', true)} AS action FROM (SELECT COLUMNS('^(add|metaData|protocol)$') FROM ${relation}) AS t`,
    );
    for (const { action } of rows) applyAction(JSON.parse(action) as Action);
  }
  const commits = new Set(names);
  const latestVersion = names.reduce(
    (maxVersion, name) => Math.max(maxVersion, Number(/^(\d{20})\.(json$|checkpoint)/.exec(name)?.[1] ?? 0)),
    0,
  );
  for (let version = checkpoint.version + 1; version <= latestVersion; version++) {
    const name = `${String(version).padStart(20, '0')}.json`;
    if (!commits.has(name)) throw createMissingVersionError(version, names);
    const lines = String(await directory.read(`${LOG_DIRECTORY}/${name}`)).split('\n');
    for (const line of lines) if (line.trim()) applyAction(JSON.parse(line) as Action);
  }

  if (!metadata || !protocol) throw createUnreadableFileError("The table's log has no schema or no protocol.");
  if (protocol.minReaderVersion > 3)
    throw createUnsupportedFeatureError(`the Delta reader version ${protocol.minReaderVersion}`);
  const feature = protocol.readerFeatures?.find((name) => !READER_FEATURES.includes(name));
  if (feature) throw createUnsupportedFeatureError(`the Delta reader feature ${quoteExcerpt(feature)}`);
  return { metadata, files: [...files.values()] };
}

/** One commit may remove a file and add it again with another deletion vector, in either order. */
function getFileKey({ path, deletionVector: vector }: AddedFile): string {
  return JSON.stringify([decodeURIComponent(path), vector?.storageType, vector?.pathOrInlineDv, vector?.offset]);
}

function findLastCheckpoint(names: readonly string[]): { version: number; parts: string[] } {
  const partsByCheckpoint = new Map<string, string[]>();
  let lastCheckpoint = { version: -1, parts: [] as string[] };
  for (const name of names) {
    const [, version, count = 1] = CLASSIC_CHECKPOINT.exec(name) ?? [];
    if (version === undefined) continue;
    const parts = partsByCheckpoint.getOrInsert(`${version} ${count}`, []);
    if (parts.push(name) === Number(count) && Number(version) > lastCheckpoint.version)
      lastCheckpoint = { version: Number(version), parts };
  }
  return lastCheckpoint;
}

function createMissingVersionError(version: number, names: readonly string[]): Error {
  const hasV2 = names.some((name) => /\.checkpoint\.[\da-f-]{36}\./.test(name));
  return hasV2
    ? createUnsupportedFeatureError('the Delta reader feature "v2Checkpoint"')
    : createUnreadableFileError(`The table's log lacks version ${version}.`);
}
