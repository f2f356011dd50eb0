// Makes `npm install --global git+…` work on npm 11. npm 12 does not need it.
//
// npm 11 prepares a git dependency by running `npm install` in a temporary clone, and that process inherits `--global`.
// It therefore replaces the package's global directory with a symlink to the clone. The outer process then extracts the
// package through the symlink and deletes the clone. This script restores the directory before that extraction.
//
// It relies on `bundleDependencies` in package.json. npm extracts a package that has them before its other
// dependencies, which would otherwise be extracted concurrently, into the directory that is being replaced.
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { basename, join } from 'node:path';

const { npm_config_global_prefix: prefix, npm_package_name: name, npm_package_resolved: packedPath = '' } = process.env;

// `packedPath` is the clone only in the outer process. A symlink that `npm link` created to a checkout must stay.
if (basename(packedPath).startsWith('git-clone')) {
  const globalPath = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', name);
  if (
    existsSync(globalPath) &&
    lstatSync(globalPath).isSymbolicLink() &&
    realpathSync(globalPath) === realpathSync('.')
  ) {
    unlinkSync(globalPath);
    mkdirSync(globalPath);
  }
}
