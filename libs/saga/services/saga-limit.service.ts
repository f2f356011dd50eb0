import { Injectable } from '@nestjs/common';
import { FabricError } from '#errors';
import { Settings } from '#runtime';
import { Metrics } from '#runtime/telemetry';
import { UnfinishedSagaRepository } from '../store/unfinished-saga.repository.ts';

const MIN_COUNT_INTERVAL_MS = 1000;
/** The interval between counts, as a multiple of the duration of the last count. */
const INTERVAL_FACTOR = 200;
/** Replaces `INTERVAL_FACTOR` while the limit is reached. */
const INTERVAL_FACTOR_WHEN_FULL = 10;

/**
 * Rejects new sagas beyond `KIWI_MAX_UNFINISHED_SAGAS`. Counts the unfinished sagas periodically, and in between adds
 * the sagas that this node accepts. The limit can therefore be exceeded only by what other nodes accepted since the
 * last count.
 */
@Injectable()
export class SagaLimitService {
  /** The last count plus the sagas that this node has accepted since. */
  private estimatedCount = 0;
  /** The accepted sagas that are still being stored, which a count may not include yet. */
  private storingCount = 0;
  private lastCount = { count: 0, countedAt: -Infinity, durationMs: 0 };
  private pendingCount?: Promise<void>;

  constructor(
    private readonly unfinishedSagas: UnfinishedSagaRepository,
    private readonly settings: Settings,
    metrics: Metrics,
  ) {
    metrics.registerGauge('kiwi_unfinished_sagas', 'Sagas that are unfinished, on all nodes', [], async () => {
      await this.refreshCount();
      return [[this.lastCount.count]];
    });
    metrics.registerGauge('kiwi_unfinished_sagas_limit', 'KIWI_MAX_UNFINISHED_SAGAS', [], async () => [
      [settings.maxUnfinishedSagas],
    ]);
  }

  /** Calls `storeSaga`, or throws a 429 if the limit is reached. */
  async storeWithinLimit<Result>(storeSaga: () => Promise<Result>): Promise<Result> {
    const limit = this.settings.maxUnfinishedSagas;
    const { count, countedAt, durationMs } = this.lastCount;
    const ageMs = performance.now() - countedAt;
    const intervalMs = Math.max(MIN_COUNT_INTERVAL_MS, INTERVAL_FACTOR * durationMs);
    const isKnownFull = count >= limit && ageMs < INTERVAL_FACTOR_WHEN_FULL * durationMs;
    if (this.estimatedCount >= limit ? !isKnownFull : ageMs > 2 * intervalMs) await this.refreshCount();
    // If background counts keep failing, the last count becomes so old that a request awaits the count and reports the
    // error.
    else if (ageMs > intervalMs && !this.pendingCount) this.refreshCount().catch(() => {});
    if (this.estimatedCount >= limit) throw createLimitError(limit);

    this.estimatedCount++;
    this.storingCount++;
    try {
      return await storeSaga();
    } finally {
      this.storingCount--;
    }
  }

  private refreshCount(): Promise<void> {
    return (this.pendingCount ??= this.queryCount().finally(() => (this.pendingCount = undefined)));
  }

  private async queryCount(): Promise<void> {
    const [startedAt, storedEstimate] = [performance.now(), this.estimatedCount - this.storingCount];
    const count = await this.unfinishedSagas.countSagas();
    const countedAt = performance.now();
    this.lastCount = { count, countedAt, durationMs: countedAt - startedAt };
    this.estimatedCount += count - storedEstimate;
  }
}

function createLimitError(limit: number): FabricError {
  return new FabricError('TOO_MANY_SAGAS', `The limit of ${limit} unfinished sagas has been reached.`, {
    hint: 'Nothing was stored. Send the request again after Retry-After. The setting KIWI_MAX_UNFINISHED_SAGAS raises the limit.',
  });
}
