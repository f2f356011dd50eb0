import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, realpathSync, rmSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** Long enough for a lock holder that was just killed to exit. */
const LOCK_TIMEOUT_MS = 2_000;

/**
 * Locks the working directory against other processes, and returns a function that releases the lock. The lock is a
 * listening socket: it closes when its process exits and, unlike a PID file, works across containers.
 */
export async function lockWorkingDirectory(): Promise<() => void> {
  const tryLock = process.platform === 'win32' ? tryLockWithPipe : tryLockWithSocket;
  for (const deadline = Date.now() + LOCK_TIMEOUT_MS; Date.now() < deadline; await sleep(20 + Math.random() * 60)) {
    const lock = await tryLock();
    if (lock) return () => lock.close();
  }
  throw new Error(
    'Another process is using the data directory. Stop that process, or set KIWI_DATA_DIR to another directory.',
  );
}

/**
 * Returns the lock, or undefined if another process holds or requests it. Each process creates its socket before it
 * lists the other sockets, so two processes cannot both miss each other.
 */
async function tryLockWithSocket(): Promise<Server | undefined> {
  const ownLockName = `${randomUUID()}.lock`;
  const lock = await listenOnPath(ownLockName);
  const lockNames = readdirSync('.').filter((name) => name.endsWith('.lock'));
  const otherLockNames = lockNames.filter((name) => name !== ownLockName);
  if (!lockNames.includes(ownLockName) || (await Promise.all(otherLockNames.map(isLockHeld))).includes(true))
    return void lock.close();
  for (const staleLockName of otherLockNames) rmSync(staleLockName, { force: true });
  return lock;
}

function tryLockWithPipe(): Promise<Server | undefined> {
  const name = createHash('sha256').update(realpathSync.native('.')).digest('hex');
  return listenOnPath(`//./pipe/kiwi-lock-${name}`).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'EADDRINUSE') throw error;
    return undefined;
  });
}

async function listenOnPath(path: string): Promise<Server> {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen({ path }), 'listening');
  return server;
}

function isLockHeld(path: string): Promise<boolean> {
  const socket = connect({ path });
  return once(socket, 'connect')
    .then(
      () => true,
      (error: NodeJS.ErrnoException) => error.code !== 'ECONNREFUSED' && error.code !== 'ENOENT',
    )
    .finally(() => socket.destroy());
}
