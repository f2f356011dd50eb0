import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EntityManager } from 'typeorm';
import type { RateLimit } from './rate-limit.ts';
import type { RateToken, RateTokenRepository } from './rate-token.repository.ts';

/** How long a token that was taken or reserved may stay unused. A node that stops withholds its tokens for this long. */
const LEASE_MS = 5000;
/** The bounds of the time in which a request is assumed to reach its source. */
const MIN_TRANSIT_MS = 100;
const MAX_TRANSIT_MS = 1000;
const POLL_INTERVAL_MS = 25;
const CONTENTION_MS = 4 * POLL_INTERVAL_MS;

/** The permit that admitted the current step. */
const stepPermits = new AsyncLocalStorage<RatePermit>();

/** A token that this node has taken. It is either used for one request or cancelled. */
export class RatePermit {
  private isConsumed = false;

  /** `requestedAt` is when the token was requested, by `performance.now()`. */
  constructor(
    readonly token: RateToken,
    private readonly requestedAt: number,
    private readonly limiter: RateLimiter,
    private readonly tokens: RateTokenRepository,
  ) {}

  get isUsable(): boolean {
    return !this.isConsumed && performance.now() - this.requestedAt < LEASE_MS;
  }

  /** Runs a step's attempt, which uses this permit: for its first request to an HTTP source, and otherwise as a whole. */
  runAttempt<Result>(attempt: () => Promise<Result>): Promise<Result> {
    if (this.isConsumed) return attempt();
    return this.limiter.isHttpSource ? stepPermits.run(this, attempt).finally(() => this.cancel()) : this.use(attempt);
  }

  /**
   * Calls `sendRequest`. The source counts a request when it arrives, so the token's interval starts at the response
   * or, if that is slow, once the request must have arrived.
   */
  async use<Result>(sendRequest: () => Promise<Result>): Promise<Result> {
    this.isConsumed = true;
    const { intervalMs } = this.limiter.rateLimit;
    const { promise: arrival, resolve: onArrival } = Promise.withResolvers<void>();
    void arrival.then(() => this.returnToken(intervalMs));
    const timer = setTimeout(onArrival, Math.min(Math.max(intervalMs / 10, MIN_TRANSIT_MS), MAX_TRANSIT_MS));
    try {
      return await sendRequest();
    } finally {
      clearTimeout(timer);
      onArrival();
    }
  }

  /** Passes the token to the node that calls `takeReserved` with `key` within `durationMs`. */
  reserveFor(key: string, durationMs = LEASE_MS): Promise<void> {
    this.isConsumed = true;
    return this.tokens.returnToken(this.token, durationMs, key);
  }

  /** Makes the token available again, unless it has been used. */
  cancel(): void {
    if (!this.isConsumed) this.returnToken(0);
    this.isConsumed = true;
  }

  private returnToken(delayMs: number): void {
    // After an error, the token becomes available when its lease ends.
    this.tokens.returnToken(this.token, delayMs).catch(() => {});
  }
}

/** Enforces the rate limit of one source, together with the other nodes. */
export class RateLimiter {
  private readonly waiters = new Set<(permit: RatePermit) => void>();
  private isPolling = false;

  constructor(
    private readonly source: string,
    readonly rateLimit: RateLimit,
    readonly isHttpSource: boolean,
    private readonly tokens: RateTokenRepository,
  ) {}

  /** The longest that a used token is unavailable. Covers one that is used at the end of its lease by a node that stops. */
  get maxDelayMs(): number {
    return LEASE_MS + MAX_TRANSIT_MS + this.rateLimit.intervalMs;
  }

  /** Stores the limit, in the transaction that stores its source. */
  storeTokens(manager: EntityManager): Promise<void> {
    return this.tokens.resizeTokens(manager, this.source, this.rateLimit.limit, this.maxDelayMs);
  }

  /** Takes up to `count` permits without waiting. With `yieldsToRequests`, takes none while any node's `acquire` waits. */
  async takeAvailable(count: number, yieldsToRequests: boolean): Promise<RatePermit[]> {
    if (count === 0) return [];
    const requestedAt = performance.now();
    const tokens = await this.tokens.takeAvailable(this.source, count, this.maxDelayMs, yieldsToRequests);
    return tokens.map((token) => this.createPermit(token, requestedAt));
  }

  /** Takes the permits that `RatePermit.reserveFor` reserved for `keys`, and returns them by key. */
  async takeReserved(keys: readonly string[]): Promise<Map<string, RatePermit>> {
    const requestedAt = performance.now();
    const permits = new Map<string, RatePermit>();
    for (const token of await this.tokens.takeReserved(this.source, keys, this.maxDelayMs)) {
      permits.get(token.reservedFor)?.cancel();
      permits.set(token.reservedFor, this.createPermit(token, requestedAt));
    }
    return permits;
  }

  /** Returns a time before which no permit becomes available, in milliseconds from now. */
  async getWaitMs(): Promise<number> {
    // A token that is in use now is returned with a delay of `intervalMs`.
    return Math.min(await this.tokens.getWaitMs(this.source), this.rateLimit.intervalMs);
  }

  /** Returns the current step's permit, if it is for this source and is still usable. */
  findStepPermit(): RatePermit | undefined {
    const permit = stepPermits.getStore();
    if (permit?.token.source !== this.source) return undefined;
    if (permit.isUsable) return permit;
    permit.cancel();
    return undefined;
  }

  /** Waits for a permit. Resolves to undefined when `signal` aborts. */
  acquire(signal: AbortSignal): Promise<RatePermit | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const endWait = (permit?: RatePermit): void => {
        this.waiters.delete(endWait);
        signal.removeEventListener('abort', onAbort);
        resolve(permit);
      };
      const onAbort = (): void => endWait();
      signal.addEventListener('abort', onAbort);
      this.waiters.add(endWait);
      if (!this.isPolling) void this.pollForPermits();
    });
  }

  private async pollForPermits(): Promise<void> {
    this.isPolling = true;
    while (this.waiters.size > 0) {
      // During a database outage, each waiter ends at its own timeout.
      const hasServedAll = await this.serveWaiters().catch(() => false);
      if (!hasServedAll) await sleep(POLL_INTERVAL_MS);
    }
    this.isPolling = false;
  }

  private async serveWaiters(): Promise<boolean> {
    const waiterCount = this.waiters.size;
    const permits = await this.takeAvailable(waiterCount, false);
    for (const permit of permits) {
      const [endWait] = this.waiters;
      if (endWait && permit.isUsable) endWait(permit);
      else permit.cancel();
    }
    if (permits.length < waiterCount) await this.tokens.markContended(this.source, CONTENTION_MS);
    return permits.length === waiterCount;
  }

  private createPermit(token: RateToken, requestedAt: number): RatePermit {
    return new RatePermit(token, requestedAt, this, this.tokens);
  }
}
