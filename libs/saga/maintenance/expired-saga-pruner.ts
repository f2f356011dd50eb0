import { Injectable } from '@nestjs/common';
import { Catalog } from '#catalog';
import type { SagaStatus } from '../core/index.ts';
import { toUsageKey } from '../store/entities.ts';
import { type ExpiredReceiptRow, type ExpiredSaga, RetentionRepository } from '../store/retention.repository.ts';
import { readLogEntry, SagaLogRepository } from '../store/saga-log.repository.ts';

const FINISHED_STATUSES: readonly SagaStatus[] = ['succeeded', 'compensated', 'compensated_with_gaps'];

/** Deletes the rows of expired sagas. Their `sagaId`s can then be reused, and no node can append to their logs. */
@Injectable()
export class ExpiredSagaPruner {
  constructor(
    private readonly retention: RetentionRepository,
    private readonly sagaLogs: SagaLogRepository,
    private readonly catalog: Catalog,
  ) {}

  /** Deletes the finished sagas that ended before `cutoffTime`. */
  async prune(cutoffTime: number, signal: AbortSignal): Promise<void> {
    for (const status of FINISHED_STATUSES) {
      let lastId: string | undefined;
      while (!signal.aborted) {
        const sagas = await this.retention.listExpiredSagas(status, cutoffTime, lastId);
        if (sagas.length === 0) break;
        const ids = sagas.map(({ id }) => id);
        await this.retention.deleteSagas(status, cutoffTime, ids, await this.listReceipts(sagas));
        await this.retention.deleteEmptyBuckets(sagas);
        lastId = ids.at(-1);
      }
    }
  }

  /** Returns a row for each saga and each of its sources that stores receipts, or is unavailable and therefore may. */
  async listReceipts(sagas: readonly ExpiredSaga[]): Promise<ExpiredReceiptRow[]> {
    const { sources } = await this.catalog.refresh();
    const receiptSources = sources.filter(
      ({ connector }) => connector.unavailableReason ?? connector.writer?.guarantee === 'exactly_once',
    );
    const nameByUsageKey = new Map(receiptSources.map(({ name }) => [toUsageKey('source', name), name]));
    const rows: ExpiredReceiptRow[] = [];
    for (const { id, uses, wasInDoubt } of sagas) {
      const names = uses.flatMap((usageKey) => nameByUsageKey.get(usageKey) ?? []);
      const sourcesInDoubt = wasInDoubt && names.length > 0 ? await this.findSourcesInDoubt(id) : undefined;
      for (const source of names) rows.push({ source, saga: id, had_doubt: sourcesInDoubt?.has(source) ?? false });
    }
    return rows;
  }

  /** Returns the sources at which an attempt may still arrive, because its node was declared dead or it got no response. */
  private async findSourcesInDoubt(id: string): Promise<Set<string | undefined>> {
    const saga = (await this.sagaLogs.loadSaga(id))?.saga;
    const sources = new Set<string | undefined>();
    if (!saga) return sources;
    for (const change of (await this.sagaLogs.readEntriesAfter(id, 0)).flatMap(
      (text) => readLogEntry(saga, text).changes,
    )) {
      if (change.kind !== 'action' && change.kind !== 'undo') continue;
      if (change.task.inDoubtState === 'in_flight') sources.add(saga.plan[change.stepIndex]?.source);
    }
    return sources;
  }
}
