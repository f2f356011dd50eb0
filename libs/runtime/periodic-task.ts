import { setTimeout as sleep } from 'node:timers/promises';
import { createThrottledErrorLogger, type Logger } from './log.ts';

export interface PeriodicTask {
  /** Starts the next iteration now or, during an iteration, as soon as that has finished. */
  wake(): void;
  /** Stops the task. Resolves when the current iteration has finished. */
  stop(): Promise<void>;
}

/**
 * Calls `runIteration` now, and again `intervalMs` after each call ends, even if it failed. A long iteration must
 * observe `signal`.
 */
export function startPeriodicTask(
  name: string,
  intervalMs: number,
  log: Logger,
  runIteration: (signal: AbortSignal) => Promise<unknown>,
): PeriodicTask {
  const stopController = new AbortController();
  let wakeController = new AbortController();
  const logError = createThrottledErrorLogger(name, log);
  const loopPromise = (async () => {
    while (!stopController.signal.aborted) {
      await runIteration(stopController.signal).catch(
        (error: unknown) => stopController.signal.aborted || logError(error),
      );
      await sleep(intervalMs, undefined, { signal: wakeController.signal }).catch(() => {});
      if (wakeController.signal.aborted) wakeController = new AbortController();
    }
  })();
  return {
    wake: () => wakeController.abort(),
    stop() {
      stopController.abort();
      wakeController.abort();
      return loopPromise;
    },
  };
}
