// Installs dependencies and builds, if either is missing or out of date. It runs before `npm start`, `npm test` and
// `npm pack`, and on an install from git. It is plain JavaScript, because it runs before anything is installed.
import { execSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const getModifiedTime = (path) => (existsSync(path) ? statSync(path).mtimeMs : 0);

const sourceFiles = ['apps', 'libs', 'migrations', 'examples']
  .filter((directory) => existsSync(directory))
  .flatMap((directory) => readdirSync(directory, { recursive: true }).map((file) => join(directory, file)))
  .filter((file) => /\.(c?ts|tsx|css|html|svg)$/.test(file) && !file.endsWith('.spec.ts'));

const isBuilt = () => {
  const builtAt = Math.min(
    getModifiedTime('dist/apps/server/main.js'),
    getModifiedTime('dist/apps/console/index.html'),
  );
  return sourceFiles.every((file) => getModifiedTime(file) <= builtAt);
};

// npm's output goes to stderr, because scripts read the tarball's name from the stdout of `npm pack`.
const runNpm = (command) => execSync(`npm ${command} --global=false --dry-run=false`, { stdio: ['inherit', 2, 2] });

if (process.env.npm_lifecycle_event === 'prepare') {
  // `npm pack` in a fresh clone and a global install from git both run `prepare` with no dependencies installed.
  // Packing needs the bundled dependency even if there is nothing to build.
  if (!existsSync(isBuilt() ? 'node_modules' : 'node_modules/.bin/nest')) runNpm('ci --include=dev --ignore-scripts');
} else if (getModifiedTime('node_modules/.package-lock.json') < getModifiedTime('package-lock.json')) {
  runNpm('ci --include=dev');
}
if (!isBuilt()) runNpm('run build');
