import pg from 'pg';
import type { Api } from './api.ts';
import { startEmbeddedDatabase } from './embedded-database.ts';
import { type Fabric, startFabric } from './fabric.ts';
import { startLoadBalancer } from './load-balancer.ts';
import { startPostgres } from './postgres-server.ts';
import { startRedis } from './redis-server.ts';
import { type Service, startService } from './service.ts';

const usesRealServers = 'ON_REAL_SERVERS' in globalThis;

/** With `two-nodes`, a load balancer alternates between nodes that share PostgreSQL, Redis and a data directory. */
type Topology = 'embedded' | 'one-node' | 'two-nodes';

export interface Database {
  url: string;
  sql: (text: string, values?: unknown[]) => Promise<any[]>;
  /** Returns the rows of each table except the receipts, in PostgreSQL's text format. */
  dump: () => Promise<Record<string, string[]>>;
}

/**
 * Starts a server for the tests of the calling file, with an HTTP service registered as "service". It uses the embedded
 * database under `npm test`, and PostgreSQL and Redis under `npm run test:servers`.
 */
export function useStack(
  settings: Record<string, string> = {},
  topology: Topology = usesRealServers ? 'one-node' : 'embedded',
) {
  const cleanups: (() => Promise<unknown>)[] = [];
  let postgres: Awaited<ReturnType<typeof startPostgres>> | undefined;

  const stack = {
    fabric: undefined as unknown as Fabric,
    /** The URL of the load balancer, or of the only node. `api` always calls the first node. */
    url: '',
    /** The number of responses that the load balancer has received from each node. */
    responseCounts: [] as number[],
    /** The URL of the server's own database, unless that is embedded. */
    databaseUrl: undefined as string | undefined,
    api: undefined as unknown as Api,
    service: undefined as unknown as Service,
    /** Creates a database and runs the DDL `schema` in it. The database is not registered as a source. */
    async createDatabase(schema: string): Promise<Database> {
      const embeddedDatabase = postgres ? undefined : await startEmbeddedDatabase();
      if (embeddedDatabase) cleanups.push(() => embeddedDatabase.destroy());
      const url = embeddedDatabase?.url ?? (await postgres!.createDatabase());
      const client = new pg.Client(url);
      await client.connect();
      cleanups.push(() => client.end());
      await client.query(schema);
      const sql = async (text: string, values?: unknown[]) => (await client.query(text, values)).rows;
      return { url, sql, dump: () => dumpTables(sql) };
    },
  };

  beforeAll(async () => {
    const servers: Record<string, string> = {};
    if (usesRealServers) {
      const [database, redis] = await Promise.all([startPostgres(), startRedis()]);
      cleanups.push(() => Promise.all([database.destroy(), redis.destroy()]));
      postgres = database;
      if (topology !== 'embedded') Object.assign(servers, { DATABASE_URL: database.getUrl(), REDIS_URL: redis.url });
    }
    stack.databaseUrl = servers.DATABASE_URL;
    stack.service = await startService();
    cleanups.push(() => stack.service.close());
    stack.fabric = await startFabric({ ...servers, ...settings });
    cleanups.push(() => stack.fabric.destroy());
    stack.api = stack.fabric.api;
    stack.url = stack.fabric.url;
    if (topology === 'two-nodes') {
      const secondNode = await startFabric({ ...servers, ...settings, KIWI_DATA_DIR: stack.fabric.dataDir });
      cleanups.push(() => secondNode.destroy());
      const loadBalancer = await startLoadBalancer([stack.fabric.url, secondNode.url]);
      cleanups.push(() => loadBalancer.close());
      Object.assign(stack, { url: loadBalancer.url, responseCounts: loadBalancer.responseCounts });
    }
    await stack.api.addService('service', stack.service.url);
  });
  beforeEach(() => stack.service.reset());
  afterAll(async () => {
    for (const cleanup of cleanups.reverse()) await cleanup();
  });
  return stack;
}

async function dumpTables(sql: Database['sql']) {
  const tables = await sql(`SELECT format('%I.%I', schemaname, tablename) AS name FROM pg_tables
    WHERE schemaname NOT IN ('pg_catalog', 'information_schema') AND tablename <> 'kiwi_saga_receipts'`);
  const rows: Record<string, string[]> = {};
  for (const { name } of tables)
    rows[name] = (await sql(`SELECT t::text AS row FROM ${name} t ORDER BY 1`)).map(({ row }) => row);
  return rows;
}
