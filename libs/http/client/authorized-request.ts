import pTimeout from 'p-timeout';
import { getErrorMessage } from '#errors';
import { RequestRouter } from './request-router.ts';
import type { HttpRequest, HttpResult } from './send.ts';

/** Provides the bearer tokens of a source that obtains them from a token endpoint. */
export interface AccessTokens {
  /** Returns a token, other than `rejectedToken` if possible. Rejects with an error that contains no secret. */
  get(rejectedToken?: string): string | Promise<string>;
}

export interface AuthorizedRequest extends HttpRequest {
  /** Not used when the request has an `authorization` header of its own. */
  readonly tokens?: AccessTokens;
}

const THROTTLED_RESULT: HttpResult = {
  kind: 'not_sent',
  reason: "the source's rateLimit or Retry-After allows no request before the timeout",
};

const router = new RequestRouter();

/** Sets the function that is called when the request thread cannot start, or stops. */
export function setRequestThreadFailureListener(listener: (reason: string) => void): void {
  router.onThreadFailure = listener;
}

/**
 * Sends `request`. Follows no redirect and never rejects. Retries once, only after a 401 response to a token from
 * `tokens`.
 */
export function sendRequest(request: AuthorizedRequest): Promise<HttpResult> {
  const { tokens, headers } = request;
  return tokens && headers.authorization === undefined ? sendWithToken(request, tokens) : sendThrottled(request);
}

function sendThrottled(request: HttpRequest): Promise<HttpResult> {
  const { throttle, timeoutMs, signal } = request;
  if (!throttle?.isActive) return router.sendOnce(request);
  const deadline = performance.now() + timeoutMs;
  const sendInRemainingTime = (): Promise<HttpResult> =>
    router.sendOnce({ ...request, timeoutMs: Math.max(Math.ceil(deadline - performance.now()), 1) });
  return throttle.sendWhenAllowed(sendInRemainingTime, timeoutMs, signal).then((result) => result ?? THROTTLED_RESULT);
}

async function sendWithToken(request: HttpRequest, tokens: AccessTokens): Promise<HttpResult> {
  const deadline = performance.now() + request.timeoutMs;
  const getRemainingMs = (): number => Math.max(Math.ceil(deadline - performance.now()), 1);
  const getToken = (rejectedToken?: string): string | Promise<string> => {
    const token = tokens.get(rejectedToken);
    return typeof token === 'string' ? token : waitForToken(token, getRemainingMs(), request.signal);
  };
  const sendAuthorized = (token: string): Promise<HttpResult> =>
    sendThrottled({
      ...request,
      headers: { ...request.headers, authorization: `Bearer ${token}` },
      timeoutMs: getRemainingMs(),
    });

  try {
    const token = await getToken();
    const result = await sendAuthorized(token);
    if (result.kind !== 'response' || result.status !== 401) return result;
    const renewedToken = await getToken(token);
    return renewedToken === token ? result : await sendAuthorized(renewedToken);
  } catch (error) {
    // A request that got a 401 had no effect, like a request that was never sent.
    return { kind: 'not_sent', reason: `there is no access token, since ${getErrorMessage(error)}` };
  }
}

/** A timeout or an abort does not cancel the token request, because other requests may be waiting for it. */
function waitForToken(token: Promise<string>, timeoutMs: number, signal?: AbortSignal): Promise<string> {
  const message = 'the token request timed out or was aborted';
  return pTimeout(token, { milliseconds: timeoutMs, signal, message }).catch((error: unknown) => {
    throw signal?.aborted ? new Error(message) : error;
  });
}
