import { Injectable } from '@nestjs/common';
import { getTeamFilter, type Principal } from '#auth';
import { suggestClosestName, FabricError } from '#errors';
import { databaseClock } from '#runtime';
import { isSingleLineString } from '#http/server';
import {
  buildPlanPreview,
  buildStepInput,
  maskSensitiveRequest,
  getStepId,
  listItemSteps,
  type ReplayedSaga,
  buildSagaResult,
  type PlannedSaga,
} from '../core/index.ts';
import { StepInputDto, SubmittedSagaDto } from '../api/dto/inspection.dto.ts';
import { MAX_SAGA_ID_LENGTH } from '../api/dto/requests.dto.ts';
import { isErasedId } from '../store/internal-ids.ts';
import { maskSecrets } from '../store/request-secrets.ts';
import { RerunRepository, type SagaLink } from '../store/rerun.repository.ts';
import { SagaInstance } from '../worker/saga-instance.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { LockService } from './lock.service.ts';
import { type SagaResponse, buildSagaResponse } from './saga-response.ts';

/** Reads the latest state of one saga. */
@Injectable()
export class SagaReadService {
  constructor(
    private readonly reruns: RerunRepository,
    private readonly sagas: SagaInstanceCache,
    private readonly locks: LockService,
  ) {}

  /** Returns the internal id for `sagaId`, or throws a 404 unless `caller` sees that saga. */
  async getInternalId(sagaId: string, caller: Principal): Promise<string> {
    return (await this.getLink(sagaId, caller)).id;
  }

  /** Like `getInternalId`, and also returns the `sagaId` of the saga's rerun. */
  async getLink(sagaId: string, caller: Principal): Promise<SagaLink> {
    const link = await this.getLinkIncludingErased(sagaId, caller);
    if (isErasedId(link.id)) throw createSagaErasedError(sagaId);
    return link;
  }

  async getLinkIncludingErased(sagaId: string, caller: Principal): Promise<SagaLink> {
    const links = isSingleLineString(sagaId, MAX_SAGA_ID_LENGTH)
      ? await this.reruns.listLinks(sagaId, getTeamFilter(caller).team)
      : [];
    if (links.length === 0) throw createSagaNotFoundError(sagaId);
    if (links.length === 1) return links[0]!;
    throw new FabricError('AMBIGUOUS_SAGA_ID', `Several teams have a saga "${sagaId}".`, {
      hint: `Add "?team=" with one of ${links.map(({ team }) => team).join(', ')}.`,
    });
  }

  /** Returns what `select` derives from the saga, which stays in memory only during that call. Throws a 404. */
  async readSaga<Result extends object>(
    sagaId: string,
    caller: Principal,
    select: (replayedSaga: ReplayedSaga, instance?: SagaInstance) => Result,
  ): Promise<Result> {
    const result = await this.sagas.readLatest(await this.getInternalId(sagaId, caller), select);
    if (!result) throw createSagaNotFoundError(sagaId);
    return result;
  }

  async getResult(sagaId: string, caller: Principal): Promise<SagaResponse> {
    const { id, rerunAs } = await this.getLink(sagaId, caller);
    const response = await this.sagas.readLatest(id, ({ saga, state }, instance) => {
      const result = { ...buildSagaResult(saga, state, databaseClock.now()), rerunAs: rerunAs ?? undefined };
      return instance ? buildSagaResponse(instance, this.sagas, result) : result;
    });
    if (!response) throw createSagaNotFoundError(sagaId);
    return this.locks.withBlockingLock(id, response);
  }

  /** Returns the saga's request, with its secrets masked, and its plan. */
  async getSubmission(sagaId: string, caller: Principal): Promise<SubmittedSagaDto> {
    const { saga, request } = await this.readSaga(sagaId, caller, (replayedSaga) => ({
      saga: replayedSaga.saga,
      request: maskSecrets(maskSensitiveRequest(replayedSaga.saga, replayedSaga.state)),
    }));
    // Once a `forEach` step has been expanded, its items hold its plan.
    const plan = request.steps.map((_, stepIndex) => {
      const planned = saga.plan[listItemSteps(saga, stepIndex)[0] ?? stepIndex]!;
      // A subsaga that has started also depends on its steps, which follow those of the request.
      return {
        ...planned,
        dependencyIndexes: planned.dependencyIndexes.filter((index) => index < request.steps.length),
      };
    });
    return { request, plan: buildPlanPreview({ request, plan, lockNames: saga.lockNames }) };
  }

  /** Returns a step's input, with its references resolved and its secrets masked. */
  getStepInput(sagaId: string, stepId: string, caller: Principal): Promise<StepInputDto> {
    return this.readSaga(sagaId, caller, ({ saga, state }) =>
      buildStepInput(saga, state, getStepIndex(saga, stepId), maskSecrets(saga.request)),
    );
  }
}

export function createSagaNotFoundError(sagaId: string): FabricError {
  return new FabricError('NOT_FOUND', `There is no saga "${sagaId}".`, {
    hint: 'An id must be percent-encoded in a URL.',
  });
}

export function createSagaErasedError(sagaId: string): FabricError {
  return new FabricError('SAGA_ERASED', `The saga "${sagaId}" has finished and has been erased.`, {
    hint: 'Its id stays taken until KIWI_RETENTION_DAYS has passed. The list of sagas still shows its status.',
  });
}

/** Returns the index of the step or item `stepId`, or throws a 404. */
export function getStepIndex(saga: PlannedSaga, stepId: string): number {
  const ids = saga.plan.map((_, stepIndex) => getStepId(saga, stepIndex));
  if (ids.includes(stepId)) return ids.indexOf(stepId);
  throw new FabricError('NOT_FOUND', `The saga has no step "${stepId}".`, { hint: suggestClosestName(stepId, ids) });
}
