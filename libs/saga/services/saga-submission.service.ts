import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { DEFAULT_TEAM, getOwningTeam, type Principal } from '#auth';
import { Catalog } from '#catalog';
import { FabricError } from '#errors';
import { isJsonObject, type JsonObject } from '#json';
import { isOutage, Settings } from '#runtime';
import type { TraceContext } from '#runtime/telemetry';
import { type PlanPreview, buildPlanPreview, flattenPlan, type PlannedSaga, type SagaRequest } from '../core/index.ts';
import type { Definition } from '../store/definition.repository.ts';
import { createInternalId, isErasedId, parseIdTime } from '../store/internal-ids.ts';
import { SagaLogRepository } from '../store/saga-log.repository.ts';
import { SagaInstance } from '../worker/saga-instance.ts';
import { SagaInstanceCache } from '../worker/saga-instance-cache.ts';
import { SagaStarter } from '../worker/saga-starter.ts';
import { createCallbacks } from './callback-tokens.ts';
import { DefinitionService } from './definition.service.ts';
import { type ParsedRequest, getRequestedSagaId, isSameJson, parseSagaRequest } from './parse-request.ts';
import { SagaLimitService } from './saga-limit.service.ts';
import { createSagaErasedError } from './saga-read.service.ts';
import type { SagaResponse } from './saga-response.ts';
import { SagaResultService } from './saga-result.service.ts';
import { type ValidatedSaga, SagaValidationService } from './saga-validation.service.ts';
import { addSideEffectGaps } from './side-effect-gaps.ts';
import { omitResolvedDefinitions } from './subsaga-definitions.service.ts';

export type SagaTransform = (saga: ValidatedSaga) => ValidatedSaga;

const MAX_STORE_ATTEMPTS = 5;
const STORE_RETRY_DELAY_MS = 200;

/** Accepts sagas. An acknowledged saga is durable, and a saga that is submitted twice under one `sagaId` runs once. */
@Injectable()
export class SagaSubmissionService {
  constructor(
    private readonly validator: SagaValidationService,
    private readonly limits: SagaLimitService,
    private readonly definitions: DefinitionService,
    private readonly sagaLogs: SagaLogRepository,
    private readonly sagas: SagaInstanceCache,
    private readonly starter: SagaStarter,
    private readonly results: SagaResultService,
    private readonly catalog: Catalog,
    private readonly settings: Settings,
  ) {}

  /** Validates `body` and returns its plan, without storing or running anything. */
  async planSaga(body: unknown, caller: Principal): Promise<PlanPreview> {
    const parsedRequest = await this.parseBody(body, caller);
    const { request, plan, lockNames, snapshot } = await this.validator.validateSaga(
      parsedRequest,
      parsedRequest.request.sagaId ?? createInternalId(),
      caller,
    );
    const saga = { request, plan, lockNames };
    return addSideEffectGaps(buildPlanPreview(saga), saga, snapshot);
  }

  /** Starts the saga in `body`, and waits up to `waitMs` for its result. */
  async submitSaga(
    body: unknown,
    idempotencyKey: string | undefined,
    caller: Principal,
    waitMs: number,
    trace?: TraceContext,
  ): Promise<SagaResponse> {
    const instance = await this.createOrFindSaga(await this.parseBody(body, caller), idempotencyKey, caller, trace);
    return this.results.waitForResult(instance, waitMs);
  }

  /** Starts the run of `definition` that `body` describes, and resolves when it is durable. */
  async startDefinitionRun(
    body: JsonObject,
    definition: Definition,
    caller: Principal,
    trace?: TraceContext,
  ): Promise<void> {
    const parsedRequest = await this.definitions.parseDefinitionRun(body, caller, definition);
    this.sagas.release(await this.createOrFindSaga(parsedRequest, undefined, caller, trace));
  }

  /** Starts the saga in `body` as the rerun of the saga `rerunOf`. The caller must release the instance. */
  async createRerun(body: JsonObject, rerunOf: string, caller: Principal, trace?: TraceContext): Promise<SagaInstance> {
    return this.createOrFindSaga({ ...(await this.parseBody(body, caller)), rerunOf }, undefined, caller, trace);
  }

  /** Starts a run of a saga test. `transformSaga` adds its stubs and failures. The caller must release the instance. */
  createTestRun(parsedRequest: ParsedRequest, caller: Principal, transformSaga: SagaTransform): Promise<SagaInstance> {
    return this.createOrFindSaga(parsedRequest, undefined, caller, undefined, transformSaga);
  }

  parseBody(body: unknown, caller: Principal): ParsedRequest | Promise<ParsedRequest> {
    const hasDefinition = isJsonObject(body) && (body.definition ?? null) !== null;
    return hasDefinition
      ? this.definitions.parseDefinitionRun(body, caller)
      : parseSagaRequest(body, this.settings.maxSteps);
  }

  /** Returns the new saga, or the existing saga for a duplicate submission. The caller must release the instance. */
  private async createOrFindSaga(
    parsedRequest: ParsedRequest,
    idempotencyKey: string | undefined,
    caller: Principal,
    trace?: TraceContext,
    transformSaga?: SagaTransform,
  ): Promise<SagaInstance> {
    const { request, definition } = parsedRequest;
    const id = createInternalId();
    const requestedSagaId = getRequestedSagaId(request, idempotencyKey);
    const sagaId = requestedSagaId ?? id;
    const team = getOwningTeam(caller);
    for (;;) {
      try {
        let validated = await this.validator.validateSaga(parsedRequest, sagaId, caller);
        if (transformSaga) validated = transformSaga(validated);
        await prepareWriters(validated);
        const { plan, snapshot, callbackSignals } = validated;
        const saga = {
          id,
          sagaId,
          team: team === DEFAULT_TEAM ? undefined : team,
          createdAt: parseIdTime(id),
          catalogVersion: snapshot.version,
          request: validated.request,
          definition,
          rerunOf: parsedRequest.rerunOf,
          submittedBy: caller.name,
          callbacks: callbackSignals && createCallbacks(this.settings.publicUrl!, id, callbackSignals),
          trace,
          lockNames: validated.lockNames,
          plan,
        };
        const instance = await this.storeWithRetries(saga);
        if (instance) return instance;
      } catch (error) {
        // A duplicate submission gets the existing saga even at the saga limit, or after the catalog or its definition
        // has changed.
        const isWellFormed = definition !== undefined || parsedRequest.issues.length === 0;
        const mayBeDuplicate =
          requestedSagaId !== undefined &&
          isWellFormed &&
          error instanceof FabricError &&
          [422, 429].includes(error.status);
        const existingSaga = mayBeDuplicate
          ? await this.acquireExistingSaga(sagaId, team, parsedRequest, error.status === 422 ? error : undefined)
          : undefined;
        if (existingSaga) return existingSaga;
        throw error;
      }
      // Nothing was stored: either `sagaId` exists, or the saga was planned against an outdated catalog.
      const existingSaga = await this.acquireExistingSaga(sagaId, team, parsedRequest);
      if (existingSaga) return existingSaga;
      await this.catalog.refresh();
    }
  }

  /**
   * Stores `saga`, and retries after a connection error. If an earlier attempt did commit, the retry finds that
   * `sagaId` exists.
   */
  private async storeWithRetries(saga: PlannedSaga): Promise<SagaInstance | undefined> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.limits.storeWithinLimit(() => this.starter.startSaga(saga));
      } catch (error) {
        if (attempt === MAX_STORE_ATTEMPTS || !isOutage(error)) throw error;
        await sleep(STORE_RETRY_DELAY_MS);
      }
    }
  }

  /** Returns the saga that has `sagaId`, if any. Throws if that saga was submitted with a different body. */
  private async acquireExistingSaga(
    sagaId: string,
    team: string,
    parsedRequest: ParsedRequest,
    validationError?: FabricError,
  ): Promise<SagaInstance | undefined> {
    const id = await this.sagaLogs.findInternalId(sagaId, team);
    if (id !== undefined && isErasedId(id)) throw createSagaErasedError(sagaId);
    const instance = id === undefined ? undefined : await this.sagas.acquire(id, Infinity);
    if (!instance || (await isSameJson(toComparableSubmission(instance.saga), toComparableSubmission(parsedRequest))))
      return instance;
    this.sagas.release(instance);
    throw (
      validationError ??
      new FabricError('SAGA_ID_REUSED', `The sagaId "${sagaId}" belongs to a saga with a different body.`, {
        pointer: '/sagaId',
        hint: 'Send the same body to get that saga, or choose another id.',
      })
    );
  }
}

async function prepareWriters({ plan, snapshot }: ValidatedSaga): Promise<void> {
  const sources = new Set(
    flattenPlan(plan)
      .filter(({ guarantee }) => guarantee === 'exactly_once')
      .map(({ source }) => source),
  );
  for (const name of sources) {
    const source = name === undefined ? undefined : snapshot.findSource(name)!;
    if (source && !source.row.isPaused) await source.connector.writer!.prepare();
  }
}

/**
 * Returns the submission without its `sagaId`, which a duplicate may send in the Idempotency-Key header instead of the
 * body.
 */
export function toComparableSubmission({
  request,
  definition,
}: Pick<PlannedSaga, 'request' | 'definition'>): Partial<SagaRequest> {
  const submitted = definition?.submitted ?? { ...request, steps: omitResolvedDefinitions(request.steps) };
  const webhookUrl = 'webhookUrl' in submitted ? request.webhookUrl : undefined;
  // A definition's run keeps its submitted parameters only if defaults were added to them.
  const parameters =
    'parameters' in submitted ? ((submitted.parameters ?? undefined) as JsonObject | undefined) : request.parameters;
  return { ...submitted, webhookUrl, parameters, sagaId: undefined };
}
