import type { EntityManager } from 'typeorm';
import type { Principal } from '#auth';
import type { Driver } from '#connector';
import type { Source } from './snapshot.ts';

export interface CatalogEntries {
  readonly kind: 'source' | 'table';
  readonly names: readonly string[];
  /** Set for a team's virtual table, which nothing of another team can depend on. */
  readonly team?: string;
}

/** Something that prevents a change of the catalog. */
export interface Dependent {
  /** The name of the catalog entry that it depends on. */
  readonly usedName: string;
  /** For example `the unfinished saga "x"`. */
  readonly description: string;
  readonly isVisibleTo: (caller: Principal) => boolean;
}

/** Returns something outside the catalog that depends on one of `entries`, if there is any. */
export type UsageCheck = (entries: CatalogEntries, manager: EntityManager) => Promise<Dependent | undefined>;

/** Runs in the transaction that stores a new or changed source. Throws to reject the source. */
export type SourceHook = (source: Source, manager: EntityManager) => Promise<void>;

/** Throws if `caller` may not register a source with `connectionStringTemplate`. */
export type SourceAccessCheck = (
  connectionStringTemplate: string,
  caller: Principal,
  manager: EntityManager,
) => Promise<void>;

/** What other modules contribute to the catalog, through `CatalogModule.forRoot`. Also the injection token. */
export abstract class CatalogOptions {
  abstract readonly drivers: readonly Driver[];
  abstract readonly usageChecks: readonly UsageCheck[];
  abstract readonly sourceHooks: readonly SourceHook[];
  abstract readonly sourceAccessChecks?: readonly SourceAccessCheck[];
}
