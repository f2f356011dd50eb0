import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { createThrottledErrorLogger, Logger } from '#runtime';
import { type AttemptResult, completeAttempt, type TaskRef } from '../core/index.ts';
import { SagaLogRepository } from '../store/saga-log.repository.ts';
import { SagaInstanceCache } from './saga-instance-cache.ts';

const INITIAL_DELAY_MS = 100;
/** No network delivers a statement this long after its connection was closed. */
const MAX_DELAY_MS = 24 * 60 * 60 * 1000;
const UNSENT_RESULT: AttemptResult = {
  kind: 'interrupted',
  message: 'The reply to the commit that claimed the step was lost, so the step was not sent.',
  isUnsent: true,
};

/**
 * Releases the claims of a creating commit whose reply was lost. Nothing runs those tasks, and the sweeper never revokes
 * the claim of a live node.
 */
@Injectable()
export class ClaimReleaser {
  private readonly logError: (error: unknown) => void;

  constructor(
    private readonly sagaLogs: SagaLogRepository,
    private readonly sagas: SagaInstanceCache,
    logger: Logger,
  ) {
    this.logError = createThrottledErrorLogger('Releasing the claims of a new saga', logger);
  }

  /**
   * Waits until saga `id` has a log version 1, and releases `tasks` if that version is `entryText`. The commit may still
   * be in flight, so a saga that is absent is looked up again with exponential backoff. Never rejects.
   */
  async releaseIfStored(id: string, entryText: string, tasks: readonly TaskRef[]): Promise<void> {
    for (let delayMs = INITIAL_DELAY_MS; delayMs < MAX_DELAY_MS;) {
      await sleep(delayMs, undefined, { ref: false });
      try {
        const [firstEntry] = await this.sagaLogs.readEntriesAfter(id, 0);
        if (firstEntry === entryText) await this.releaseClaims(id, tasks);
        if (firstEntry !== undefined) return;
        delayMs *= 2;
      } catch (error) {
        this.logError(error);
      }
    }
  }

  private releaseClaims(id: string, tasks: readonly TaskRef[]): Promise<void> {
    return this.sagas.withInstance(id, (instance) =>
      instance.applyTransition((machine) => {
        for (const task of tasks) completeAttempt(machine, task, UNSENT_RESULT, 0);
      }),
    );
  }
}
