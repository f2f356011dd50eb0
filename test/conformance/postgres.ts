import pg from 'pg';
import { ExactNumber } from '#json';
import { postgresDriver } from '../../libs/drivers/sql/postgres/driver.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { buildThingsTableSql } from '../support/random-query.ts';
import { type Server, type SqlAdapter, TEXT } from './sql-adapter.ts';

const buildTrigger = (name: string, timing: string, body: string) => `
  CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN ${body}; RETURN NEW; END$$;
  CREATE TRIGGER ${name} ${timing} FOR EACH ROW EXECUTE FUNCTION ${name}()`;

export async function startServer(binDirectory?: string): Promise<Server> {
  // Each test has a database, and autovacuum would start a process for every one of them each minute.
  const server = await startPostgres(
    { deadlock_timeout: '100ms', timezone: 'America/New_York', fsync: 'off', autovacuum: 'off' },
    binDirectory,
  );
  return {
    createDatabase: () => server.createDatabase(),
    async connect(url) {
      const client = new pg.Client(url).on('error', () => undefined);
      await client.connect();
      const query = async (text: string) => [await client.query(text)].flat().at(-1)!.rows;
      return {
        query,
        dump: async (table) =>
          (await query(`SELECT table_row::text AS row FROM ${table} table_row`)).map(({ row }) => row),
        close: () => client.end(),
      };
    },
    isRunning: async (client, name) =>
      (
        await client.query(
          `SELECT FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%${name}%' AND pid <> pg_backend_pid()`,
        )
      ).length > 0,
    makeUnreachable: async () => (await server.stop('immediate'), server.start),
    destroy: () => server.destroy(),
  };
}

export const postgres: SqlAdapter = {
  name: 'PostgreSQL',
  driver: postgresDriver,
  unsupportedFeatures: [],
  start: () => startServer(),
  samples: [
    ['bigint', new ExactNumber('9223372036854775807')],
    ['numeric(38,10)', new ExactNumber('1234567890123456789012345678.0123456789')],
    ['float8', 0.1 + 0.2],
    ['boolean', true],
    ['text', TEXT],
    ['text', ''],
    ['timestamptz', '2024-11-03T01:30:00.123456-05:00', '2024-11-03T06:30:00.123456Z'],
    ['date', '2024-02-29'],
    ['jsonb', { a: [1, null] }],
    ['bytea', 'AP8n'],
  ],
  edgeCaseValues: [
    ['float8', "'NaN'"],
    ['json', `'{"b":  1, "b": 2.50}'`],
  ],
  sql: {
    serial: 'int GENERATED ALWAYS AS IDENTITY PRIMARY KEY',
    stampedNotes: `CREATE TABLE notes (id int PRIMARY KEY, body text, stamp timestamptz);
      ${buildTrigger('stamp', 'BEFORE UPDATE ON notes', 'NEW.stamp = clock_timestamp()')}`,
    totalTrigger: buildTrigger(
      'total',
      'AFTER INSERT ON items',
      'UPDATE orders SET total = total + NEW.amount WHERE id = NEW.order_id',
    ),
    slowView: 'CREATE VIEW slow AS SELECT 1 AS n FROM pg_sleep(300)',
    procedure: `CREATE PROCEDURE take(item text, amount int, OUT rest int) LANGUAGE sql AS
      'UPDATE stock SET quantity = quantity - amount WHERE sku = item RETURNING quantity'`,
    things: buildThingsTableSql("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1')"),
  },
};
