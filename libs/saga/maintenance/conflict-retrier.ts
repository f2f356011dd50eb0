import { Injectable } from '@nestjs/common';
import { createThrottledErrorLogger, Logger } from '#runtime';
import { retryConflict } from '../core/index.ts';
import { type TriggeredConflict, UndoConflictRepository } from '../store/undo-conflict.repository.ts';
import { DeferredSagas } from '../worker/deferred-sagas.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';

const BATCH_SIZE = 100;

/** Queues the retries of triggered conflicts, and deletes the conflicts that no longer exist. */
@Injectable()
export class ConflictRetrier {
  private readonly deferredSagas: DeferredSagas;

  constructor(
    private readonly conflicts: UndoConflictRepository,
    private readonly sagas: SagaInstanceCache,
    logger: Logger,
  ) {
    this.deferredSagas = new DeferredSagas(
      createThrottledErrorLogger('Retrying an undo conflict of a large saga', logger),
    );
  }

  async retryTriggered(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const conflicts = await this.conflicts.takeTriggered(BATCH_SIZE);
      await Promise.all(
        conflicts.map((conflict) =>
          this.deferredSagas.runOrDefer(conflict.saga, (onMemoryWait) => this.retryOrDelete(conflict, onMemoryWait)),
        ),
      );
      if (conflicts.length < BATCH_SIZE) return;
    }
  }

  private async retryOrDelete(conflict: TriggeredConflict, onMemoryWait: () => void): Promise<void> {
    const isNeeded = await this.sagas.withInstance(
      conflict.saga,
      (instance) => instance.applyTransition((machine) => retryConflict(machine, conflict.step)),
      onMemoryWait,
    );
    if (!isNeeded) await this.conflicts.delete(conflict);
  }
}
