import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Catalog } from '#catalog';
import type { Writer } from '#connector';
import { getErrorMessage } from '#errors';
import { Metrics } from '#runtime/telemetry';
import { type ExpiredReceiptRow, RetentionRepository } from '../store/retention.repository.ts';

const MAX_BATCH_SIZE = 500;
/** How long `pruneSaga` waits for sources that do not respond. */
const MAX_WAIT_MS = 10_000;

/**
 * Prunes the receipts of expired sagas. An unavailable source is pruned later, and does not delay the other sources.
 */
@Injectable()
export class ExpiredReceiptPruner {
  /**
   * The reduced batch size of each source that failed. The batch may have been too large, so the size restarts at 1 and
   * doubles.
   */
  private readonly batchSizes = new Map<string, number>();

  constructor(
    private readonly retention: RetentionRepository,
    private readonly catalog: Catalog,
    metrics: Metrics,
  ) {
    metrics.registerGauge(
      'kiwi_unpruned_sagas',
      'Expired sagas whose receipts are still in the source',
      ['source'],
      async () => {
        const rows = await retention.countReceiptsBySource();
        return rows.map(({ source, count }) => [count, { source }]);
      },
    );
  }

  async prune(signal: AbortSignal): Promise<void> {
    const sourceNames = await this.retention.listReceiptSources();
    if (sourceNames.length === 0) return;
    const { sources } = await this.catalog.refresh();
    const failures: string[] = [];
    const tryPruneSource = async (source: string): Promise<void> => {
      const connector = sources.find(({ name }) => name === source)?.connector;
      if (connector?.unavailableReason) return;
      await this.pruneSource(source, connector?.writer, signal).catch((error: unknown) => {
        this.batchSizes.set(source, 1);
        failures.push(`source "${source}": ${getErrorMessage(error)}`);
      });
    };
    await Promise.all(sourceNames.map(tryPruneSource));
    if (failures.length > 0) throw new Error(failures.join('; '));
  }

  /** Prunes the queued receipts of the saga `id` now. Returns the sources that failed, which `prune` retries and logs. */
  async pruneSaga(id: string): Promise<string[]> {
    const [rows, { sources }] = await Promise.all([this.retention.listReceiptsOfSaga(id), this.catalog.refresh()]);
    const attempts = rows.map(async (row) => {
      const connector = sources.find(({ name }) => name === row.source)?.connector;
      if (!connector?.unavailableReason) await this.pruneRows(row.source, connector?.writer, [row]);
    });
    await Promise.race([Promise.allSettled(attempts), sleep(MAX_WAIT_MS, undefined, { ref: false })]);
    return (await this.retention.listReceiptsOfSaga(id)).map(({ source }) => source);
  }

  /**
   * `writer` is undefined for a deleted source, whose receipts are unreachable, so only its rows in
   * `kiwi_expired_receipts` are deleted.
   */
  private async pruneSource(source: string, writer: Writer | undefined, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const batchSize = this.batchSizes.get(source) ?? MAX_BATCH_SIZE;
      const rows = await this.retention.listExpiredReceipts(source, batchSize);
      if (rows.length === 0) return;
      await this.pruneRows(source, writer, rows);
      if (2 * batchSize < MAX_BATCH_SIZE) this.batchSizes.set(source, 2 * batchSize);
      else this.batchSizes.delete(source);
    }
  }

  private async pruneRows(
    source: string,
    writer: Writer | undefined,
    rows: readonly ExpiredReceiptRow[],
  ): Promise<void> {
    for (const pruneMode of ['remove', 'tombstone'] as const) {
      // A killed worker cannot be told from a frozen worker that will resume, so a tombstone is permanent.
      const sagas = rows.filter((row) => row.had_doubt === (pruneMode === 'tombstone')).map(({ saga }) => saga);
      if (sagas.length > 0) await writer?.pruneReceipts?.(sagas, pruneMode);
    }
    await this.retention.dequeueReceipts(
      source,
      rows.map(({ saga }) => saga),
    );
  }
}
