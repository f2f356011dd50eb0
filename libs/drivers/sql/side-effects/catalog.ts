import type { Condition } from '#connector';
import type { ForeignKeyReference } from '../cascade.ts';
import type { StoredColumn } from '../stored-column.ts';
import type { TableChange, RowImage } from '../receipt-content.ts';

export type WriteKind = TableChange['kind'];
export const WRITE_KINDS: readonly WriteKind[] = ['insert', 'update', 'delete'];

/** A trigger, or a PostgreSQL rule. */
export interface Trigger {
  readonly events: readonly WriteKind[];
  /** The trigger's SQL. Null if the source's user may not read it, or if it is not written in SQL. */
  readonly body: string | null;
  /** Set for a placeholder that stands for triggers which the catalog may hide. */
  readonly isAssumed?: boolean;
}

/** A stored function or procedure that a trigger can call. */
export interface Routine {
  readonly name: string;
  readonly parameterNames: readonly string[];
  readonly body: string | null;
}

export interface TableName {
  readonly schema?: string;
  readonly name: string;
}

/** A table that has triggers, or that triggers write to. */
export interface ObservedTable {
  /** The qualified, quoted name. */
  readonly sql: string;
  readonly columns: readonly StoredColumn[];
  /** Empty if the table has no key. */
  readonly key: readonly string[];
  readonly triggers: readonly Trigger[];
  /** Set for a search index such as SQLite's FTS5, whose content is derived from other tables. */
  readonly isDerived?: boolean;
  /** Lists the foreign keys that refer to this table. */
  listReferences(): Promise<readonly ForeignKeyReference[]>;
  /**
   * Locks and reads the whole rows that match all `conditions`. Returns undefined if there are more than `maxRows`,
   * or if the source's user lacks the privileges.
   */
  lockRows(conditions: readonly Condition[], maxRows: number): Promise<RowImage[] | undefined>;
}

/** Cumulative row counts. A count is undefined if the database does not report it. */
export interface WriteCounts {
  readonly inserted?: number;
  /** Rows updated or deleted. */
  readonly modified?: number;
}

/** The key of counts that the database reports for all tables together. They exclude the driver's own statements. */
export const ALL_TABLES = '';

/** What the side effect monitor needs from a database. */
export interface TriggerCatalog {
  /** Whether a backslash escapes the next character of a string literal. */
  readonly hasBackslashEscapes: boolean;
  /** Whether the rows that a foreign key action changes fire their own triggers. */
  readonly firesCascadeTriggers: boolean;
  /** Returns undefined if the table does not exist or the source's user may not see it. */
  openTable(sql: string): Promise<ObservedTable | undefined>;
  /** Resolves a name in a trigger of the table `origin` to the `sql` of a table. */
  findTable(name: TableName, origin?: string): Promise<string | undefined>;
  /** Finds the routines with these lower-case names that can write. */
  findRoutines(names: readonly string[]): Promise<Routine[]>;
  /** Returns the counts by table, for at least `tables` if the database has counts for each table. */
  countWrites(tables: readonly string[]): Promise<Map<string, WriteCounts>>;
  /** Removes what `countWrites` has created in the current transaction. */
  stopCounting?(): Promise<void>;
}
