import { SourceError } from '../../base/errors.ts';
import { MAX_STEP_BYTES, STEP_TOO_LARGE_MESSAGE } from '../../base/limits.ts';
import type { EncodedColumn, RowImage } from '../receipt-content.ts';

export type ResultColumn = EncodedColumn;

/** Receives the results of a statement. Binary values arrive as hex. */
export interface ResultSink {
  /** Whether values must be row images in their column's codec, and not only display text. */
  readonly needsImages?: boolean;
  /** Called at the start of each result set. */
  onColumns(columns: readonly ResultColumn[]): void;
  /** Called for each row. Reading from the database pauses while a returned promise is pending. */
  onRow(row: RowImage): Promise<void> | undefined;
}

export interface StatementResult {
  /** The number of matched rows, for a statement that changes rows. */
  readonly affectedRowCount?: number;
  /** The auto-increment value of an inserted row. */
  readonly insertId?: string;
}

/** One connection to a database. Its methods throw `SourceError`. */
export interface Connection {
  readonly version: string;
  /** The error that made the connection unusable, if any. */
  readonly fatalError?: SourceError;
  /** Whether the server has rejected a write as read-only. After a failover, a new connection reaches the primary. */
  readonly isReadOnly?: boolean;
  send(sql: string, sink: ResultSink): Promise<StatementResult>;
  /** Clears the session state that a user's SQL may have changed. */
  reset(): Promise<void>;
  /** Closes the connection. A statement in progress throws `reason`. Never rejects. */
  end(reason: SourceError): Promise<void>;
}

/** Collects the first `maxRows` rows of the last result set. */
export class RowCollector implements ResultSink {
  columns: readonly ResultColumn[] = [];
  rows: RowImage[] = [];
  returnedRowCount = 0;
  private textLength = 0;

  constructor(
    private readonly maxRows = Infinity,
    readonly needsImages = false,
  ) {}

  onColumns(columns: readonly ResultColumn[]): void {
    [this.columns, this.rows, this.returnedRowCount] = [columns, [], 0];
  }

  onRow(row: RowImage): Promise<void> | undefined {
    if (++this.returnedRowCount > this.maxRows) return undefined;
    for (const text of row) this.textLength += text?.length ?? 0;
    if (this.textLength > MAX_STEP_BYTES) throw new SourceError('rejected', STEP_TOO_LARGE_MESSAGE);
    this.rows.push(row);
    return undefined;
  }
}
