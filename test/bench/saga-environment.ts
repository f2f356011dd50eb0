import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pg from 'pg';
import { createCertificate } from '../support/certificate.ts';
import { findFreePort } from '../support/free-port.ts';
import { startPostgres } from '../support/postgres-server.ts';
import { startRedis } from '../support/redis-server.ts';
import { startProcess, type LaunchOptions, type ManagedProcess } from './managed-process.ts';
import { BILLING_EFFECTS_SQL, BILLING_SCHEMA, SHOP_EFFECTS_SQL, SHOP_SCHEMA } from './schemas.ts';
import type { EffectCounts } from './workload.ts';

export type SagaEnvironment = Awaited<ReturnType<typeof startSagaEnvironment>>;

const WAL_FILE_COUNT = 48;
const SERVICE_SCRIPT = fileURLToPath(new URL('service-process.ts', import.meta.url));

/**
 * Creates WAL files in advance. A long-running server recycles them, while a new server blocks all commits for 25 ms to
 * create each file.
 */
async function preallocateWalFiles(url: string) {
  const client = new pg.Client(url);
  await client.connect();
  for (let fileIndex = 0; fileIndex < WAL_FILE_COUNT; fileIndex++)
    await client.query(`SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()`);
  await client.query('CHECKPOINT').finally(() => client.end());
}

async function connectAndCreateSchema(url: string, schemaSql: string): Promise<pg.Client> {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(schemaSql);
  return client;
}

/**
 * Starts PostgreSQL, Redis and the HTTP service for one system under test. All are new, so that no system inherits
 * another's tables, WAL or pending vacuum work.
 */
export async function startSagaEnvironment() {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-bench-'));
  const processes: ManagedProcess[] = [];
  const startManagedProcess = async (name: string, launchOptions: LaunchOptions) => {
    const child = await startProcess(launchOptions, join(directory, `${name}.log`));
    processes.push(child);
    return child;
  };

  const postgres = await startPostgres({
    max_connections: '200',
    shared_buffers: '256MB',
    min_wal_size: '1GB',
    max_wal_size: '4GB',
  });
  await preallocateWalFiles(postgres.getUrl());
  const redis = await startRedis();
  const [port, tlsPort] = [await findFreePort(), await findFreePort()];
  const { keyPath, certificatePath } = createCertificate(directory, 'localhost');
  const service = await startManagedProcess('service', {
    command: [process.execPath, '--import=tsx', SERVICE_SCRIPT],
    env: { PORT: port, TLS_PORT: tlsPort, KEY_PATH: keyPath, CERTIFICATE_PATH: certificatePath },
    port,
  });
  const serviceUrl = `http://127.0.0.1:${port}`;
  const shopUrl = await postgres.createDatabase('shop');
  const shopClient = await connectAndCreateSchema(shopUrl, SHOP_SCHEMA);
  const billingUrl = await postgres.createDatabase('billing');
  const billingClient = await connectAndCreateSchema(billingUrl, BILLING_SCHEMA);

  return {
    directory,
    postgres,
    redis,
    service,
    serviceUrl,
    /** The same service over TLS, with the self-signed certificate in `certificatePath`. */
    paymentsUrl: `https://localhost:${tlsPort}`,
    certificatePath,
    shopUrl,
    billingUrl,
    /** The number of requests that `measureSagas` has sent, which is the next request number. */
    requestCount: 0,
    /** An empty database for the system's own state. */
    stateUrl: await postgres.createDatabase('state'),
    /** Returns the number of service calls by path, and the counts of writes to the two databases. */
    async readEffectCounts(): Promise<EffectCounts> {
      const callCounts = (await (await fetch(serviceUrl)).json()) as EffectCounts;
      return {
        ...callCounts,
        ...(await shopClient.query(SHOP_EFFECTS_SQL)).rows[0],
        ...(await billingClient.query(BILLING_EFFECTS_SQL)).rows[0],
      };
    },
    readTlsConnectionCount: async () => Number(await (await fetch(`${serviceUrl}/tls-connections`)).text()),
    /** Starts a child process that `destroy` stops. */
    startManagedProcess,
    readLogTails: () => processes.map((child) => child.readLogTail()).join('\n'),
    async destroy() {
      for (const child of processes.toReversed()) await child.stop();
      await Promise.all([shopClient.end(), billingClient.end()]);
      await Promise.all([postgres.destroy(), redis.destroy()]);
      await rm(directory, { recursive: true });
    },
  };
}
