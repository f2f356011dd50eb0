import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { findFreePort } from './free-port.ts';
import { stopProcess, spawnUntilReady } from './server-process.ts';

/** Starts Redis without persistence, so a restart loses all keys. */
export async function startRedis(extraArgs: string[] = []) {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-redis-'));
  const port = await findFreePort();
  const url = `redis://127.0.0.1:${port}`;
  const args = ['--bind', '127.0.0.1', '--port', String(port), '--dir', directory, '--save', '', ...extraArgs];
  const startProcess = () => spawnUntilReady(/Ready to accept connections/, 'redis-server', args);
  let child = await startProcess();

  const start = async () => {
    child = await startProcess();
  };
  const stop = () => stopProcess(child, 'SIGKILL');
  return {
    url,
    get pid() {
      return child.pid!;
    },
    start,
    stop,
    async restart() {
      await stop();
      await start();
    },
    async flush() {
      const redis = new Redis(url);
      await redis.flushall();
      await redis.quit();
    },
    async destroy() {
      await stop();
      await rm(directory, { recursive: true, force: true });
    },
  };
}
