import { posix } from 'node:path';
import {
  type Connector,
  type TableDeclaration,
  findByName,
  MASK,
  type PublicConfig,
  type Reader,
  type ScanPlan,
  type ScanRequest,
  type SourceConfig,
  type TableKind,
  type TableSchema,
} from '#connector';
import { FabricError } from '#errors';
import { parseBucketAddress, Bucket, joinKeyWithinPrefix, maskS3Secrets } from '#storage/s3';
import { detectFormatFromName } from '#storage/upload-paths';
import { validateDto } from '#http/server';
import { describeTable, discoverTables } from '../file/file-tables.ts';
import { withReaderVersion } from '../file/table-definition-format.ts';
import { planFileScan } from '../file/scan.ts';
import type { FileStore } from '../file/store.ts';
import type { TableCache } from '../file/table-cache.ts';
import { normalizeDeclaredColumn } from '../file/type-inference/stored-types.ts';
import { isSingleTable, listTableEntries, locateTable, type TableLocation } from './locate.ts';
import { ObjectTables } from './object-tables.ts';
import { ObjectOptions, S3Options } from './options.ts';

/** The `sourceName` of the table at the source's own URL. */
const ROOT_SOURCE_NAME = '.';
/** Discovery reads every table that it finds. */
const MAX_DISCOVERED_TABLES = 200;

/** The connector of a bucket. A table is an object, a directory of files in one format, or a Delta or Iceberg table. */
export class S3Connector implements Connector {
  readonly publicConfig: PublicConfig;
  readonly location: string;
  readonly reader: Reader = { planScan: (request) => this.planScan(request) };

  private readonly bucket: Bucket;
  private readonly objectTables: ObjectTables;
  private readonly options: ObjectOptions;

  constructor({ name, connectionStringTemplate: url, username, password, options }: SourceConfig, store: FileStore) {
    const { endpoint, region, forcePathStyle, credentials, sessionToken, ...tableOptions } = validateDto(
      S3Options,
      options,
      '/options',
    );
    const access = { endpoint, region, forcePathStyle, credentials, sessionToken, username, password };
    const address = parseBucketAddress(url, '/connectionStringTemplate', access);
    this.bucket = new Bucket(address, `Source "${name}"`);
    this.objectTables = new ObjectTables(this.bucket, store);
    this.options = tableOptions;
    this.location = `${address.endpoint ?? 's3:/'}/${address.bucket}/${address.path}`;
    this.publicConfig = {
      connectionStringTemplate: maskS3Secrets(url),
      options: { ...options, ...(sessionToken && { sessionToken: MASK }) },
    };
  }

  async testConnection(): Promise<void> {
    const { path } = this.bucket.address;
    const object = path ? await this.bucket.findObject(path) : undefined;
    if (!object) await this.bucket.list(path && `${path}/`, true).next();
  }

  async discoverTables(names?: readonly string[]): Promise<TableSchema[]> {
    const allEntries = await this.listEntries();
    const entries = names?.flatMap((name) => findByName(allEntries, name) ?? []) ?? allEntries;
    if (entries.length > MAX_DISCOVERED_TABLES) {
      const detail = `The source has more than the limit of ${MAX_DISCOVERED_TABLES} files and directories to discover.`;
      throw new FabricError('LIMIT_EXCEEDED', detail, { hint: 'List the tables to discover in "tables".' });
    }
    const { format, ...options } = this.options;
    const schemas: TableSchema[] = [];
    for (const { name, path } of entries) {
      const readSchema = async (cache: TableCache): Promise<TableSchema[]> =>
        (await discoverTables(cache, options)).map((schema) => withTableNames(schema, path, name, cache));
      try {
        const location = await this.locatePath(path);
        const hasData =
          location && (format ?? location.tableFormat ?? location.objects.some(({ key }) => detectFormatFromName(key)));
        if (hasData) schemas.push(...(await this.objectTables.withTableCache(location, format, readSchema)));
      } catch (error) {
        if (!(error instanceof FabricError) || error.code === 'SOURCE_UNAVAILABLE') throw error;
        const hint = `${error.hint ?? ''} To leave it out, name the others in "tables".`.trim();
        throw new FabricError(error.code, `"${path}": ${error.message}`, { hint, issues: error.issues });
      }
    }
    return schemas;
  }

  async describeTable(
    sourceName: string,
    kind: TableKind,
    declaration: TableDeclaration = {},
  ): Promise<TableSchema | undefined> {
    if (kind !== 'Table') return undefined;
    const { format, ...options } = this.mergeOptions(declaration.options);
    const [requestedPath, sheet] = splitSheetName(sourceName);
    const exactLocation = await this.locatePath(requestedPath);
    const path =
      exactLocation || declaration.sourceName !== undefined ? requestedPath : await this.inferPath(sourceName);
    if (path === undefined) return undefined;
    const location = path === requestedPath ? exactLocation : await this.locatePath(path);
    const { name } = path === ROOT_SOURCE_NAME ? this.getRootEntry() : posix.parse(path);
    const readSchema = async (cache: TableCache): Promise<TableSchema> =>
      withTableNames(
        await describeTable(cache, sourceName, { ...declaration, sourceName: sheet }, options),
        path,
        name,
        cache,
      );
    return location && this.objectTables.withTableCache(location, format, readSchema);
  }

  async close(): Promise<void> {}

  private planScan(request: ScanRequest): ScanPlan {
    const { format, ...options } = this.mergeOptions(request.options);
    const [path, sheet] = splitSheetName(request.table.sourceName);
    if (sheet !== undefined) options.sheet = sheet;
    return planFileScan(request, async (signal) => {
      const location = await this.locatePath(path, signal);
      if (!location)
        throw new FabricError('SOURCE_UNAVAILABLE', `${this.bucket.label} no longer has data at "${path}".`);
      const declaredColumns = request.table.columns.map(normalizeDeclaredColumn);
      const readOptions = withReaderVersion(options, request.table);
      return this.objectTables.withTableCache(
        location,
        format,
        (cache) => cache.getTypedTable(readOptions, declaredColumns, signal),
        signal,
      );
    });
  }

  private locatePath(path: string, signal?: AbortSignal): Promise<TableLocation | undefined> {
    return locateTable(
      this.bucket,
      joinKeyWithinPrefix(this.bucket.address.path, path.replace(/^\/+/, ''), '/sourceName'),
      signal,
    );
  }

  /**
   * Returns the path for a capability with no `sourceName`: the file named `tableName`, or the table at the source's
   * URL.
   */
  private async inferPath(tableName: string): Promise<string | undefined> {
    const entries = await this.listEntries();
    if (entries[0]?.path === ROOT_SOURCE_NAME) return ROOT_SOURCE_NAME;
    return (findByName(entries, tableName) ?? findByName([this.getRootEntry()], tableName))?.path;
  }

  /** Lists the source's tables. Its URL may itself name a file, a pattern, or a Delta or Iceberg table. */
  private async listEntries(): Promise<{ name: string; path: string }[]> {
    const { path } = this.bucket.address;
    return (await isSingleTable(this.bucket, path)) ? [this.getRootEntry()] : listTableEntries(this.bucket, path);
  }

  private getRootEntry(): { name: string; path: string } {
    const { bucket, path } = this.bucket.address;
    return { name: posix.parse(path.replace(/\/?[^/]*\*[^/]*$/, '')).name || bucket, path: ROOT_SOURCE_NAME };
  }

  private mergeOptions(capabilityOptions: object = {}): ObjectOptions {
    return { ...this.options, ...validateDto(ObjectOptions, { ...capabilityOptions }, '/options') };
  }
}

/** Splits a `sourceName` such as `plan.xlsx#Costs`. After any other path, the sheet follows a slash: `plans/#Costs`. */
function splitSheetName(sourceName: string): [path: string, sheet?: string] {
  const [, path, sheet] = /^(.*?(?:\.xls[xm]|\/))#(.+)$/is.exec(sourceName) ?? [];
  return path === undefined ? [sourceName] : [path, sheet];
}

function withTableNames(schema: TableSchema, path: string, name: string, { file }: TableCache): TableSchema {
  if (file.format !== 'Excel') return { ...schema, sourceName: path, name };
  return { ...schema, sourceName: `${path}${/(\.xls[xm]|\/)$/i.test(path) ? '' : '/'}#${schema.sourceName}` };
}
