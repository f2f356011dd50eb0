import type { JsonObject } from '#json';

/** An `@name` in a statement. */
export interface QueryParameterUse {
  readonly name: string;
  readonly position: { readonly line: number; readonly column: number };
}

export interface QueryDescription {
  readonly columnNames: readonly string[];
  /** The tables and virtual tables that the statement reads, directly or through a virtual table. */
  readonly tableNames: readonly string[];
}

/** Checks federated statements against one catalog snapshot, without I/O. Methods throw a `FabricError`. */
export interface QueryBinder {
  /** Returns the first use of each parameter of `sql`. */
  listParameters(sql: string): readonly QueryParameterUse[];
  /** Parses and binds `sql`. A parameter that is absent from `knownParameters` may have any value at run time. */
  describeQuery(sql: string, knownParameters?: JsonObject): QueryDescription;
}
