import { availableParallelism } from 'node:os';
import { getErrorMessage } from '#errors';
import { RequestThread, type ThreadRequest } from './request-thread.ts';
import { type HttpRequest, type HttpResult, sendOnce } from './send.ts';

const INTERVAL_MS = 250;
/** 800 requests a second occupy about a twentieth of the main thread, so below that a second thread is not faster. */
const MIN_BUSY_REQUEST_COUNT = 200;
/** With fewer requests in flight, the time that each thread takes to wake up exceeds the time that is saved. */
const MIN_BUSY_CONCURRENCY = 8;
/** How long the thread stays in use, so that requests do not alternate between two sets of connections. */
const BUSY_DURATION_MS = 5000;

/**
 * Sends requests from the main thread, and from a `RequestThread` while the node is busy. The thread starts on the first
 * busy interval, so a node that makes few calls has no overhead from it.
 */
export class RequestRouter {
  thread?: RequestThread;
  /** Called when a thread cannot start, or stops. The main thread then sends the requests. */
  onThreadFailure?: (reason: string) => void;
  private readonly hasMultipleCores = availableParallelism() > 1;
  private inFlightCount = 0;
  private intervalEnd = 0;
  private concurrentRequestCount = 0;
  private busyUntil = 0;

  constructor(private readonly createThread = (onStop: (reason: string) => void) => new RequestThread(onStop)) {}

  /** Never rejects. */
  async sendOnce(request: HttpRequest): Promise<HttpResult> {
    const thread = this.selectThread();
    this.inFlightCount++;
    const result = await (thread && isThreadRequest(request) ? thread.sendOnce(request) : sendOnce(request));
    this.inFlightCount--;
    return result;
  }

  private selectThread(): RequestThread | undefined {
    const now = performance.now();
    if (now > this.intervalEnd) [this.intervalEnd, this.concurrentRequestCount] = [now + INTERVAL_MS, 0];
    if (
      this.inFlightCount >= MIN_BUSY_CONCURRENCY &&
      ++this.concurrentRequestCount === MIN_BUSY_REQUEST_COUNT &&
      this.hasMultipleCores
    ) {
      this.busyUntil = now + BUSY_DURATION_MS;
      if (!this.thread || this.thread.state === 'stopped') this.startThread();
    }
    return now < this.busyUntil && this.thread?.state === 'ready' ? this.thread : undefined;
  }

  private startThread(): void {
    try {
      this.thread = this.createThread((reason) => this.onThreadFailure?.(reason));
    } catch (error) {
      // `new Worker` throws at the operating system's thread limit.
      this.onThreadFailure?.(getErrorMessage(error));
    }
  }
}

function isThreadRequest(request: HttpRequest): request is ThreadRequest {
  return request.signal === undefined && typeof request.body !== 'object';
}
