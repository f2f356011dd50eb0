import type { ChildProcess } from 'node:child_process';
import pLimit from 'p-limit';
import { FabricError } from '#errors';
import { forkSiblingModule } from '#runtime/child-process';
import { createUnreadableFileError } from '../errors.ts';
import type { FileStore } from '../store.ts';
import type { ConversionRequest, ConversionResponse } from './converter-process.ts';
import type { STEPS } from './steps.ts';

// Files are converted in child processes, so that parsing never blocks the event loop, memory is returned to the
// operating system, and a parser crash does not affect the server.

type Steps = typeof STEPS;
type Inputs<Step extends keyof Steps> = Parameters<Steps[Step]> extends [unknown, ...infer Rest] ? Rest : never;

export const MAX_CONVERTER_PROCESSES = 3;
const IDLE_TIMEOUT_MS = 5000;

const limitConcurrency = pLimit(MAX_CONVERTER_PROCESSES);
const idleProcesses = new Map<ChildProcess, NodeJS.Timeout>();

/** Runs `step` in a child process. The step may write `TABLE_FILE` in `outputDirectory`. */
export async function runConversionStep<Step extends keyof Steps>(
  step: Step,
  { conversionTimeoutMs }: FileStore,
  outputDirectory: string,
  ...inputs: Inputs<Step>
): Promise<Awaited<ReturnType<Steps[Step]>>> {
  return await limitConcurrency(async () => {
    const child = acquireProcess();
    const response = await sendRequest(child, { step, outputDirectory, inputs }, conversionTimeoutMs);
    releaseProcess(child);
    if ('result' in response) return response.result as Awaited<ReturnType<Steps[Step]>>;
    if ('stack' in response) throw new Error(response.stack);
    throw new FabricError(response.code, response.detail, response);
  });
}

function acquireProcess(): ChildProcess {
  for (const [child, timer] of idleProcesses) {
    clearTimeout(timer);
    idleProcesses.delete(child);
    if (!child.connected) continue;
    child.channel?.ref();
    return child;
  }
  return forkSiblingModule(import.meta.url, 'converter-process', [], { serialization: 'advanced' }).child;
}

function releaseProcess(child: ChildProcess): void {
  child.unref();
  child.channel?.unref();
  const timer = setTimeout(() => {
    idleProcesses.delete(child);
    child.kill('SIGKILL');
  }, IDLE_TIMEOUT_MS);
  idleProcesses.set(child, timer.unref());
}

function sendRequest(child: ChildProcess, request: ConversionRequest, timeoutMs: number): Promise<ConversionResponse> {
  let isTimedOut = false;
  const timer = setTimeout(() => (isTimedOut = child.kill('SIGKILL')), timeoutMs);
  return new Promise<ConversionResponse>((resolve, reject) => {
    const onExit = (): void => reject(isTimedOut ? createConversionTimeoutError(timeoutMs) : createProcessExitError());
    child.ref();
    child.once('error', reject).once('exit', onExit);
    child.once('message', (response: ConversionResponse) => {
      if (isTimedOut) return;
      child.off('error', reject).off('exit', onExit);
      resolve(response);
    });
    child.send(request);
  }).finally(() => clearTimeout(timer));
}

function createProcessExitError(): FabricError {
  return createUnreadableFileError('The reader stopped before the end of the file.', 'It may have run out of memory.');
}

function createConversionTimeoutError(timeoutMs: number): FabricError {
  return new FabricError('LIMIT_EXCEEDED', `Reading the file takes longer than the limit of ${timeoutMs} ms.`, {
    hint: 'The setting KIWI_CONVERSION_TIMEOUT_MS raises it.',
  });
}
