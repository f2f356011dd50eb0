import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { isSagaInactive } from '../core/index.ts';
import { DrainState } from '../worker/drain-state.ts';
import { SagaInstance } from '../worker/saga-instance.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { LockService } from './lock.service.ts';
import { type SagaResponse, buildSagaResponse } from './saga-response.ts';
import { createSagaNotFoundError } from './saga-read.service.ts';

/**
 * Other nodes may have advanced the saga, but an unavailable database must not delay the response for longer than this.
 */
const REFRESH_TIMEOUT_MS = 500;

/** Keeps a request open until its saga has a result. */
@Injectable()
export class SagaResultService {
  constructor(
    private readonly drainState: DrainState,
    private readonly sagas: SagaInstanceCache,
    private readonly locks: LockService,
  ) {}

  /**
   * Returns the result once the saga is inactive, or the current result after `waitMs`. Takes over the caller's
   * reference to `instance`, and releases it early if another saga needs the memory.
   */
  async waitForResult(instance: SagaInstance, waitMs: number): Promise<SagaResponse> {
    try {
      if (waitMs > 0 && !this.drainState.isDraining) {
        const { id, sagaId } = instance.saga;
        const deadline = performance.now() + waitMs;
        const wakeReason = this.sagas.blocksOtherSagas(id) ? 'evicted' : await instance.waitUntilInactive(waitMs);
        if (!isSagaInactive(instance.state.status)) {
          // Not awaited, so that `finally` runs now and this call no longer refers to `instance`.
          // oxlint-disable-next-line typescript/return-await
          if (wakeReason === 'evicted') return this.waitWithoutInstance(id, sagaId, deadline);
          await Promise.race([instance.refresh(), sleep(REFRESH_TIMEOUT_MS)]);
        }
      }
      const response = buildSagaResponse(instance, this.sagas);
      return instance.saga.lockNames ? await this.locks.withBlockingLock(instance.saga.id, response) : response;
    } finally {
      this.sagas.release(instance);
    }
  }

  /** Waits until `deadline` while the saga may be out of memory, and then loads the saga again. */
  private async waitWithoutInstance(id: string, sagaId: string, deadline: number): Promise<SagaResponse> {
    if (!this.drainState.isDraining) await this.sagas.evictedWaiters.wait(id, deadline - performance.now());
    const response = await this.sagas.withInstance(id, async (instance) => buildSagaResponse(instance, this.sagas));
    if (!response) throw createSagaNotFoundError(sagaId);
    return this.locks.withBlockingLock(id, response);
  }
}
