import type { AttemptContext } from '#connector';
import { awaitWithDeadline } from './deadline.ts';
import { SourceError } from './errors.ts';

/**
 * Allocates the commit order of a write that has no receipt. Call it after the rows are locked or read, and before the
 * commit.
 */
export function allocateExternalCommitOrder(
  { allocateCommitOrder }: AttemptContext,
  deadline: number,
): Promise<number> {
  return awaitWithDeadline(allocateCommitOrder(), deadline).catch(() => {
    throw new SourceError(
      'unavailable',
      "Kiwi Fabric's own database, which allocates the commit order of the write, did not respond.",
    );
  });
}
