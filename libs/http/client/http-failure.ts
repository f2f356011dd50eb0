import { getRetryAfterMs } from './retry-after.ts';
import type { HttpResult } from './send.ts';

/** An unsuccessful request, classified as a saga attempt outcome. */
export type HttpFailure =
  | { readonly kind: 'failed'; readonly message: string; readonly hasResponse?: boolean }
  | {
      readonly kind: 'unknown';
      readonly message: string;
      readonly hasResponse?: boolean;
      readonly transient?: TransientCause;
    }
  | {
      readonly kind: 'not_applied';
      readonly message: string;
      readonly retryAfterMs?: number;
      readonly transient?: TransientCause;
    };

/** Marks an error that is expected to clear without an operator. */
type TransientCause = 'unreachable' | 'busy';

export interface HttpFailureContext {
  /** Returns the request's name for messages. */
  readonly label: () => string;
  readonly isUndo: boolean;
  /** Whether the service may still be processing an earlier attempt. */
  readonly isRepeatInDoubt?: boolean;
}

const RETRYABLE_STATUSES = new Set([408, 425, 429]);
const GATEWAY_ERRORS = new Set([502, 503, 504]);

/** Classifies a `result` other than a 2xx response by whether the request may have taken effect. */
export function toHttpFailure(result: HttpResult, { label, isUndo, isRepeatInDoubt }: HttpFailureContext): HttpFailure {
  if (result.kind === 'no_response') {
    return { kind: 'unknown', message: `${label()} got no response: ${result.reason}.`, transient: 'unreachable' };
  }
  if (result.kind !== 'response') {
    const message = `${label()} was not sent: ${result.reason}.`;
    return result.kind === 'blocked'
      ? { kind: 'failed', message }
      : { kind: 'not_applied', message, transient: 'unreachable' };
  }
  const { status, headers } = result;
  const message = `${label()} returned status ${status}.`;
  const retryAfter = headers['retry-after'];
  // Under the Idempotency-Key convention, a 409 response to a retry means that the first request is still in progress.
  const isInProgress = status === 409 && isRepeatInDoubt;
  if (RETRYABLE_STATUSES.has(status) || isInProgress || (status === 503 && retryAfter !== undefined)) {
    return { kind: 'not_applied', message, retryAfterMs: getRetryAfterMs(headers), transient: 'busy' };
  }
  // Any status except 500 may come from a gateway while the service is still processing the request.
  if (status < 400) return { kind: 'unknown', message, hasResponse: false };
  if (status >= 500) {
    const transientCause = GATEWAY_ERRORS.has(status) ? 'unreachable' : 'busy';
    return { kind: 'unknown', message, hasResponse: status === 500, transient: transientCause };
  }
  // A compensation is always safe to retry, and the cause of its rejection may be fixed in the meantime.
  return isUndo ? { kind: 'not_applied', message } : { kind: 'failed', message, hasResponse: true };
}
