import type { IncomingHttpHeaders } from 'node:http';
import { type Dispatcher, errors } from 'undici';
import { getErrorMessage } from '#errors';
import { decompressBody, parseContentCodings } from './content-encoding.ts';
import { createDispatch, type Dispatch } from './dispatcher.ts';
import { BlockedAddressError } from './address-policy.ts';
import { readProxySettings } from './proxy-settings.ts';
import { getRetryAfterMs } from './retry-after.ts';

export interface HttpRequest {
  readonly origin: string;
  readonly path: string;
  readonly method: string;
  /** Names are in lower case. */
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string | Buffer;
  /** Covers the whole request, from the DNS lookup to the last byte of the response. */
  readonly timeoutMs: number;
  /** Limits the body both as received and after decompression. */
  readonly maxResponseBytes: number;
  /** Aborts the request, with the same result as a timeout. */
  readonly signal?: AbortSignal;
  readonly responseGate?: ResponseGate;
  readonly throttle?: RequestThrottle;
}

/** Delays the requests to one service. Time spent waiting for it counts toward `timeoutMs`. */
export interface RequestThrottle {
  /** If false, a request is sent without a call of `sendWhenAllowed`. */
  readonly isActive: boolean;
  /** Receives the `Retry-After` of a 429 response. */
  startBackoff(durationMs: number): void;
  /** Resolves to undefined, without calling `sendRequest`, if it is not allowed within `timeoutMs`, or `signal` aborts. */
  sendWhenAllowed<Result>(
    sendRequest: () => Promise<Result>,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Result | undefined>;
}

/** Applies backpressure to a large response body. Time spent waiting for it does not count toward `timeoutMs`. */
export interface ResponseGate {
  /** Bodies up to this size, unless compressed, are received without a call of `reserve`. */
  readonly maxUnreservedBytes: number;
  /** Resolves when `byteCount` bytes may be buffered. Never rejects. */
  reserve(byteCount: number): Promise<void>;
}

export type HttpResult =
  /** `body` is decompressed. It is absent when it was too large, corrupt, interrupted or incomplete at the timeout. */
  | {
      readonly kind: 'response';
      readonly status: number;
      readonly headers: IncomingHttpHeaders;
      readonly body?: Buffer;
    }
  /**
   * `blocked` (by the address policy) and `not_sent` mean that no byte was sent. `no_response` means that the
   * request may have arrived.
   */
  | { readonly kind: 'blocked' | 'not_sent' | 'no_response'; readonly reason: string };

/** What one exchange needs of a request. Its caller has already waited for the throttle. */
type ExchangeRequest = Omit<HttpRequest, 'throttle'> & { readonly throttle?: Pick<RequestThrottle, 'startBackoff'> };

export const USER_AGENT = 'kiwi-fabric';

/** Created on first use, so that an invalid proxy variable fails requests and not the start of a node. */
let defaultDispatch: Dispatch | undefined;

const dispatchByEnvironment: Dispatch = (options, handler) =>
  (defaultDispatch ??= createDispatch(readProxySettings()))(options, handler);

/** Makes one request. It follows no redirect, never retries and never rejects. */
export function sendOnce(request: ExchangeRequest, dispatch = dispatchByEnvironment): Promise<HttpResult> {
  const { origin, path, method, body, signal } = request;
  const headers = 'user-agent' in request.headers ? request.headers : { 'user-agent': USER_AGENT, ...request.headers };
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve({ kind: 'not_sent', reason: 'it was cancelled' });
    const cancelRequest = (): void => handler.stop(new Error('it was cancelled'));
    const handler = new ExchangeHandler(request, (result) => {
      signal?.removeEventListener('abort', cancelRequest);
      resolve(result);
    });
    signal?.addEventListener('abort', cancelRequest);
    try {
      dispatch({ origin, path, method, headers, body }, handler);
    } catch (error) {
      handler.stop(error as Error);
    }
  });
}

class ExchangeHandler implements Dispatcher.DispatchHandler {
  /** Set once bytes of the request may have been sent. */
  private controller?: Dispatcher.DispatchController;
  private responseHead?: { status: number; headers: IncomingHttpHeaders };
  private readonly chunks: Buffer[] = [];
  private timer!: NodeJS.Timeout;
  private deadlineAt = 0;
  /** The call of `responseGate.reserve`. The exchange ends only after it, so that the caller can release it. */
  private reservation?: Promise<void>;
  private hasEnded = false;
  private stopReason?: Error;
  private receivedBytes = 0;

  constructor(
    private readonly request: ExchangeRequest,
    private readonly onEnd: (result: HttpResult) => void,
  ) {
    this.startTimer(request.timeoutMs);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    // The request was already reported as `not_sent`, so it must not be sent.
    if (this.stopReason) controller.abort(this.stopReason);
    else this.controller = controller;
  }

  onResponseStart(_controller: unknown, status: number, headers: IncomingHttpHeaders): void {
    if (status >= 200) this.responseHead = { status, headers };
    const backoffMs = status === 429 ? getRetryAfterMs(headers) : 0;
    if (backoffMs > 0) this.request.throttle?.startBackoff(backoffMs);
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    const { maxResponseBytes, responseGate } = this.request;
    this.receivedBytes += chunk.length;
    if (this.receivedBytes > maxResponseBytes) return this.stop(new Error('the body is too large'));
    this.chunks.push(chunk);
    if (responseGate && this.receivedBytes > responseGate.maxUnreservedBytes) {
      this.reservation ??= this.pauseUntilReserved(controller, responseGate);
    }
  }

  onResponseEnd(): void {
    this.stopTimer();
    // After a proxy's 407, undici reports an error and still ends the response.
    if (!this.responseHead) return;
    const { status, headers } = this.responseHead;
    const body = this.chunks.length === 1 ? this.chunks[0]! : Buffer.concat(this.chunks.splice(0));
    if (headers['content-encoding'] === undefined) return this.resolve({ kind: 'response', status, headers, body });
    // These two headers describe the compressed body.
    const { 'content-encoding': contentEncoding, 'content-length': _length, ...decodedHeaders } = headers;
    const codings = body.length === 0 ? [] : parseContentCodings(contentEncoding);
    if (codings.length === 0) return this.resolve({ kind: 'response', status, headers, body });
    this.decompress(body, codings).then(
      (decodedBody) => this.resolve({ kind: 'response', status, headers: decodedHeaders, body: decodedBody }),
      () => this.resolve({ kind: 'response', status, headers }),
    );
  }

  onResponseError(_controller: unknown, error: Error): void {
    this.stopTimer();
    if (this.responseHead) return this.resolve({ kind: 'response', ...this.responseHead });
    // undici reports a proxy's 407 as an invalid argument. The proxy did not forward that request.
    const mayHaveArrived =
      this.controller && !(error instanceof errors.InvalidArgumentError && error.message.includes('407'));
    const kind = mayHaveArrived ? 'no_response' : error instanceof BlockedAddressError ? 'blocked' : 'not_sent';
    this.resolve({ kind, reason: getErrorMessage(error) });
  }

  stop(reason: Error): void {
    this.stopReason = reason;
    this.onResponseError(undefined, reason);
    this.controller?.abort(reason);
  }

  private resolve(result: HttpResult): void {
    if (this.reservation) void this.reservation.then(() => this.onEnd(result));
    else this.onEnd(result);
  }

  private startTimer(remainingMs: number): void {
    this.deadlineAt = performance.now() + remainingMs;
    this.timer = setTimeout(() => this.stop(new Error(`timed out after ${this.request.timeoutMs} ms`)), remainingMs);
  }

  private stopTimer(): void {
    this.hasEnded = true;
    clearTimeout(this.timer);
  }

  private async pauseUntilReserved(controller: Dispatcher.DispatchController, gate: ResponseGate): Promise<void> {
    const { headers } = this.responseHead!;
    const declaredBytes = headers['content-encoding'] === undefined ? Number(headers['content-length']) : NaN;
    const remainingMs = Math.max(1, Math.ceil(this.deadlineAt - performance.now()));
    clearTimeout(this.timer);
    controller.pause();
    await gate.reserve(Math.min(declaredBytes || Infinity, this.request.maxResponseBytes));
    if (this.hasEnded) return;
    this.startTimer(remainingMs);
    controller.resume();
  }

  private async decompress(body: Buffer, codings: readonly string[]): Promise<Buffer> {
    const { maxResponseBytes, responseGate } = this.request;
    if (responseGate && !this.reservation && maxResponseBytes > responseGate.maxUnreservedBytes) {
      const smallBody = await decompressBody(body, codings, responseGate.maxUnreservedBytes).catch(() => undefined);
      if (smallBody) return smallBody;
      this.reservation = responseGate.reserve(maxResponseBytes);
    }
    await this.reservation;
    return decompressBody(body, codings, maxResponseBytes);
  }
}
