/**
 * Delays closing a source's connections while a step or a query, which makes many round trips, uses them. An operation
 * that starts after `close` reconnects, and disconnects when it ends.
 */
export class ConnectionUsageTracker {
  private readonly activeOperations = new Set<Promise<unknown>>();
  private isClosed = false;

  constructor(private readonly disconnect: () => Promise<void>) {}

  async trackOperation<T>(operation: Promise<T>): Promise<T> {
    this.activeOperations.add(operation);
    try {
      return await operation;
    } finally {
      this.activeOperations.delete(operation);
      if (this.isClosed && this.activeOperations.size === 0) await this.disconnect().catch(() => undefined);
    }
  }

  async close(): Promise<void> {
    while (this.activeOperations.size > 0) await Promise.allSettled(this.activeOperations);
    this.isClosed = true;
    await this.disconnect();
  }
}
