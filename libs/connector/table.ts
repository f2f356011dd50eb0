import type { JsonObject } from '#json';
import type { Column, TableSchema } from './table-schema-format.ts';

export type TableKind = 'Table' | 'SpRead' | 'SpWrite';

/**
 * The table definition that a user declared in a capability. A source without its own schema, such as a file, is read
 * with it.
 */
export interface TableDeclaration {
  /** Absent if the capability uses the default name. */
  readonly sourceName?: string;
  readonly columns?: readonly Pick<Column, 'name' | 'type' | 'precision' | 'scale'>[];
  readonly identityColumn?: string;
  readonly options?: JsonObject;
  /** The stored schema of a registered table whose update keeps its columns. */
  readonly storedSchema?: TableSchema;
}

/**
 * Returns the entry called `name`, ignoring case. An exact match takes precedence, and an ambiguous name matches
 * nothing.
 */
export function findByName<T extends { readonly name: string }>(entries: readonly T[], name: string): T | undefined {
  const exactMatch = entries.find((entry) => entry.name === name);
  if (exactMatch) return exactMatch;
  const lowercaseName = name.toLowerCase();
  const matches = entries.filter((entry) => entry.name.toLowerCase() === lowercaseName);
  return matches.length === 1 ? matches[0] : undefined;
}

/** Whether one of `uniqueKeys` has exactly the distinct `columns`, in any order. */
export function isUniqueKey(uniqueKeys: readonly (readonly string[])[], columns: readonly string[]): boolean {
  return uniqueKeys.some((key) => key.length === columns.length && columns.every((column) => key.includes(column)));
}
