import { setTimeout as sleep } from 'node:timers/promises';
import type { RequestThrottle } from '#http/client';
import type { RateLimiter } from './rate-limiter.ts';
import type { SourceBackoffs } from './source-backoffs.ts';

/** Delays the requests to one source for its rate limit, and for the `Retry-After` of a 429. */
export class SourceThrottle implements RequestThrottle {
  constructor(
    private readonly source: string,
    readonly limiter: RateLimiter | undefined,
    private readonly backoffs: SourceBackoffs,
  ) {}

  get backoffMs(): number {
    return this.backoffs.getRemainingMs(this.source);
  }

  get isActive(): boolean {
    return this.limiter !== undefined || this.backoffMs > 0;
  }

  startBackoff(durationMs: number): void {
    this.backoffs.startBackoff(this.source, durationMs);
  }

  async sendWhenAllowed<Result>(
    sendRequest: () => Promise<Result>,
    timeoutMs: number,
    signal?: AbortSignal,
  ): Promise<Result | undefined> {
    const deadline = performance.now() + timeoutMs;
    for (let waitMs = this.backoffMs; waitMs > 0; waitMs = this.backoffMs) {
      if (performance.now() + waitMs >= deadline || signal?.aborted) return undefined;
      await sleep(waitMs, undefined, { signal }).catch(() => {});
    }
    const { limiter } = this;
    if (!limiter) return sendRequest();
    const stepPermit = limiter.findStepPermit();
    if (stepPermit) return stepPermit.use(sendRequest);

    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), deadline - performance.now());
    const permit = await limiter.acquire(signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal);
    clearTimeout(timer);
    if (!permit || this.backoffMs === 0) return permit?.use(sendRequest);
    permit.cancel();
    return this.sendWhenAllowed(sendRequest, deadline - performance.now(), signal);
  }
}
