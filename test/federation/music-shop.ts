import { DatabaseSync } from 'node:sqlite';

/** Tables and columns of the Chinook sample database, in SQL that PostgreSQL, MariaDB and SQLite share. The first column is the key. */
export const TABLES = {
  Employee: 'EmployeeId int, LastName varchar(20), Title varchar(30), ReportsTo int',
  Customer: 'CustomerId int, LastName varchar(20), Company varchar(80), Country varchar(40), SupportRepId int',
  Invoice: 'InvoiceId int, CustomerId int REFERENCES Customer (CustomerId), InvoiceDate timestamp, Total decimal(10,2)',
  Artist: 'ArtistId int, Name varchar(120)',
  Album: 'AlbumId int, Title varchar(160), ArtistId int REFERENCES Artist (ArtistId)',
  Genre: 'GenreId int, Name varchar(120)',
  MediaType: 'MediaTypeId int, Name varchar(120)',
  Track:
    'TrackId int, Name varchar(200), AlbumId int, MediaTypeId int, GenreId int, Composer varchar(220), UnitPrice decimal(10,2)',
  InvoiceLine:
    'InvoiceLineId int, InvoiceId int, TrackId int REFERENCES Track (TrackId), UnitPrice decimal(10,2), Quantity int',
};
export type Table = keyof typeof TABLES;

export const listColumnNames = (table: Table) => TABLES[table].split(', ').map((column) => column.split(' ')[0]!);
export const buildCreateTableSql = (table: Table) =>
  `CREATE TABLE ${table} (${TABLES[table].replace(' int', ' int PRIMARY KEY')})`;

/**
 * Returns one SQLite database with all the tables: generated data, or Chinook itself if `CHINOOK` is the path of its
 * SQLite file.
 */
export function openReferenceDatabase() {
  if (process.env.CHINOOK) return new DatabaseSync(process.env.CHINOOK, { readOnly: true });
  // Generates names that a case-insensitive or accent-insensitive collation would treat as equal.
  const buildNameSql = (kind: string) =>
    `CASE n % 4 WHEN 0 THEN 'Zoë''s' WHEN 1 THEN 'ZOE''S' WHEN 2 THEN 'zoe''s' ELSE '🥝\\' END || ' ${kind} ' || (n / 4)`;
  const priceSql = '0.99 + (n % 7 = 0)';
  const rows: Record<Table, [count: number, values: string]> = {
    Employee: [8, `${buildNameSql('clerk')}, 'Agent', nullif(n / 2, 0)`],
    Customer: [59, `${buildNameSql('buyer')}, iif(n % 5, NULL, 'Firm'), 'Land ' || (n % 9), 3 + n % 3`],
    Invoice: [412, "1 + n * 7 % 59, datetime('2021-01-01', (n * 4) || ' days'), n + 0.25"],
    Artist: [40, buildNameSql('band')],
    Album: [60, `${buildNameSql('album')}, 1 + n * 3 % 37`],
    Genre: [25, buildNameSql('style')],
    MediaType: [5, buildNameSql('format')],
    Track: [
      900,
      `${buildNameSql('song')}, 1 + n % 60, 1 + n % 5, 1 + n % 23, iif(n % 3, 'Someone', NULL), ${priceSql}`,
    ],
    InvoiceLine: [2240, `1 + n % 412, 1 + n * 13 % 900, ${priceSql}, 1 + n % 3`],
  };
  const database = new DatabaseSync(':memory:');
  for (const [table, [count, values]] of Object.entries(rows)) {
    database.exec(`${buildCreateTableSql(table as Table)};
      WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < ${count})
      INSERT INTO ${table} SELECT n, ${values} FROM s`);
  }
  return database;
}
