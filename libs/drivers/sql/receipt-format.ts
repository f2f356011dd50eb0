// The stored format of a SQL receipt: the JSON in the column `content` of `kiwi_saga_receipts`, in users' databases.
// A source without receipts stores part of it in the saga log, as `undoData`. No key declared here may change.
//
// The other columns are `saga`, `step` (the step's index), `write_order` (the commit order) and `state`, which is a
// `ReceiptState`. SQL text depends on these keys too: PostgreSQL's single-statement write builds the JSON in SQL, and
// the queries that find a saga's insert receipts match on it.
import type { Json } from '#json';
import type { RowHistory } from '../base/row-history-format.ts';
import type {
  TableChange,
  EncodedColumn,
  HistoryChange,
  EncodedRows,
  SideEffects,
  UndoRecord,
  ReceiptContent,
} from './receipt-content.ts';

/** A row in the database's own text format, with one entry for each column. */
type StoredImage = (string | null)[];

interface StoredRows {
  /** The column names. */
  readonly columns: readonly string[];
  /** The codec of each column. Null for a column that is omitted from the step's output. */
  readonly forms: readonly (string | null)[];
  readonly rows: readonly StoredImage[];
}

/** The inherited keys hold the step's output rows. */
interface StoredContent extends StoredRows {
  /** The number of rows that the write matched or returned. */
  readonly rowCount: number;
  /** Set if the database reported no row count, as for a DO block. */
  readonly isUncounted?: boolean;
  /** Set if the database confirmed that a user's SQL wrote nothing. */
  readonly isReadOnly?: true;
  /** Whether `rows` omits some output rows. If absent, that follows from `rowCount`. */
  readonly truncated?: boolean;
  /** The output parameters of a procedure, as one row. */
  readonly out?: StoredRows;
  /** For an insert: its table, and the id of its transaction (`by`). */
  readonly inserted?: { readonly table: string; readonly by: string };
  /**
   * The data for an automatic undo. The first change is the write's own, and the others cascaded. An upsert has its
   * insert, if any, and then its updates.
   */
  readonly changes?: readonly StoredChange[];
  /** How the write changed the row history, with one entry for each change. */
  readonly history?: readonly StoredHistoryChange[];
  /** What triggers and rules wrote. */
  readonly sideEffects?: StoredSideEffects;
  /** Added by an undo that left a `not_restored` gap: the gap's message, and its details as JSON text. */
  readonly unrestored?: { readonly message: string; readonly detailsJson: string };
}

interface StoredChange {
  readonly kind: 'insert' | 'update' | 'delete';
  /** The table's name in SQL. */
  readonly table: string;
  /** The columns that identify a row. */
  readonly key: readonly string[];
  /** The columns of the images in `rows` and `before`. */
  readonly columns: readonly string[];
  /** The rows as written, or as they were when deleted. Absent in a receipt whose output has the same rows. */
  readonly rows?: readonly StoredImage[];
  /** For an update: the same rows before the update. */
  readonly before?: readonly StoredImage[];
  /** For an update: the columns that it assigned. */
  readonly set?: readonly string[];
  /** For an update: the columns of `set` that it incremented. */
  readonly incremented?: readonly string[];
  /** For an insert: the id of its transaction. */
  readonly by?: string;
  /** For an insert, if rows have no transaction id: the addresses of the dependent rows that its triggers inserted. */
  readonly made?: readonly string[];
  /** For the first update of an upsert that also inserted rows: what the triggers and rules of its updates wrote. */
  readonly sideEffects?: StoredSideEffects;
}

interface StoredHistoryChange {
  /** The patch that the write applied to the record of each row. */
  readonly patch: RowHistory;
  /** The records before the write, by row id. Null for a row that had none. */
  readonly previous: Readonly<Record<string, RowHistory | null>>;
}

interface StoredSideEffects {
  /** The changed rows of each table that was compared. */
  readonly diffs: readonly {
    readonly table: string;
    readonly key: readonly string[];
    /** The name and the codec (`form`) of each column. */
    readonly columns: readonly { readonly name: string; readonly form: string }[];
    /** `before` is null for an inserted row, and `after` for a deleted row. */
    readonly rows: readonly { readonly before: StoredImage | null; readonly after: StoredImage | null }[];
  }[];
  /** Inserted rows that were only counted, with the tables that they can be in. */
  readonly appends: readonly { readonly tables: readonly string[]; readonly count: number }[];
  /** The tables whose rows may have been updated or deleted without being compared. */
  readonly unverifiedTables: readonly string[];
}

/** The value of `undoData`, as JSON text. In stored format 1, it is only the array of changes. */
type StoredUndoData = Pick<StoredContent, 'changes' | 'history' | 'sideEffects'>;

type ReceiptChange = NonNullable<ReceiptContent['changes']>[number];

export function encodeReceiptContent(content: ReceiptContent): string {
  const storedContent: StoredContent = {
    rowCount: content.rowCount,
    ...encodeRows(content),
    isUncounted: content.isRowCountUnknown,
    isReadOnly: content.isReadOnly,
    truncated: content.truncated,
    out: content.out && encodeRows(content.out),
    inserted: content.insertOrigin && { table: content.insertOrigin.table, by: content.insertOrigin.transactionId },
    ...encodeUndoFields(content),
    unrestored: content.unrestored,
  };
  return JSON.stringify(storedContent);
}

export function decodeReceiptContent(json: string): ReceiptContent {
  const storedContent = JSON.parse(json) as StoredContent;
  return {
    rowCount: storedContent.rowCount,
    columns: storedContent.columns,
    codecs: storedContent.forms,
    rows: storedContent.rows,
    isRowCountUnknown: storedContent.isUncounted,
    isReadOnly: storedContent.isReadOnly,
    truncated: storedContent.truncated,
    out: storedContent.out && {
      columns: storedContent.out.columns,
      codecs: storedContent.out.forms,
      rows: storedContent.out.rows,
    },
    insertOrigin: storedContent.inserted && {
      table: storedContent.inserted.table,
      transactionId: storedContent.inserted.by,
    },
    changes: storedContent.changes?.map(decodeChange),
    history: storedContent.history,
    sideEffects: storedContent.sideEffects && decodeSideEffects(storedContent.sideEffects),
    unrestored: storedContent.unrestored,
  };
}

export function encodeUndoData(record: UndoRecord): string {
  return JSON.stringify(encodeUndoFields(record));
}

/** Returns an empty record if the write saved no `undoData`. */
export function decodeUndoData(undoData: Json | undefined): UndoRecord {
  if (typeof undoData !== 'string') return {};
  const parsedUndoData = JSON.parse(undoData) as StoredUndoData | StoredChange[];
  const storedUndoData: StoredUndoData = Array.isArray(parsedUndoData) ? { changes: parsedUndoData } : parsedUndoData;
  return {
    // `undoData` has no output rows to share, so each of its changes has `rows`.
    changes: storedUndoData.changes?.map((change) => decodeChange(change) as TableChange),
    history: storedUndoData.history,
    sideEffects: storedUndoData.sideEffects && decodeSideEffects(storedUndoData.sideEffects),
  };
}

function encodeRows(rows: EncodedRows): StoredRows {
  return { columns: rows.columns, forms: rows.codecs, rows: rows.rows };
}

function encodeUndoFields(content: Pick<ReceiptContent, 'changes' | 'history' | 'sideEffects'>): StoredUndoData {
  return {
    changes: content.changes?.map(encodeChange),
    history: content.history?.map(encodeHistoryChange),
    sideEffects: content.sideEffects && encodeSideEffects(content.sideEffects),
  };
}

function encodeChange(change: ReceiptChange): StoredChange {
  const { kind, table, key, columns, rows, before, set, incremented } = change;
  return {
    kind,
    table,
    key,
    columns,
    rows,
    before,
    set,
    incremented,
    by: change.transactionId,
    made: change.triggerRowAddresses,
    sideEffects: change.sideEffects && encodeSideEffects(change.sideEffects),
  };
}

function decodeChange(storedChange: StoredChange): ReceiptChange {
  const { kind, table, key, columns, rows, before, set, incremented } = storedChange;
  return {
    kind,
    table,
    key,
    columns,
    rows,
    before,
    set,
    incremented,
    transactionId: storedChange.by,
    triggerRowAddresses: storedChange.made,
    sideEffects: storedChange.sideEffects && decodeSideEffects(storedChange.sideEffects),
  };
}

function encodeHistoryChange({ patch, previous }: HistoryChange): StoredHistoryChange {
  return { patch, previous };
}

function encodeSideEffects({ diffs, appends, unverifiedTables }: SideEffects): StoredSideEffects {
  return {
    diffs: diffs.map(({ table, key, columns, rows }) => ({
      table,
      key,
      columns: columns.map((column) => ({ name: column.name, form: column.codec })),
      rows,
    })),
    appends,
    unverifiedTables,
  };
}

function decodeSideEffects({ diffs, appends, unverifiedTables }: StoredSideEffects): SideEffects {
  return {
    diffs: diffs.map(({ table, key, columns, rows }) => ({
      table,
      key,
      columns: columns.map((column): EncodedColumn => ({ name: column.name, codec: column.form })),
      rows,
    })),
    appends,
    unverifiedTables,
  };
}
