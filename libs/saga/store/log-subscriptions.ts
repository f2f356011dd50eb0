import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Batcher } from '#runtime';
import { SagaNotifications } from './saga-notifications.ts';

/**
 * A commit that started before `is_followed` was set sends no notification. The log is therefore read again after each
 * of these delays, and from then on only when notified.
 */
const RECHECK_DELAYS_MS = [50, 500, 2500, 12_000];

// SKIP LOCKED avoids a deadlock with the group commit, which updates rows in another order.
const MARK_FOLLOWED = `
  WITH marked AS (
    UPDATE kiwi_sagas SET is_followed = true WHERE id = ANY (ARRAY(
      SELECT id FROM kiwi_sagas WHERE id = ANY ($1) AND NOT is_followed FOR NO KEY UPDATE SKIP LOCKED))
    RETURNING id
  ) SELECT id FROM kiwi_sagas WHERE id = ANY ($1) AND NOT is_followed AND id NOT IN (TABLE marked)`;

/** Tells one reader when a saga's log may have new entries. */
export class LogSubscription {
  private isNotified = false;
  private wake?: () => void;
  private recheckTimer?: NodeJS.Timeout;

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener('abort', () => {
      clearTimeout(this.recheckTimer);
      this.notify();
    });
  }

  notify(): void {
    this.isNotified = true;
    this.wake?.();
  }

  /** Returns at once if there was a notification since the previous call. */
  async waitForNotification(): Promise<void> {
    if (!this.isNotified) await new Promise<void>((resolve) => (this.wake = resolve));
    this.isNotified = false;
  }

  scheduleRechecks([delayMs, ...laterDelaysMs] = RECHECK_DELAYS_MS): void {
    if (delayMs === undefined || this.signal.aborted) return;
    this.recheckTimer = setTimeout(() => {
      this.notify();
      this.scheduleRechecks(laterDelaysMs);
    }, delayMs);
  }
}

/** Wakes the readers of saga logs. Every commit to a saga with `is_followed` sends a PostgreSQL notification. */
@Injectable()
export class LogSubscriptions {
  private readonly subscriptionsBySaga = new Map<string, Set<LogSubscription>>();
  private readonly marker = new Batcher((ids: string[]) => this.markSagasFollowed(ids), { maxItems: 500 });

  constructor(
    private readonly database: DataSource,
    notifications: SagaNotifications,
  ) {
    notifications.on('notification', (id) => this.notify(id)).on('listening', () => this.notifyAll());
  }

  /** The subscription ends when `signal` aborts. */
  async subscribe(id: string, signal: AbortSignal): Promise<LogSubscription> {
    signal.throwIfAborted();
    const subscription = new LogSubscription(signal);
    const subscriptions = this.subscriptionsBySaga.getOrInsertComputed(id, () => new Set()).add(subscription);
    signal.addEventListener('abort', () => {
      subscriptions.delete(subscription);
      if (subscriptions.size === 0) this.subscriptionsBySaga.delete(id);
    });
    while (!(await this.marker.add(id))) signal.throwIfAborted();
    subscription.notify();
    subscription.scheduleRechecks();
    return subscription;
  }

  notify(id: string): void {
    for (const subscription of this.subscriptionsBySaga.get(id) ?? []) subscription.notify();
  }

  /** For when notifications may have been lost, or the node stops. */
  notifyAll(): void {
    for (const id of this.subscriptionsBySaga.keys()) this.notify(id);
  }

  /** Returns false for a saga whose row was locked. */
  private async markSagasFollowed(ids: string[]): Promise<boolean[]> {
    const rows = await this.database.query<{ id: string }[]>(MARK_FOLLOWED, [ids]);
    const skippedIds = new Set(rows.map(({ id }) => id));
    return ids.map((id) => !skippedIds.has(id));
  }
}
