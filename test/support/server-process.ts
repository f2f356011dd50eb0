import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';

/**
 * Starts `program` and waits until its output matches `readyPattern`. If it exits first, the error includes the output.
 */
export function spawnUntilReady(readyPattern: RegExp, program: string, args: string[], options: SpawnOptions = {}) {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  const killChild = () => child.kill('SIGQUIT');
  process.once('exit', killChild);
  child.once('exit', () => process.off('exit', killChild));

  return new Promise<ChildProcess>((resolve, reject) => {
    let output = '';
    const onOutput = (chunk: Buffer) => {
      output += chunk.toString();
      if (!readyPattern.test(output)) return;
      child.stdout.off('data', onOutput);
      child.stderr.off('data', onOutput);
      resolve(child);
    };
    child.stdout.on('data', onOutput);
    child.stderr.on('data', onOutput);
    child.once('error', reject);
    child.once('close', () => reject(new Error(`${program} exited before it was ready:\n${output}`)));
  });
}

/** Sends `signal` and waits for the process to exit. Does nothing if it has already exited. */
export async function stopProcess(child: ChildProcess, signal: NodeJS.Signals): Promise<void> {
  if (child.exitCode !== null || child.signalCode !== null) return;
  child.kill(signal);
  await once(child, 'exit');
}
