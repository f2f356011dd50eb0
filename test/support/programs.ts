import { existsSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/**
 * Returns the path of the program `name` in the conda `environment` that `.ci/install-tools` creates. If it is not
 * there, returns `name`, to be looked up on the PATH.
 */
export function findProgram(environment: string, name: string) {
  const installedPath = join(tmpdir(), 'kiwi-fabric-tools', environment, 'bin', name);
  return existsSync(installedPath) ? installedPath : name;
}
