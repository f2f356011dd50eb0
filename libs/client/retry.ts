const INITIAL_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 4000;

/** Returns a delay that doubles with each failure. Jitter keeps clients that failed together from retrying together. */
export function computeBackoffMs(failureCount: number): number {
  return Math.min(INITIAL_BACKOFF_MS * 2 ** failureCount, MAX_BACKOFF_MS) * (0.75 + Math.random() / 4);
}

/** Resolves after `delayMs`, or rejects with the reason of `signal` as soon as it aborts. */
export function sleep(delayMs: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const onAbort = (): void => {
      clearTimeout(timer);
      reject(signal!.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener('abort', onAbort);
      resolve();
    }, delayMs);
    signal?.addEventListener('abort', onAbort, { once: true });
  });
}
