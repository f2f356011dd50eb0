import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir, userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import mysql from 'mysql2/promise';
import { findFreePort } from './free-port.ts';
import { stopProcess, spawnUntilReady } from './server-process.ts';
import { fillFromTemplate } from './template.ts';

export type MariaDbServer = Awaited<ReturnType<typeof startMariaDb>>;

const execFileAsync = promisify(execFile);

/**
 * Starts MariaDB in the time zone America/New_York. If `mysqld` is the path of MySQL's server, starts MySQL instead.
 */
export async function startMariaDb({
  mysqld,
  settings = {},
}: { mysqld?: string; settings?: Record<string, string> } = {}) {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-mariadb-'));
  // Debian installs the server outside the PATH of unprivileged users.
  const env = { ...process.env, PATH: [process.env.PATH, '/usr/sbin'].join(delimiter), TZ: 'America/New_York' };
  // At start-up a server deletes every temporary table in its tmpdir, so each server needs a separate tmpdir.
  const commonArgs = [
    '--no-defaults',
    `--tmpdir=${directory}`,
    `--datadir=${join(directory, 'data')}`,
    `--user=${userInfo().username}`,
  ];
  const program = mysqld ?? 'mariadbd';
  const [installer, flag] = mysqld ? [mysqld, '--initialize-insecure'] : ['mariadb-install-db', '--skip-test-db'];
  const { stdout: version } = await execFileAsync(program, ['--version'], { env });
  await fillFromTemplate(directory, version + flag, () => execFileAsync(installer, [...commonArgs, flag], { env }));

  const password = randomBytes(12).toString('hex');
  const user = `kiwi@'127.0.0.1'`;
  const initSql = `CREATE USER IF NOT EXISTS ${user} IDENTIFIED BY '${password}';\nGRANT ALL ON *.* TO ${user} WITH GRANT OPTION;\n`;
  await writeFile(join(directory, 'init.sql'), initSql);
  const port = await findFreePort();
  const args = [
    ...commonArgs,
    `--port=${port}`,
    '--bind-address=127.0.0.1',
    '--skip-name-resolve',
    '--character-set-server=utf8mb4',
    `--socket=${join(directory, 'socket')}`,
    `--init-file=${join(directory, 'init.sql')}`,
    ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`),
    ...(mysqld ? ['--mysqlx=OFF'] : []),
  ];
  const startProcess = () => spawnUntilReady(/ready for connections/, program, args, { env });
  let child = await startProcess();

  const getUrl = (database = 'mysql') => `mysql://kiwi:${password}@127.0.0.1:${port}/${database}`;
  const crash = () => stopProcess(child, 'SIGKILL');
  return {
    getUrl,
    crash,
    async start() {
      child = await startProcess();
    },
    /** Returns the new database's URL. */
    async createDatabase(name = `test_${randomBytes(6).toString('hex')}`) {
      const client = await mysql.createConnection({ uri: getUrl(), allowPublicKeyRetrieval: true });
      await client.query(`CREATE DATABASE ${name}`).finally(() => client.end());
      return getUrl(name);
    },
    async destroy() {
      await crash();
      await rm(directory, { recursive: true, force: true });
    },
  };
}
