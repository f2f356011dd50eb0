import pTimeout from 'p-timeout';
import { SourceError } from './errors.ts';

/** Extra time for the server to report its own timeout first, which proves that the transaction did not commit. */
export const SERVER_TIMEOUT_GRACE_MS = 500;
export const CONNECT_TIMEOUT_MS = 10_000;
export const PREPARE_TIMEOUT_MS = 5000;
export const PRUNE_TIMEOUT_MS = 10_000;
/**
 * How long the server keeps the locks of an unresponsive client, whether it stalls between statements or while reading
 * a response.
 */
export const STALLED_CLIENT_TIMEOUT_MS = 10_000;

/** The deadline and the abort signal of a read. */
export interface ReadLimits {
  readonly deadline: number;
  readonly signal?: AbortSignal;
}

/** Returns the time until `deadline`, capped because Node's timers and the servers' timeouts are 32-bit integers. */
export function getRemainingMs(deadline: number): number {
  return Math.min(Math.ceil(deadline - performance.now()), 2 ** 31 - 1);
}

export function createTimeoutError(): SourceError {
  return new SourceError('unavailable', 'The database did not respond before the timeout.');
}

/** Waits for `promise`, and rejects with a timeout error at `deadline`. The underlying operation is not cancelled. */
export function awaitWithDeadline<T>(promise: Promise<T>, deadline: number): Promise<T> {
  // Unlike `message`, `fallback` creates the error and its stack trace only if the timeout elapses.
  return pTimeout(promise, { milliseconds: Math.max(getRemainingMs(deadline), 1), fallback: throwTimeoutError });
}

function throwTimeoutError(): never {
  throw createTimeoutError();
}
