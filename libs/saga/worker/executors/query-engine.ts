import type { CatalogSnapshot } from '#catalog';
import type { JsonObject } from '#json';
import type { QueryBinder } from '../../core/index.ts';

export interface StepQuery {
  readonly sql: string;
  readonly parameters: JsonObject;
  readonly snapshot: CatalogSnapshot;
  readonly timeoutMs: number;
}

/** A complete result, which may be in a file until `close` is called. */
export interface StepQueryResult {
  readonly rowCount: number;
  /** Returns the size of the first `maxRowCount` rows, without keeping them in memory. */
  measureRows(maxRowCount: number): Promise<number>;
  /** Returns the rows that `measureRows` measured as `byteCount`, as a JSON array of objects. */
  readRows(byteCount: number): Promise<Buffer>;
  close(): Promise<void>;
}

/** What `query` steps need from the federated query engine. The server provides it, with this class as the token. */
export abstract class QueryEngine {
  abstract getBinder(snapshot: CatalogSnapshot): QueryBinder;
  /** Rejects with a `FabricError` if the cause is the statement, its data, a source or a limit. */
  abstract runQuery(query: StepQuery): Promise<StepQueryResult>;
}
