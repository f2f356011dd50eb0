import { Injectable } from '@nestjs/common';
import { validate as isUuid } from 'uuid';
import { canSeeTeam, createMissingScopeError, hasScope, type Principal } from '#auth';
import { Catalog } from '#catalog';
import { FabricError } from '#errors';
import {
  type BulkAction,
  BulkFilterDto,
  BulkOperationDto,
  CreatedBulkOperationDto,
  NewBulkOperationDto,
} from '../api/dto/bulk-operations.dto.ts';
import { type GapFilter, listMatchingGaps, type SagaStatus } from '../core/index.ts';
import { type BulkMatch, BulkOperationRepository } from '../store/bulk-operation.repository.ts';
import { createInternalId } from '../store/internal-ids.ts';
import { SagaNotifications } from '../store/saga-notifications.ts';
import type { SagaFilter, SagaRow } from '../store/saga-search.ts';
import { SagaSummaryRepository } from '../store/saga-summary.repository.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { toSagaFilter } from './saga-list.service.ts';

const MAX_MATCH_COUNT = 100_000;
const PAGE_SIZE = 500;

/** The sagas to which each action can apply. */
const ELIGIBLE_SAGAS: Record<BulkAction, SagaFilter> = {
  cancel: { statuses: ['running', 'needs_attention'], isNotAborted: true },
  rerun: { statuses: ['compensated'], hasNoRerun: true },
  retry: { hasOpenGaps: true },
  accept: { hasOpenGaps: true },
};

/** Creates, reads and stops bulk operations. `BulkOperationRunner` runs them. */
@Injectable()
export class BulkOperationService {
  constructor(
    private readonly repository: BulkOperationRepository,
    private readonly summaries: SagaSummaryRepository,
    private readonly sagas: SagaInstanceCache,
    private readonly catalog: Catalog,
    private readonly notifications: SagaNotifications,
  ) {}

  async createOperation(request: NewBulkOperationDto, caller: Principal): Promise<CreatedBulkOperationDto> {
    const { action, filter, note = null, dryRun } = request;
    if (action === 'rerun' && !hasScope(caller, 'saga')) throw createMissingScopeError(caller, 'saga', '/action');
    assertValidFilter(action, filter);
    const matches = await this.listMatches(action, filter, caller);
    if (dryRun) return { matchedCount: matches.length };
    // Reruns start with the batch of the oldest originals. Any other action starts with the newest saga, as an undo does.
    if (action === 'rerun') matches.reverse();
    const id = createInternalId();
    await this.repository.insertOperation({ id, action, note, principal: caller }, filter, matches);
    this.notifications.emit('bulkOperationCreated');
    return { id, matchedCount: matches.length };
  }

  async getOperation(id: string, caller: Principal): Promise<BulkOperationDto> {
    const operation = isUuid(id) ? await this.repository.findOperation(id) : undefined;
    if (!operation || !canSeeTeam(caller, operation.principal.team))
      throw new FabricError('NOT_FOUND', `There is no bulk operation "${id}".`);
    const { principal, note, createdAt, endedAt, ...fields } = operation;
    const hasSkippedMatches = fields.succeededCount + fields.failedCount < fields.matchedCount;
    const endStatus = hasSkippedMatches ? 'stopped' : 'completed';
    return {
      ...fields,
      note: note ?? undefined,
      status: endedAt ? endStatus : 'running',
      createdAt: createdAt.toISOString(),
      createdBy: principal.name,
      endedAt: endedAt?.toISOString(),
    };
  }

  async stopOperation(id: string, caller: Principal): Promise<BulkOperationDto> {
    // Throws unless `caller` can see the operation.
    await this.getOperation(id, caller);
    await this.repository.requestStop(id, caller);
    return this.getOperation(id, caller);
  }

  /** Returns the sagas or gaps that match `filter` and to which `action` can apply, newest first. */
  private async listMatches(action: BulkAction, filter: BulkFilterDto, caller: Principal): Promise<BulkMatch[]> {
    const requested = toSagaFilter(filter, this.catalog.current, caller);
    const eligible = ELIGIBLE_SAGAS[action];
    const statuses = intersectStatuses(requested.statuses, eligible.statuses);
    if (statuses?.length === 0) return [];
    const gapFilter = this.toGapFilter(action, filter);
    const sagaFilter = { ...requested, ...eligible, statuses, hasOpenGaps: gapFilter && (true as const) };
    const matches: BulkMatch[] = [];
    for (let beforeId: string | undefined; ;) {
      const rows = await this.summaries.listSagas({ ...sagaFilter, beforeId }, PAGE_SIZE);
      for (const sagaMatches of await Promise.all(rows.map((row) => this.matchSaga(row, gapFilter))))
        for (const match of sagaMatches) matches.push(match);
      if (matches.length > MAX_MATCH_COUNT) {
        throw new FabricError('LIMIT_EXCEEDED', `"filter" has more than ${MAX_MATCH_COUNT} matches.`, {
          pointer: '/filter',
          hint: 'Divide it into several operations, for example with "from" and "to".',
        });
      }
      if (rows.length < PAGE_SIZE) return matches;
      beforeId = rows.at(-1)!.id;
    }
  }

  /** Returns undefined if the saga's gaps do not decide whether it matches. */
  private toGapFilter(action: BulkAction, { reason, dataSource: sourceName }: BulkFilterDto): GapFilter | undefined {
    const dataSource = sourceName && (this.catalog.current.findSource(sourceName)?.name ?? sourceName);
    if (action === 'retry' || action === 'accept') return { action, reason, dataSource };
    return (reason ?? dataSource) ? { reason, dataSource } : undefined;
  }

  private async matchSaga({ id, sagaId }: SagaRow, gapFilter?: GapFilter): Promise<BulkMatch[]> {
    if (!gapFilter) return [{ id, sagaId }];
    const gaps = (await this.sagas.readLatest(id, (replayedSaga) => listMatchingGaps(replayedSaga, gapFilter))) ?? [];
    if (gapFilter.action) return gaps.map((gap) => ({ id, sagaId, gap }));
    return gaps.length > 0 ? [{ id, sagaId }] : [];
  }
}

function assertValidFilter(action: BulkAction, filter: BulkFilterDto): void {
  if (Object.keys(filter).length === 0) {
    throw new FabricError('EMPTY_FILTER', '"filter" must have at least one field.', {
      pointer: '/filter',
      hint: 'To match everything, set "to" to the current time.',
    });
  }
  const gapField = (['reason', 'dataSource'] as const).find((name) => filter[name] !== undefined);
  if (action === 'rerun' && gapField) {
    const detail = `"${gapField}" selects gaps, and "rerun" applies only to compensated sagas, which have none.`;
    throw new FabricError('INVALID_FIELD', detail, { pointer: `/filter/${gapField}` });
  }
}

/** An undefined list stands for all statuses. */
function intersectStatuses(
  requested: readonly SagaStatus[] | undefined,
  eligible: readonly SagaStatus[] | undefined,
): readonly SagaStatus[] | undefined {
  return requested && eligible ? requested.filter((status) => eligible.includes(status)) : (requested ?? eligible);
}
