import { Batcher } from '#runtime';
import type { AttemptContext } from '#connector';
import { SourceError } from '../../base/errors.ts';
import type { SharedResult } from '../database.ts';

/**
 * The timeout of a group's round trips. It is well above the server's statement timeout, because exceeding it closes
 * the connection and leaves every step of the group in doubt.
 */
export const GROUP_TIMEOUT_MS = 2500;
/**
 * How long grouping is disabled after a failure, so that a workload with many failures or conflicts does not run each
 * step twice.
 */
export const FAILURE_BACKOFF_MS = 250;
export const MAX_GROUP_SIZE = 100;

/**
 * Commits concurrent steps in one transaction. If that fails, none is applied, and each caller runs its step separately
 * to get its own outcome.
 */
export class TransactionBatcher<Step, Result> {
  private readonly batcher = new Batcher((steps: Step[]) => this.commitGroup(steps), { maxItems: MAX_GROUP_SIZE });
  private pausedUntil = 0;

  /** `commitSteps` returns the result of each step by its index, and none for a step that it did not apply. */
  constructor(private readonly commitSteps: (steps: readonly Step[]) => Promise<(Result | undefined)[]>) {}

  /** Whether `attempt` may join a group now. Its `timeoutMs` must be long compared with that of the group. */
  isOpenTo({ timeoutMs }: AttemptContext): boolean {
    return timeoutMs >= 2 * GROUP_TIMEOUT_MS && performance.now() >= this.pausedUntil;
  }

  add(step: Step): Promise<SharedResult<Result>> {
    return this.batcher.add(step);
  }

  waitUntilIdle(): Promise<void> {
    return this.batcher.waitUntilIdle();
  }

  private async commitGroup(steps: readonly Step[]): Promise<SharedResult<Result>[]> {
    if (performance.now() < this.pausedUntil) return [];
    try {
      return await this.commitSteps(steps);
    } catch (error) {
      this.pausedUntil = performance.now() + FAILURE_BACKOFF_MS;
      return error instanceof SourceError && error.inDoubt ? steps.map(() => error) : [];
    }
  }
}
