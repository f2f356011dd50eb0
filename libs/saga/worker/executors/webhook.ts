import { createHmac } from 'node:crypto';
import type { AttemptOutcome } from '#connector';
import { estimateJsonLength, type Json, stringifyJson } from '#json';
import { MAX_UNRESERVED_BYTES } from '#runtime/memory';
import { getRetryAfterMs, sendRequest } from '#http/client';
import { databaseClock } from '#runtime';
import type { TraceContext } from '#runtime/telemetry';
import { type ReplayedSaga, buildSagaResult, type SagaResult } from '../../core/index.ts';
import type { BodyReserver } from './attempt.ts';
import { stringifyResultInChunks } from './result-json.ts';

const WEBHOOK_TIMEOUT_MS = 30_000;
/** The response body is not used, but aborting its download closes the connection. */
const MAX_RESPONSE_BYTES = 4096;
const HTTP_GONE = 410;

/** Sends a saga's result, signed according to Standard Webhooks. `state` is as of the time the saga became inactive. */
export async function sendWebhook(
  { saga, state }: ReplayedSaga,
  deliveryIndex: number,
  secret: Buffer | undefined,
  memory: BodyReserver,
  trace?: TraceContext,
): Promise<AttemptOutcome> {
  if (!secret)
    return { kind: 'not_applied', message: 'KIWI_WEBHOOK_SECRET is not set on the node that claimed the webhook.' };
  const { origin, pathname, search } = new URL(saga.request.webhookUrl!);
  const id = `msg_${saga.id}_${deliveryIndex + 1}`;
  const body = await encodeResult(buildSagaResult(saga, state, state.statusChangedAt!), origin, memory);
  const timestamp = String(Math.floor(databaseClock.now() / 1000));
  const signature = createHmac('sha256', secret).update(`${id}.${timestamp}.`).update(body).digest('base64');
  const headers = {
    'content-type': 'application/json',
    ...trace,
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature}`,
  };
  const path = pathname + search;
  const httpResult = await sendRequest({
    origin,
    path,
    method: 'POST',
    headers,
    body,
    timeoutMs: WEBHOOK_TIMEOUT_MS,
    maxResponseBytes: MAX_RESPONSE_BYTES,
  });

  // The path is left out of messages, because it may be the receiver's secret.
  if (httpResult.kind !== 'response') {
    return {
      kind: httpResult.kind === 'blocked' ? 'failed' : 'not_applied',
      message: `${origin} did not respond: ${httpResult.reason}.`,
    };
  }
  if (httpResult.status < 300) return { kind: 'applied' };
  const message = `${origin} returned status ${httpResult.status}.`;
  if (httpResult.status === HTTP_GONE) return { kind: 'failed', message };
  return { kind: 'not_applied', message, retryAfterMs: getRetryAfterMs(httpResult.headers) };
}

/** Serializes `result`. A large result waits for the memory budget of `origin`, and is encoded outside the heap. */
async function encodeResult(result: SagaResult, origin: string, memory: BodyReserver): Promise<string | Buffer> {
  const length = estimateJsonLength(result as unknown as Json);
  if (length <= MAX_UNRESERVED_BYTES) return stringifyJson(result);
  await memory.reserveRequest(origin, length);
  return Buffer.concat(Array.from(stringifyResultInChunks(result), (chunk) => Buffer.from(chunk)));
}
