import { v7 } from 'uuid';
import type { SagaEvent, SagaResult } from './api-types.ts';
import type { Saga, Step } from './catalog-types.ts';
import { KiwiFabricError } from './errors.ts';
import { sleep } from './retry.ts';
import { readLines } from './streams.ts';
import type { CallOptions, Transport } from './transport.ts';

export type SagaStatus = SagaResult['status'];

const INITIAL_POLL_INTERVAL_MS = 10;
const MAX_POLL_INTERVAL_MS = 2000;
const RECONNECT_DELAY_MS = 250;
const ACTIVE_STATUSES: readonly string[] = ['running', 'compensating'] satisfies SagaStatus[];
const INACTIVE_STATUSES: readonly string[] = [
  'succeeded',
  'compensated',
  'compensated_with_gaps',
  'needs_attention',
] satisfies SagaStatus[];

/** Whether a saga with `status` is inactive: it has ended, or needs an operator's attention. */
export function isSettled(status: SagaStatus): boolean {
  return INACTIVE_STATUSES.includes(status);
}

/** Submits a saga. The id is assigned before the first attempt, so a retried request cannot run the saga twice. */
export async function submitSaga(
  transport: Transport,
  request: Saga,
  prefer: string,
  { signal }: CallOptions = {},
): Promise<SagaResult> {
  assertConditionsDefined(request);
  const body = { ...request, sagaId: request.sagaId ?? v7() };
  return attachSagaIdToError(
    body.sagaId,
    transport.requestJson('POST /api/sagas', { body, headers: { prefer }, repeat: 'extended', signal }),
  );
}

/** Polls until the saga is inactive. The interval grows, since a saga that does not end quickly may run for days. */
export async function pollUntilInactive(
  transport: Transport,
  initialResult: SagaResult,
  { signal }: CallOptions = {},
): Promise<SagaResult> {
  const { sagaId } = initialResult;
  let result = initialResult;
  for (
    let intervalMs = INITIAL_POLL_INTERVAL_MS;
    !isSettled(result.status);
    intervalMs = Math.min(intervalMs * 1.5, MAX_POLL_INTERVAL_MS)
  ) {
    await sleep(intervalMs, signal);
    result = await getSagaAcrossRestarts(transport, sagaId, { signal });
  }
  return result;
}

export function getSagaAcrossRestarts(
  transport: Transport,
  sagaId: string,
  { signal }: CallOptions = {},
): Promise<SagaResult> {
  return attachSagaIdToError(
    sagaId,
    transport.requestJson('GET /api/sagas/{sagaId}', { path: [sagaId], repeat: 'extended', signal }),
  );
}

/**
 * Yields the saga's events until it is inactive. The event stream also ends when its server node stops, so this
 * reconnects and resumes after the last event received.
 */
export async function* streamSagaEvents(
  transport: Transport,
  sagaId: string,
  { signal }: CallOptions = {},
): AsyncGenerator<SagaEvent> {
  let sequence = 0;
  let isInactive = false;
  for (; ; await sleep(RECONNECT_DELAY_MS, signal)) {
    const pendingStream = transport.requestStream('GET /api/sagas/{sagaId}/events', 'text/event-stream', {
      path: [sagaId],
      headers: { 'last-event-id': String(sequence) },
      repeat: 'extended',
      signal,
    });
    const bytes = await attachSagaIdToError(sagaId, pendingStream);
    try {
      for await (const lines of readLines(bytes)) {
        for (const line of lines.filter((text) => text.startsWith('data:'))) {
          const event = JSON.parse(line.slice('data:'.length)) as SagaEvent;
          const status = event.type.replace(/^saga_/, '');
          isInactive = INACTIVE_STATUSES.includes(status) || (isInactive && !ACTIVE_STATUSES.includes(status));
          sequence = event.sequence;
          yield event;
        }
      }
      if (isInactive) return;
    } catch (error) {
      if (!(error instanceof KiwiFabricError)) throw error;
    }
  }
}

function attachSagaIdToError<Result>(sagaId: string, promise: Promise<Result>): Promise<Result> {
  return promise.catch((error: unknown) => {
    if (error instanceof KiwiFabricError) error.sagaId = sagaId;
    throw error;
  });
}

/**
 * Throws if a condition in a step's `filter` or `when` is undefined. JSON would drop the condition, and the filter
 * would then match more rows.
 */
export function assertConditionsDefined(request: object): void {
  if ('steps' in request && Array.isArray(request.steps)) request.steps.forEach(assertStepConditionsDefined);
}

function assertStepConditionsDefined(step: Step | null): void {
  const { filter, when } = (step ?? {}) as { filter?: object; when?: object };
  if (typeof step === 'object' && step !== null) assertConditionsDefined(step);
  for (const [name, condition] of [...Object.entries(filter ?? {}), ...Object.entries(when ?? {})]) {
    const operands: unknown[] = typeof condition === 'object' ? Object.values(condition ?? {}).flat() : [condition];
    if (operands.includes(undefined))
      throw new TypeError(`The condition on "${name}" in step "${step!.id}" is undefined.`);
  }
}
