import type { RetryPolicy } from '../model/request.ts';
import type { Task } from '../model/state.ts';
import type { FailedAttempt } from './attempt.ts';

interface RetryDefaults extends Required<RetryPolicy> {
  readonly maxBackoffMs: number;
}

export const ACTION_RETRY: RetryDefaults = { attempts: 3, backoffMs: 200, maxBackoffMs: 60_000 };
export const UNDO_RETRY: RetryDefaults = { attempts: 5, backoffMs: 1000, maxBackoffMs: 60_000 };
/** These attempts span about 24 hours. */
export const WEBHOOK_RETRY: RetryDefaults = { attempts: 32, backoffMs: 1000, maxBackoffMs: 3_600_000 };

export const MAX_RETRY_AFTER_MS = 24 * 3_600_000;
const EXTENDED_RETRY_MS = 24 * 3_600_000;
/** A suspended task is retried after this delay even if no probe has reached its target. */
const MIN_SUSPENSION_MS = 5 * 60_000;
const MAX_SUSPENSION_MS = 3_600_000;

interface RetryOptions {
  readonly policy: RetryPolicy | undefined;
  readonly defaults: RetryDefaults;
  /** Without a `policy`, retries transient errors for `EXTENDED_RETRY_MS`. For a task whose failure opens a gap. */
  readonly isExtended?: boolean;
  readonly source?: string;
  readonly now: number;
  /** Between 0 and 1. */
  readonly jitter: number;
}

/**
 * Returns the pending task for the next attempt, or undefined if no attempt remains. `task` comes from
 * `withFailedAttempt`.
 */
export function scheduleRetry(task: Task, failure: FailedAttempt, options: RetryOptions): Task | undefined {
  const { policy, defaults, isExtended, now } = options;
  if (failure.kind === 'interrupted') return { ...task, status: 'pending', notBefore: now };
  if (failure.kind === 'failed' || failure.kind === 'conflict') return undefined;
  if (isExtended && !policy && failure.transient) return scheduleExtendedRetry(task, failure, options);
  if (task.retryBudgetUsed! >= (policy?.attempts ?? defaults.attempts)) return undefined;
  const initialMs = policy?.backoffMs ?? defaults.backoffMs;
  const backoffMs = Math.min(
    initialMs * 2 ** Math.min(task.retryBudgetUsed! - 1, 30),
    Math.max(initialMs, defaults.maxBackoffMs),
  );
  return { ...task, status: 'pending', notBefore: now + computeDelayMs(backoffMs, failure, options.jitter) };
}

function scheduleExtendedRetry(
  task: Task,
  failure: Extract<FailedAttempt, { kind: 'not_applied' | 'unknown' }>,
  { defaults, source, now, jitter }: RetryOptions,
): Task | undefined {
  const { retryingSince = now } = task;
  const elapsedMs = now - retryingSince;
  if (elapsedMs >= EXTENDED_RETRY_MS) return undefined;
  const unreachableTarget = failure.transient === 'unreachable' ? (failure.origin ?? source) : undefined;
  const [minMs, maxMs] =
    unreachableTarget === undefined
      ? [defaults.backoffMs, defaults.maxBackoffMs]
      : [MIN_SUSPENSION_MS, MAX_SUSPENSION_MS];
  // A backoff equal to the elapsed time doubles with each attempt.
  const backoffMs = Math.min(Math.max(elapsedMs, minMs), maxMs, EXTENDED_RETRY_MS - elapsedMs);
  const notBefore = now + computeDelayMs(backoffMs, failure, jitter);
  // `retryBudgetUsed` counts only the errors that are not transient.
  return {
    ...task,
    status: 'pending',
    retryBudgetUsed: task.retryBudgetUsed! - 1,
    retryingSince,
    unreachableTarget,
    notBefore,
  };
}

function computeDelayMs(backoffMs: number, failure: FailedAttempt, jitter: number): number {
  const retryAfterMs = failure.kind === 'not_applied' ? (failure.retryAfterMs ?? 0) : 0;
  return Math.ceil(Math.max(backoffMs * (1 + jitter / 2), Math.min(retryAfterMs, MAX_RETRY_AFTER_MS)));
}
