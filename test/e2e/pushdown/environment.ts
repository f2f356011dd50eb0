import mysql from 'mysql2/promise';
import { stringifyJson } from '#json';
import { type MariaDbServer, startMariaDb } from '../../support/mariadb-server.ts';
import { buildThingsInsertSql, buildThingsTableSql } from '../../support/random-query.ts';
import { type Database, useStack } from '../../support/stack.ts';

export const onRealServers = 'ON_REAL_SERVERS' in globalThis;
export const SEED = Number(process.env.SEED ?? 1);
export const RUN_COUNT = Number(process.env.RUNS ?? (onRealServers ? 360 : 60));
// The embedded database has no ICU locales.
const COLLATION = onRealServers
  ? "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
  : 'CREATE COLLATION loose FROM "C"';

// `large` has the same rows as `things`, but its statistics report a million, so its fetch waits for a dynamic filter.
const POSTGRES_SCHEMA = `${buildThingsTableSql(COLLATION)}; ${await buildThingsInsertSql(SEED)};
  CREATE TABLE large (LIKE things INCLUDING ALL); INSERT INTO large SELECT * FROM things; ANALYZE things;
  UPDATE pg_class SET reltuples = 1e6, relpages = 1 WHERE relname = 'large';
  CREATE DOMAIN label AS text; CREATE TABLE labels AS SELECT name::label FROM things;
  CREATE TABLE lists AS SELECT '[1]'::text AS json_text, ARRAY[1] AS list;
  CREATE TABLE skus (sku text COLLATE loose PRIMARY KEY, units int); INSERT INTO skus VALUES ('Bob', 2000000000), ('ann', 2000000000)`;
/** Copies of `things` and `large` with NaN, infinity, decimals without a declared precision, and further collations. */
const SPECIAL_VALUES_SCHEMA = `${onRealServers ? 'CREATE EXTENSION citext' : 'CREATE DOMAIN citext AS text'};
  CREATE TABLE special_things (LIKE things INCLUDING ALL); INSERT INTO special_things SELECT * FROM things;
  ALTER TABLE special_things ALTER price TYPE numeric, ALTER big TYPE numeric, ALTER name TYPE citext;
  UPDATE special_things SET price = 0.0000012 WHERE id % 5 = 0;
  UPDATE special_things SET ratio = ('{NaN,Infinity,-Infinity}'::float8[])[id % 3 + 1] WHERE id % 4 = 0;
  UPDATE special_things SET day = 'infinity', seen = '-infinity', big = 'NaN' WHERE id % 8 = 1;
  ANALYZE special_things; CREATE TABLE special_large (LIKE special_things INCLUDING ALL);
  INSERT INTO special_large SELECT * FROM special_things;
  UPDATE pg_class SET reltuples = 1e6, relpages = 1 WHERE relname = 'special_large'`;
const MARIADB_SCHEMA = `SET time_zone = '+00:00';
  CREATE TABLE things (id int PRIMARY KEY, n int, big bigint, price decimal(6,2), ratio double, name varchar(20) COLLATE utf8mb4_bin,
    loose varchar(20) COLLATE utf8mb4_unicode_ci, code char(5) CHARACTER SET latin1, mood enum('sad', 'glad', 'bob'),
    day date, seen timestamp(6) NULL, flag bool); ${await buildThingsInsertSql(SEED)};
  CREATE TABLE large LIKE things; INSERT INTO large SELECT * FROM things;
  CREATE TABLE words (word varchar(9), INDEX (word)) SELECT concat(IF(seq % 2, 'w', 'W'), seq DIV 2) AS word FROM seq_0_to_59999;
  ANALYZE TABLE large PERSISTENT FOR COLUMNS () INDEXES (), words PERSISTENT FOR COLUMNS () INDEXES ();
  UPDATE mysql.table_stats SET cardinality = 1000000; FLUSH TABLES`;

export const stack = useStack();
export let postgres: Database;
let mariaDb: MariaDbServer | undefined;

const addUnpushedTable = (dataSourceName, tableName, sourceName) =>
  stack.api.requestOk('POST', '/api/capabilities', {
    dataSourceName,
    tableName,
    sourceName,
    supportsProjection: false,
    supportsPaging: false,
  });
/** Returns the name of the table that has the same rows and collations as `table`, with pushdown disabled. */
export const toUnpushedTable = (table: string) => `none_${/maria_|special_/.exec(table)?.[0] ?? ''}things`;

async function addMariaDb() {
  mariaDb = await startMariaDb();
  const uri = await mariaDb.createDatabase();
  const client = await mysql.createConnection({ uri, multipleStatements: true });
  await client.query(MARIADB_SCHEMA).finally(() => client.end());
  await stack.api.addDatabase('maria', uri, { prefix: 'maria_' });
  await addUnpushedTable('maria', 'none_maria_things', 'things');
}

beforeAll(async () => {
  postgres = await stack.createDatabase(`${POSTGRES_SCHEMA}; ${SPECIAL_VALUES_SCHEMA}`);
  await stack.api.addDatabase('near', postgres.url);
  await stack.api.addDatabase('far', postgres.url, { prefix: 'far_' });
  await stack.api.requestOk('POST', '/api/capabilities', {
    dataSourceName: 'near',
    tableName: 'partial_large',
    sourceName: 'large',
    predicateCapabilities: 'Partial',
  });
  await addUnpushedTable('near', 'none_things', 'things');
  await addUnpushedTable('near', 'none_special_things', 'special_things');
  if (onRealServers) await addMariaDb();
}, 120_000);

afterAll(() => mariaDb?.destroy());

export const runQuery = (sql: string) => stack.api.requestOk('POST', '/api/query', { sql });

/** Replaces each `#things` placeholder in `sql` with the next of `tables`, cyclically. */
export function substituteTables(sql: string, tables: readonly string[]) {
  let placeholderCount = 0;
  return sql.replaceAll('#things', () => tables[placeholderCount++ % tables.length]!);
}

/** Runs `sql` on `tables`, and returns its sorted rows. */
export async function runOnTables(sql: string, tables: readonly string[]) {
  const { rows, sourceSummaries } = await runQuery(substituteTables(sql, tables));
  return { rows: rows.map(stringifyJson).sort(), summaries: sourceSummaries };
}

/** Runs `sql` on `tables`, asserts that it gives the same rows without pushdown, and returns the result. */
export async function compareWithUnpushed(sql: string, tables: readonly string[]) {
  const [withPushdown, withoutPushdown] = await Promise.all([
    runOnTables(sql, tables),
    runOnTables(sql, tables.map(toUnpushedTable)),
  ]);
  expect(withPushdown.rows).toEqual(withoutPushdown.rows);
  return withPushdown;
}
