import { randomUUID } from 'node:crypto';
import { mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { ExactNumber } from '#json';
import { sqliteDriver } from '../../libs/drivers/sql/sqlite/driver.ts';
import { type SqlAdapter, TEXT } from './sql-adapter.ts';

export const getDatabasePath = (url: string) => url.slice('Data Source='.length);

export const sqlite: SqlAdapter = {
  name: 'SQLite',
  driver: sqliteDriver,
  unsupportedFeatures: ['procedures', 'key updates', 'network'],
  async start() {
    const directory = await mkdtemp(join(tmpdir(), 'kiwi-sqlite-'));
    return {
      async createDatabase() {
        const path = join(directory, `${randomUUID()}.db`);
        await writeFile(path, '');
        return `Data Source=${path}`;
      },
      async connect(url) {
        const database = new DatabaseSync(getDatabasePath(url));
        const selectRows = (text: string) => Array.from(database.prepare(text).all(), (row) => ({ ...row }));
        return {
          query: async (text) => (text.startsWith('SELECT') ? selectRows(text) : (database.exec(text), [])),
          async dump(table) {
            const names = selectRows(`SELECT name FROM pragma_table_xinfo('${table}')`).map(({ name }) => String(name));
            const cells = names.map((name) => `typeof(${name}), hex(${name}), quote(${name})`);
            return selectRows(`SELECT ${cells.join()} FROM ${table}`).map((row) => Object.values(row).join());
          },
          close: async () => database.close(),
        };
      },
      // An active reader blocks an exclusive lock on the file.
      isRunning: (client) =>
        client.query('BEGIN EXCLUSIVE; COMMIT').then(
          () => false,
          () => true,
        ),
      async makeUnreachable(url) {
        await rename(getDatabasePath(url), `${getDatabasePath(url)}.moved`);
        return () => rename(`${getDatabasePath(url)}.moved`, getDatabasePath(url));
      },
      destroy: () => rm(directory, { recursive: true }),
    };
  },
  samples: [
    ['integer', new ExactNumber('-9223372036854775808')],
    ['numeric(10,2)', 0.99],
    ['real', 0.1 + 0.2],
    ['real', 1.7976931348623157e308],
    ['boolean', true],
    ['text', TEXT],
    ['text', ''],
    ['varchar(9)', 'a\0b  '],
    ['varchar(9)', '007'],
    ['datetime', '2024-03-10T02:30:00.000001'],
    ['date', '2024-02-29'],
    ['json', { a: [1, null, new ExactNumber('9007199254740993')] }],
    ['blob', 'AP8n'],
    ['blob', ''],
  ],
  edgeCaseValues: [
    ['integer', "'not a number'"],
    ['', '1.0'],
    ['', '1'],
    ['', "'1'"],
    ['text', "CAST(X'ff00fe' AS text)"],
    ['text', "X'00ff'"],
    ['real', '9e999'],
    ['real', '5e-324'],
    ['datetime', '2460000.123456789'],
  ],
  sql: {
    serial: 'integer PRIMARY KEY',
    stampedNotes: `CREATE TABLE notes (id int PRIMARY KEY, body text, stamp text);
      CREATE TRIGGER stamp AFTER UPDATE ON notes BEGIN UPDATE notes SET stamp = CURRENT_TIMESTAMP WHERE id = NEW.id; END`,
    totalTrigger: `CREATE TRIGGER total AFTER INSERT ON items BEGIN
      UPDATE orders SET total = total + NEW.amount WHERE id = NEW.order_id; END`,
    slowView: `CREATE TABLE one (n int); INSERT INTO one VALUES (1); CREATE VIEW slow AS
      WITH RECURSIVE up(n) AS (SELECT n FROM one UNION ALL SELECT n + 1 FROM up WHERE n < 2e9) SELECT max(n) AS n FROM up`,
    things: `CREATE TABLE things (id int PRIMARY KEY, n int, big bigint, price numeric(6,2), ratio real,
      name varchar(20) COLLATE RTRIM, loose text COLLATE NOCASE, code char(5), mood, day date, seen datetime, flag bool);
      CREATE INDEX by_name ON things (name)`,
  },
};
