import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { selectTeam } from '#auth';
import { FabricError } from '#errors';
import { createThrottledErrorLogger, isOutage, Logger } from '#runtime';
import { SagaControlService } from '../services/saga-control.service.ts';
import { createSagaNotFoundError } from '../services/saga-read.service.ts';
import { SagaRerunService } from '../services/saga-rerun.service.ts';
import {
  type BulkOperation,
  BulkOperationRepository,
  type MatchOutcome,
  type PendingMatch,
} from '../store/bulk-operation.repository.ts';
import { Membership } from '../store/membership.ts';
import { SagaSummaryRepository } from '../store/saga-summary.repository.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';

interface MatchResult extends MatchOutcome {
  /** The internal id of the saga that got work as a result. */
  readonly activatedId?: string;
}

const BATCH_SIZE = 100;
/** How long a batch waits for its sagas to become idle. Twice this must be well below the lease. */
const IDLE_TIMEOUT_MS = 5000;
const IDLE_POLL_INTERVAL_MS = 20;
/** A batch does not wait for this fraction of its sagas, which may be in a long retry. */
const MAX_ACTIVE_FRACTION = 0.1;
/** The pause after a batch, as a multiple of the batch's duration. */
const PAUSE_FACTOR = 2;
const TRANSIENT_STATUSES = [429, 503];

/**
 * Runs bulk operations in batches. It waits for the work that a batch causes, and then pauses, so that an
 * operation occupies the node and the sources for about a third of the time.
 */
@Injectable()
export class BulkOperationRunner {
  readonly intervalMs = 250;
  private readonly logError: (error: unknown) => void;

  constructor(
    private readonly operations: BulkOperationRepository,
    private readonly summaries: SagaSummaryRepository,
    private readonly membership: Membership,
    private readonly control: SagaControlService,
    private readonly reruns: SagaRerunService,
    private readonly sagas: SagaInstanceCache,
    logger: Logger,
  ) {
    this.logError = createThrottledErrorLogger('Applying a bulk operation to a saga', logger);
  }

  /** Runs a batch of each unfinished operation, round-robin, until none is left or a batch makes no progress. */
  async runOperations(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const node = this.membership.id;
      const operation = await this.operations.leaseOperation(node);
      if (!operation) return;
      try {
        if (operation.isStopRequested) await this.operations.endOperation(operation.id);
        else if ((await this.runBatch(operation, signal)) === 0) return;
      } finally {
        await this.operations.releaseLease(operation.id, node);
      }
    }
  }

  /** Returns the number of outcomes that it recorded. */
  private async runBatch(operation: BulkOperation, signal: AbortSignal): Promise<number> {
    const startedAt = performance.now();
    const matches = await this.operations.listPendingMatches(operation.id, BATCH_SIZE);
    const results = (await Promise.all(matches.map((match) => this.processMatch(operation, match)))).filter(
      (result) => result !== undefined,
    );
    await this.operations.recordOutcomes(operation.id, results);
    await this.waitUntilIdle([...new Set(results.flatMap(({ activatedId }) => activatedId ?? []))], signal);
    await sleep(Math.min(PAUSE_FACTOR * (performance.now() - startedAt), IDLE_TIMEOUT_MS), undefined, { signal });
    return results.length;
  }

  /** Returns undefined after a transient error, which leaves `match` for a later batch. */
  private async processMatch(operation: BulkOperation, match: PendingMatch): Promise<MatchResult | undefined> {
    const { ordinal, sagaId, team, gap } = match;
    try {
      return { ordinal, activatedId: await this.applyAction(operation, match) };
    } catch (error) {
      const isTransient = error instanceof FabricError ? TRANSIENT_STATUSES.includes(error.status) : isOutage(error);
      if (isTransient || !(error instanceof FabricError)) this.logError(error);
      if (isTransient) return undefined;
      const { code, message } =
        error instanceof FabricError ? error : { code: 'INTERNAL', message: "The server's log has the cause." };
      return { ordinal, failure: { sagaId, team: team ?? undefined, stepId: gap?.stepId, code, message } };
    }
  }

  /** Each action is idempotent. Returns the internal id of the saga that runs as a result. */
  private async applyAction(
    { id: bulkOperationId, action, note, principal }: BulkOperation,
    match: PendingMatch,
  ): Promise<string> {
    if (action === 'rerun') {
      if (match.team === null) throw createSagaNotFoundError(match.sagaId);
      const rerun = await this.reruns.createOrFindRerun(match.sagaId, {}, selectTeam(principal, match.team));
      this.sagas.release(rerun);
      return rerun.saga.id;
    }
    const decision = { by: principal.name, note: note ?? undefined };
    if (action === 'cancel') await this.control.cancelMatch(match, decision);
    else await this.control.repairMatch(match, { action, ...decision, bulkOperationId });
    return match.id;
  }

  private async waitUntilIdle(ids: readonly string[], signal: AbortSignal): Promise<void> {
    const deadline = performance.now() + IDLE_TIMEOUT_MS;
    while ((await this.summaries.countNonIdle(ids)) > ids.length * MAX_ACTIVE_FRACTION && performance.now() < deadline)
      await sleep(IDLE_POLL_INTERVAL_MS, undefined, { signal });
  }
}
