import type {
  BaseTable,
  Connector,
  PublicConfig,
  SourceConfig,
  SourceLimits,
  TableKind,
  TableSchema,
  Writer,
} from '#connector';
import { parseDatabaseOptions } from '../../base/options.ts';
import { readCatalog } from '../../base/read-errors.ts';
import { MAX_QUERY_CONNECTIONS } from '../scan-plan.ts';
import { SqlWriter } from '../sql-writer.ts';
import { listBaseTables } from './base-tables.ts';
import { parseSourceConfig } from './config.ts';
import { PostgresDatabase } from './database.ts';
import { describeRoutine, describeTable, discoverTables } from './describe.ts';
import { PostgresPool } from './pool.ts';
import { PostgresReader } from './reader.ts';
import type { PostgresSession } from './session.ts';

/** Connections beyond `concurrency`, so that a catalog query does not wait for a step to finish. */
const RESERVED_CONNECTIONS = 1;

export class PostgresConnector implements Connector {
  readonly publicConfig: PublicConfig;
  readonly location: string;
  readonly writer: Writer;
  readonly reader: PostgresReader;
  private readonly name: string;
  private readonly pool: PostgresPool;
  private readonly database: PostgresDatabase;

  constructor(config: SourceConfig, { concurrency, maxUndoRows }: SourceLimits) {
    const sourceConfig = parseSourceConfig(config);
    const { receipts } = parseDatabaseOptions(config.options);
    this.name = config.name;
    this.publicConfig = { connectionStringTemplate: sourceConfig.masked, options: config.options };
    this.location = sourceConfig.location;
    this.pool = new PostgresPool(sourceConfig, concurrency + RESERVED_CONNECTIONS);
    this.database = new PostgresDatabase(
      this.pool,
      this.location,
      {
        sourceName: config.name,
        keepsReceipts: receipts,
        maxUndoRows,
      },
      concurrency,
    );
    this.reader = new PostgresReader(config.name, sourceConfig, Math.min(concurrency, MAX_QUERY_CONNECTIONS));
    this.writer = new SqlWriter(this.database, receipts);
  }

  async testConnection(): Promise<void> {
    await this.queryCatalog((session) => session.query({ text: 'SELECT 1' }));
  }

  discoverTables(): Promise<TableSchema[]> {
    return this.queryCatalog(discoverTables);
  }

  listBaseTables(): Promise<BaseTable[]> {
    return this.queryCatalog(listBaseTables);
  }

  async describeTable(sourceName: string, kind: TableKind): Promise<TableSchema | undefined> {
    if (sourceName.includes('\0')) return undefined;
    return this.queryCatalog((session) => (kind === 'Table' ? describeTable : describeRoutine)(session, sourceName));
  }

  async close(): Promise<void> {
    await Promise.all([this.database.close(), this.reader.close()]);
  }

  private queryCatalog<T>(operation: (session: PostgresSession) => Promise<T>): Promise<T> {
    return readCatalog(this.name, (deadline) => this.pool.withSession(deadline, operation));
  }
}
