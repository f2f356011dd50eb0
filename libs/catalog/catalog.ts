import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import pLimit from 'p-limit';
import { DataSource, type EntityManager } from 'typeorm';
import { type PeriodicTask, Logger, startPeriodicTask } from '#runtime';
import { CatalogOptions, type CatalogEntries } from './catalog-options.ts';
import { CatalogDraft } from './catalog-draft.ts';
import {
  buildSnapshot,
  type CatalogEdit,
  incrementCatalogVersion,
  readCatalogRows,
  readCatalogVersion,
} from './catalog-rows.ts';
import { createInUseError } from './errors.ts';
import { CatalogSnapshot, type Source } from './snapshot.ts';
import { SourceOpener } from './source-opener.ts';
import { SourceBackoffs } from './throttling/source-backoffs.ts';

const POLL_INTERVAL_MS = 500;
const BACKOFF_POLL_INTERVAL_MS = 200;

/** Keeps this node's copy of the catalog up to date, with an open connector for each source. */
@Injectable()
export class Catalog implements OnModuleInit, OnApplicationShutdown {
  current = new CatalogSnapshot(-1, [], []);

  private readonly runExclusive = pLimit(1);
  private readonly listeners: ((snapshot: CatalogSnapshot) => void)[] = [];
  private nextRefresh?: Promise<CatalogSnapshot>;
  private pollingTasks: PeriodicTask[] = [];

  constructor(
    private readonly database: DataSource,
    private readonly opener: SourceOpener,
    private readonly options: CatalogOptions,
    private readonly log: Logger,
    readonly backoffs: SourceBackoffs,
  ) {}

  /** False only if no source is paused, has a rate limit, or is backing off. */
  get mayRestrictSources(): boolean {
    return this.current.hasRestrictedSources || this.backoffs.mayHaveBackoffs;
  }

  async onModuleInit(): Promise<void> {
    await Promise.all([this.refresh(), this.backoffs.refresh()]);
    this.pollingTasks = [
      startPeriodicTask('Reading the catalog', POLL_INTERVAL_MS, this.log, () => this.refresh()),
      startPeriodicTask('Reading the backoffs of sources', BACKOFF_POLL_INTERVAL_MS, this.log, () =>
        this.backoffs.refresh(),
      ),
    ];
  }

  async onApplicationShutdown(): Promise<void> {
    await Promise.all(this.pollingTasks.map((task) => task.stop()));
    for (const source of this.current.sources) this.closeSource(source);
  }

  /** Calls the listener now, and after each change. */
  watch(listener: (snapshot: CatalogSnapshot) => void): void {
    this.listeners.push(listener);
    listener(this.current);
  }

  /** Returns a snapshot that includes every change committed before this call. */
  refresh(): Promise<CatalogSnapshot> {
    this.nextRefresh ??= this.runExclusive(async () => {
      this.nextRefresh = undefined;
      if ((await readCatalogVersion(this.database.manager)) !== this.current.version) await this.loadSnapshot();
      return this.current;
    });
    return this.nextRefresh;
  }

  /** Waits until this node has loaded `version` or a later one. Retries during a database outage. */
  async waitForVersion(version: number): Promise<CatalogSnapshot> {
    while (this.current.version < version) await this.refresh().catch(() => sleep(POLL_INTERVAL_MS));
    return this.current;
  }

  /**
   * Runs `edit` in one transaction. The version row's lock serializes changes across nodes, so what `edit` reads stays
   * valid.
   */
  async applyChange(edit: CatalogEdit): Promise<CatalogSnapshot> {
    await this.database.transaction(async (manager) => {
      await incrementCatalogVersion(manager);
      await edit(manager);
    });
    return this.refresh();
  }

  /**
   * Like `applyChange`, for an `edit` that was prepared from a snapshot. Returns false, without running it, unless
   * `isCurrent` finds the stored entry to be that of the snapshot.
   */
  async applyChangeIfCurrent(
    isCurrent: (manager: EntityManager) => Promise<boolean>,
    edit: CatalogEdit,
  ): Promise<boolean> {
    let isApplied = false;
    await this.applyChange(async (manager) => {
      isApplied = await isCurrent(manager);
      if (isApplied) await edit(manager);
    });
    return isApplied;
  }

  async createDraft(): Promise<CatalogDraft> {
    return new CatalogDraft(await this.refresh(), this.database, this.opener);
  }

  /** Throws `IN_USE` if a usage check finds a dependent of `entries`. `change` completes the message "cannot be …". */
  async assertNotInUse(entries: CatalogEntries, change: string, manager: EntityManager): Promise<void> {
    for (const findDependent of this.options.usageChecks) {
      const dependent = await findDependent(entries, manager);
      if (dependent) throw createInUseError(dependent.usedName, change, dependent);
    }
  }

  private async loadSnapshot(): Promise<void> {
    const rows = await this.database.transaction('REPEATABLE READ', readCatalogRows);
    const previousSnapshot = this.current;
    this.current = await buildSnapshot(rows, previousSnapshot, (row) => this.opener.openSourceWithFallback(row));
    const connectors = new Set(this.current.sources.map(({ connector }) => connector));
    for (const source of previousSnapshot.sources) if (!connectors.has(source.connector)) this.closeSource(source);
    for (const listener of this.listeners) listener(this.current);
  }

  private closeSource({ name, connector }: Source): void {
    connector.close().catch((error: unknown) => this.log.warn({ err: error }, `Closing source "${name}" failed`));
  }
}
