import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Catalog, type Source } from '#catalog';
import type { IncomingMessage } from '#connector';
import { FabricError, throwIfInvalid, type ValidationIssue } from '#errors';
import { decodeBody, estimateBodyHeap, isPathSegment, toBodyError } from '#http/server';
import { isJsonObject, type JsonObject, parseJson } from '#json';
import { Settings } from '#runtime';
import { MAX_UNRESERVED_BYTES, type Reservation, TieredByteBudget } from '#runtime/memory';
import { Tracing } from '#runtime/telemetry';
import { MAX_SAGA_ID_LENGTH } from '../api/dto/requests.dto.ts';
import { resolveTriggerId } from '../core/index.ts';
import { SagaSubmissionService } from '../services/saga-submission.service.ts';
import { DefinitionCache } from '../store/definition-cache.ts';
import { createRunPrincipal, parseStoredName } from '../store/definition-names.ts';
import type { Trigger } from '../store/definition.repository.ts';
import type { ActiveTrigger } from '../store/trigger.repository.ts';

/** Starts the saga of one message. The `sagaId` depends only on the message, so a redelivery finds the same saga. */
@Injectable()
export class TriggeredSagaStarter {
  private readonly heapBudget = new TieredByteBudget();

  constructor(
    private readonly definitions: DefinitionCache,
    private readonly submissions: SagaSubmissionService,
    private readonly catalog: Catalog,
    private readonly settings: Settings,
    private readonly tracing: Tracing,
  ) {}

  /**
   * Returns the `sagaId` when the saga is durable. Returns undefined if the definition no longer consumes the queue,
   * which this node's consumer learns only at its next poll. Throws as a submission does.
   */
  async startSaga(
    { name: storedName, queue }: ActiveTrigger,
    source: Source,
    message: IncomingMessage,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const definition = await this.definitions.findDefinition(storedName);
    const trigger = definition?.body.trigger;
    if (!trigger || trigger.paused || trigger.queue !== queue) return undefined;
    const currentSource = this.catalog.current.findSource(trigger.dataSource);
    if (currentSource?.connector !== source.connector || currentSource.row.isPaused) return undefined;
    const reservation =
      message.body.length > Math.min(MAX_UNRESERVED_BYTES, this.settings.maxBodyBytes)
        ? await this.reserveHeap(message.body, signal)
        : undefined;
    try {
      const { name } = parseStoredName(storedName);
      const caller = createRunPrincipal('trigger', storedName, definition.body);
      const parameters = this.parseParameters(message.body);
      const sagaId = computeSagaId(name, trigger, message, parameters);
      const span = this.tracing.tracer?.startSpan(`trigger ${name}`, 'CONSUMER', undefined, { 'kiwi.saga.id': sagaId });
      await this.submissions
        .startDefinitionRun({ sagaId, definition: name, parameters }, definition, caller, span?.context)
        .catch(ignoreErasedSaga)
        .finally(() => span?.end());
      return sagaId;
    } finally {
      reservation?.release();
    }
  }

  private reserveHeap(body: Buffer, signal: AbortSignal): Promise<Reservation> {
    const { maxBodyBytes } = this.settings;
    if (body.length > maxBodyBytes)
      throw new FabricError(
        'LIMIT_EXCEEDED',
        `The body has ${body.length} bytes; KIWI_MAX_BODY_BYTES is ${maxBodyBytes}.`,
      );
    return this.heapBudget.reserve(
      withBodyError(() => estimateBodyHeap(body, this.settings)),
      signal,
    );
  }

  private parseParameters(body: Buffer): JsonObject {
    const parameters = withBodyError(() => parseJson(decodeBody(body), this.settings.maxJsonDepth));
    if (isJsonObject(parameters)) return parameters;
    throw new FabricError('INVALID_FIELD', 'The body must be a JSON object.');
  }
}

/** The saga of a redelivered message may have run and been erased since. */
function ignoreErasedSaga(error: unknown): void {
  if (!(error instanceof FabricError && error.code === 'SAGA_ERASED')) throw error;
}

function withBodyError<Result>(readBody: () => Result): Result {
  try {
    return readBody();
  } catch (error) {
    throw toBodyError(error);
  }
}

function computeSagaId(name: string, trigger: Trigger, { id }: IncomingMessage, parameters: JsonObject): string {
  if (trigger.sagaId !== undefined) {
    const issues: ValidationIssue[] = [];
    const sagaId = resolveTriggerId(trigger.sagaId, parameters, issues);
    throwIfInvalid(issues);
    return sagaId!;
  }
  if (id === undefined)
    throw new FabricError('INVALID_FIELD', 'The message has no message_id property, and the trigger has no "sagaId".');
  const sagaId = `${name}:${trigger.queue}:${id}`;
  return isPathSegment(sagaId, MAX_SAGA_ID_LENGTH) ? sagaId : `${name}:${hash('sha256', sagaId)}`;
}
