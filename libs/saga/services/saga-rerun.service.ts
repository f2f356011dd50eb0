import { Injectable } from '@nestjs/common';
import { type Principal, selectTeam } from '#auth';
import { FabricError } from '#errors';
import { type JsonObject, parseJson, stringifyJson } from '#json';
import type { TraceContext } from '#runtime/telemetry';
import { RerunDto } from '../api/dto/requests.dto.ts';
import { isTestRun, type ReplayedSaga } from '../core/index.ts';
import { isDuplicateRerunError } from '../store/rerun.repository.ts';
import type { SagaInstance } from '../worker/saga-instance.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { isSameJson } from './parse-request.ts';
import { createSagaNotFoundError, SagaReadService } from './saga-read.service.ts';
import type { SagaResponse } from './saga-response.ts';
import { SagaResultService } from './saga-result.service.ts';
import { SagaSubmissionService, toComparableSubmission } from './saga-submission.service.ts';

/** Submits the request of a compensated saga again. A saga has at most one rerun. */
@Injectable()
export class SagaRerunService {
  constructor(
    private readonly reader: SagaReadService,
    private readonly submissions: SagaSubmissionService,
    private readonly sagas: SagaInstanceCache,
    private readonly results: SagaResultService,
  ) {}

  /** Starts the rerun of the saga `sagaId`, and waits up to `waitMs` for its result. */
  async rerunSaga(
    sagaId: string,
    changes: RerunDto,
    caller: Principal,
    waitMs: number,
    trace?: TraceContext,
  ): Promise<SagaResponse> {
    return this.results.waitForResult(await this.createOrFindRerun(sagaId, changes, caller, trace), waitMs);
  }

  /** Returns the new rerun, or the existing one for a duplicate request. The caller must release the instance. */
  async createOrFindRerun(
    sagaId: string,
    changes: RerunDto,
    caller: Principal,
    trace?: TraceContext,
  ): Promise<SagaInstance> {
    const { id, team, rerunAs } = await this.reader.getLink(sagaId, caller);
    // A rerun belongs to the team of its original.
    caller = selectTeam(caller, team);
    const body = await this.sagas.readLatest(id, (original) => buildRerunBody(original, changes));
    if (!body) throw createSagaNotFoundError(sagaId);
    if (rerunAs !== null) return this.acquireExistingRerun(sagaId, rerunAs, body, caller);
    let instance: SagaInstance;
    try {
      instance = await this.submissions.createRerun(body, sagaId, caller, trace);
    } catch (error) {
      if (!isDuplicateRerunError(error)) throw error;
      return this.createOrFindRerun(sagaId, changes, caller, trace);
    }
    if (instance.saga.rerunOf === sagaId) return instance;
    this.sagas.release(instance);
    throw new FabricError('SAGA_ID_REUSED', `The sagaId "${changes.sagaId}" belongs to another saga.`, {
      pointer: '/sagaId',
    });
  }

  /** Throws unless the saga `rerunAs` is what `body` requests. */
  private async acquireExistingRerun(
    sagaId: string,
    rerunAs: string,
    body: JsonObject,
    caller: Principal,
  ): Promise<SagaInstance> {
    const isSameId = (body.sagaId ?? rerunAs) === rerunAs;
    const instance = isSameId && (await this.sagas.acquire(await this.reader.getInternalId(rerunAs, caller), Infinity));
    if (instance) {
      const { parameters = {} } = toComparableSubmission(instance.saga);
      if (await isSameJson(parameters, (body.parameters ?? {}) as JsonObject)) return instance;
      this.sagas.release(instance);
    }
    throw new FabricError(
      'ALREADY_RERUN',
      `The saga "${sagaId}" has already been rerun as "${rerunAs}", with ${isSameId ? 'other "parameters"' : 'that "sagaId"'}.`,
      { hint: `A saga has at most one rerun. If "${rerunAs}" is compensated too, rerun that saga.` },
    );
  }
}

/** Returns the body that submitted `saga`, with its secrets, without its `startAt`, and with `changes`. */
function buildRerunBody({ saga, state }: ReplayedSaga, changes: RerunDto): JsonObject {
  if (isTestRun(saga))
    throw new FabricError('UNSUPPORTED', `The saga "${saga.sagaId}" is a run of a saga test, so it cannot be rerun.`);
  if (state.status !== 'compensated') {
    throw new FabricError(
      'NOT_COMPENSATED',
      `The status of the saga "${saga.sagaId}" is "${state.status}", and only a "compensated" saga can be rerun.`,
      { hint: 'With any other status, some of its steps may be applied, and would be applied twice.' },
    );
  }
  const submission = toComparableSubmission(saga);
  const parameters = changes.parameters ? { ...submission.parameters, ...changes.parameters } : submission.parameters;
  // Validation modifies the body, which must share nothing with the original.
  return parseJson(
    stringifyJson({ ...submission, sagaId: changes.sagaId, parameters, startAt: undefined }),
  ) as JsonObject;
}
