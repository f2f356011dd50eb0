import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

export const CLI_SCRIPT = fileURLToPath(new URL('../../dist/apps/cli/start.cjs', import.meta.url));

/** Runs `command` with `input` on stdin, and returns its exit code and output. Does not throw for a non-zero code. */
export async function runProcess(command: string, args: string[], options: SpawnOptions, input = '') {
  const child = spawn(command, args, options);
  child.stdin!.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout!), text(child.stderr!), once(child, 'close')]);
  return { code, stdout, stderr };
}

/** Runs `command` and returns its stdout. Throws if the exit code is not 0. */
export async function getProcessOutput(command: string, args: string[], options: SpawnOptions) {
  const { code, stdout, stderr } = await runProcess(command, args, options);
  if (code !== 0) throw new Error(`${command} ${args.join(' ')} exited with code ${code}:\n${stdout}${stderr}`);
  return stdout;
}
