import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Batcher, createThrottledErrorLogger, databaseClock, Logger } from '#runtime';

const MAX_BACKOFF_MS = 60_000;

const STORE_BACKOFFS = `
  INSERT INTO kiwi_source_throttles (source, backoff_ends_at)
  SELECT name, to_timestamp(ends_at / 1000) FROM unnest($1::text[], $2::float8[]) AS input (name, ends_at)
  WHERE name IN (SELECT name FROM kiwi_data_sources) ORDER BY name
  ON CONFLICT (source) DO UPDATE SET backoff_ends_at = greatest(kiwi_source_throttles.backoff_ends_at, excluded.backoff_ends_at)`;

const SELECT_BACKOFFS = `
  SELECT source, (extract(epoch FROM backoff_ends_at) * 1000)::float8 AS "endsAt"
  FROM kiwi_source_throttles WHERE backoff_ends_at > now()`;

/** The sources that have returned 429 with `Retry-After`. A node applies its own at once, and polls for the others'. */
@Injectable()
export class SourceBackoffs {
  private readonly endTimes = new Map<string, number>();
  private readonly writes = new Batcher((sources: string[]) => this.storeBackoffs(sources), { maxItems: 1000 });
  private readonly logError: (error: unknown) => void;

  constructor(
    private readonly database: DataSource,
    logger: Logger,
  ) {
    this.logError = createThrottledErrorLogger("Storing a source's Retry-After", logger);
  }

  /** False only if no source is backing off. */
  get mayHaveBackoffs(): boolean {
    return this.endTimes.size > 0;
  }

  getRemainingMs(source: string): number {
    const endsAt = this.endTimes.get(source);
    return endsAt === undefined ? 0 : Math.max(0, endsAt - databaseClock.now());
  }

  startBackoff(source: string, durationMs: number): void {
    this.extendBackoff(source, databaseClock.now() + Math.min(durationMs, MAX_BACKOFF_MS));
    this.writes.add(source).catch(this.logError);
  }

  async refresh(): Promise<void> {
    for (const { source, endsAt } of await this.database.query<{ source: string; endsAt: number }[]>(SELECT_BACKOFFS))
      this.extendBackoff(source, endsAt);
    for (const source of this.endTimes.keys()) if (this.getRemainingMs(source) === 0) this.endTimes.delete(source);
  }

  private extendBackoff(source: string, endsAt: number): void {
    this.endTimes.set(source, Math.max(endsAt, this.endTimes.get(source) ?? 0));
  }

  private async storeBackoffs(sources: readonly string[]): Promise<void[]> {
    const names = [...new Set(sources)];
    await this.database.query(STORE_BACKOFFS, [names, names.map((name) => this.endTimes.get(name) ?? 0)]);
    return [];
  }
}
