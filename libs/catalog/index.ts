export { CatalogModule } from './catalog.module.ts';
export type { CatalogEntryRef, Dependent, UsageCheck } from './catalog-options.ts';
export { Catalog, type CatalogEdit } from './catalog.ts';
export type { CatalogSnapshot, Source, Table } from './snapshot.ts';
export { CapabilityEntity, SHARED_TEAM, VirtualTableEntity } from './entities.ts';
export { assertSourceNotPaused, createNotFoundError } from './errors.ts';
export { assertNotUsedByVirtualTable } from './virtual-table-usage.ts';
export type { RateLimiter, RatePermit } from './throttling/rate-limiter.ts';
export { getVisibleCatalog, restrictCatalog, selectVisibleTables } from './visible-catalog.ts';
