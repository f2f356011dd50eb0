import type { Db } from 'mongodb';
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
import { parseMongoAddress } from './address.ts';
import { readAllDocuments } from './all-documents.ts';
import { MongoCollection } from './collection.ts';
import { describeCollection, isUserCollectionName, listUserCollections } from './describe.ts';
import { MongoReader } from './reader.ts';
import { MongoReceipts } from './receipts.ts';
import { MongoServer } from './server.ts';

export class MongoConnector extends ServerConnector<MongoServer> implements Connector {
  readonly reader: MongoReader;

  constructor(config: SourceConfig, limits: SourceLimits) {
    const address = parseMongoAddress(config);
    // A plan states its guarantee without contacting the server, so the default depends only on the address.
    const { receipts } = parseDatabaseOptions({ receipts: address.isCluster, ...config.options });
    const server = new MongoServer(address);
    const openCollection = (table: TableSchema, deadline: number): MongoCollection =>
      new MongoCollection(server, table, deadline);
    super(
      config,
      limits,
      server,
      receipts
        ? { open: openCollection, receipts: new MongoReceipts(config.name, server) }
        : { open: openCollection, location: server.location },
    );
    this.reader = new MongoReader(config.name, server);
  }

  /** Lists collections, which, unlike a ping, verifies the credentials. */
  async testConnection(): Promise<void> {
    await this.runCatalogOperation((db) =>
      db.listCollections({}, { nameOnly: true, authorizedCollections: true }).toArray(),
    );
  }

  async discoverTables(): Promise<TableSchema[]> {
    const schemas: TableSchema[] = [];
    for (const info of await this.runCatalogOperation((db) => listUserCollections(db))) {
      schemas.push(await this.runCatalogOperation((db, maxTimeMS) => describeCollection(db, info, maxTimeMS)));
    }
    return schemas;
  }

  readAllDocuments(scan: DocumentScan): Promise<void> {
    return this.trackRead(readAllDocuments(this.server, scan), scan.signal);
  }

  async describeTable(name: string, kind: TableKind, declaration?: TableDeclaration): Promise<TableSchema | undefined> {
    if (kind !== 'Table' || !isUserCollectionName(name)) return undefined;
    // MongoDB creates a collection on its first insert, so declared columns are enough.
    const [info = declaration?.columns?.length ? { name } : undefined] = await this.runCatalogOperation((db) =>
      listUserCollections(db, name),
    );
    return info && this.runCatalogOperation((db, maxTimeMS) => describeCollection(db, info, maxTimeMS, declaration));
  }

  private runCatalogOperation<T>(operation: (db: Db, maxTimeMS: number) => Promise<T>): Promise<T> {
    return this.readCatalog((deadline) => this.server.runOperation(deadline, operation));
  }
}
