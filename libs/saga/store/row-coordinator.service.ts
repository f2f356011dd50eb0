import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { HistoryUpdate, RowCoordinator, RowLock } from '#connector';
import { DatabaseAddress, KeyedMutex } from '#runtime';
import { Membership } from './membership.ts';
import { RowHistoryRepository } from './row-history.repository.ts';
import { RowLockRepository } from './row-lock.repository.ts';

const MAX_POLL_INTERVAL_MS = 50;
const RELEASE_RETRY_INTERVAL_MS = 500;

/** Locks rows first within this node, so that each node has at most one request for a row in the database. */
@Injectable()
export class RowCoordinatorService implements RowCoordinator {
  private readonly mutex = new KeyedMutex();

  constructor(
    private readonly address: DatabaseAddress,
    private readonly membership: Membership,
    private readonly locks: RowLockRepository,
    private readonly history: RowHistoryRepository,
  ) {}

  readHistory(rowKeys: readonly string[]): Promise<Map<string, string>> {
    return this.history.readHistory(rowKeys);
  }

  updateHistory(update: HistoryUpdate): Promise<boolean> {
    return this.history.updateHistory(update);
  }

  lockRows(rowKeys: readonly string[], leaseMs: number): RowLock {
    const { acquired, release } = this.mutex.request(rowKeys);
    // The embedded database admits only one node.
    if (this.address.isEmbedded || rowKeys.length === 0) {
      return { waitUntilHeld: () => acquired, release };
    }
    const request = { id: randomUUID(), node: this.membership.id, rowKeys: [...new Set(rowKeys)], leaseMs };
    const expiresAt = performance.now() + leaseMs;
    let isReleased = false;
    let insertion: Promise<void> | undefined;
    const acquireLock = async (): Promise<void> => {
      await acquired;
      if (isReleased) return;
      await (insertion = this.locks.insertRequest(request));
      for (let pollCount = 0; !isReleased && (await this.locks.isBlocked(request.id)); pollCount++) {
        await sleep(Math.min(1 + pollCount, MAX_POLL_INTERVAL_MS));
      }
    };
    let acquisition: Promise<void> | undefined;
    return {
      waitUntilHeld: async () => {
        await (acquisition ??= acquireLock());
        await this.membership.renewLease();
        if (isReleased || this.membership.id !== request.node || performance.now() >= expiresAt) {
          throw new Error(`The row lock of node ${request.node} has expired.`);
        }
      },
      release: () => {
        isReleased = true;
        release();
        // A failed insert may have committed.
        void insertion?.catch(() => undefined).then(() => this.deleteRequest(request.id, expiresAt));
      },
    };
  }

  /** Retries until `expiresAt`, after which the request blocks nothing. */
  private async deleteRequest(requestId: string, expiresAt: number): Promise<void> {
    do {
      try {
        return await this.locks.deleteRequest(requestId);
      } catch {
        await sleep(RELEASE_RETRY_INTERVAL_MS, undefined, { ref: false });
      }
    } while (performance.now() < expiresAt);
  }
}
