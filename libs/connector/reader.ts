import type { Json, JsonObject } from '#json';
import type { Predicate } from './predicate.ts';
import type { PushdownQuery } from './pushdown-query.ts';
import type { TableKind } from './table.ts';
import type { Column, SourceCollation, TableSchema } from './table-schema-format.ts';

export interface Paging {
  /**
   * The sort keys, or empty if any rows are acceptable. NULL sorts lowest. With a `collation`, text sorts by
   * `toCollationKey`.
   */
  readonly order: readonly {
    readonly column: Column;
    readonly descending: boolean;
    readonly collation?: SourceCollation;
  }[];
  readonly offset: number;
  readonly limit: number;
}

/** The columns and rows that a query requests from one table, limited to the pushdown that its capability allows. */
export interface ScanRequest {
  /** The table's name in queries, for messages. */
  readonly name: string;
  readonly table: TableSchema;
  readonly kind: TableKind;
  /** The capability's options. */
  readonly options: JsonObject;
  /** Empty when only the number of rows matters. */
  readonly columns: readonly Column[];
  /** The query engine applies these again, so a source may return extra rows but must not omit matching ones. */
  readonly filters: readonly Predicate[];
  /** A source may apply this only if it applies every filter exactly. */
  readonly paging?: Paging;
  /** The query's parameters, from which a procedure takes its inputs. */
  readonly parameters: JsonObject;
  /**
   * A query to read instead of `table`, which is the query's first table. `columns`, `filters` and `paging` then refer
   * to its outputs.
   */
  readonly pushdownQuery?: PushdownQuery;
  /** Set if `table.sourceName` is a subquery with an alias, not the name of a stored table. */
  readonly isDerivedTable?: boolean;
}

/** The estimated size of a scan. It only decides between plans with the same result, so it may be inaccurate. */
export interface Estimate {
  readonly rowCount: number;
  /** The number of rows that the source processes to produce the result, such as the input rows of a GROUP BY. */
  readonly processedRowCount: number;
  /** Set if the engine reads the rows where they are stored, so that keys would not reduce a transfer. */
  readonly isReadInPlace?: boolean;
}

export interface ScanPlan {
  /** The request that is sent to the source, for display. It contains no secret. */
  readonly statement: string;
  /** The engine applies `filters` while it reads, so `statement` is only a description, to which they are appended. */
  readonly isReadByEngine?: true;
  /** The request's filters that the source applies. */
  readonly filters: readonly Predicate[];
  /** Whether the source omits the columns that were not requested. */
  readonly isProjected: boolean;
  /** Whether the source returns exactly the rows of the request's `paging`, in its order. */
  readonly isPaged: boolean;
  /**
   * Reads the rows. Throws a `FabricError` that names the source on failure, and cancels the read when `signal` aborts.
   */
  fetch(context: FetchContext): Promise<FetchSummary>;
  /** Present if the source can estimate the scan without reading rows. */
  readonly estimate?: (context: Pick<FetchContext, 'signal' | 'deadline'>) => Promise<Estimate>;
}

/**
 * Receives the rows of a fetch, with the request's columns in order. The engine validates each value against its
 * column's type.
 */
export interface FetchContext {
  readonly signal: AbortSignal;
  /** The latest time at which `signal` aborts, on the clock of `performance.now()`. */
  readonly deadline: number;
  /**
   * Writes rows of JSON values: a `DateTime` in ISO 8601, `Binary` in base64. Resolves when the consumer can accept
   * more.
   */
  readonly writeRows: (rows: readonly (readonly Json[])[]) => Promise<void>;
  /**
   * Writes complete rows of the same values as UTF-8 CSV, which is faster. Each row ends in a line feed, and NULL is an
   * unquoted empty field.
   */
  readonly writeCsv: (bytes: Buffer) => Promise<void>;
}

export interface FetchSummary {
  /** The number of rows that were written, or that `relation` has. */
  readonly rowCount: number;
  /**
   * An alternative to writing rows: a parenthesized DuckDB query that returns the request's columns under their own
   * names. Its values are cast without validation, so they must fit their types. It may read only uploads and their
   * copies.
   */
  readonly relation?: string;
}

export interface Reader {
  /** Plans a scan without contacting the source. Throws a `FabricError` if `request` lacks a required parameter. */
  planScan(request: ScanRequest): ScanPlan;
  /** Whether the source can execute `query`. Does not contact the source. */
  canPushDown?(query: PushdownQuery): boolean;
}
