import { spawnSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';

/**
 * Runs the current script again in a network namespace that has only loopback, and exits with its exit code. Returns
 * true inside such a namespace, and false if a namespace cannot be created.
 */
export function isolateNetwork(): boolean {
  if (Object.values(networkInterfaces()).every((addresses) => addresses?.every(({ internal }) => internal)))
    return true;

  const userArgs = process.getuid?.() === 0 ? [] : ['--map-current-user', '--keep-caps'];
  const unshareArgs = ['--net', ...userArgs, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
  if (spawnSync('unshare', [...unshareArgs, 'true']).status !== 0) return false;
  const command = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exit(spawnSync('unshare', [...unshareArgs, ...command], { stdio: 'inherit' }).status ?? 1);
}
