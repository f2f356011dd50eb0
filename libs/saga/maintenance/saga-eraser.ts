import { Injectable } from '@nestjs/common';
import type { Principal } from '#auth';
import { FabricError } from '#errors';
import type { ErasureDto } from '../api/dto/erasure.dto.ts';
import { hasSagaEnded } from '../core/index.ts';
import { SourceQueueRegistry } from '../queue/source-queue-registry.ts';
import { SagaReadService } from '../services/saga-read.service.ts';
import { type ErasureCandidate, ErasureRepository } from '../store/erasure.repository.ts';
import { isErasedId, toOriginalId } from '../store/internal-ids.ts';
import { type ExpiredSaga, RetentionRepository } from '../store/retention.repository.ts';
import { ExpiredLogPruner } from './expired-log-pruner.ts';
import { ExpiredReceiptPruner } from './expired-receipt-pruner.ts';
import { ExpiredSagaPruner } from './expired-saga-pruner.ts';

/** The `by` of the audit entry for an erasure by `retentionDays`. */
const RETENTION_CALLER = { name: 'retention' };

/**
 * Erases sagas, on request and after their `retentionDays`. One transaction queues a saga's log and receipts for the
 * retention tasks, which therefore finish an erasure that a crash or an unreachable source has interrupted.
 */
@Injectable()
export class SagaEraser {
  readonly intervalMs = 1000;

  constructor(
    private readonly reader: SagaReadService,
    private readonly erasures: ErasureRepository,
    private readonly retention: RetentionRepository,
    private readonly sagaPruner: ExpiredSagaPruner,
    private readonly logPruner: ExpiredLogPruner,
    private readonly receiptPruner: ExpiredReceiptPruner,
    private readonly queues: SourceQueueRegistry,
  ) {}

  /** Resolves when the saga's log is deleted, and its receipts in each reachable source. It is idempotent. */
  async eraseSaga(sagaId: string, caller: Principal): Promise<ErasureDto> {
    const { id } = await this.reader.getLinkIncludingErased(sagaId, caller);
    if (!isErasedId(id)) {
      const saga = await this.erasures.findCandidate(id);
      if (saga) assertErasable(sagaId, saga);
      // The saga has changed since it was read.
      if (!saga || (await this.eraseRows([saga], caller)) === 0) return this.eraseSaga(sagaId, caller);
    }
    const originalId = toOriginalId(id);
    const [pendingSources] = await Promise.all([
      this.receiptPruner.pruneSaga(originalId),
      this.logPruner.pruneSaga(originalId),
      this.queues.removeFailedJobs(originalId),
    ]);
    return { sagaId, pendingSources };
  }

  async eraseDueSagas(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const sagas = await this.erasures.leaseScheduledErasures();
      if (sagas.length === 0) return;
      const dueSagas = sagas.filter(({ isDue }) => isDue);
      if (dueSagas.length > 0) await this.eraseRows(dueSagas, RETENTION_CALLER);
    }
  }

  private async eraseRows(sagas: readonly ExpiredSaga[], caller: Pick<Principal, 'name'>): Promise<number> {
    const ids = sagas.map(({ id }) => id);
    const erasedCount = await this.erasures.eraseSagas(ids, await this.sagaPruner.listReceipts(sagas), caller);
    await this.retention.deleteEmptyBuckets(sagas);
    return erasedCount;
  }
}

function assertErasable(sagaId: string, { status, openGapCount }: ErasureCandidate): void {
  if (openGapCount > 0) {
    throw new FabricError('SAGA_UNFINISHED', `The saga "${sagaId}" has an open gap, so it cannot be erased.`, {
      hint: 'Repair or accept each of its gaps first.',
    });
  }
  if (!hasSagaEnded(status)) {
    throw new FabricError('SAGA_UNFINISHED', `The saga "${sagaId}" is "${status}", so it cannot be erased.`, {
      hint: 'Wait until it has finished, or cancel it.',
    });
  }
}
