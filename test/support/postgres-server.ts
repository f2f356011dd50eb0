import { execFile, execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { findFreePort } from './free-port.ts';
import { stopProcess, spawnUntilReady } from './server-process.ts';
import { runSql } from './sql.ts';
import { fillFromTemplate } from './template.ts';

export type PostgresServer = Awaited<ReturnType<typeof startPostgres>>;

const execFileAsync = promisify(execFile);

const INITDB_ARGS = '-D data -U postgres --pwfile=password -A scram-sha-256 -E UTF8 --no-locale --no-sync';
const SHUTDOWN_SIGNALS = { fast: 'SIGINT', immediate: 'SIGQUIT' } as const;
type ShutdownMode = keyof typeof SHUTDOWN_SIGNALS;

/** Starts PostgreSQL with fsync on. An `immediate` stop simulates a crash: the next start recovers from the WAL. */
export async function startPostgres(settings: Record<string, string> = {}, binDirectory = findBinDirectory()) {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-postgres-'));
  const owner = getUnprivilegedUser();
  const options = { ...owner, cwd: directory };
  const chownDirectory = async () => owner && execFileAsync('chown', ['-R', `${owner.uid}:${owner.gid}`, directory]);

  const initdb = join(binDirectory, 'initdb');
  await fillFromTemplate(directory, [initdb, statSync(initdb).mtimeMs, INITDB_ARGS].join(), async () => {
    await writeFile(join(directory, 'password'), randomBytes(12).toString('hex'));
    await chownDirectory();
    await execFileAsync(initdb, INITDB_ARGS.split(' '), options);
  });
  await chownDirectory();
  const password = await readFile(join(directory, 'password'), 'utf8');

  const port = await findFreePort();
  const allSettings = { port, listen_addresses: '127.0.0.1', unix_socket_directories: '', ...settings };
  const args = ['-D', 'data', ...Object.entries(allSettings).map(([name, value]) => `--${name}=${value}`)];
  const startProcess = () =>
    spawnUntilReady(/ready to accept connections/, join(binDirectory, 'postgres'), args, options);
  let child = await startProcess();

  const getUrl = (database = 'postgres') => `postgres://postgres:${password}@127.0.0.1:${port}/${database}`;
  const start = async () => {
    child = await startProcess();
  };
  const stop = (mode: ShutdownMode = 'fast') => stopProcess(child, SHUTDOWN_SIGNALS[mode]);
  return {
    port,
    get pid() {
      return child.pid!;
    },
    getUrl,
    start,
    stop,
    async restart(mode?: ShutdownMode) {
      await stop(mode);
      await start();
    },
    /** Returns the new database's URL. */
    async createDatabase(name = `test_${randomBytes(6).toString('hex')}`) {
      await runSql(getUrl(), `CREATE DATABASE ${pg.escapeIdentifier(name)}`);
      return getUrl(name);
    },
    async destroy() {
      await stop('immediate');
      await rm(directory, { recursive: true, force: true });
    },
  };
}

/** Returns the directory of `initdb`. Debian installs it outside the PATH, in a directory for each version. */
function findBinDirectory(): string {
  const debianRoot = '/usr/lib/postgresql';
  const versions = existsSync(debianRoot) ? readdirSync(debianRoot).sort((a, b) => Number(b) - Number(a)) : [];
  const directories = [
    ...(process.env.PATH ?? '').split(delimiter),
    ...versions.map((name) => join(debianRoot, name, 'bin')),
  ];
  return (
    directories.find((directory) => existsSync(join(directory, 'initdb'))) ??
    execFileSync('pg_config', ['--bindir'], { encoding: 'utf8' }).trim()
  );
}

/** Returns the ids of the user `nobody` if this process is root, because PostgreSQL does not run as root. */
export function getUnprivilegedUser() {
  if (process.getuid?.() !== 0) return undefined;
  const readId = (flag: string) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));
  return { uid: readId('-u'), gid: readId('-g') };
}
