import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { Catalog } from '#catalog';
import type { Writer } from '#connector';
import { getErrorMessage } from '#errors';
import { getRetention, Settings } from '#runtime';
import { RowHistoryRepository } from '../store/row-history.repository.ts';
import { RowLockRepository } from '../store/row-lock.repository.ts';
import { UnfinishedSagaRepository } from '../store/unfinished-saga.repository.ts';

const MAX_INTERVAL_MS = 24 * 3_600_000;
/** A node that starts has its sagas to resume, and should not connect to every source. */
const MAX_START_DELAY_MS = 600_000;

/** Deletes the row history records in sources that are past the retention and older than every unfinished saga. */
@Injectable()
export class RowHistoryPruner {
  /** The pause after each run. With `startDelayMs`, it adds up to the period between runs. */
  readonly intervalMs: number;
  private readonly startDelayMs: number;
  private readonly retentionMs: number;

  constructor(
    settings: Settings,
    private readonly catalog: Catalog,
    private readonly unfinishedSagas: UnfinishedSagaRepository,
    private readonly rowHistory: RowHistoryRepository,
    private readonly rowLocks: RowLockRepository,
  ) {
    const { retentionMs, intervalMs } = getRetention(settings);
    // Each run scans all records of every source, so it is less frequent than the other retention tasks.
    const periodMs = Math.min(Math.max(retentionMs / 10, intervalMs), MAX_INTERVAL_MS);
    this.retentionMs = retentionMs;
    this.startDelayMs = Math.min(periodMs / 2, MAX_START_DELAY_MS);
    this.intervalMs = periodMs - this.startDelayMs;
  }

  async prune(signal: AbortSignal): Promise<void> {
    await sleep(this.startDelayMs, undefined, { signal });
    await this.pruneSources(this.retentionMs, signal);
  }

  private async pruneSources(retentionMs: number, signal: AbortSignal): Promise<void> {
    const { sources } = await this.catalog.refresh();
    await this.rowLocks.deleteExpiredRequests();
    // Sources without receipts store their records in Kiwi Fabric's own database.
    const sourcesWithoutReceipts = sources.filter(({ connector }) => connector.writer?.guarantee !== 'exactly_once');
    await this.pruneSource(
      this.rowHistory,
      sourcesWithoutReceipts.map(({ name }) => name),
      retentionMs,
      signal,
    );
    const failures: string[] = [];
    for (const { name, connector } of sources) {
      // Sources with the same location share their records.
      const colocatedSources = sources.filter((other) => other.connector.location === connector.location);
      const sourceNames = colocatedSources.map((other) => other.name);
      await this.pruneSource(connector.writer, sourceNames, retentionMs, signal).catch((error: unknown) => {
        failures.push(`source "${name}": ${getErrorMessage(error)}`);
      });
    }
    if (failures.length > 0) throw new Error(failures.join('; '));
  }

  private async pruneSource(
    writer: Pick<Writer, 'pruneRowHistory'> | undefined,
    sourceNames: readonly string[],
    retentionMs: number,
    signal: AbortSignal,
  ): Promise<void> {
    if (!writer?.pruneRowHistory) return;
    const startedAt = performance.now();
    const minAgeMs = retentionMs + (await this.unfinishedSagas.getMaxAgeMs(sourceNames));
    let cursor: string | undefined;
    do {
      // The unfinished sagas grow older during the run.
      cursor = await writer.pruneRowHistory(minAgeMs + Math.ceil(performance.now() - startedAt), cursor);
    } while (cursor !== undefined && !signal.aborted);
  }
}
