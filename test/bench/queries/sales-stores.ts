import { execFile } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { memoize } from 'es-toolkit';
import mysql from 'mysql2/promise';
import { quoteText } from '#connector';
import { openDuckDb } from '#duckdb';
import type { startFabric } from '../../support/fabric.ts';
import { startMariaDb } from '../../support/mariadb-server.ts';
import { startUpload } from '../../support/upload.ts';
import { TABLES_BY_DATABASE } from './data.ts';
import { type QueryEnvironment, runStatements } from './environment.ts';
import { buildJdbcCatalog, buildPostgresCatalog, type TrinoCatalog } from './trino-catalogs.ts';

/** A system that holds the tables of the database `sales`. The tables of `crm` are always in PostgreSQL. */
export interface SalesStore {
  readonly trinoCatalog: TrinoCatalog;
  registerTables(fabric: Awaited<ReturnType<typeof startFabric>>): Promise<void>;
}

interface ExportedTable {
  readonly name: string;
  readonly csvPath: string;
  /** The column definitions, in types that MariaDB, DuckDB and Trino all accept. */
  readonly columnsSql: string;
  readonly indexesSql: string;
}

/** As for PostgreSQL, the data fits in memory. */
const MARIADB_SETTINGS = { 'innodb-buffer-pool-size': '1G', 'tmp-table-size': '64M', 'max-heap-table-size': '64M' };

export function createPostgresStore(environment: QueryEnvironment): SalesStore {
  const url = environment.getDatabaseUrl('sales');
  return {
    trinoCatalog: buildPostgresCatalog('sales_postgres', url),
    registerTables: ({ api }) => api.addDatabase('sales', url),
  };
}

/** Copies the tables and their indexes to a new MariaDB server, or to `serverUrl`, where later runs reuse them. */
export async function createMariaDbStore(environment: QueryEnvironment, serverUrl?: string): Promise<SalesStore> {
  const server = serverUrl ? undefined : await startMariaDb({ settings: MARIADB_SETTINGS });
  environment.addCleanup(async () => server?.destroy());
  const adminUrl = serverUrl ?? server!.getUrl();
  const client = await mysql.createConnection({ uri: adminUrl, multipleStatements: true });
  try {
    const [databases] = await client.query<any[]>("SHOW DATABASES LIKE 'sales'");
    for (const { name, csvPath, columnsSql, indexesSql } of databases.length > 0 ? [] : await exportTables(environment))
      await client.query({
        sql: `CREATE DATABASE IF NOT EXISTS sales; USE sales; SET unique_checks = 0, foreign_key_checks = 0;
          CREATE TABLE ${name} (${columnsSql}, ${indexesSql});
          LOAD DATA LOCAL INFILE 'rows' INTO TABLE ${name} FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"';
          ANALYZE TABLE ${name} PERSISTENT FOR ALL`,
        infileStreamFactory: () => createReadStream(csvPath),
      });
  } finally {
    await client.end();
  }
  const url = new URL('/sales', adminUrl);
  return {
    trinoCatalog: buildJdbcCatalog('sales_mariadb', 'sales', url, {
      'connector.name': 'mariadb',
      'connection-url': `jdbc:mariadb://${url.host}`,
    }),
    registerTables: ({ api }) => api.addDatabase('sales', url.href),
  };
}

/** Writes each table as one Parquet file, which Kiwi Fabric receives as an upload and Trino reads in place. */
export async function createParquetStore(environment: QueryEnvironment): Promise<SalesStore> {
  const tables = await exportTables(environment);
  const getDirectory = (name: string) => join(environment.directory, 'parquet', name);
  const duckDb = await openDuckDb({});
  const connection = await duckDb.connect();
  for (const { name, csvPath, columnsSql } of tables) {
    await mkdir(getDirectory(name), { recursive: true });
    await connection.run(`CREATE TABLE ${name} (${columnsSql}); COPY ${name} FROM ${quoteText(csvPath)} (HEADER false);
      COPY ${name} TO ${quoteText(join(getDirectory(name), 'rows.parquet'))}`);
  }
  connection.closeSync();
  duckDb.closeSync();
  return {
    trinoCatalog: {
      name: 'sales_parquet',
      schema: 'sales',
      properties: {
        'connector.name': 'hive',
        'hive.metastore': 'file',
        'hive.metastore.catalog.dir': `file://${getDirectory('metastore')}`,
        'hive.metastore-cache-ttl': '1h',
      },
      setupStatements: [
        'CREATE SCHEMA sales_parquet.sales',
        ...tables.flatMap(({ name, columnsSql }) => [
          `CREATE TABLE sales_parquet.sales.${name} (${columnsSql})
            WITH (format = 'PARQUET', external_location = 'file://${getDirectory(name)}')`,
          `ANALYZE sales_parquet.sales.${name}`,
        ]),
      ],
    },
    async registerTables({ url, api }) {
      for (const { name } of tables) {
        const upload = startUpload(url, `${name}.parquet`);
        for await (const chunk of createReadStream(join(getDirectory(name), 'rows.parquet'))) await upload.write(chunk);
        const { status, body } = await upload.finish();
        if (status !== 201) throw new Error(`The upload of ${name}.parquet failed: ${body.detail}`);
        await api.requestOk('POST', '/api/datasources', { name, connectionStringTemplate: body.relativePath });
        await api.requestOk('POST', `/api/datasources/${name}/discover`, { register: true });
      }
    },
  };
}

/** Exports the tables of the PostgreSQL database `sales` as CSV files, once, so that every store has the same rows. */
const exportTables = memoize((environment: QueryEnvironment): Promise<ExportedTable[]> => {
  const url = environment.getDatabaseUrl('sales');
  const exportTable = async (name: string): Promise<ExportedTable> => {
    const csvPath = join(environment.directory, `${name}.csv`);
    await promisify(execFile)('psql', ['-X', '-c', `\\copy ${name} TO '${csvPath}' CSV`, url]);
    const [{ columns, indexes }] = await runStatements(
      url,
      String.raw`SELECT
        (SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
          FROM pg_attribute WHERE attrelid = '${name}'::regclass AND attnum > 0) AS columns,
        (SELECT string_agg(CASE WHEN indisprimary THEN 'PRIMARY KEY ' ELSE 'INDEX ' END ||
            substring(pg_get_indexdef(indexrelid) FROM '\(.*\)'), ', ')
          FROM pg_index WHERE indrelid = '${name}'::regclass) AS indexes`,
    );
    const columnsSql = columns
      .replaceAll('character varying', 'varchar')
      .replaceAll(' numeric', ' decimal')
      .replaceAll(' text', ' varchar(100)');
    return { name, csvPath, columnsSql, indexesSql: indexes };
  };
  return Promise.all(TABLES_BY_DATABASE.sales.map(exportTable));
});
