import type { Table, VirtualTableEntity } from '#catalog';
import { type Column, findByName } from '#connector';
import { FabricError } from '#errors';
import { type BindOptions, type CatalogEntry, isSameName } from '#tsql';
import { findSystemView, type ListedTable } from './information-schema.ts';

type NamespaceTable = Pick<Table, 'name' | 'kind' | 'schema'> & { readonly source: { readonly name: string } };

/** The tables and virtual tables that a statement can reference. `INFORMATION_SCHEMA` lists exactly these. */
export interface QueryNamespace {
  readonly tables: readonly NamespaceTable[];
  readonly virtualTables: readonly Pick<VirtualTableEntity, 'name' | 'sql'>[];
}

/** Resolves the table names of a statement in `namespace`. `describeVirtualTable` returns the columns of one. */
export function createNameResolver(
  { tables, virtualTables }: QueryNamespace,
  describeVirtualTable: (sql: string) => readonly Column[],
): Pick<BindOptions, 'lookup' | 'tableNames'> {
  const listSourceTables = (sourceName: string): NamespaceTable[] =>
    tables.filter(({ source }) => isSameName(source.name, sourceName));
  const listTables = (sourceName?: string): ListedTable[] => [
    ...(sourceName === undefined ? tables : listSourceTables(sourceName))
      .filter(({ kind }) => kind !== 'SpWrite')
      .map(({ name, kind, schema, source }) => ({
        name,
        dataSourceName: source.name,
        isView: kind !== 'Table',
        listColumns: () => schema.columns,
      })),
    ...(sourceName === undefined ? virtualTables : []).map(({ name, sql }) => ({
      name,
      dataSourceName: null,
      isView: true,
      listColumns: () => describeVirtualTable(sql),
    })),
  ];
  const findEntry = (name: string, sourceName?: string): CatalogEntry | undefined => {
    const entry =
      sourceName === undefined
        ? findByName([...tables, ...virtualTables], name)
        : findSourceTable(listSourceTables(sourceName), name);
    if (!entry) {
      const isKnownSource = sourceName === undefined || listSourceTables(sourceName).length > 0;
      return isKnownSource ? findSystemView(name, () => listTables(sourceName)) : undefined;
    }
    if ('sql' in entry) return entry;
    if (entry.kind !== 'SpWrite') return { name: entry.name, columns: entry.schema.columns };
    throw new FabricError('INVALID_QUERY', `"${entry.name}" is a procedure that writes, so no query can read it.`, {
      hint: 'Call it from a saga, or register it with the kind SpRead.',
    });
  };
  return { lookup: findEntry, tableNames: () => [...tables, ...virtualTables].map(({ name }) => name) };
}

/**
 * Finds one of a source's `tables` by its registered name, or else by its name at the source. `name` has a schema unless
 * that is `dbo`, which stands for the default schema. Returns undefined if the name is ambiguous.
 */
function findSourceTable(tables: readonly NamespaceTable[], name: string): NamespaceTable | undefined {
  const registeredTable = findByName(tables, name);
  if (registeredTable) return registeredTable;
  const qualifiedNames = [name, `dbo.${name}`, `public.${name}`].map((candidate) => candidate.toLowerCase());
  const qualifiedMatches = tables.filter(({ schema }) =>
    qualifiedNames.includes(schema.sourceName.replaceAll(/["`[\]]/g, '').toLowerCase()),
  );
  const matches =
    qualifiedMatches.length > 0 ? qualifiedMatches : tables.filter(({ schema }) => isSameName(schema.name, name));
  return matches.length === 1 ? matches[0] : undefined;
}
