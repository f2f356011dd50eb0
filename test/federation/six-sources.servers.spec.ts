import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { BSON } from 'mongodb';
import mysql from 'mysql2/promise';
import { listCompensatedStepIds } from '../support/api.ts';
import { buildParquet } from '../support/file-builders.ts';
import { startMariaDb } from '../support/mariadb-server.ts';
import { startMongo } from '../support/mongo-server.ts';
import { startRestStore } from '../support/rest-store.ts';
import { startS3 } from '../support/s3-server.ts';
import { useStack } from '../support/stack.ts';
import { buildCallStep } from '../support/steps.ts';
import { listColumnNames, buildCreateTableSql, type Table, openReferenceDatabase } from './music-shop.ts';

const stack = useStack();
const referenceDatabase = openReferenceDatabase();
const cleanups: (() => unknown)[] = [];
/** For each writable source, a function that reads all its rows directly, bypassing Kiwi Fabric. */
const dumps: Record<string, () => Promise<unknown>> = {};

const selectRows = (database: typeof referenceDatabase, sql: string): any[] =>
  Array.from(database.prepare(sql).all(), (row) => ({ ...row }));
const readReferenceRows = (table: Table) =>
  selectRows(referenceDatabase, `SELECT ${listColumnNames(table).join()} FROM ${table}`);
const toSqlLiteral = (value: any) => (typeof value === 'string' ? `'${value.replaceAll("'", "''")}'` : String(value));
const buildValueTuples = (table: Table) =>
  readReferenceRows(table).map((row) => `(${Object.values(row).map(toSqlLiteral).join()})`);
const buildLoadSql = (...tables: Table[]) =>
  tables
    .map((table) => `${buildCreateTableSql(table)}; INSERT INTO ${table} VALUES ${buildValueTuples(table).join()};`)
    .join('');
const dumpAllSources = async () =>
  Object.fromEntries(await Promise.all(Object.entries(dumps).map(async ([name, dump]) => [name, await dump()])));

async function addSource(name: string, type: string, connectionStringTemplate: string, table: object, options = {}) {
  await stack.api.requestOk('POST', '/api/datasources', { name, type, connectionStringTemplate, options });
  await stack.api.requestOk('POST', '/api/capabilities', {
    dataSourceName: name,
    predicateCapabilities: 'Full',
    ...table,
  });
}

const SET_UP_BY_SOURCE = {
  async postgres() {
    const { url, dump } = await stack.createDatabase(buildLoadSql('Customer', 'Invoice'));
    dumps.postgres = dump;
    await stack.api.addDatabase('postgres', url);
  },
  async mariadb() {
    const server = await startMariaDb();
    cleanups.push(() => server.destroy());
    const uri = await server.createDatabase();
    const client = await mysql.createConnection({ uri, multipleStatements: true });
    cleanups.push(() => client.end());
    await client.query(`SET sql_mode = 'NO_BACKSLASH_ESCAPES'; ${buildLoadSql('Track', 'InvoiceLine')}`);
    dumps.mariadb = async () =>
      (await client.query('SELECT * FROM Track ORDER BY 1; SELECT * FROM InvoiceLine ORDER BY 1'))[0];
    await stack.api.addDatabase('mariadb', uri);
  },
  async sqlite() {
    const directory = await mkdtemp(join(tmpdir(), 'kiwi-shop-'));
    const database = new DatabaseSync(join(directory, 'albums.db'));
    cleanups.push(
      () => rm(directory, { recursive: true }),
      () => database.close(),
    );
    database.exec(buildLoadSql('Artist', 'Album'));
    dumps.sqlite = async () =>
      ['Artist', 'Album'].map((table) => selectRows(database, `SELECT * FROM ${table} ORDER BY 1`));
    await stack.api.addDatabase('sqlite', `Data Source=${join(directory, 'albums.db')}`);
  },
  async mongodb() {
    const server = await startMongo();
    cleanups.push(() => server.destroy());
    const { db, url } = server.createDatabase();
    const genres = db.collection('Genre');
    await genres.insertMany(readReferenceRows('Genre'));
    dumps.mongodb = async () =>
      BSON.EJSON.stringify(await genres.find({}, { promoteValues: false }).sort({ _id: 1 }).toArray(), {
        relaxed: false,
      });
    await addSource('mongodb', 'NoSql', url, { tableName: 'Genre' });
  },
  /** Requires an OAuth 2 token for both reads and writes. */
  async rest() {
    const store = await startRestStore();
    cleanups.push(store.close);
    const employees = readReferenceRows('Employee').map(({ EmployeeId, ...rest }) => ({ id: EmployeeId, ...rest }));
    store.tables.set('employees', employees);
    store.setInterceptor((request, defaultHandler) =>
      request.headers.authorization === 'Bearer staff-token' ? defaultHandler(request) : [401],
    );
    dumps.rest = async () => structuredClone(employees).sort((left, right) => left.id - right.id);
    const types = { id: 'int', LastName: 'string', Title: 'string', ReportsTo: 'int' };
    const columns = Object.entries(types).map(([name, type]) => ({ name, type }));
    const auth = { type: 'oauth2', tokenUrl: `${stack.service.url}/token`, clientId: 'kiwi', clientSecret: 'secret' };
    const table = { tableName: 'Employee', sourceName: 'employees', columns, identityColumn: 'id' };
    await addSource('rest', 'Rest', store.url, table, { auth });
  },
  async s3() {
    const store = await startS3();
    cleanups.push(() => store.destroy());
    const file = await buildParquet(`FROM (VALUES ${buildValueTuples('MediaType').join()}) AS t(MediaTypeId, Name)`);
    await store.put({ 'shop/MediaType.parquet': file });
    await addSource('s3', 'Cloud', store.buildUrl('shop'), { tableName: 'MediaType' });
  },
};

beforeAll(() => Promise.all(Object.values(SET_UP_BY_SOURCE).map((setUp) => setUp())), 120_000);
beforeEach(() => stack.service.on('/token', { body: { access_token: 'staff-token' } }));
afterAll(async () => {
  for (const cleanup of cleanups.reverse()) await cleanup();
  referenceDatabase.close();
});

const buildReportSql = (employeeKey: string, cents: string) => `
  SELECT e.LastName AS rep, g.Name AS genre, m.Name AS media, a.Name AS artist, COUNT(*) AS sales,
    COUNT(DISTINCT c.CustomerId) AS buyers, COUNT(t.Composer) AS credited, SUM(${cents} * l.Quantity) AS cents
  FROM InvoiceLine l
    JOIN Invoice i ON i.InvoiceId = l.InvoiceId
    JOIN Customer c ON c.CustomerId = i.CustomerId
    JOIN Employee e ON e.${employeeKey} = c.SupportRepId
    JOIN Track t ON t.TrackId = l.TrackId
    JOIN Album b ON b.AlbumId = t.AlbumId
    JOIN Artist a ON a.ArtistId = b.ArtistId
    JOIN Genre g ON g.GenreId = t.GenreId
    JOIN MediaType m ON m.MediaTypeId = t.MediaTypeId
  WHERE i.InvoiceDate >= '2021-07-01' AND c.Company IS NULL AND g.GenreId <> 2
  GROUP BY e.LastName, g.Name, m.Name, a.Name
  ORDER BY rep, genre, media, artist`;
const runFederatedReport = () =>
  stack.api.requestOk('POST', '/api/query', { sql: buildReportSql('id', 'CAST(l.UnitPrice * 100 AS int)') });

it('joins six sources with the same result as a single database that has all the tables', async () => {
  const expected = selectRows(referenceDatabase, buildReportSql('EmployeeId', 'round(l.UnitPrice * 100)'));

  const { rows, sourceSummaries } = await runFederatedReport();

  expect(expected.length).toBeGreaterThan(300);
  expect(rows).toEqual(expected);
  expect(new Set(sourceSummaries.map(({ dataSourceName }: any) => dataSourceName))).toEqual(
    new Set(Object.keys(SET_UP_BY_SOURCE)),
  );
});

it('writes to five sources in one saga, and compensation restores identical data', async () => {
  const buildInsert = (table: Table, payload: object) => ({ table, operation: 'insert', payload });
  const buildUpdate = (table: Table, filter: object, setClauses: object) => ({
    table,
    operation: 'update',
    filter,
    setClauses,
  });
  const buildDelete = (table: Table, filter: object) => ({ table, operation: 'delete', filter });
  const buildReference = (step: string, column: string) => ({ $from: `steps.${step}.row.${column}` });
  const writes = {
    hire: buildInsert('Employee', { LastName: 'Ng', Title: 'Agent' }),
    promote: buildUpdate('Employee', { id: 3 }, { Title: 'Chief' }),
    retire: buildDelete('Employee', { id: 8 }),
    reassign: buildUpdate(
      'Customer',
      { SupportRepId: 4 },
      { SupportRepId: buildReference('hire', 'id'), Company: null },
    ),
    bill: buildInsert('Invoice', { InvoiceId: 9001, CustomerId: 2, InvoiceDate: '2026-01-31T12:00:00', Total: 1.29 }),
    void: buildDelete('Invoice', { InvoiceId: { $lte: 5 } }),
    style: buildInsert('Genre', { GenreId: 99, Name: 'Kiwi Pop' }),
    rename: buildUpdate('Genre', { GenreId: 1 }, { Name: 'Röck' }),
    drop: buildDelete('Genre', { GenreId: { $in: [3, 4] } }),
    release: buildInsert('Album', { AlbumId: 9001, Title: 'New', ArtistId: 1 }),
    rebrand: buildUpdate('Artist', { ArtistId: 1 }, { Name: 'Formerly' }),
    withdraw: buildDelete('Album', { AlbumId: 2 }),
    song: buildInsert('Track', {
      TrackId: 9001,
      AlbumId: buildReference('release', 'AlbumId'),
      GenreId: buildReference('style', 'GenreId'),
    }),
    sell: buildInsert('InvoiceLine', {
      InvoiceLineId: 9001,
      InvoiceId: buildReference('bill', 'InvoiceId'),
      TrackId: buildReference('song', 'TrackId'),
    }),
    raise: buildUpdate('Track', { GenreId: 1 }, { UnitPrice: { $increment: 0.3 } }),
    refund: buildDelete('InvoiceLine', { InvoiceId: { $lte: 5 } }),
  };
  const steps = Object.entries(writes).map(([id, step]) => ({ id, ...step }));
  const [dumpsBefore, { rows }] = [await dumpAllSources(), await runFederatedReport()];
  const respondToCharge = stack.service.deferResponses('/charge');

  const pendingResult = stack.api.run({
    steps: [...steps, buildCallStep('charge', { dependsOn: Object.keys(writes) })],
  });
  await Promise.race([stack.service.waitForCalls('/charge'), pendingResult]);
  const dumpsAfterWrites = await dumpAllSources();
  respondToCharge({ status: 402 });
  const result = await pendingResult;

  expect(result).toMatchObject({ status: 'compensated', gaps: [], errorMessage: expect.stringContaining('402') });
  expect(listCompensatedStepIds(result).sort()).toEqual(Object.keys(writes).sort());
  expect(Object.keys(dumpsBefore)).toHaveLength(5);
  for (const source of Object.keys(dumpsBefore)) expect(dumpsAfterWrites[source]).not.toEqual(dumpsBefore[source]);
  expect(await dumpAllSources()).toEqual(dumpsBefore);
  expect((await runFederatedReport()).rows).toEqual(rows);
});
