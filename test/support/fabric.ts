import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createApiClient } from './api.ts';
import { seedEmbeddedDirectory } from './embedded-database.ts';
import { findFreePort } from './free-port.ts';
import { stopProcess } from './server-process.ts';

export type Fabric = Awaited<ReturnType<typeof startFabric>>;
type Environment = Record<string, string | undefined>;

export const ADMIN_KEY = 'admin-key-for-tests';
export const SECRET_KEY = 'a secret key for tests, long enough to be taken';

const SERVER_SCRIPT = fileURLToPath(new URL('../../dist/apps/server/start.cjs', import.meta.url));

/**
 * Starts the built server as a child process, on a free port. Without `DATABASE_URL` it uses an embedded database.
 * `launcher` is a command prefix that must `exec` its trailing arguments.
 */
export async function startFabric(settings: Environment = {}, launcher: string[] = []) {
  const dataDir = await mkdtemp(join(tmpdir(), 'kiwi-data-'));
  if (!settings.DATABASE_URL) await seedEmbeddedDirectory(join(dataDir, 'postgres'));
  const environment = { KIWI_API_KEY: ADMIN_KEY, KIWI_SECRET_KEY: SECRET_KEY, KIWI_DATA_DIR: dataDir, ...settings };
  let node = await startProcess({ PORT: String(await findFreePort()), ...environment }, launcher).catch(
    async (error: unknown) => {
      await rm(dataDir, { recursive: true, force: true });
      throw error;
    },
  );
  const { url } = node;
  return {
    url,
    dataDir,
    api: createApiClient(url, environment.KIWI_API_KEY),
    /** Returns the stdout and stderr of the current server process. */
    getOutput: () => node.getOutput(),
    get pid() {
      return node.child.pid!;
    },
    sendSignal: (signal: NodeJS.Signals) => node.child.kill(signal),
    /** Stops the server, and returns its exit code. */
    async stop(signal: NodeJS.Signals = 'SIGTERM') {
      await stopProcess(node.child, signal);
      return node.child.exitCode;
    },
    /** Restarts the server with the same port and data directory. */
    async start(overrides: Environment = {}) {
      node = await startProcess({ ...environment, PORT: new URL(url).port, ...overrides }, launcher);
    },
    async destroy() {
      await stopProcess(node.child, 'SIGKILL');
      await rm(dataDir, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

async function startProcess(environment: Environment, launcher: string[]) {
  const { PATH, TMPDIR, SystemRoot, NODE_OPTIONS } = process.env;
  const [program, ...args] = [...launcher, process.execPath, SERVER_SCRIPT];
  const child = spawn(program, args, {
    env: { PATH, TMPDIR, SystemRoot, NODE_OPTIONS, ...environment },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const killChild = () => child.kill('SIGKILL');
  process.once('exit', killChild);
  child.once('exit', () => process.off('exit', killChild));

  const chunks: string[] = [];
  const getOutput = () => chunks.join('');
  child.stdout.setEncoding('utf8').on('data', (chunk: string) => chunks.push(chunk));
  const url = await new Promise<string>((resolve, reject) => {
    child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
      chunks.push(chunk);
      const readyMatch = /is ready at (\S+)/.exec(chunk);
      if (readyMatch) resolve(readyMatch[1]!);
    });
    void once(child, 'close').then(() =>
      reject(new Error(`The server exited with code ${child.exitCode}:\n${getOutput()}`)),
    );
  });
  return { child, url, getOutput };
}
