import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { startPostgres } from '../../support/postgres-server.ts';
import { CRM_SQL, SALES_SQL } from './data.ts';

export type QueryEnvironment = Awaited<ReturnType<typeof startQueryEnvironment>>;

/** Tuned for data that fits in memory. Every system reads from the same PostgreSQL server. */
const POSTGRES_SETTINGS = {
  shared_buffers: '1GB',
  work_mem: '64MB',
  random_page_cost: '1.1',
  jit: 'off',
  max_wal_size: '8GB',
};

export async function runStatements(url: string, ...statements: string[]): Promise<any[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    let rows: any[] = [];
    for (const statement of statements) ({ rows } = await client.query(statement));
    return rows;
  } finally {
    await client.end();
  }
}

/**
 * Creates the databases `crm` and `sales` on a new PostgreSQL server, or at `serverUrl`, where later runs reuse them.
 */
export async function startQueryEnvironment(serverUrl?: string) {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-bench-'));
  const server = serverUrl ? undefined : await startPostgres(POSTGRES_SETTINGS);
  const cleanups: (() => Promise<unknown>)[] = [
    () => rm(directory, { recursive: true }),
    async () => server?.destroy(),
  ];
  const adminUrl = serverUrl ?? server!.getUrl();
  const getDatabaseUrl = (database: string) => new URL(`/${database}`, adminUrl).href;

  async function ensureDatabase(database: string, sql: string) {
    if ((await runStatements(adminUrl, `SELECT FROM pg_database WHERE datname = '${database}'`)).length > 0) return;
    await runStatements(adminUrl, `CREATE DATABASE ${database}`);
    await runStatements(getDatabaseUrl(database), sql, 'VACUUM (FREEZE, ANALYZE)', 'CHECKPOINT');
  }
  await Promise.all([ensureDatabase('crm', CRM_SQL), ensureDatabase('sales', SALES_SQL)]);

  return {
    directory,
    getDatabaseUrl,
    addCleanup: (cleanup: () => Promise<unknown>) => void cleanups.push(cleanup),
    /** Creates an empty database that `destroy` drops, and returns its URL. */
    async createTempDatabase() {
      const name = `bench_${process.pid}_${cleanups.length}`;
      cleanups.push(() => runStatements(adminUrl, `DROP DATABASE ${name} (FORCE)`));
      await runStatements(adminUrl, `CREATE DATABASE ${name}`);
      return getDatabaseUrl(name);
    },
    async destroy() {
      for (const cleanup of cleanups.toReversed()) await cleanup();
    },
  };
}
