import { existsSync } from 'node:fs';
import { chmod, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findFreePort } from './free-port.ts';
import { getUnprivilegedUser } from './postgres-server.ts';
import { stopProcess, spawnUntilReady } from './server-process.ts';

/** Debian installs PgBouncer outside the PATH of unprivileged users. */
const PGBOUNCER_EXECUTABLE = existsSync('/usr/sbin/pgbouncer') ? '/usr/sbin/pgbouncer' : 'pgbouncer';

/** Starts PgBouncer in transaction mode, in front of every database of the server, for the user in `serverUrl`. */
export async function startPgBouncer(serverUrl: string, settings: Record<string, string | number> = {}) {
  const { port: serverPort, username, password } = new URL(serverUrl);
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-pgbouncer-'));
  const port = await findFreePort();
  const allSettings = {
    listen_addr: '127.0.0.1',
    listen_port: port,
    unix_socket_dir: '',
    auth_type: 'plain',
    auth_file: 'users.txt',
    pool_mode: 'transaction',
    max_client_conn: 500,
    log_connections: 0,
    log_disconnections: 0,
    ...settings,
  };
  const lines = Object.entries(allSettings).map(([name, value]) => `${name} = ${value}`);
  const config = ['[databases]', `* = host=127.0.0.1 port=${serverPort}`, '[pgbouncer]', ...lines].join('\n');
  await chmod(directory, 0o755);
  await writeFile(join(directory, 'pgbouncer.ini'), config);
  await writeFile(join(directory, 'users.txt'), `"${username}" "${password}"\n`);
  const spawnPgBouncer = () =>
    spawnUntilReady(/process up/, PGBOUNCER_EXECUTABLE, ['pgbouncer.ini'], {
      ...getUnprivilegedUser(),
      cwd: directory,
    });
  let child = await spawnPgBouncer();
  const stop = () => stopProcess(child, 'SIGKILL');
  return {
    /** Returns the server URL `url` with PgBouncer's port. */
    toProxyUrl: (url: string) => Object.assign(new URL(url), { port }).href,
    stop,
    start: async () => void (child = await spawnPgBouncer()),
    async destroy() {
      await stop();
      await rm(directory, { recursive: true, force: true });
    },
  };
}
