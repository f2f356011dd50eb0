import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { RetentionRepository } from '../store/retention.repository.ts';

const POLL_INTERVAL_MS = 5;

/** Deletes the logs of expired sagas. */
@Injectable()
export class ExpiredLogPruner {
  constructor(private readonly retention: RetentionRepository) {}

  async prune(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const ids = await this.retention.listExpiredLogs();
      if (ids.length === 0) return;
      await this.waitForCurrentWriters(signal);
      await this.retention.deleteLogEntries(ids);
    }
  }

  /** Deletes the log of the saga `id` now, if it is queued for deletion. */
  async pruneSaga(id: string): Promise<void> {
    await this.waitForCurrentWriters();
    while (await this.retention.isLogQueued(id)) await this.retention.deleteLogEntries([id]);
  }

  /**
   * Waits for the transactions that are writing to the log now. A commit that began before its saga expired still sees
   * the saga's row, so only the existing log entries stop it from writing a version a second time.
   */
  private async waitForCurrentWriters(signal?: AbortSignal): Promise<void> {
    let remainingWriters = await this.retention.listLogWriters();
    while (remainingWriters.length > 0) {
      await sleep(POLL_INTERVAL_MS, undefined, { signal });
      const writers = await this.retention.listLogWriters();
      remainingWriters = remainingWriters.filter((id) => writers.includes(id));
    }
  }
}
