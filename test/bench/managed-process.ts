import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { waitUntil } from '../support/wait-until.ts';
import { stopProcess } from '../support/server-process.ts';

export type ManagedProcess = Awaited<ReturnType<typeof startProcess>>;

export interface LaunchOptions {
  command: string[];
  /** The complete environment of the process. No variable is inherited, so that none can affect the measurement. */
  env: Record<string, string | number>;
  port: number;
}

/** Starts a child process that writes its output to `logFile`, and waits until it listens on `port`. */
export async function startProcess({ command: [file, ...args], env, port }: LaunchOptions, logFile: string) {
  const logDescriptor = openSync(logFile, 'a');
  const child = spawn(file!, args, { env: env as NodeJS.ProcessEnv, stdio: ['ignore', logDescriptor, logDescriptor] });
  closeSync(logDescriptor);
  const killChild = () => child.kill('SIGKILL');
  process.once('exit', killChild);
  child.once('exit', () => process.off('exit', killChild));

  const readLogTail = () => readFileSync(logFile, 'utf8').slice(-2000);
  await waitUntil(async () => {
    if (child.exitCode !== null || child.signalCode !== null) return;
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    socket.destroy();
  }, 60_000);
  if (child.exitCode !== null || child.signalCode !== null)
    throw new Error(`${file} exited during startup:\n${readLogTail()}`);
  return { pid: child.pid!, readLogTail, stop: (signal: NodeJS.Signals = 'SIGTERM') => stopProcess(child, signal) };
}

export async function sendJson(
  method: string,
  url: string,
  body: unknown,
  headers: Record<string, string> = {},
): Promise<void> {
  const response = await fetch(url, {
    method,
    headers: { ...headers, 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${method} ${url} returned status ${response.status}: ${text}`);
}
