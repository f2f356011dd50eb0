import { randomBytes } from 'node:crypto';
import { Connection, Request } from 'tedious';
import { ExactNumber } from '#json';
import { parseSqlServerConfig } from '../../libs/drivers/sql/sqlserver/config.ts';
import { sqlServerDriver } from '../../libs/drivers/sql/sqlserver/driver.ts';
import { type Client, type SqlAdapter, TEXT } from './sql-adapter.ts';

/**
 * The SQL Server tests run only if this is set, for example to
 * `sqlserver://sa:PASSWORD@127.0.0.1/master?TrustServerCertificate=true`. They create and drop databases on that
 * server, and have never been run.
 */
export const SQL_SERVER_URL = process.env.TEST_SQLSERVER_URL;

/** Translates the shared schema SQL to T-SQL, and splits it into batches. */
function toTsqlBatches(text: string) {
  return text
    .replace(/^BEGIN;/, 'BEGIN TRANSACTION;')
    .replace(/int GENERATED ALWAYS AS (\(.*?\)) STORED/, 'AS $1 PERSISTED')
    .replace(/\btext\b/g, 'nvarchar(max)')
    .replace(/(?<![\w'])'(?:[^']|'')*'/g, 'N$&')
    .replace(/CREATE TABLE orders \((.*?) UNIQUE(.*?)\);/, (_all, start, rest) => {
      // UNIQUE allows one NULL only.
      return `CREATE TABLE orders (${start} UNIQUE DEFAULT left(newid(), 8)${rest});`;
    })
    .split(/;\s*(?=CREATE (?:VIEW|TRIGGER|PROCEDURE))/);
}

async function connect(connectionStringTemplate: string): Promise<Client> {
  const client = new Connection(parseSqlServerConfig({ name: 'test', connectionStringTemplate, options: {} }).client);
  client.on('error', () => undefined);
  await new Promise<void>((resolve, reject) => client.connect((error) => (error ? reject(error) : resolve())));
  async function query(text: string) {
    let rows: any[] = [];
    for (const batch of toTsqlBatches(text)) {
      await new Promise<void>((resolve, reject) => {
        const request = new Request(batch, (error) => (error ? reject(error) : resolve()));
        request.on('columnMetadata', () => (rows = []));
        request.on('row', (cells: any[]) =>
          rows.push(Object.fromEntries(cells.map(({ metadata, value }) => [metadata.colName, value]))),
        );
        client.execSqlBatch(request);
      });
    }
    return rows;
  }
  return {
    query,
    async dump(table) {
      const columns = await query(`SELECT name FROM sys.columns WHERE object_id = OBJECT_ID('${table}')`);
      const cells = columns.map(({ name }) => `CONVERT(varchar(max), CONVERT(varbinary(max), ${name}), 2) AS ${name}`);
      return (await query(`SELECT ${cells.join()} FROM ${table}`)).map((row) => JSON.stringify(row));
    },
    close: async () => client.close(),
  };
}

export const sqlServer: SqlAdapter = {
  name: 'SQL Server',
  driver: sqlServerDriver,
  // The relay that drops a commit response cannot parse TDS, so that case is in test/drivers/sqlserver.
  unsupportedFeatures: [
    'key updates',
    'deferred constraints',
    'text order pushdown',
    'self-referencing cascades',
    'network',
  ],
  async start() {
    const admin = await connect(SQL_SERVER_URL!);
    const names: string[] = [];
    const setDatabaseState = (name: string, state: string) =>
      admin.query(`ALTER DATABASE ${name} SET ${state} WITH ROLLBACK IMMEDIATE`);
    return {
      async createDatabase() {
        const name = `kiwi_test_${randomBytes(6).toString('hex')}`;
        await admin.query(`CREATE DATABASE ${name}`);
        names.push(name);
        return Object.assign(new URL(SQL_SERVER_URL!), { pathname: name }).href;
      },
      connect,
      isRunning: async (client, name) =>
        (
          await client.query(`SELECT 1 AS one FROM sys.dm_exec_requests CROSS APPLY sys.dm_exec_sql_text(sql_handle) t
            WHERE t.[TEXT] LIKE '%${name}%' AND session_id <> @@SPID`)
        ).length > 0,
      async makeUnreachable(url) {
        const name = new URL(url).pathname.slice(1);
        await setDatabaseState(name, 'OFFLINE');
        return async () => {
          await setDatabaseState(name, 'ONLINE');
        };
      },
      async destroy() {
        for (const name of names) {
          await setDatabaseState(name, 'SINGLE_USER');
          await admin.query(`DROP DATABASE ${name}`);
        }
        await admin.close();
      },
    };
  },
  samples: [
    ['bigint', new ExactNumber('-9223372036854775807')],
    ['decimal(38,10)', new ExactNumber('1234567890123456789012345678.0123456789')],
    ['money', new ExactNumber('922337203685477.5807')],
    ['float', 0.1 + 0.2],
    ['real', 1.2345678],
    ['bit', true],
    ['nvarchar(max)', TEXT],
    ['nvarchar(9)', 'a\\\nb  '],
    ['varchar(9)', ''],
    ['datetimeoffset', '2024-11-03T01:30:00.123456-05:00', '2024-11-03T06:30:00.123456Z'],
    ['datetime2', '2024-03-10T02:30:00.000001'],
    ['datetime', '2024-03-10T02:30:00.997'],
    ['date', '2024-02-29'],
    ['time', '23:59:59.999999'],
    ['uniqueidentifier', '0e2a3d8c-5b1f-4c6e-9a7d-1f2e3d4c5b6a'],
    ['varbinary(max)', 'AP8n'],
  ],
  edgeCaseValues: [
    ['datetime2', "'0001-01-01 00:00:00.0000001'"],
    ['datetimeoffset', "'2024-11-03 01:30:00.1234567 -05:30'"],
    ['nvarchar(9)', 'nchar(0xD800) + nchar(0)'],
    ['char(5)', "'a'"],
    ['xml', '\'<a b="1">c</a>\''],
    ['hierarchyid', "'/1/2/'"],
  ],
  sql: {
    serial: 'int IDENTITY PRIMARY KEY',
    stampedNotes: 'CREATE TABLE notes (id int PRIMARY KEY, body text, stamp rowversion)',
    totalTrigger: `CREATE TRIGGER total ON items AFTER INSERT AS
      UPDATE orders SET total = total + amount FROM orders JOIN inserted ON orders.id = order_id`,
    slowView: `CREATE VIEW slow AS SELECT max(checksum(a.name, b.name, c.name)) AS n
      FROM sys.all_columns a, sys.all_columns b, sys.all_columns c`,
    procedure: `CREATE PROCEDURE take @item varchar(9), @amount int, @rest int OUTPUT AS
      UPDATE stock SET @rest = quantity = quantity - @amount WHERE sku = @item`,
    things: `CREATE TABLE things (id int PRIMARY KEY, n int, big bigint, price numeric(6,2), ratio float, name nvarchar(20),
      loose nvarchar(20) COLLATE Latin1_General_CI_AI, code char(5), mood varchar(9), day date, seen datetimeoffset,
      flag bit, INDEX by_name (name))`,
  },
};
