import type { DataSource, EntityManager } from 'typeorm';
import { type CatalogEdit, readCatalogRows, buildSnapshot, incrementCatalogVersion } from './catalog-rows.ts';
import type { CatalogSnapshot, Source } from './snapshot.ts';
import type { SourceOpener } from './source-opener.ts';

/** Another request changed the catalog after the draft was created, so its edits were prepared against stale rows. */
export class StaleDraftError extends Error {}

/**
 * Shows the catalog as a list of edits would leave it, so that further edits can be validated against it before
 * anything is stored. No transaction is open between calls, during which sources may be queried.
 */
export class CatalogDraft implements AsyncDisposable {
  snapshot: CatalogSnapshot;
  private readonly edits: CatalogEdit[] = [];
  private readonly openedSources: Source[] = [];

  constructor(
    readonly base: CatalogSnapshot,
    private readonly database: DataSource,
    private readonly opener: SourceOpener,
  ) {
    this.snapshot = base;
  }

  /** Runs all edits so far and then `edits` in a transaction that is rolled back, and updates `snapshot`. */
  async addEdits(edits: readonly CatalogEdit[]): Promise<void> {
    if (edits.length === 0) return;
    this.edits.push(...edits);
    const rows = await this.runEdits(readCatalogRows, () => false);
    this.snapshot = await buildSnapshot(rows, this.snapshot, async (row) => {
      // The tokens of a new rate limit are not stored yet, so a request would wait for one forever.
      const source = await this.opener.open(row, { isThrottled: false });
      this.openedSources.push(source);
      return source;
    });
  }

  /** Runs all edits and then `finish` in one transaction, which commits if `shouldCommit` accepts the result. */
  async runEdits<Result>(
    finish: (manager: EntityManager) => Promise<Result>,
    shouldCommit: (result: Result) => boolean,
  ): Promise<Result> {
    const runner = this.database.createQueryRunner();
    try {
      await runner.startTransaction();
      if ((await incrementCatalogVersion(runner.manager)) !== this.base.version + 1) throw new StaleDraftError();
      for (const edit of this.edits) await edit(runner.manager);
      const result = await finish(runner.manager);
      if (shouldCommit(result)) await runner.commitTransaction();
      return result;
    } finally {
      // If the rollback fails, the connection is broken, which also ends the transaction.
      if (runner.isTransactionActive) await runner.rollbackTransaction().catch(() => {});
      await runner.release();
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.allSettled(this.openedSources.map(({ connector }) => connector.close()));
  }
}
