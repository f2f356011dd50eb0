import { type AttemptOutcome, type HttpService, listHeaderSecrets } from '#connector';
import { getErrorMessage } from '#errors';
import { estimateJsonLength, type JsonObject } from '#json';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import { encodeRequestBody, getRetryAfterMs, sendRequest, USER_AGENT } from '#http/client';
import {
  buildCall,
  type Call,
  buildCallHeaders,
  type HttpStep,
  buildIdempotencyKey,
  findSourceByOrigin,
  formatCallLabel,
  getResponseConditions,
  classifyResponse,
} from '../../core/index.ts';
import { type Attempt, type AttemptInput, getResolutionFailure, createUnregisteredOutcome } from './attempt.ts';
import { toAttemptOutcome } from './http-outcome.ts';
import type { ExecutorServices, RequestBodySize, StepExecutor } from './step-executor.ts';

export const httpExecutor: StepExecutor<HttpStep> = { attemptStep: attemptHttpStep, measureRequestBody };

async function attemptHttpStep(
  step: HttpStep,
  attempt: Attempt,
  { settings }: ExecutorServices,
): Promise<AttemptOutcome> {
  const { saga, task, resolver, timeoutMs, memory } = attempt;
  const service = findService(step, attempt);
  if (hasNamedSource(step) && !service) return createUnregisteredOutcome(saga.plan[task.stepIndex]!.source);
  const call = buildCall(resolver, step, task.phase, service);
  const resolutionFailure = getResolutionFailure(resolver);
  if (resolutionFailure) return resolutionFailure;

  const { origin, path, method, headers: stepHeaders } = call!;
  const credentials = origin === service?.origin ? service : undefined;
  const headers = Object.assign(buildProtocolHeaders(step, attempt, call!), credentials?.headers, stepHeaders);
  const bodyLength = estimateJsonLength(call!.body ?? null);
  if (bodyLength > MAX_UNRESERVED_BYTES && !(await memory.reserveRequest(origin, bodyLength))) {
    const message = `${formatCallLabel(step, task.phase)} was not sent: its node was declared dead while the body waited for memory.`;
    return { kind: 'not_applied', message, transient: 'busy' };
  }
  let body: string | Buffer | undefined;
  try {
    if (call!.body !== undefined) body = encodeRequestBody(call!.body, headers['content-type']!);
    // A buffer is outside the heap.
    if (typeof body === 'string' && body.length > MAX_UNRESERVED_BYTES) body = Buffer.from(body);
  } catch (error) {
    return {
      kind: 'failed',
      message: `The body of ${formatCallLabel(step, task.phase)} cannot be encoded: ${getErrorMessage(error)}.`,
    };
  }
  let httpResult = await sendRequest({
    origin,
    path,
    method,
    headers,
    body,
    timeoutMs,
    tokens: credentials?.tokens,
    throttle: credentials ? credentials.throttle : findThrottle(attempt, origin),
    maxResponseBytes: settings.maxResponseBytes,
    responseGate: {
      maxUnreservedBytes: MAX_UNRESERVED_BYTES,
      reserve: (byteCount) => memory.reserveResponse(origin, byteCount),
    },
  });
  const conditions = getResponseConditions(step, saga.plan[task.stepIndex]!, origin === service?.origin);
  const hasConditions = conditions !== undefined || step.poll !== undefined;
  if (httpResult.kind === 'response' && httpResult.body && httpResult.body.length > MAX_UNRESERVED_BYTES) {
    const isDiscarded = !hasConditions && httpResult.status < 300 && memory.exceedsOutputBudget(httpResult.body.length);
    if (isDiscarded) httpResult = { ...httpResult, body: undefined };
    else await memory.reserveParsedResponse(httpResult.body);
  }
  let outcome = toAttemptOutcome(httpResult, {
    label: () => formatCallLabel(step, task.phase),
    isUndo: task.phase === 'undo',
    keepsEveryResponse: hasConditions || (step.optional && task.phase === 'action'),
    isRepeatInDoubt: attempt.stepState[task.phase]!.inDoubtState === 'in_flight',
    // Only literal header values count as secrets. A value that comes from a reference is stored as plaintext anyway.
    secrets: [
      ...(credentials?.secrets ?? []),
      ...listHeaderSecrets((task.phase === 'undo' ? step.compensationHeaders : step.actionHeaders) ?? {}),
    ],
    maxDepth: settings.maxJsonDepth,
  });
  if (conditions && httpResult.kind === 'response') {
    const { action } = attempt.stepState;
    outcome = classifyResponse((outcome as { output: JsonObject }).output, outcome, {
      conditions,
      phase: task.phase,
      resolver,
      label: formatCallLabel(step, task.phase),
      retryAfterMs: getRetryAfterMs(httpResult.headers),
      actionOutput: action.status === 'succeeded' ? action.output : undefined,
    });
  }
  return 'transient' in outcome && origin !== service?.origin ? { ...outcome, origin } : outcome;
}

function measureRequestBody(step: HttpStep, input: AttemptInput): RequestBodySize | undefined {
  const call = buildCall(input.resolver, step, input.task.phase, findService(step, input));
  if (!call || input.resolver.issues.length > 0) return undefined;
  const byteCount = estimateJsonLength(call.body ?? null);
  return byteCount > MAX_UNRESERVED_BYTES ? { origin: call.origin, byteCount } : undefined;
}

function hasNamedSource(step: HttpStep): boolean {
  return (step.dataSource ?? step.table) !== undefined;
}

/** Returns the service of the source that `step` names, if that source is still registered. */
function findService(step: HttpStep, { saga, task, snapshot }: AttemptInput): HttpService | undefined {
  return hasNamedSource(step) ? snapshot.findSource(saga.plan[task.stepIndex]!.source!)?.connector.service : undefined;
}

/** Returns the throttle of the source that has `origin`. If several have it, the step's own source takes precedence. */
function findThrottle({ saga, task, snapshot }: AttemptInput, origin: string): HttpService['throttle'] {
  const { source } = saga.plan[task.stepIndex]!;
  const service = source === undefined ? undefined : snapshot.findSource(source)?.connector.service;
  return (service?.origin === origin ? service : findSourceByOrigin(snapshot, origin)?.connector.service)?.throttle;
}

/** Returns the headers that Kiwi Fabric adds. The headers of the source and of the step override them. */
function buildProtocolHeaders(
  step: HttpStep,
  { saga, task, stepState, resolver, trace }: Attempt,
  call: Call,
): Record<string, string> {
  const spanId = (task.stepIndex * 2 ** 24 + task.fencingToken * 2 + (task.phase === 'undo' ? 1 : 0))
    .toString(16)
    .padStart(16, '0');
  const headers: Record<string, string> = {
    'user-agent': USER_AGENT,
    'idempotency-key': buildIdempotencyKey(
      saga.id,
      task.stepIndex,
      task.phase,
      stepState[task.phase]!.idempotencyKeyVersion,
    ),
    traceparent: `00-${saga.id.replaceAll('-', '')}-${spanId}-00`,
  };
  if (trace) Object.assign(headers, trace);
  if (call.body !== undefined) headers['content-type'] = 'application/json';
  if (task.phase === 'undo') {
    const customKey =
      step.actionHeaders && buildCallHeaders(resolver, step.actionHeaders, '/actionHeaders')['idempotency-key'];
    headers['kiwi-compensates'] = customKey ?? buildIdempotencyKey(saga.id, task.stepIndex, 'action');
  }
  return headers;
}
