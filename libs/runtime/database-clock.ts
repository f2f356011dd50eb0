/**
 * Estimates the state database's time between queries. It advances with the monotonic clock, so a wrong or stepped
 * system clock does not affect it. Until the first `synchronize` it returns the system time.
 */
export class DatabaseClock {
  /** The database's time minus `performance.now()`. */
  private offsetMs?: number;

  /** Returns whole milliseconds since the epoch. */
  now(): number {
    return this.offsetMs === undefined ? Date.now() : Math.floor(performance.now() + this.offsetMs);
  }

  /**
   * Takes a reading that the database made between `sentAt` and `receivedAt`, both values of `performance.now()`.
   * The estimate changes only as far as the reading contradicts it, so a delayed response does not move it backward.
   */
  synchronize(databaseTimeMs: number, sentAt: number, receivedAt: number): void {
    const lowerBound = databaseTimeMs - receivedAt;
    const upperBound = databaseTimeMs - sentAt;
    this.offsetMs = Math.min(Math.max(this.offsetMs ?? lowerBound, lowerBound), upperBound);
  }
}

/** The time for everything that nodes store or compare with each other. The heartbeat synchronizes it. */
export const databaseClock = new DatabaseClock();
