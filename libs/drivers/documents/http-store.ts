import type { HttpService } from '#connector';
import { type HttpRequest, type HttpResult, sendRequest, toHttpFailure } from '#http/client';
import { createTimeoutError, getRemainingMs } from '../base/deadline.ts';
import { AttemptAbortedError, markInDoubt, SourceError } from '../base/errors.ts';

const MAX_RESPONSE_BYTES = 64 * 1024 * 1024;

export type StoreResponse = Extract<HttpResult, { kind: 'response' }>;

export interface StoreRequest extends Pick<HttpRequest, 'method' | 'path' | 'body' | 'signal'> {
  readonly headers?: HttpRequest['headers'];
  readonly deadline: number;
  readonly isWrite?: boolean;
}

/**
 * Returns a 2xx response or a non-retryable 4xx response. Throws for any other result, classified as for an HTTP step.
 */
export async function sendStoreRequest(
  service: HttpService,
  { deadline, isWrite, ...request }: StoreRequest,
): Promise<StoreResponse> {
  if (getRemainingMs(deadline) <= 0) throw createTimeoutError();
  const contentTypeHeader = request.body === undefined ? undefined : { 'content-type': 'application/json' };
  const result = await sendRequest({
    ...request,
    origin: service.origin,
    headers: { accept: 'application/json', ...contentTypeHeader, ...service.headers, ...request.headers },
    tokens: service.tokens,
    throttle: service.throttle,
    timeoutMs: getRemainingMs(deadline),
    maxResponseBytes: MAX_RESPONSE_BYTES,
  });
  if (result.kind === 'response' && result.status < 300) return result;
  const failure = toHttpFailure(result, { label: () => formatRequestLabel(request), isUndo: false });
  if (failure.kind === 'failed' && result.kind === 'response') return result;
  if (failure.kind === 'not_applied' && isWrite) throw new AttemptAbortedError(failure);
  const error = new SourceError(failure.kind === 'failed' ? 'rejected' : 'unavailable', failure.message);
  throw isWrite && failure.kind === 'unknown' ? markInDoubt(error) : error;
}

/** Omits the query string, which may contain an API key. */
export function formatRequestLabel({ method, path }: Pick<HttpRequest, 'method' | 'path'>): string {
  return `${method} ${path.split('?')[0]}`;
}
