import { setTimeout as sleep } from 'node:timers/promises';

/**
 * Calls `checkCondition` repeatedly until it does not throw, and returns its result. After `timeoutMs`, throws its last
 * error.
 */
export async function waitUntil<T>(checkCondition: () => T | Promise<T>, timeoutMs = 20_000): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await checkCondition();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(20);
    }
  }
}
