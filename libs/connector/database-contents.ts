import type { JsonObject } from '#json';
import type { TableSchema } from './table-schema-format.ts';

// A saga test compares everything that a database stores, whether or not it is registered.

/** A table that stores its own rows, unlike a view. */
export interface BaseTable extends TableSchema {
  /** Why a scan would not return all of its rows and columns, as a clause of a sentence. */
  readonly unreadableReason?: string;
}

export interface KeyedDocument {
  readonly key: JsonObject;
  /** All fields of the document, including those that its table's sampled columns omit. */
  readonly fields: JsonObject;
}

/** Receives every document of a schemaless database. */
export interface DocumentScan {
  readonly signal: AbortSignal;
  /** The latest time at which `signal` aborts, on the clock of `performance.now()`. */
  readonly deadline: number;
  /** Whether the documents of `table` are needed. `table` is the `name` of its `TableSchema`. */
  includesTable(table: string): boolean;
  writeDocuments(table: string, documents: readonly KeyedDocument[]): Promise<void>;
}
