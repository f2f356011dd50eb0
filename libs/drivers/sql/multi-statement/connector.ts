import type { Connector, SourceConfig, SourceLimits, TableSchema } from '#connector';
import { getRemainingMs } from '../../base/deadline.ts';
import { parseDatabaseOptions } from '../../base/options.ts';
import { readCatalog } from '../../base/read-errors.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { addCollations } from '../collations.ts';
import { resolveName, listNameVariants } from '../names.ts';
import { MAX_QUERY_CONNECTIONS } from '../scan-plan.ts';
import { SqlWriter } from '../sql-writer.ts';
import { MultiStatementDatabase } from './database.ts';
import type { Dialect, Session, Table } from './dialect.ts';
import { Pool } from './pool.ts';
import { MultiStatementReader } from './reader.ts';

/**
 * Opens a database in which a step takes several statements: it locks and reads its rows, writes, and reads them back.
 */
export function openMultiStatementConnector(
  dialect: Dialect,
  config: SourceConfig,
  { concurrency, maxUndoRows }: SourceLimits,
): Connector {
  const { receipts: keepsReceipts } = parseDatabaseOptions(config.options);
  const stepPool = new Pool(dialect, Math.min(concurrency, dialect.maxConcurrentWriters));
  const queryPool = new Pool(dialect, Math.min(concurrency, MAX_QUERY_CONNECTIONS));
  const catalogPool = new Pool(dialect, 1);
  const settings = { sourceName: config.name, keepsReceipts, maxUndoRows };

  const runCatalogRead = <T>(operation: (session: Session) => Promise<T>): Promise<T> =>
    readCatalog(config.name, (deadline) =>
      catalogPool.runWithSession(deadline, async (session) => {
        await session.runAll(dialect.listReadOnlyStatements(getRemainingMs(deadline)));
        return operation(session);
      }),
    );
  const listTables = async (names?: readonly string[]): Promise<Table[]> =>
    (await runCatalogRead((session) => dialect.listTables(session, names))).filter(
      ({ name }) => name !== RECEIPTS_TABLE,
    );
  const describeTables = (tables: readonly Table[]): Promise<TableSchema[]> =>
    runCatalogRead((session) => addCollations(session, dialect.scanDialect.collations, tables.map(toTableSchema)));

  return {
    publicConfig: { connectionStringTemplate: dialect.maskedConnectionString, options: config.options },
    location: dialect.location,
    writer: new SqlWriter(new MultiStatementDatabase(dialect, stepPool, settings), keepsReceipts),
    reader: new MultiStatementReader(config.name, dialect, queryPool),
    testConnection: async () => {
      await listTables([RECEIPTS_TABLE]);
    },
    discoverTables: async () => describeTables(await listTables()),
    listBaseTables: async () => (await listTables()).filter(({ isView }) => !isView).map(toTableSchema),
    async describeTable(sourceName, kind) {
      if (sourceName.includes('\0')) return undefined;
      if (kind !== 'Table') return runCatalogRead(async (session) => dialect.procedures?.describe(session, sourceName));
      const table = resolveName(await listTables(listNameVariants(sourceName)), sourceName, ({ sql }) => sql);
      return table && (await describeTables([table]))[0];
    },
    close: async () => {
      await Promise.all([stepPool, queryPool, catalogPool].map((pool) => pool.close()));
    },
  };
}

function toTableSchema({ sql, name, columns, keys, uniqueKeys, readOnlyReason }: Table): TableSchema {
  return {
    sourceName: sql,
    name,
    columns: columns.map(({ schemaColumn, isGenerated }) =>
      isGenerated ? { ...schemaColumn, isGenerated } : schemaColumn,
    ),
    key: keys[0] ?? [],
    uniqueKeys,
    isWritable: !readOnlyReason,
  };
}
