/** Lets a periodic task continue without the sagas that have to wait for memory, which can take as long as other sagas run. */
export class DeferredSagas {
  /** The internal ids of the sagas whose work waits for memory or runs after such a wait. */
  readonly ids = new Set<string>();

  /** `onError` receives the errors of deferred work. */
  constructor(private readonly onError: (error: unknown) => void) {}

  /** Resolves when `operation` ends or calls `onMemoryWait`. Skips `operation` if saga `id` is already deferred. */
  runOrDefer(id: string, operation: (onMemoryWait: () => void) => Promise<unknown>): Promise<void> {
    if (this.ids.has(id)) return Promise.resolve();
    return new Promise((resolve, reject) => {
      const completion = operation(() => {
        resolve();
        this.ids.add(id);
        void completion.catch(this.onError).finally(() => this.ids.delete(id));
      });
      completion.then(() => resolve(), reject);
    });
  }
}
