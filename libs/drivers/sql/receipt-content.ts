// The in-memory form of a receipt's content. `receipt-format.ts` converts it to and from the stored form.
import type { Json, JsonObject } from '#json';
import { MAX_OUTPUT_ROWS } from '../base/limits.ts';
import type { RowHistory } from '../base/row-history.ts';

/** A row in the database's own text format, with one entry for each column. */
export type RowImage = (string | null)[];

/** Names the conversion from a column's text to JSON, such as `number`. Each dialect defines its own names. */
export type ValueCodec = string;
export type ValueDecoder = (text: string | null, codec: ValueCodec) => Json;

/** A column, with the codec of its values in a row image. */
export interface EncodedColumn {
  readonly name: string;
  readonly codec: ValueCodec;
}

export interface EncodedRows {
  readonly columns: readonly string[];
  /** The codec of each column. Null for a column that is omitted from the step's output. */
  readonly codecs: readonly (ValueCodec | null)[];
  readonly rows: readonly RowImage[];
}

/** What a write did to one table, in enough detail to undo it. */
export interface TableChange {
  readonly kind: 'insert' | 'update' | 'delete';
  readonly table: string;
  readonly key: readonly string[];
  readonly columns: readonly string[];
  /** The rows as written, or as they were when deleted. */
  readonly rows: readonly RowImage[];
  /** For an update: the same rows before the update. */
  readonly before?: readonly RowImage[];
  /** For an update: the columns that it assigned, including the `incremented` ones. */
  readonly set?: readonly string[];
  readonly incremented?: readonly string[];
  /** For an insert: the id of its transaction. */
  readonly transactionId?: string;
  /**
   * For an insert into a database whose rows have no transaction id: the addresses of the dependent rows that its
   * triggers inserted.
   */
  readonly triggerRowAddresses?: readonly string[];
  /** For the first update of an upsert that also inserted rows: the side effects of all its updates. */
  readonly sideEffects?: SideEffects;
}

/** How a write changed the history records of the rows of one change. */
export interface HistoryChange {
  readonly patch: RowHistory;
  /** The records before the write, by row id. Null where there was none. */
  readonly previous: Readonly<Record<string, RowHistory | null>>;
}

/** Rows of one table that triggers changed. `before` is null for an inserted row, and `after` for a deleted one. */
export interface TableDiff {
  readonly table: string;
  readonly key: readonly string[];
  readonly columns: readonly EncodedColumn[];
  readonly rows: readonly { readonly before: RowImage | null; readonly after: RowImage | null }[];
}

/** What the triggers and rules of a write, or of its undo, did besides the write's own changes. */
export interface SideEffects {
  readonly diffs: readonly TableDiff[];
  /** Inserted rows that were only counted. Where a database has no count for each table, `tables` lists candidates. */
  readonly appends: readonly { readonly tables: readonly string[]; readonly count: number }[];
  /** Tables whose rows were, or may have been, updated or deleted without being read. */
  readonly unverifiedTables: readonly string[];
}

/** The content of a receipt. */
export interface ReceiptContent extends EncodedRows {
  readonly rowCount: number;
  /** Set for SQL such as a DO block, for which the database reports no count. */
  readonly isRowCountUnknown?: boolean;
  /** Set if the database has confirmed that a user's SQL wrote nothing. */
  readonly isReadOnly?: true;
  readonly truncated?: boolean;
  /** The output parameters of a procedure, as one row. */
  readonly out?: EncodedRows;
  /** For an insert: its table, and the transaction id that the inserted rows have. */
  readonly insertOrigin?: {
    readonly table: string;
    readonly transactionId: string;
  };
  /** A change without `rows` has the rows of the output, which avoids storing them twice. */
  readonly changes?: readonly (Omit<TableChange, 'rows'> & Partial<TableChange>)[];
  /** One entry for each of `changes`, and then one for rows that were recorded without being saved for an undo. */
  readonly history?: readonly HistoryChange[];
  readonly sideEffects?: SideEffects;
  /** The data that the undo did not restore, so that a repeated undo reports the same gap. */
  readonly unrestored?: { readonly message: string; readonly detailsJson: string };
}

/** What an undo reads from a receipt, or from the `undoData` of a source without receipts. */
export interface UndoRecord extends Pick<ReceiptContent, 'history' | 'sideEffects'> {
  readonly changes?: readonly TableChange[];
}

export function toUndoRecord(content: ReceiptContent): UndoRecord {
  return { changes: listChanges(content), history: content.history, sideEffects: content.sideEffects };
}

export function decodeImage(image: RowImage, columns: readonly EncodedColumn[], decode: ValueDecoder): JsonObject {
  return Object.fromEntries(columns.map(({ name, codec }, index) => [name, decode(image[index] ?? null, codec)]));
}

/** Lists the changes of a write, with the rows and the transaction id that each shares with the output filled in. */
export function listChanges(content: ReceiptContent): TableChange[] | undefined {
  return content.changes?.map((change): TableChange => ({
    ...change,
    rows: change.rows ?? content.rows,
    transactionId: change.transactionId ?? content.insertOrigin?.transactionId,
  }));
}

export function buildStepOutput(content: ReceiptContent, decode: ValueDecoder): JsonObject {
  const output: JsonObject = { rowCount: content.rowCount, rows: decodeRows(content, decode) };
  if (content.truncated ?? content.rowCount > MAX_OUTPUT_ROWS) output.truncated = true;
  if (content.out) output.out = decodeRows(content.out, decode)[0] ?? {};
  return output;
}

export function decodeRows({ columns, codecs, rows }: EncodedRows, decode: ValueDecoder): JsonObject[] {
  return rows.slice(0, MAX_OUTPUT_ROWS).map((row) => {
    const entries: [string, Json][] = [];
    columns.forEach((name, index) => {
      const codec = codecs[index];
      if (codec) entries.push([name, decode(row[index] ?? null, codec)]);
    });
    return Object.fromEntries(entries);
  });
}

/** Returns `rows` with only `selectedColumns`, in that order. */
export function projectRows(
  rows: readonly RowImage[],
  columns: readonly string[],
  selectedColumns: readonly string[],
): RowImage[] {
  const indexes = selectedColumns.map((name) => columns.indexOf(name));
  return rows.map((row) => indexes.map((index) => row[index] ?? null));
}
