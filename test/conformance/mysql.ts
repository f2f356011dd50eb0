import mysql from 'mysql2/promise';
import { ExactNumber } from '#json';
import { mysqlDriver } from '../../libs/drivers/sql/mysql/driver.ts';
import { startMariaDb } from '../support/mariadb-server.ts';
import { type Client, type SqlAdapter, TEXT } from './sql-adapter.ts';

export async function connectToMysql(uri: string): Promise<Client> {
  const client = await mysql.createConnection({
    uri,
    multipleStatements: true,
    dateStrings: true,
    allowPublicKeyRetrieval: true,
  });
  client.on('error', () => undefined);
  const query = async (text: string) => ((await client.query(`DO 0; ${text}`))[0] as any[]).at(-1);
  await query(`SET time_zone = '+00:00', sql_mode = 'NO_AUTO_VALUE_ON_ZERO'`);
  return {
    query,
    async dump(table) {
      const columns = (await query(`SHOW COLUMNS FROM ${table}`)).map(({ Field, Type }: any) =>
        String(Type).startsWith('float') ? `${Field} * 1e0` : `hex(CAST(${Field} AS BINARY))`,
      );
      return (await query(`SELECT ${columns.join()} FROM ${table}`)).map((row: object) =>
        JSON.stringify(Object.values(row)),
      );
    },
    close: async () => client.destroy(),
  };
}

/** Set `TEST_MYSQLD` to the path of MySQL's `mysqld` to test MySQL instead of MariaDB. */
const mysqld = process.env.TEST_MYSQLD;

export const mariaDb: SqlAdapter = {
  name: mysqld ? 'MySQL' : 'MariaDB',
  driver: mysqlDriver,
  unsupportedFeatures: ['key updates', 'deferred constraints'],
  async start() {
    // Without fsync, commits still survive the kill of the server's process.
    const settings = { innodb_flush_log_at_trx_commit: '2', innodb_file_per_table: 'OFF', 'loose-sync-frm': 'OFF' };
    const server = await startMariaDb({ mysqld, settings });
    return {
      createDatabase: () => server.createDatabase(),
      connect: connectToMysql,
      isRunning: async (client, name) =>
        (
          await client.query(
            `SELECT 1 FROM information_schema.PROCESSLIST WHERE INFO LIKE '%${name}%' AND ID <> connection_id()`,
          )
        ).length > 0,
      makeUnreachable: async () => (await server.crash(), () => server.start()),
      destroy: () => server.destroy(),
    };
  },
  samples: [
    ['bigint', new ExactNumber('-9223372036854775807')],
    ['bigint unsigned', new ExactNumber('18446744073709551615')],
    ['int(6) zerofill', 42],
    ['decimal(38,10)', new ExactNumber('1234567890123456789012345678.0123456789')],
    ['double', 0.1 + 0.2],
    ['double', 1.7976931348623157e308],
    ['float', 1.2345678],
    ['boolean', true],
    ['bit(1)', false],
    ['bit(12)', 2049],
    ['year', 2024],
    ['text', TEXT],
    ['text', ''],
    ['varchar(9)', 'a\0b  '],
    ['varchar(9)', '007'],
    ['varchar(9) CHARACTER SET latin1', 'Zoë €'],
    ["enum('2','1')", '1'],
    ["set('a','b')", 'a,b'],
    // The second 01:30 of the night when daylight saving time ends in the server time zone.
    ['timestamp(6) NULL', '2024-11-03T01:30:00.123456-05:00', '2024-11-03T06:30:00.123456Z'],
    ['timestamp NULL', '2024-07-01T12:00:00Z'],
    ['datetime(6)', '2024-03-10T02:30:00.000001'],
    ['date', '2024-02-29'],
    ['time(6)', '23:59:59.999999'],
    ['json', { a: [1, null, new ExactNumber('9007199254740993')] }],
    ['blob', 'AP8n'],
    ['varbinary(4)', ''],
  ],
  edgeCaseValues: [
    ['datetime', "'0000-00-00 00:00:00'"],
    ['timestamp NULL', "'0000-00-00 00:00:00'"],
    ['timestamp NULL', "'2024-11-03 05:30:00'"],
    ['timestamp NULL', "'2024-11-03 06:30:00'"],
    ['date', "'2024-00-00'"],
    ['time', "'-838:59:59'"],
    ['float', '16777217'],
    ['float(7,3)', '1.1'],
    ['double', '5e-324'],
    ['bit(64)', '18446744073709551615'],
    ['boolean', '2'],
    ['decimal(65,30)', `${'9'.repeat(35)}.${'1'.repeat(30)}`],
    ['json', `'{"b":  1, "a": 2.50}'`],
    ['point', 'point(0.1, 2)'],
    ['binary(3)', "X'00ff'"],
  ],
  sql: {
    serial: 'int AUTO_INCREMENT PRIMARY KEY',
    stampedNotes: `CREATE TABLE notes (id int PRIMARY KEY, body text,
      stamp timestamp(6) NOT NULL DEFAULT current_timestamp(6) ON UPDATE current_timestamp(6))`,
    totalTrigger: `CREATE TRIGGER total AFTER INSERT ON items FOR EACH ROW
      UPDATE orders SET total = total + NEW.amount WHERE id = NEW.order_id`,
    slowView: "CREATE VIEW slow AS SELECT benchmark(1e11, sha2('a', 256)) AS n",
    procedure: `CREATE PROCEDURE take(item varchar(9), amount int, OUT rest int) BEGIN
      UPDATE stock SET quantity = quantity - amount WHERE sku = item;
      SELECT quantity INTO rest FROM stock WHERE sku = item; END`,
    things: `CREATE TABLE things (id int PRIMARY KEY, n int, big bigint, price numeric(6,2), ratio double, name varchar(20),
      loose text CHARACTER SET latin1, code char(5), mood enum('sad', 'glad', 'bob'), day date, seen timestamp(6) NULL,
      flag bool, KEY (name), KEY (n), KEY (day), KEY (seen))`,
  },
};
