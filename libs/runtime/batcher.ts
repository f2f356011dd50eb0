interface PendingItem<Item, Result> {
  readonly item: Item;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

interface BatcherOptions<Item> {
  readonly maxItems: number;
  /** A batch accepts no further item once the sum of `getSize` reaches this value. */
  readonly maxSize?: number;
  readonly getSize?: (item: Item) => number;
  /** A batch ends before an item whose key it already contains. */
  readonly getKey?: (item: Item) => string;
  /**
   * The maximum time that a batch waits for more items while the event loop is busy. An idle process sends it
   * immediately.
   */
  readonly gatherMs?: number;
  /** Whether a single item may have caused `error`. If so, the batch is retried item by item. */
  readonly isItemError?: (error: unknown) => boolean;
}

const IDLE_ITERATION_MS = 0.1;

function yieldToEventLoop(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve));
}

/**
 * Sends items in batches, one batch at a time and without a timer: items added during one round trip share the next
 * batch.
 */
export class Batcher<Item, Result> {
  private readonly pendingItems: PendingItem<Item, Result>[] = [];
  private inFlightItems: PendingItem<Item, Result>[] = [];
  private drainPromise?: Promise<void>;

  /** `send` must return one result per item, in order. */
  constructor(
    private readonly send: (items: Item[]) => Promise<readonly Result[]>,
    private readonly options: BatcherOptions<Item>,
  ) {}

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.pendingItems.push({ item, resolve, reject });
      this.drainPromise ??= this.drain();
    });
  }

  /** The oldest item that has no result yet. */
  get oldest(): Item | undefined {
    return (this.inFlightItems[0] ?? this.pendingItems[0])?.item;
  }

  async waitUntilIdle(): Promise<void> {
    await this.drainPromise;
  }

  private async drain(): Promise<void> {
    do {
      await this.waitForMoreItems();
      await this.sendBatch((this.inFlightItems = this.takeNextBatch()));
      this.inFlightItems = [];
    } while (this.pendingItems.length > 0);
    this.drainPromise = undefined;
  }

  /**
   * Waits for the current event loop iteration to end, and for further iterations while they are busy, up to
   * `gatherMs`.
   */
  private async waitForMoreItems(): Promise<void> {
    const { gatherMs = 0, maxItems } = this.options;
    await yieldToEventLoop();
    if (gatherMs === 0) return;
    const deadline = performance.now() + gatherMs;
    for (let iterationStart = performance.now(); iterationStart < deadline && this.pendingItems.length < maxItems;) {
      await yieldToEventLoop();
      const previousStart = iterationStart;
      iterationStart = performance.now();
      if (iterationStart - previousStart < IDLE_ITERATION_MS) return;
    }
  }

  private takeNextBatch(): PendingItem<Item, Result>[] {
    const { maxItems, maxSize = Infinity, getSize, getKey } = this.options;
    const maxCount = Math.min(maxItems, this.pendingItems.length);
    const keys = getKey && new Set<string>();
    let count = 0;
    for (let size = 0; count < maxCount && size < maxSize; count++) {
      const { item } = this.pendingItems[count]!;
      if (keys?.add(getKey!(item)).size === count) break;
      size += getSize?.(item) ?? 0;
    }
    return this.pendingItems.splice(0, count);
  }

  private async sendBatch(batch: PendingItem<Item, Result>[]): Promise<void> {
    try {
      const results = await this.send(batch.map(({ item }) => item));
      batch.forEach(({ resolve }, index) => resolve(results[index]!));
    } catch (error) {
      if (batch.length > 1 && this.options.isItemError?.(error))
        for (const pendingItem of batch) await this.sendBatch([pendingItem]);
      else for (const { reject } of batch) reject(error);
    }
  }
}
