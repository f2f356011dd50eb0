// The messages between `RequestThread` and its worker. Each `postMessage` carries an array of them.
import type { HttpRequest, HttpResult } from './send.ts';

export interface SendMessage {
  readonly kind: 'send';
  readonly id: number;
  /** The members that can be cloned. */
  readonly request: Omit<HttpRequest, 'signal' | 'responseGate' | 'throttle'>;
  /** Undefined if the request has no `responseGate`. */
  readonly maxUnreservedBytes: number | undefined;
}

export type MessageToWorker = SendMessage | { readonly kind: 'reserved'; readonly id: number };

export interface ResultMessage {
  readonly kind: 'result';
  readonly id: number;
  /** A response's `body` is sent separately. */
  readonly result: HttpResult;
  /** A transferred buffer, or the bytes as Latin-1 text. */
  readonly body: ArrayBuffer | string | undefined;
}

export type MessageFromWorker =
  | ResultMessage
  | { readonly kind: 'reserve'; readonly id: number; readonly byteCount: number }
  | { readonly kind: 'backoff'; readonly id: number; readonly durationMs: number };
