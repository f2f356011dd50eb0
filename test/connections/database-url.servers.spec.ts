import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseDatabaseUrl, PostgresEndpoint } from '#connections';
import { buildCrashStep } from '../crash/steps.ts';
import { createCertificate } from '../support/certificate.ts';
import { useCluster } from '../support/cluster.ts';
import { startPgBouncer } from '../support/pgbouncer-server.ts';
import { runSql } from '../support/sql.ts';

const cluster = useCluster();
let certificatePath: string;
beforeAll(async () => {
  const { postgres } = cluster;
  const [{ data_directory: dataDirectory }] = await runSql(postgres.getUrl(), 'SHOW data_directory');
  ({ certificatePath } = createCertificate(dataDirectory, 'localhost'));
  const hbaPath = join(dataDirectory, 'pg_hba.conf');
  const hbaRules = [
    'hostssl plaintext_only all all reject',
    'host cleartext_password all all password',
    'host trusted all all trust',
  ];
  await writeFile(hbaPath, [...hbaRules, await readFile(hbaPath, 'utf8')].join('\n'));
  for (const name of ['plaintext_only', 'cleartext_password', 'trusted']) await postgres.createDatabase(name);
  await runSql(postgres.getUrl(), 'ALTER SYSTEM SET ssl = on');
  await postgres.restart();
});

async function isEncrypted(url: string, environment = {}) {
  const client = new PostgresEndpoint(parseDatabaseUrl(url, environment), true).createClient();
  await client.connect();
  const pendingQuery = client.query('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()');
  return (await pendingQuery.finally(() => client.end())).rows[0].ssl;
}

it('reads sslmode and the PG variables as libpq does', async () => {
  const url = cluster.postgres.getUrl();
  const { username, password, port } = new URL(url);
  const verifiedQuery = `?sslmode=verify-full&sslrootcert=${certificatePath}`;

  expect(await isEncrypted(url)).toBe(true);
  expect(await isEncrypted(`${url}?sslmode=require`)).toBe(true);
  expect(await isEncrypted(`${url}?sslmode=disable`, { PGSSLMODE: 'require' })).toBe(false);
  expect(await isEncrypted(url.replace('127.0.0.1', 'localhost') + verifiedQuery)).toBe(true);
  await expect(isEncrypted(url + verifiedQuery)).rejects.toThrow(/does not match/);
  await expect(isEncrypted(`${url}?sslrootcert=system`)).rejects.toThrow(/self.signed/);
  const environment = { PGUSER: username, PGPASSWORD: password, PGPORT: port, PGSSLMODE: 'disable' };
  expect(await isEncrypted('postgres://127.0.0.1', environment)).toBe(false);
});

it('connects without TLS when pg_hba.conf rejects it, unless TLS is required', async () => {
  const url = cluster.postgres.getUrl('plaintext_only');

  expect(await isEncrypted(url)).toBe(false);
  await expect(isEncrypted(`${url}?sslmode=require`)).rejects.toThrow(/pg_hba.conf rejects/);
});

it('rejects a login without channel binding under channel_binding=require', async () => {
  const { postgres } = cluster;

  expect(await isEncrypted(`${postgres.getUrl()}?channel_binding=require`)).toBe(true);
  for (const database of ['cleartext_password', 'trusted', 'plaintext_only']) {
    await expect(isEncrypted(`${postgres.getUrl(database)}?channel_binding=require`)).rejects.toThrow(
      database === 'plaintext_only' ? /pg_hba.conf rejects/ : /did not authenticate with channel binding/,
    );
  }
  await expect(isEncrypted(`${postgres.getUrl()}?channel_binding=require&sslmode=disable`)).rejects.toThrow(
    /did not authenticate with channel binding/,
  );
});

it('encrypts every connection of a node under sslmode=require and a private CA', async () => {
  const url = await cluster.postgres.createDatabase();
  const node = await cluster.addNode('all', { DATABASE_URL: `${url}?sslmode=require`, REDIS_URL: undefined });

  await expectStepsToRun(node);

  const modes = await runSql(
    cluster.postgres.getUrl(),
    `SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE datname = '${url.split('/').at(-1)}'`,
  );
  expect(modes).toEqual([{ ssl: true }]);
});

it('runs behind a pooler in session mode, and rejects one in transaction mode', async () => {
  const url = await cluster.postgres.createDatabase();
  const poolers = await Promise.all([startPgBouncer(url, { pool_mode: 'session' }), startPgBouncer(url)]);
  const startNode = (index: number) =>
    cluster.addNode('all', { DATABASE_URL: poolers[index]!.toProxyUrl(url), REDIS_URL: undefined });
  try {
    await Promise.all([
      startNode(0).then(expectStepsToRun),
      expect(startNode(1)).rejects.toThrow(/code 2:[^]*DATABASE_URL points to a connection pooler in transaction mode/),
    ]);
  } finally {
    await Promise.all(poolers.map((pooler) => pooler.destroy()));
  }
});

it('rejects a misspelled setting with an error that names the variable and omits the password', async () => {
  const startup = cluster.addNode('all', { DATABASE_URL: 'postgres://kiwi:pencil@127.0.0.1/kiwi?sslmod=require' });

  await expect(startup).rejects.toThrow(/^(?!.*pencil).*code 2:[^]*DATABASE_URL is invalid.*unknown setting/s);
});

async function expectStepsToRun(node: Awaited<ReturnType<typeof cluster.addNode>>) {
  await node.api.addService('service', cluster.service.url);
  expect(await node.api.run({ steps: [buildCrashStep('left'), buildCrashStep('right')] })).toMatchObject({
    status: 'succeeded',
  });
}
