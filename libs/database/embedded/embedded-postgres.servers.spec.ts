import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, readdir, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { seedEmbeddedDirectory } from '../../../test/support/embedded-database.ts';
import { startEmbeddedPostgres } from './embedded-postgres.ts';

let rootDirectory: string;
let directory: string;
const cleanUps: (() => unknown)[] = [];

beforeEach(async () => {
  rootDirectory = await mkdtemp(join(tmpdir(), 'kiwi-lifecycle-'));
  directory = join(rootDirectory, 'a long and ünusual directory name'.repeat(5), 'postgres');
});

afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  await rm(rootDirectory, { recursive: true });
});

async function connectClient(url: string) {
  const client = new pg.Client(url).on('error', () => {});
  await client.connect();
  return client;
}

async function startDatabase() {
  const postgres = await startEmbeddedPostgres(directory);
  cleanUps.push(() => postgres.stop());
  return { ...postgres, client: await connectClient(postgres.url) };
}

/** Spawns a process, in a new process group, that starts the database and ignores SIGINT and SIGTERM. */
function spawnParent() {
  const script = `
    import { startEmbeddedPostgres } from '#database/embedded';
    process.on('SIGINT', () => {}).on('SIGTERM', () => {});
    console.log((await startEmbeddedPostgres(process.argv[1])).url);`;
  const parent = spawn(
    process.execPath,
    ['--import=tsx', '--conditions=source', '--input-type=module', '-e', script, directory],
    {
      detached: true,
      stdio: ['ignore', 'pipe', 'inherit'],
    },
  );
  cleanUps.push(() => parent.kill('SIGKILL'));
  return { pid: parent.pid!, url: once(createInterface(parent.stdout), 'line').then(([line]) => line as string) };
}

async function waitUntil(condition: () => Promise<boolean>) {
  while (!(await condition())) await sleep(20);
}

const getSocketDirectory = (url: string) => new URL(url).searchParams.get('host')!;

it('creates a database, even after a kill during the first attempt', async () => {
  const parent = spawnParent();
  await waitUntil(async () => {
    const paths = await readdir(directory, { recursive: true }).catch(() => []);
    return paths.some((path) => path.endsWith('PG_VERSION'));
  });
  process.kill(parent.pid, 'SIGKILL');

  const secondDatabase = await startDatabase();

  expect((await secondDatabase.client.query('SELECT datname FROM pg_database')).rows).toEqual([
    { datname: 'postgres' },
  ]);
  await secondDatabase.stop();
  expect(await readdir(directory)).toEqual(['data']);
});

describe('on an existing database', () => {
  beforeEach(() => seedEmbeddedDirectory(directory));

  it('keeps commits, rolls back an open transaction and removes its socket when stopped', async () => {
    const firstDatabase = await startDatabase();
    await firstDatabase.client.query('CREATE TABLE t AS SELECT 1 AS id');
    await firstDatabase.client.query('BEGIN; INSERT INTO t VALUES (2)');
    expect((await stat(getSocketDirectory(firstDatabase.url))).mode & 0o777).toBe(0o700);

    await firstDatabase.stop();
    await firstDatabase.exited;

    expect(existsSync(getSocketDirectory(firstDatabase.url))).toBe(false);
    expect((await (await startDatabase()).client.query('TABLE t')).rows).toEqual([{ id: 1 }]);
  });

  it('starts only one of several concurrent instances, and reports the lock to the others', async () => {
    const results = await Promise.allSettled([startDatabase(), startDatabase(), startDatabase()]);

    const errorMessages = results.flatMap((result) => (result.status === 'rejected' ? [result.reason.message] : []));
    const expectedMessage = `The embedded database in ${directory} did not start. Another process is using the data directory.`;
    expect(errorMessages).toEqual([expect.stringContaining(expectedMessage), expect.stringContaining(expectedMessage)]);
  });

  it('loses no acknowledged commit to kill -9', async () => {
    const acknowledgedIds: number[] = [];
    for (const iteration of [1, 2]) {
      const parent = spawnParent();
      const url = await parent.url;
      const client = await connectClient(url);
      await client.query('CREATE TABLE IF NOT EXISTS t (id serial PRIMARY KEY)');
      const insertLoop = (async () => {
        for (;;) acknowledgedIds.push((await client.query('INSERT INTO t DEFAULT VALUES RETURNING id')).rows[0].id);
      })().catch(() => {});
      await waitUntil(async () => acknowledgedIds.length > 100 * iteration);
      process.kill(-parent.pid, 'SIGKILL');
      await insertLoop;
      await rm(getSocketDirectory(url), { recursive: true, force: true });
    }

    const { rows } = await (await startDatabase()).client.query('SELECT id FROM t');

    expect(rows.map((row) => row.id)).toEqual(expect.arrayContaining(acknowledgedIds));
  });

  it('ignores signals to its process group, but exits with its parent even during a statement', async () => {
    const parent = spawnParent();
    const url = await parent.url;
    const client = await connectClient(url);
    process.kill(-parent.pid, 'SIGINT');
    process.kill(-parent.pid, 'SIGTERM');
    expect((await client.query('SELECT 1 AS alive')).rows).toEqual([{ alive: 1 }]);

    const pendingQuery = client.query('SELECT pg_sleep(30)').catch((error) => error.message);
    await sleep(100);
    process.kill(parent.pid, 'SIGKILL');

    await startDatabase();
    expect(await pendingQuery).toMatch(/terminated|ECONNRESET/);
    expect(existsSync(getSocketDirectory(url))).toBe(false);
  });

  it('vacuums, analyses and checkpoints automatically', async () => {
    const { client } = await startDatabase();
    await client.query(`CREATE TABLE churn AS SELECT n, repeat('x', 1500) FROM generate_series(1, 25000) n`);
    await client.query('DELETE FROM churn WHERE n > 10');

    const getMaintenanceStatus = async () => {
      const { rows } = await client.query(`
        SELECT pg_relation_size('churn') < 100000 AS vacuumed, pg_stat_get_analyze_count('churn'::regclass) > 0 AS analysed,
          pg_current_wal_lsn() - redo_lsn < 32e6 AS checkpointed FROM pg_control_checkpoint()`);
      return rows[0];
    };
    for (let attempt = 0; attempt < 100 && !(await getMaintenanceStatus()).vacuumed; attempt++) await sleep(100);

    expect(await getMaintenanceStatus()).toEqual({ vacuumed: true, analysed: true, checkpointed: true });
  });
});
