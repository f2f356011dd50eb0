import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { cells, buildResultTokens, startTdsServer } from '../drivers/sqlserver/tds-server.ts';
import { SECRET_KEY } from '../support/fabric.ts';
import { startMariaDb } from '../support/mariadb-server.ts';
import { startMongo } from '../support/mongo-server.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { findProgram } from '../support/programs.ts';
import { startFakeQdrant } from '../support/fake-qdrant.ts';
import { startRedis } from '../support/redis-server.ts';
import { startRestStore } from '../support/rest-store.ts';
import { startS3 } from '../support/s3-server.ts';
import { startService } from '../support/service.ts';
import { buildOperationReply, buildElement, buildWsdl } from '../support/soap.ts';

export type Environment = Awaited<ReturnType<typeof startEnvironment>>;

/** The database user of the PostgreSQL and MariaDB sources. It can change rows, but cannot create or alter tables. */
export const SOURCE_USER = { username: 'saga_user', password: 'saga_password' };
export const CSV_CONTENT = 'id,name\n1,Zoë\n2,Ada\n';

/** Starts the empty servers behind the fixtures: the node's database and queue, and one server per driver. */
export async function startEnvironment() {
  const pgvectorPrograms = dirname(findProgram('pgvector', 'initdb'));
  const [postgres, pgvector, mariadb, mongo, redis, rest, qdrant, s3, service, sqliteDirectory] = await Promise.all([
    startPostgres(),
    startPostgres({}, pgvectorPrograms === '.' ? undefined : pgvectorPrograms),
    startMariaDb(),
    startMongo(),
    startRedis(),
    startRestStore(),
    startFakeQdrant(),
    startS3(),
    startService(),
    mkdtemp(join(tmpdir(), 'kiwi-sqlite-')),
  ]);
  const sqlServer = await startTdsServer(respondToCatalogQuery);
  const mongoDatabase = mongo.createDatabase('shop');
  const adminUrls = {
    store: await postgres.createDatabase('store'),
    postgres: await postgres.createDatabase('shop'),
    pgvector: await pgvector.createDatabase('shop'),
    mariadb: await mariadb.createDatabase('shop'),
  };
  const toSourceUrl = (url: string) => Object.assign(new URL(url), SOURCE_USER).href;
  const sqlitePath = join(sqliteDirectory, 'shop.db');
  const queueUrl = `${redis.url}/0`;
  await s3.put({ 'data/people.csv': CSV_CONTENT });
  serveSoapOperations(service);

  return {
    adminUrls,
    /** The addresses that stored sources and webhooks contain. They differ in every run. */
    sourceUrls: {
      postgres: toSourceUrl(adminUrls.postgres),
      pgvector: toSourceUrl(adminUrls.pgvector),
      mariadb: toSourceUrl(adminUrls.mariadb),
      sqlite: sqlitePath,
      sqlserver: sqlServer.url,
      mongo: mongoDatabase.url,
      redis: `${redis.url}/3`,
      rest: rest.url,
      qdrant: qdrant.url,
      s3: s3.buildUrl('data'),
      service: service.url,
    },
    nodeSettings: {
      DATABASE_URL: adminUrls.store,
      REDIS_URL: queueUrl,
      KIWI_SECRET_KEY: SECRET_KEY,
      KIWI_WEBHOOK_SECRET: `whsec_${btoa('a webhook secret for tests')}`,
      // The finished sagas of the fixtures must not expire as the fixtures age.
      KIWI_RETENTION_DAYS: '18000',
    },
    queueUrl,
    mongoDatabase: mongoDatabase.db,
    restTables: rest.tables,
    service,
    async destroy() {
      await Promise.all([
        ...[postgres, pgvector, mariadb, mongo, redis, s3].map((server) => server.destroy()),
        ...[rest, qdrant, service, sqlServer].map((server) => server.close()),
        rm(sqliteDirectory, { recursive: true, force: true }),
      ]);
    },
  };
}

function serveSoapOperations(service: Awaited<ReturnType<typeof startService>>) {
  const schema =
    buildElement('Reserve', { sku: 'xs:string' }) +
    buildElement('ReserveResponse', { reservationId: 'xs:int' }) +
    buildElement('Release', { reservationId: 'xs:int' }) +
    buildElement('ReleaseResponse', {});
  const operations = { Reserve: undefined, Release: undefined };
  service.on('/erp.wsdl', { body: buildWsdl({ schema, operations, address: `${service.url}/erp` }) });
  service.on('/erp', ({ body }) =>
    body.includes('Release')
      ? buildOperationReply('Release', '')
      : buildOperationReply('Reserve', '<reservationId>42</reservationId>'),
  );
}

/** Describes one table in the rows of SQL Server's catalog views. The fake server runs no SQL. */
function respondToCatalogQuery(sql: string) {
  const toResult = (...rows: string[][]) =>
    buildResultTokens(
      ...rows.map((row) => Object.fromEntries(row.map((text, index) => [`c${index}`, cells.text(text)]))),
    );
  if (sql.includes('sys.triggers')) return toResult(['1', 'dbo', 'items', '1', 'U', '0', '0']);
  if (sql.includes('sys.index_columns')) return toResult(['1', '1', 'id']);
  // The alias is `own` in commit 2df5a26, which writes the fixtures, and `item` in the current build.
  if (/sys\.columns (?:own|item)/.test(sql))
    return toResult(['1', 'id', 'int', '0', '0', '0'], ['1', 'name', 'nvarchar(40)', '1', '0', '0']);
  return /^SELECT (?:IIF|DATEDIFF)/.test(sql) ? buildResultTokens({ n: cells.int(1n) }) : Buffer.alloc(0);
}
