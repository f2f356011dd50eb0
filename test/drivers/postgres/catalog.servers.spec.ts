import { createCertificate } from '../../support/certificate.ts';
import { postgresDriver } from '../../../libs/drivers/sql/postgres/driver.ts';
import { connect, createStepRunner, usePostgres } from './target.ts';

const postgres = usePostgres();
const SCHEMA = `CREATE SCHEMA sales;
  CREATE TABLE orders (b int, a bigint, total numeric, at timestamptz, tags text[], PRIMARY KEY (a, b));
  CREATE TABLE "Orders" (code uuid NOT NULL UNIQUE); CREATE TABLE sales.orders (id int UNIQUE); CREATE TABLE sales.leads ();
  CREATE TABLE "Odd Name" (); CREATE TABLE "a.b" (); CREATE VIEW totals AS SELECT sum(total) FROM orders;
  CREATE TABLE events (day date) PARTITION BY RANGE (day); CREATE TABLE events_rest PARTITION OF events DEFAULT;
  CREATE PROCEDURE "Refund"(id int, INOUT note text DEFAULT '') LANGUAGE sql AS 'SELECT note';
  CREATE FUNCTION find(id int) RETURNS SETOF "Orders" LANGUAGE sql AS 'TABLE "Orders"';
  CREATE FUNCTION find(name text) RETURNS text LANGUAGE sql AS 'SELECT name'`;

it('discovers tables and views with their keys, and omits the receipts table', async () => {
  const db = await postgres.createTarget(SCHEMA);
  await db.writer.prepare();

  const tables = await db.connector.discoverTables();

  expect(tables.map(({ sourceName, key, isWritable }) => [sourceName, key, isWritable])).toEqual([
    ['public."Odd Name"', [], true],
    ['public."Orders"', ['code'], true],
    ['public."a.b"', [], true],
    ['public.events', [], true],
    ['public.orders', ['a', 'b'], true],
    ['public.totals', [], false],
    ['sales.leads', [], true],
    ['sales.orders', [], true],
  ]);
  expect(tables[4]!.columns).toEqual([
    { name: 'b', type: 'int', isNullable: false, nativeType: 'int4' },
    { name: 'a', type: 'long', isNullable: false, nativeType: 'int8' },
    { name: 'total', type: 'decimal', isNullable: true, nativeType: 'numeric' },
    { name: 'at', type: 'DateTime', isNullable: true, nativeType: 'timestamptz' },
    { name: 'tags', type: 'Json', isNullable: true, nativeType: '_text' },
  ]);
  for (const table of tables) expect(await db.connector.describeTable(table.sourceName, 'Table')).toEqual(table);
  for (const name of ['kiwi_saga_receipts', 'PUBLIC."kiwi_saga_receipts"', 'Kiwi_Saga_Receipts', 'pg_authid']) {
    expect(await db.connector.describeTable(name, 'Table')).toBeUndefined();
  }
});

it('resolves a table name with any case, quoting or schema qualifier', async () => {
  const db = await postgres.createTarget(SCHEMA);
  const expected = {
    orders: 'public.orders',
    Orders: 'public."Orders"',
    'SALES.Orders': 'sales.orders',
    LEADS: 'sales.leads',
    'odd name': 'public."Odd Name"',
    '"Odd Name"': 'public."Odd Name"',
    'a.b': 'public."a.b"',
    '"odd name"': undefined,
    'orders"; --': undefined,
    '': undefined,
  };

  for (const [inputName, sourceName] of Object.entries(expected)) {
    expect([inputName, (await db.connector.describeTable(inputName, 'Table'))?.sourceName]).toEqual([
      inputName,
      sourceName,
    ]);
  }
  await expect(db.connector.describeTable('ORDERS', 'Table')).rejects.toThrow('public."Orders" or public.orders');
});

it('describes procedures, and overloads by their types', async () => {
  const db = await postgres.createTarget(SCHEMA);

  expect(await db.connector.describeTable('refund', 'SpWrite')).toMatchObject({
    sourceName: 'public."Refund"',
    parameters: [
      { name: 'id', isRequired: true },
      { name: 'note', isRequired: false },
    ],
  });
  await expect(db.connector.describeTable('find', 'SpRead')).rejects.toThrow(
    /find\(integer\).*find\(text\)|find\(text\).*find\(integer\)/,
  );
  expect((await db.connector.describeTable('find(integer)', 'SpRead'))!.columns).toMatchObject([
    { name: 'code', type: 'Guid' },
  ]);
  expect((await db.call('public.find(text)', { name: 'x' })).output.rows).toEqual([{ find: 'x' }]);
  expect(await db.connector.describeTable('orders', 'SpRead')).toBeUndefined();
});

it('logs in with a password of special characters, and ignores PGPASSWORD', async () => {
  const password = `p@ss:/?#%41;="' {username} $&`;
  const db = await postgres.createTarget(`CREATE USER "odd user" PASSWORD $p$${password}$p$`);
  const { port } = new URL(db.url);
  const testLogin = async (connectionStringTemplate: string, fields = {}) => {
    const config = { name: 'shop', connectionStringTemplate, options: {}, ...fields };
    return postgres
      .closeAfterTest(await postgresDriver.open(config, { concurrency: 1, maxUndoRows: 1 }))
      .testConnection();
  };
  const fields = { username: 'odd user', password };

  await testLogin(`postgres://{username}:{password}@127.0.0.1:${port}/postgres`, fields);
  await testLogin(`Host=127.0.0.1;Port=${port};Database=postgres`, fields);
  await expect(testLogin(`postgres://127.0.0.1:${port}/postgres?sslmode=require`, fields)).rejects.toThrow(/SSL/);
  process.env.PGPASSWORD = password;
  const loginError = await testLogin(`postgres://odd%20user@127.0.0.1:${port}/postgres`).catch((error) => error);
  delete process.env.PGPASSWORD;
  expect(loginError).toMatchObject({ code: 'SOURCE_UNAVAILABLE' });
});

it('uses TLS when the server supports it, and verifies the certificate as sslmode requires', async () => {
  const db = await postgres.createTarget('SELECT');
  const [{ data_directory: dataDirectory }] = await db.query('SHOW data_directory');
  createCertificate(dataDirectory, 'elsewhere');
  await db.query('ALTER SYSTEM SET ssl = on');
  await postgres.getServer().restart();
  const isEncrypted = async (query: string) => {
    const connector = postgres.closeAfterTest(await connect(`${db.url}?${query}`));
    const step = await createStepRunner(connector).sql('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()');
    return step.output?.rows[0].ssl ?? step.message;
  };

  expect(await isEncrypted('')).toBe(true);
  expect(await isEncrypted('sslmode=disable')).toBe(false);
  expect(await isEncrypted(`sslmode=verify-ca&sslrootcert=${dataDirectory}/server.crt`)).toBe(true);
  expect(await isEncrypted(`sslmode=verify-full&sslrootcert=${dataDirectory}/server.crt`)).toMatch(/does not match/);
  expect(await isEncrypted('sslmode=verify-full')).toMatch(/self.signed/);
});
