import { Worker } from 'node:worker_threads';
import { getErrorMessage } from '#errors';
import { getSiblingModuleUrl } from '#runtime/child-process';
import type { HttpRequest, HttpResult } from './send.ts';
import type { MessageFromWorker, MessageToWorker, ResultMessage } from './thread-messages.ts';

/** A request that can cross threads: copying a `Buffer` would double its memory, and a signal cannot be cloned. */
export type ThreadRequest = HttpRequest & { readonly body?: string; readonly signal?: undefined };

interface PendingRequest {
  readonly request: ThreadRequest;
  readonly resolve: (result: HttpResult) => void;
  /** The call of `responseGate.reserve`. */
  reservation?: Promise<void>;
}

/** Runs `sendOnce` in a worker thread, which has connections of its own. The thread does not keep the process alive. */
export class RequestThread {
  state: 'starting' | 'ready' | 'stopped' = 'starting';
  readonly worker: Worker;
  private readonly pendingRequests = new Map<number, PendingRequest>();
  private readonly pendingMessages: MessageToWorker[] = [];
  private lastId = 0;

  /** `onStop` is called when the thread stops, also if it could not load `moduleUrl`. */
  constructor(onStop: (reason: string) => void, moduleUrl = getSiblingModuleUrl(import.meta.url, 'request-worker')) {
    let stopReason = 'it exited';
    this.worker = new Worker(moduleUrl, { execArgv: [] });
    this.worker
      .on('message', (messages: MessageFromWorker[]) => {
        if (this.state === 'starting') this.state = 'ready';
        for (const message of messages) this.handleMessage(message);
      })
      .on('error', (error) => (stopReason = getErrorMessage(error)))
      .on('exit', () => {
        this.failPendingRequests(stopReason);
        onStop(stopReason);
      })
      .unref();
  }

  /** Requires the state `ready`. Never rejects. */
  sendOnce(request: ThreadRequest): Promise<HttpResult> {
    const { origin, path, method, headers, body, timeoutMs, maxResponseBytes } = request;
    const maxUnreservedBytes = request.responseGate?.maxUnreservedBytes;
    const id = ++this.lastId;
    const cloneableRequest = { origin, path, method, headers, body, timeoutMs, maxResponseBytes };
    this.queueMessage({ kind: 'send', id, request: cloneableRequest, maxUnreservedBytes });
    return new Promise((resolve) => this.pendingRequests.set(id, { request, resolve }));
  }

  /** The messages of one run of the microtask queue, such as the calls that one commit has claimed, are posted together. */
  private queueMessage(message: MessageToWorker): void {
    if (this.pendingMessages.push(message) === 1)
      process.nextTick(() => this.worker.postMessage(this.pendingMessages.splice(0)));
  }

  private handleMessage(message: MessageFromWorker): void {
    const { id } = message;
    const pendingRequest = this.pendingRequests.get(id);
    if (!pendingRequest) return;
    const { throttle, responseGate } = pendingRequest.request;
    switch (message.kind) {
      case 'result':
        this.pendingRequests.delete(id);
        return pendingRequest.resolve(decodeResult(message));
      case 'reserve':
        pendingRequest.reservation = responseGate!
          .reserve(message.byteCount)
          .then(() => this.queueMessage({ kind: 'reserved', id }));
        return;
      case 'backoff':
        return throttle?.startBackoff(message.durationMs);
    }
  }

  /** A request ends only after its reservation, so that the caller can release it. */
  private failPendingRequests(stopReason: string): void {
    this.state = 'stopped';
    const result: HttpResult = { kind: 'no_response', reason: `the thread that sent it has stopped: ${stopReason}` };
    for (const { resolve, reservation } of this.pendingRequests.values())
      void Promise.resolve(reservation).then(() => resolve(result));
    this.pendingRequests.clear();
  }
}

function decodeResult({ result, body }: ResultMessage): HttpResult {
  if (result.kind !== 'response' || body === undefined) return result;
  const { kind, status, headers } = result;
  return { kind, status, headers, body: typeof body === 'string' ? Buffer.from(body, 'latin1') : Buffer.from(body) };
}
