import { mkdtemp, rm } from 'node:fs/promises';
import { cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { ADMIN_KEY, startFabric } from '../support/fabric.ts';
import { startPostgres } from '../support/postgres-server.ts';

export const ROW_COUNT = 1_000_000;
const CREATE_SALES_SQL = `CREATE TABLE sales AS SELECT n::bigint AS id, 'region ' || n % 20 AS region, n % 100 AS quantity,
  (n % 99991 / 100.0)::numeric(18, 2) AS amount, timestamptz '2020-01-01Z' + n * interval '1 minute' AS at
  FROM generate_series(1, ${ROW_COUNT}) n`;

/**
 * Starts a server with the PostgreSQL table `sales` registered, and calls `runBenchmark` with the variables to reach
 * it.
 */
export async function runWithSalesTable(
  runBenchmark: (tempDirectory: string, env: Record<string, string>) => Promise<void> | void,
) {
  const tempDirectory = await mkdtemp(join(tmpdir(), 'kiwi-bench-'));
  const postgres = await startPostgres();
  const fabric = await startFabric({ DATABASE_URL: postgres.getUrl(), KIWI_LOG_LEVEL: 'warn' });
  try {
    const url = await postgres.createDatabase();
    const shopClient = new pg.Client(url);
    await shopClient.connect();
    await shopClient.query(CREATE_SALES_SQL).finally(() => shopClient.end());
    await fabric.api.addDatabase('shop', url);
    console.log(`${cpus().length} × ${cpus()[0]!.model}, Node ${process.version}\n${ROW_COUNT} rows from PostgreSQL:`);
    await runBenchmark(tempDirectory, { KIWI_URL: fabric.url, KIWI_API_KEY: ADMIN_KEY });
  } finally {
    await fabric.destroy();
    await postgres.destroy();
    await rm(tempDirectory, { recursive: true });
  }
}
