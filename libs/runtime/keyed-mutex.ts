export interface MutexRequest {
  /** Resolves when all earlier requests for any of the keys are released. */
  readonly acquired: Promise<void>;
  /** Releases the keys, or cancels the request. */
  readonly release: () => void;
}

/** Exclusive in-process locks by key, granted in request order. */
export class KeyedMutex {
  private readonly lastRequests = new Map<string, Promise<unknown>>();

  /** A request joins the queues of all `keys` at once, so requests cannot deadlock. */
  request(keys: readonly string[]): MutexRequest {
    const acquirePromise = Promise.all(new Set(keys.flatMap((key) => this.lastRequests.get(key) ?? []))).then(
      () => undefined,
    );
    const { promise: releasePromise, resolve: release } = Promise.withResolvers<void>();
    const finishPromise = Promise.all([acquirePromise, releasePromise]).then(() => {
      for (const key of keys) if (this.lastRequests.get(key) === finishPromise) this.lastRequests.delete(key);
    });
    for (const key of keys) this.lastRequests.set(key, finishPromise);
    return { acquired: acquirePromise, release };
  }
}
