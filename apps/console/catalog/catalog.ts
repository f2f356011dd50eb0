import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import type { Capability, Source, VirtualTable } from '#client';
import { api, hasScope } from '../shell/session.ts';

export interface Catalog {
  readonly sources: Source[];
  readonly capabilities: Capability[];
  readonly virtualTables: VirtualTable[];
}

/**
 * Fetches what the API key may read: everything with the `query` scope, or `File` sources and their tables with
 * `files`.
 */
export async function fetchCatalog(): Promise<Catalog> {
  const [sources, capabilities, virtualTables] =
    hasScope('query') || hasScope('files')
      ? await Promise.all([
          api.listDataSources(),
          api.listCapabilities(),
          hasScope('query') ? api.listVirtualTables() : [],
        ])
      : [[], [], []];
  return { sources, capabilities, virtualTables };
}

export function useCatalog<Part = Catalog>(select?: (catalog: Catalog) => Part): UseQueryResult<Part> {
  return useQuery({ queryKey: ['catalog'], queryFn: fetchCatalog, select });
}

/** Whether the API key may edit `source` and its tables. The `files` scope suffices for a `File` source. */
export function canEditSource(source: Source | undefined): boolean {
  return hasScope('admin') || (hasScope('files') && source?.type === 'File');
}

/** A table, read procedure or virtual table that a query can reference. */
export interface QueryableTable {
  readonly name: string;
  readonly group: string;
  readonly columns: readonly { name: string; type: string }[];
}

export function listQueryableTables({ capabilities, virtualTables }: Catalog): QueryableTable[] {
  return [
    ...capabilities
      .filter(({ kind }) => kind !== 'SpWrite')
      .map(({ tableName, dataSourceName, columns }) => ({ name: tableName, group: dataSourceName, columns })),
    ...virtualTables.map(({ name, columns }) => ({ name, group: 'Virtual tables', columns })),
  ];
}
