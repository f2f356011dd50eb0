import { setTimeout as sleep } from 'node:timers/promises';
import type { AttemptOutcome, AttemptContext } from '#connector';
import { FabricError } from '#errors';
import { AttemptAbortedError, SourceError } from './errors.ts';

const MAX_TRIES = 12;
const MAX_BACKOFF_MS = 100;

interface AttemptOptions {
  readonly keepsReceipts: boolean;
  readonly maxTries?: number;
  /** The error of an earlier try that may have committed. */
  readonly inDoubtError?: SourceError;
}

/**
 * Runs one attempt of a step, and converts its errors to an outcome. Retries `operation` after a transient error, and
 * once after a disconnect, so that errors unrelated to the step do not consume its retry budget.
 */
export async function runAttempt(
  attempt: AttemptContext,
  { keepsReceipts, maxTries = MAX_TRIES, inDoubtError }: AttemptOptions,
  operation: (deadline: number) => Promise<AttemptOutcome>,
): Promise<AttemptOutcome> {
  const deadline = performance.now() + attempt.timeoutMs;
  let hasReconnected = false;
  for (let tryCount = 1; ; tryCount++) {
    try {
      return await operation(deadline);
    } catch (error) {
      if (error instanceof SourceError) {
        if (error.inDoubt) inDoubtError = error;
        const canRetry = (keepsReceipts || !inDoubtError) && tryCount < maxTries && performance.now() < deadline;
        if (canRetry && (error.kind === 'transient' || (error.kind === 'disconnected' && !hasReconnected))) {
          hasReconnected ||= error.kind === 'disconnected';
          await sleep(Math.random() * Math.min(2 ** tryCount, MAX_BACKOFF_MS));
          continue;
        }
      }
      const outcome = toAttemptOutcome(error);
      if (!inDoubtError) return outcome;
      const transientCause = 'transient' in outcome ? outcome.transient : undefined;
      return {
        kind: 'unknown',
        message: `The commit got no response. ${inDoubtError.message}`,
        transient: transientCause,
      };
    }
  }
}

function toAttemptOutcome(error: unknown): AttemptOutcome {
  if (error instanceof AttemptAbortedError) return error.outcome;
  if (error instanceof FabricError) return { kind: 'failed', message: error.message };
  if (!(error instanceof SourceError)) throw error;
  if (error.isPermanent) return { kind: 'failed', message: error.message };
  if (error.isLoginRejected) return { kind: 'not_applied', message: error.message };
  return { kind: 'not_applied', message: error.message, transient: error.isUnavailable ? 'unreachable' : 'busy' };
}
