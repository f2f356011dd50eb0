import { rmSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { forkDatabaseProcess } from './fork-process.ts';
import { type PrivateAddress, createPrivateAddress } from './private-address.ts';
import type { StartReport } from './server-process.ts';

export interface EmbeddedPostgres {
  /** A connection string for `pg`. It names a socket that only this user can reach, and changes at each start. */
  readonly url: string;
  /** Resolves when the database process has exited and will not be restarted. */
  readonly exited: Promise<void>;
  /** Disconnects all clients, rolls back an open transaction and shuts down. */
  stop(): Promise<void>;
}

/**
 * The time after which `stop` kills the process, since a statement cannot be interrupted. The next start recovers from
 * the WAL.
 */
const STOP_TIMEOUT_MS = 10_000;
const RESTART_DELAY_MS = 1000;

type ServerProcess = ReturnType<typeof forkDatabaseProcess>;

/**
 * Runs PostgreSQL (PGlite) on `directory` in a child process, creating the database on first use. Clients share one
 * backend, so an open transaction blocks all other clients, and timeouts and cancel requests have no effect. Each
 * client has its own prepared statements, settings and LISTEN channels. Temporary tables, advisory locks and the
 * statement names of SQL's PREPARE are shared. If `onCrash` is passed, a process that exits unexpectedly, as on a full
 * disk, is restarted at the same URL until a start succeeds.
 */
export async function startEmbeddedPostgres(
  directory: string,
  onCrash?: (error: unknown) => void,
): Promise<EmbeddedPostgres> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const address = createPrivateAddress();
  const removeTemporaryPaths = (): void => {
    process.off('exit', removeTemporaryPaths);
    for (const path of address.temporaryPaths) rmSync(path, { recursive: true, force: true });
  };
  process.on('exit', removeTemporaryPaths);
  let serverProcess = await startServerProcess(resolve(directory), address).catch((error: unknown) => {
    removeTemporaryPaths();
    throw error;
  });

  const stopController = new AbortController();
  const restartAfterCrashes = async (reportError: (error: unknown) => void): Promise<void> => {
    for (let startError: unknown; ;) {
      await serverProcess.exited;
      if (stopController.signal.aborted) return;
      reportError(startError ?? new Error('The database process exited unexpectedly.'));
      await sleep(RESTART_DELAY_MS, undefined, { signal: stopController.signal });
      startError = await startServerProcess(resolve(directory), address).then(
        (restartedProcess) => void (serverProcess = restartedProcess),
        (error: unknown) => error,
      );
      if (stopController.signal.aborted) return;
    }
  };
  const exitPromise = (onCrash ? restartAfterCrashes(onCrash).catch(() => {}) : serverProcess.exited).finally(
    removeTemporaryPaths,
  );
  return {
    url: address.url,
    exited: exitPromise,
    async stop() {
      stopController.abort();
      await stopServerProcess(serverProcess);
      await exitPromise;
      // A restart that was in progress may have started another process.
      await stopServerProcess(serverProcess);
    },
  };
}

async function startServerProcess(directory: string, address: PrivateAddress): Promise<ServerProcess> {
  const serverProcess = forkDatabaseProcess('server-process', directory, JSON.stringify(address));
  const { child } = serverProcess;
  const { error } = await new Promise<StartReport>((resolveReport, reject) => {
    child.once('message', resolveReport).on('error', reject);
    child.once('close', (code, signal) =>
      resolveReport({ error: `The database process exited with ${signal ?? `code ${code}`}.` }),
    );
  });
  if (error === undefined) return serverProcess;
  await serverProcess.exited;
  throw new Error(`The embedded database in ${directory} did not start. ${error}`);
}

async function stopServerProcess({ child, exited }: ServerProcess): Promise<void> {
  if (child.connected) child.send('stop');
  const killTimer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
  await exited;
  clearTimeout(killTimer);
}
