import type { Connector, TableKind, TableSchema } from '#connector';
import type { QueryBinder } from './query-binder.ts';

export interface Source {
  readonly name: string;
  readonly connector: Pick<Connector, 'location' | 'unavailableReason' | 'writer' | 'service' | 'broker'>;
}

export interface Table {
  readonly name: string;
  readonly kind: TableKind;
  readonly schema: TableSchema;
  readonly source: Source;
}

/** The part of a catalog snapshot that the core reads. */
export interface CatalogView {
  readonly sources: readonly Source[];
  readonly tables: readonly Table[];
  /** Required to plan a `query` step. */
  readonly queryBinder?: QueryBinder;
  /** What limits this view, if it is not the whole catalog. */
  readonly grants?: { readonly team?: string; readonly sources?: readonly string[] };
  /** Includes the sources that `grants` hide. */
  readonly allSources?: readonly Source[];
  /** Returns the view of the author of a subsaga's `resolvedDefinition`. */
  getAuthorCatalog?(definition: object): CatalogView;
  findSource(name: string): Source | undefined;
  findTable(name: string): Table | undefined;
}

export function findSourceByOrigin<S extends Source>(
  catalog: { readonly sources: readonly S[] },
  origin: string,
): S | undefined {
  return catalog.sources.find(({ connector }) => connector.service?.origin === origin);
}
