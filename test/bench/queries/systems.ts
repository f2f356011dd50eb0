import pg from 'pg';
import { Client } from 'undici';
import { ADMIN_KEY, startFabric } from '../../support/fabric.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { toStandardSql } from './cases.ts';
import { TABLES_BY_DATABASE } from './data.ts';
import { runStatements, type QueryEnvironment } from './environment.ts';
import { createPostgresStore } from './sales-stores.ts';

export const QUERY_TIMEOUT_MS = 30_000;

export interface QueryResult {
  /** The time from sending the query until its last row is parsed. */
  durationMs: number;
  /** Undefined if the query exceeded `QUERY_TIMEOUT_MS`. */
  rows?: unknown[][];
}

/** Runs a query that is written in T-SQL. */
export type QueryRunner = (sql: string) => Promise<QueryResult>;

export type Kiwi = Awaited<ReturnType<typeof startKiwi>>;

/** Starts the built server with default settings except for `settings`, and registers the tables of both databases. */
export async function startKiwi(
  environment: QueryEnvironment,
  settings: Record<string, string> = {},
  salesStore = createPostgresStore(environment),
) {
  const fabric = await startFabric({ DATABASE_URL: await environment.createTempDatabase(), ...settings });
  const httpClient = new Client(fabric.url);
  environment.addCleanup(async () => {
    await httpClient.close();
    await fabric.stop();
    await fabric.destroy();
  });
  await fabric.api.addDatabase('crm', environment.getDatabaseUrl('crm'));
  await salesStore.registerTables(fabric);

  async function postQuery(sql: string, accept = 'application/json') {
    const headers = { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json', accept };
    const response = await httpClient.request({
      method: 'POST',
      path: '/api/query',
      headers,
      body: JSON.stringify({ sql }),
    });
    if (response.statusCode !== 200) throw new Error(`Kiwi Fabric rejected ${sql}: ${await response.body.text()}`);
    return response;
  }
  const runQuery: QueryRunner = async (sql) => {
    const startedAt = performance.now();
    const { rows } = (await (await postQuery(sql)).body.json()) as any;
    return { durationMs: performance.now() - startedAt, rows: rows.map(Object.values) };
  };
  /** Runs `sql`, and returns its requests to the sources and its phases, from the query log. */
  async function readPlan(sql: string) {
    const { requestId } = (await (await postQuery(sql)).body.json()) as any;
    const { totalMs, timeline, sourceSummaries } = await waitUntil(() =>
      fabric.api.requestOk('GET', `/api/query-log/${requestId}`),
    );
    return { totalMs, timeline, sourceSummaries };
  }
  return { fabric, postQuery, runQuery, readPlan };
}

export async function connectToPostgres(environment: QueryEnvironment, url: string): Promise<QueryRunner> {
  const client = new pg.Client({ connectionString: url, statement_timeout: QUERY_TIMEOUT_MS });
  client.setTypeParser(pg.types.builtins.DATE, (text) => text);
  await client.connect();
  environment.addCleanup(() => client.end());
  return async (sql) => {
    const text = toStandardSql(sql);
    const startedAt = performance.now();
    try {
      const { rows } = await client.query({ text, rowMode: 'array' });
      return { durationMs: performance.now() - startedAt, rows };
    } catch (error) {
      if ((error as pg.DatabaseError).code === '57014') return { durationMs: QUERY_TIMEOUT_MS };
      throw error;
    }
  };
}

/** Creates a third database with analyzed postgres_fdw foreign tables for `crm` and `sales`, and connects to it. */
export async function startFdw(environment: QueryEnvironment): Promise<QueryRunner> {
  const url = await environment.createTempDatabase();
  const { hostname, port, username, password } = new URL(url);
  const servers = Object.entries(TABLES_BY_DATABASE).map(
    ([name, tables]) => `
      CREATE SERVER ${name} FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '${hostname}', port '${port}', dbname '${name}',
        use_remote_estimate 'true', fetch_size '10000', async_capable 'true');
      CREATE USER MAPPING FOR CURRENT_USER SERVER ${name} OPTIONS (user '${username}', password '${password}');
      IMPORT FOREIGN SCHEMA public LIMIT TO (${tables.join()}) FROM SERVER ${name} INTO public;
      ANALYZE ${tables.join()}`,
  );
  await runStatements(url, 'CREATE EXTENSION postgres_fdw', ...servers);
  return connectToPostgres(environment, url);
}
