import { type ChildProcess, fork, type SerializationType } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';

const PROJECT_ROOT_URL = new URL('../..', import.meta.url).href;

/**
 * Returns the URL of the module `name` in the directory of `callerUrl`. If the caller runs as TypeScript source, that is
 * the built module in `dist`.
 */
export function getSiblingModuleUrl(callerUrl: string, name: string): URL {
  const builtUrl = callerUrl.endsWith('.ts')
    ? `${PROJECT_ROOT_URL}dist/${callerUrl.slice(PROJECT_ROOT_URL.length)}`
    : callerUrl;
  return new URL(`${name}.js`, builtUrl);
}

/** Forks the module at `getSiblingModuleUrl(callerUrl, name)`. */
export function forkSiblingModule(
  callerUrl: string,
  name: string,
  args: string[],
  { flags = [], serialization }: { flags?: string[]; serialization?: SerializationType } = {},
): { child: ChildProcess; exited: Promise<void> } {
  const moduleUrl = getSiblingModuleUrl(callerUrl, name);
  const child = fork(fileURLToPath(moduleUrl), args, {
    cwd: new URL('.', moduleUrl),
    execArgv: flags,
    serialization,
    stdio: ['pipe', 'ignore', 'inherit', 'ipc'],
  });
  return { child, exited: new Promise((resolve) => child.once('exit', () => resolve())) };
}

// Standard input closes when the parent dies. A worker thread watches it, because a long statement blocks the main
// thread.
const WATCHDOG_SCRIPT = `
  const { workerData: temporaryPaths } = require('node:worker_threads');
  new (require('node:net').Socket)({ fd: 0, writable: false }).resume().on('error', () => {}).on('close', () => {
    for (const path of temporaryPaths) require('node:fs').rmSync(path, { recursive: true, force: true });
    process.kill(process.pid, 'SIGKILL');
  });`;

/**
 * Makes this child process delete `temporaryPaths` and exit when its parent exits. Ignores SIGINT and SIGTERM, because
 * after Ctrl+C the parent still needs the child to save its work.
 */
export function exitWithParent(temporaryPaths: string[] = []): void {
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
  new Worker(WATCHDOG_SCRIPT, { eval: true, execArgv: [], workerData: temporaryPaths }).unref();
}
