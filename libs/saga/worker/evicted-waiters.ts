/** The callers that wait for a large saga without holding its instance, because other sagas needed its memory. */
export class EvictedWaiters {
  private readonly waitersBySaga = new Map<string, Set<() => void>>();

  /** Returns the internal ids of the sagas that have waiters. */
  listSagaIds(): string[] {
    return [...this.waitersBySaga.keys()];
  }

  /** Resolves on `wake(id)`, or after `timeoutMs`. */
  async wait(id: string, timeoutMs: number): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const waiters = this.waitersBySaga.getOrInsertComputed(id, () => new Set()).add(resolve);
    const timer = setTimeout(resolve, Math.max(0, timeoutMs));
    await promise;
    clearTimeout(timer);
    if (waiters.delete(resolve) && waiters.size === 0) this.waitersBySaga.delete(id);
  }

  wake(id: string): void {
    this.waitersBySaga.get(id)?.forEach((resolve) => resolve());
  }

  wakeAll(): void {
    for (const id of this.waitersBySaga.keys()) this.wake(id);
  }
}
