import { appendFile, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stopProcess, spawnUntilReady } from './server-process.ts';

const NAMESPACE_FLAGS = ['--map-root-user', '--mount'];

/** Mounts a tmpfs in a new mount namespace, which is removed when its processes exit. Requires Linux. */
export async function createSmallDisk(megabytes: number) {
  const directory = await mkdtemp(join(tmpdir(), 'kiwi-disk-'));
  const script = `mount -t tmpfs -o size=${megabytes}m disk "$0" && echo mounted && exec sleep 600`;
  const namespaceProcess = await spawnUntilReady(/mounted/, 'unshare', [
    ...NAMESPACE_FLAGS,
    'sh',
    '-c',
    script,
    directory,
  ]);
  const externalPath = `/proc/${namespaceProcess.pid}/root${directory}`;
  const fillerPath = join(externalPath, 'filler');
  return {
    /** The mount point, as seen by a program that is started with `launcher`. */
    mountPath: directory,
    externalPath,
    launcher: ['nsenter', `--target=${namespaceProcess.pid}`, '--user', '--mount', '--preserve-credentials'],
    async fillToCapacity() {
      await expect(appendFile(fillerPath, Buffer.alloc(megabytes * 2 ** 20))).rejects.toMatchObject({ code: 'ENOSPC' });
    },
    freeSpace: () => rm(fillerPath),
    async destroy() {
      await stopProcess(namespaceProcess, 'SIGKILL');
      await rm(directory, { recursive: true });
    },
  };
}
