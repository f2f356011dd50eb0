import type {
  Connector,
  DocumentScan,
  TableDeclaration,
  SourceConfig,
  SourceLimits,
  TableKind,
  TableSchema,
} from '#connector';
import { ServerConnector } from '../server-connector.ts';
import { parseDatabaseOptions } from '../../base/options.ts';
import { readAllDocuments } from './all-documents.ts';
import { describeTable, discoverTables } from './describe.ts';
import { RedisCollection } from './collection.ts';
import { RedisReader } from './reader.ts';
import { RedisReceipts } from './receipts.ts';
import { RedisServer } from './server.ts';

export class RedisConnector extends ServerConnector<RedisServer> implements Connector {
  readonly reader: RedisReader;

  constructor(config: SourceConfig, limits: SourceLimits) {
    const { receipts } = parseDatabaseOptions(config.options);
    const server = new RedisServer(config);
    const openCollection = (table: TableSchema, deadline: number): RedisCollection =>
      new RedisCollection(server, table, deadline);
    super(
      config,
      limits,
      server,
      receipts
        ? { open: openCollection, receipts: new RedisReceipts(config.name, server) }
        : { open: openCollection, location: server.location },
    );
    this.reader = new RedisReader(config.name, server);
  }

  async testConnection(): Promise<void> {
    await this.readCatalog((deadline) => this.server.sendCommands(deadline, [['PING']]));
  }

  discoverTables(): Promise<TableSchema[]> {
    return this.readCatalog((deadline) => discoverTables(this.server, deadline));
  }

  readAllDocuments(scan: DocumentScan): Promise<void> {
    return this.trackRead(readAllDocuments(this.server, scan), scan.signal);
  }

  async describeTable(name: string, kind: TableKind, declaration?: TableDeclaration): Promise<TableSchema | undefined> {
    return kind === 'Table'
      ? this.readCatalog((deadline) => describeTable(this.server, name, deadline, declaration))
      : undefined;
  }
}
