import { IsOptional } from 'class-validator';
import type {
  Connector,
  DocumentScan,
  TableDeclaration,
  PublicConfig,
  SourceConfig,
  SourceLimits,
  TableKind,
  TableSchema,
} from '#connector';
import { FabricError } from '#errors';
import { IsIntegerInRange, validateDto } from '#http/server';
import { DocumentWriter } from '../document-writer.ts';
import { parseHttpUrl } from '../../rest/http-url.ts';
import { createHttpService } from '../../rest/service.ts';
import { readCatalog } from '../../base/read-errors.ts';
import { awaitRead } from '../scan.ts';
import { readAllDocuments } from './all-documents.ts';
import { QdrantApi } from './api.ts';
import { describeCollection } from './columns.ts';
import { QdrantCollection } from './collection.ts';
import { QdrantReader } from './reader.ts';

class QdrantOptions {
  @IsOptional() @IsIntegerInRange(1, Number.MAX_SAFE_INTEGER) concurrency?: number;
}

export class QdrantConnector implements Connector {
  readonly publicConfig: PublicConfig;
  readonly location: string;
  readonly reader: QdrantReader;
  readonly writer: DocumentWriter;
  private readonly name: string;
  private readonly api: QdrantApi;

  constructor({ name, connectionStringTemplate, password, options }: SourceConfig, { maxUndoRows }: SourceLimits) {
    validateDto(QdrantOptions, { ...options }, '/options');
    const pointer = '/connectionStringTemplate';
    const url = parseHttpUrl(connectionStringTemplate, pointer);
    if (url.search || url.username || url.password) {
      throw new FabricError('INVALID_FIELD', 'A Qdrant source takes a plain URL. Its API key is the "password".', {
        pointer,
      });
    }
    const service = createHttpService(url, { password }, password ? { auth: { type: 'header', name: 'api-key' } } : {});
    const api = (this.api = new QdrantApi(service));
    this.name = name;
    this.publicConfig = { connectionStringTemplate, options };
    this.location = service.origin + service.basePath;
    this.reader = new QdrantReader(name, api);
    this.writer = new DocumentWriter(
      { location: this.location, open: (table, deadline) => new QdrantCollection(api, table, deadline) },
      maxUndoRows,
    );
  }

  async testConnection(): Promise<void> {
    await this.listCollections();
  }

  async discoverTables(): Promise<TableSchema[]> {
    const schemas: TableSchema[] = [];
    for (const name of await this.listCollections()) schemas.push(await this.readSchema(name));
    return schemas;
  }

  readAllDocuments(scan: DocumentScan): Promise<void> {
    return awaitRead(this.name, readAllDocuments(this.api, scan), scan.signal);
  }

  async describeTable(name: string, kind: TableKind, declaration?: TableDeclaration): Promise<TableSchema | undefined> {
    if (kind !== 'Table' || /^\.{1,2}$/.test(name)) return undefined;
    // `name` may be an alias, which the list of collections omits.
    const { exists } = await readCatalog(this.name, (deadline) =>
      this.api.callRoute('GET /exists', name, undefined, { deadline }),
    );
    return exists ? this.readSchema(name, declaration) : undefined;
  }

  close(): Promise<void> {
    return Promise.resolve();
  }

  private listCollections(): Promise<string[]> {
    return readCatalog(this.name, (deadline) => this.api.listCollections({ deadline }));
  }

  private readSchema(name: string, declaration?: TableDeclaration): Promise<TableSchema> {
    return readCatalog(this.name, (deadline) => describeCollection(this.api, name, { deadline }, declaration));
  }
}
