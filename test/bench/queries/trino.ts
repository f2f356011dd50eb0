import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { request } from 'undici';
import { waitUntil } from '../../support/wait-until.ts';
import { findFreePort } from '../../support/free-port.ts';
import { startProcess } from '../managed-process.ts';
import { toStandardSql, qualifyTableNames } from './cases.ts';
import type { QueryEnvironment } from './environment.ts';
import { type QueryRunner, QUERY_TIMEOUT_MS } from './systems.ts';
import { buildPostgresCatalog, type TrinoCatalog } from './trino-catalogs.ts';

const CONDA_PREFIX = join(tmpdir(), 'kiwi-fabric-tools', 'trino');
const TRINO_HOME = join(CONDA_PREFIX, 'opt', 'trino-server');
const JVM_OPTIONS = `-server -Xms4G -Xmx4G -XX:+UseG1GC -XX:G1HeapRegionSize=32M -XX:ReservedCodeCacheSize=512M
  -XX:PerMethodRecompilationCutoff=10000 -XX:PerBytecodeRecompilationCutoff=10000 -Djdk.attach.allowAttachSelf=true
  -Duser.timezone=UTC -Dfile.encoding=UTF-8`.split(/\s+/);

export function installTrino() {
  if (existsSync(TRINO_HOME)) return;
  const args = ['create', '--yes', '--quiet', '--prefix', CONDA_PREFIX, '--channel', 'conda-forge', 'trino-server=434'];
  execFileSync('micromamba', args, { stdio: 'inherit' });
}

/**
 * Starts one Trino node on loopback. Returns a function that creates the runner for one of `salesCatalogs`, so that all
 * of them share the warm-up of the JVM.
 */
export async function startTrino(environment: QueryEnvironment, salesCatalogs: readonly TrinoCatalog[]) {
  const crmCatalog = buildPostgresCatalog('crm', environment.getDatabaseUrl('crm'));
  const catalogs = [crmCatalog, ...salesCatalogs];
  const [directory, port] = [join(environment.directory, 'trino'), await findFreePort()];
  const writeProperties = (name: string, properties: object) =>
    writeFile(
      join(directory, `${name}.properties`),
      Object.entries(properties).map(([key, value]) => `${key}=${value}\n`),
    );
  for (const name of ['catalog', 'plugin']) await mkdir(join(directory, name), { recursive: true });
  for (const name of new Set(catalogs.map(({ properties }) => properties['connector.name'])))
    await symlink(join(TRINO_HOME, 'plugin', name), join(directory, 'plugin', name));
  await writeProperties('config', {
    'node.environment': 'bench',
    'node.bind-ip': '127.0.0.1',
    'node.internal-address': '127.0.0.1',
    'http-server.http.port': port,
    'http-server.log.enabled': false,
    'discovery.uri': `http://127.0.0.1:${port}`,
    'plugin.dir': join(directory, 'plugin'),
    'catalog.config-dir': join(directory, 'catalog'),
    'query.max-execution-time': `${QUERY_TIMEOUT_MS}ms`,
    'enable-large-dynamic-filters': true,
  });
  for (const { name, properties } of catalogs) await writeProperties(`catalog/${name}`, properties);
  const mainArgs = [
    `-Dconfig=${join(directory, 'config.properties')}`,
    '-cp',
    `${TRINO_HOME}/lib/*`,
    'io.trino.server.TrinoServer',
  ];
  const command = [join(CONDA_PREFIX, 'bin', 'java'), ...JVM_OPTIONS, ...mainArgs];
  const server = await startProcess({ command, env: { LANG: 'C.UTF-8' }, port }, join(directory, 'log'));
  environment.addCleanup(() => server.stop('SIGKILL'));

  const headers = { 'x-trino-user': 'bench' };
  const runStatement: QueryRunner = async (body) => {
    const startedAt = performance.now();
    const pages: unknown[][][] = [];
    let pendingResponse = request(`http://127.0.0.1:${port}/v1/statement`, { method: 'POST', headers, body });
    for (;;) {
      const { data = [], nextUri, error } = (await (await pendingResponse).body.json()) as any;
      if (error?.errorName === 'EXCEEDED_TIME_LIMIT') return { durationMs: QUERY_TIMEOUT_MS };
      if (error) throw new Error(`Trino rejected ${body}: ${error.message}`);
      pages.push(data);
      if (!nextUri) return { durationMs: performance.now() - startedAt, rows: pages.flat() };
      pendingResponse = request(nextUri, { headers });
    }
  };
  await waitUntil(() => runStatement('SELECT COUNT(*) FROM crm.public.nation'), 120_000).catch((error: unknown) => {
    throw new Error(`Trino did not start:\n${server.readLogTail()}`, { cause: error });
  });
  for (const statement of catalogs.flatMap(({ setupStatements = [] }) => setupStatements))
    await runStatement(statement);
  return (salesCatalog: TrinoCatalog): QueryRunner =>
    (sql) =>
      runStatement(qualifyTableNames(toStandardSql(sql), { crm: crmCatalog, sales: salesCatalog }));
}
