import { existsSync } from 'node:fs';
import type {
  Connector,
  TableDeclaration,
  PublicConfig,
  Reader,
  ScanPlan,
  ScanRequest,
  SourceConfig,
  TableKind,
  TableSchema,
} from '#connector';
import { FabricError } from '#errors';
import {
  getContentPath,
  type FileFormat,
  getSharedUploadKey,
  type Upload,
  parseUploadPath,
} from '#storage/upload-paths';
import { validateDto } from '#http/server';
import { ObjectCache } from './object-cache.ts';
import { describeTable, discoverTables } from './file-tables.ts';
import { FileOptions } from './options.ts';
import { withReaderVersion } from './table-definition-format.ts';
import { planFileScan } from './scan.ts';
import type { FileStore } from './store.ts';
import { TableCache } from './table-cache.ts';
import { normalizeDeclaredColumn } from './type-inference/stored-types.ts';

/** The connector of an uploaded file. */
export class FileConnector implements Connector {
  readonly publicConfig: PublicConfig;
  readonly location: string;
  readonly reader: Reader = { planScan: (request) => this.planScan(request) };

  private readonly options: FileOptions;
  private readonly upload: Upload;

  constructor(
    { connectionStringTemplate, options }: SourceConfig,
    private readonly format: FileFormat,
    private readonly store: FileStore,
  ) {
    this.upload = parseUploadPath(connectionStringTemplate);
    this.options = validateDto(FileOptions, options, '/options');
    this.publicConfig = { connectionStringTemplate, options };
    this.location = this.upload.id;
  }

  async testConnection(): Promise<void> {
    await this.discoverTables();
  }

  async discoverTables(): Promise<TableSchema[]> {
    return discoverTables(await this.getTableCache(), this.options);
  }

  async describeTable(
    sourceName: string,
    kind: TableKind,
    declaration: TableDeclaration = {},
  ): Promise<TableSchema | undefined> {
    if (kind !== 'Table') return undefined;
    return describeTable(await this.getTableCache(), sourceName, declaration, this.mergeOptions(declaration.options));
  }

  async close(): Promise<void> {}

  private planScan(request: ScanRequest): ScanPlan {
    const options = withReaderVersion(this.mergeOptions(request.options), request.table);
    if (this.format === 'Excel') options.sheet = request.table.sourceName;
    const declaredColumns = request.table.columns.map(normalizeDeclaredColumn);
    return planFileScan(
      request,
      async (signal) => (await this.getTableCache(signal)).getTypedTable(options, declaredColumns),
      { isLocal: !this.store.sharedBucket },
    );
  }

  private mergeOptions(capabilityOptions: object = {}): FileOptions {
    return { ...this.options, ...validateDto(FileOptions, { ...capabilityOptions }, '/options') };
  }

  private async getTableCache(signal?: AbortSignal): Promise<TableCache> {
    return new TableCache(this.store, await this.getContentDirectory(signal), {
      name: this.upload.originalName,
      format: this.format,
    });
  }

  /** Checks the data directory first, which holds the uploads from before `KIWI_FILES_URL` was set. */
  private async getContentDirectory(signal?: AbortSignal): Promise<string> {
    const { uploadDirectory, sharedBucket } = this.store;
    const { id, originalName } = this.upload;
    if (existsSync(getContentPath(uploadDirectory.getStoredPath(id)))) return uploadDirectory.getStoredPath(id);
    if (sharedBucket)
      return new ObjectCache(sharedBucket, uploadDirectory).getObjectDirectory(
        { key: getSharedUploadKey(sharedBucket.address.path, id) },
        signal,
      );
    throw new FabricError('SOURCE_UNAVAILABLE', `The upload "${originalName}" is not in this node's data directory.`, {
      hint: 'Nodes that serve files must have the same KIWI_FILES_URL, or share the directory "files" of KIWI_DATA_DIR.',
    });
  }
}
