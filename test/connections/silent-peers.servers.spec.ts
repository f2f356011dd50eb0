import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Driver } from '#connector';
import { mongoDriver } from '../../libs/drivers/documents/mongo/driver.ts';
import { redisDriver } from '../../libs/drivers/documents/redis/driver.ts';
import { mysqlDriver } from '../../libs/drivers/sql/mysql/driver.ts';
import { postgresDriver } from '../../libs/drivers/sql/postgres/driver.ts';
import { sqlServerDriver } from '../../libs/drivers/sql/sqlserver/driver.ts';
import {
  APPLIED_OUTCOME,
  createAttemptContext,
  buildSqlCommand,
  createStepRunner,
} from '../drivers/postgres/target.ts';
import { cells, buildResultTokens, startTdsServer } from '../drivers/sqlserver/tds-server.ts';
import { startMariaDb } from '../support/mariadb-server.ts';
import { startMongo } from '../support/mongo-server.ts';
import { startPgBouncer } from '../support/pgbouncer-server.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { startProxy } from '../support/proxy.ts';
import { startRedis } from '../support/redis-server.ts';

/** Longer than the 5 s after which the driver checks whether a request was lost. */
const SLOW_SECONDS = 8;
/** Far beyond the detection time, so that a step can succeed only if its connection is replaced. */
const STEP_TIMEOUT_MS = 60_000;

const cleanups: (() => unknown)[] = [];
const startServers = () =>
  Promise.all([startPostgres(), startMariaDb(), startRedis(), startMongo({ isStandalone: true })]);
let [postgres, mariaDb, redis, mongo] = [] as unknown as Awaited<ReturnType<typeof startServers>>;
beforeAll(async () => {
  [postgres, mariaDb, redis, mongo] = await startServers();
  for (const server of [postgres, mariaDb, redis, mongo]) cleanups.push(() => server.destroy());
});
afterAll(async () => {
  for (const cleanUp of cleanups.reverse()) await cleanUp();
});

async function openProxiedSource(driver: Driver, url: string, options = {}) {
  const proxy = await startProxy(url);
  const config = { name: 'shop', connectionStringTemplate: proxy.toProxyUrl(url), options };
  const connector = await driver.open(config, { concurrency: 4, maxUndoRows: 10 });
  cleanups.push(() => Promise.all([proxy.close(), connector.close()]));
  const runSql = (text: string) =>
    createStepRunner(connector).run(buildSqlCommand(text), createAttemptContext(STEP_TIMEOUT_MS));
  return { proxy, connector, runSql };
}

const SQL_DATABASES = [
  { name: 'PostgreSQL', driver: postgresDriver, getServer: () => postgres, sleepFunction: 'pg_sleep' },
  { name: 'MariaDB', driver: mysqlDriver, getServer: () => mariaDb, sleepFunction: 'sleep' },
];

// Each test runs its cases concurrently, because they spend most of their time waiting.
it.concurrent.each(SQL_DATABASES)(
  '$name: replaces black-holed connections within one attempt, and lets a slow statement finish',
  async ({ driver, getServer, sleepFunction }) => {
    const url = await getServer().createDatabase();
    const [healthySource, affectedSource] = await Promise.all([
      openProxiedSource(driver, url),
      openProxiedSource(driver, url),
    ]);
    await Promise.all([1, 2, 3].map(() => affectedSource.runSql(`SELECT ${sleepFunction}(0.1)`)));

    affectedSource.proxy.startBlackHole();
    const steps = await Promise.all([
      affectedSource.runSql('SELECT 1'),
      healthySource.runSql(`SELECT ${sleepFunction}(${SLOW_SECONDS})`),
    ]);

    expect(steps).toMatchObject([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    // No black-holed connection is left in the pool.
    const { run } = createStepRunner(affectedSource.connector);
    const laterSteps = await Promise.all(
      [1, 2, 3].map(() => run(buildSqlCommand('SELECT 1'), createAttemptContext(4500))),
    );
    expect(laterSteps).toMatchObject([APPLIED_OUTCOME, APPLIED_OUTCOME, APPLIED_OUTCOME]);
  },
);

it.concurrent('PostgreSQL behind PgBouncer: lets a slow statement finish', async () => {
  const pooler = await startPgBouncer(postgres.getUrl());
  cleanups.push(() => pooler.destroy());
  const { runSql } = await openProxiedSource(postgresDriver, pooler.toProxyUrl(await postgres.createDatabase()));

  expect(await runSql(`SELECT pg_sleep(${SLOW_SECONDS})`)).toMatchObject(APPLIED_OUTCOME);
});

it.concurrent('Redis and MongoDB: replace black-holed connections', async () => {
  const cases = [
    { driver: redisDriver, url: redis.url },
    { driver: mongoDriver, url: mongo.createDatabase().url },
  ];
  const checks = cases.map(async ({ driver, url }) => {
    const { proxy, connector } = await openProxiedSource(driver, url);
    await connector.testConnection();

    proxy.startBlackHole();

    // `test()` rejects on its 30 s timeout unless the connection is replaced before that.
    await expect(connector.testConnection()).resolves.toBeUndefined();
  });
  await Promise.all(checks);
});

it.concurrent(
  'Redis and SQL Server: keep a connection to a slow server, and close one whose request is lost',
  async () => {
    const slowRedis = await startRedis();
    cleanups.push(() => slowRedis.destroy());
    const redisSource = await openProxiedSource(redisDriver, slowRedis.url);
    await redisSource.connector.testConnection();
    const [runningSource, lostSessionSource] = await Promise.all([openSqlServerSource(51n), openSqlServerSource(52n)]);

    process.kill(slowRedis.pid, 'SIGSTOP');
    const pendingPing = redisSource.connector.testConnection();
    const outcomes = Promise.all([
      runningSource.runSql('WAITFOR x'),
      lostSessionSource.runSql('WAITFOR x'),
      pendingPing,
    ]);
    await sleep(SLOW_SECONDS * 1000);
    process.kill(slowRedis.pid, 'SIGCONT');
    runningSource.dropConnections();

    await outcomes;
    expect([runningSource.wasAbandoned(), lostSessionSource.wasAbandoned()]).toEqual([false, true]);
  },
);

/**
 * Opens a source on a fake server that never responds to the first WAITFOR, runs it in session 51, and lists
 * `runningSessionId` as running.
 */
async function openSqlServerSource(runningSessionId: bigint) {
  let waitingSocket: Socket | undefined;
  let wasAbandoned = false;
  const createRow = (sessionId: bigint) =>
    buildResultTokens({ server: cells.text('primary'), session: cells.int(sessionId) });
  const server = await startTdsServer((text, socket) => {
    if (text.includes('sys.dm_exec_requests')) return createRow(runningSessionId);
    if (text.includes('@@SPID')) return createRow(51n);
    if (!text.includes('WAITFOR') || waitingSocket) return buildResultTokens({ n: cells.int(1n) });
    waitingSocket = socket.on('end', () => (wasAbandoned = true));
    return undefined;
  });
  cleanups.push(() => server.close());
  const source = await openProxiedSource(sqlServerDriver, server.url, { receipts: false });
  return { ...source, wasAbandoned: () => wasAbandoned, dropConnections: () => waitingSocket!.destroy() };
}
