import type { AttemptContext, Column, HistoryUpdate, Predicate, PruneMode, TableSchema } from '#connector';
import { FabricError } from '#errors';
import type { Json } from '#json';
import { SourceError } from '../base/errors.ts';
import { RECEIPTS_TABLE, type ReceiptState } from '../base/receipts.ts';
import type { Edit, RowImage } from './change-format.ts';

// The interfaces that a store of schemaless rows implements for `DocumentWriter`. Their methods throw `SourceError`.

/** One table of a store, for one attempt. */
export interface Collection {
  getValue(image: RowImage, column: Column): Json;
  /** Returns the field that a write to `column` sets. Throws a step failure if the column is not writable. */
  getFieldName(image: RowImage, column: Column): string;
  /** Encodes `value`, which must fit `column`. A result of undefined removes the field. */
  encodeCell(value: Json, column: Column, previousCell?: string): string | undefined;
  /** Whether two cells with different text hold the same value. */
  areCellsEquivalent?(cell: string | undefined, otherCell: string | undefined, field: string): boolean;
  /** Returns the row to insert, with a generated key if `image` lacks one. */
  completeInsert?(image: RowImage): RowImage;
  getRowId(image: RowImage): string | undefined;
  /** Identifies a row within the store, whichever capability reaches it. */
  getRowAddress(id: string): string;
  /** Whether the store itself maintains the field, such as a modification time. */
  isMaintained?(field: string): boolean;
  /** Returns why `edit` could not be undone, if that is known before it is applied. */
  findUndoBlocker?(edit: Edit): string | undefined;
  /** Yields the ids of the rows that match `filters`, and possibly of other rows. */
  findCandidateIds(filters: readonly Predicate[]): AsyncIterable<readonly string[]>;
  /** Returns the rows `ids` by id, without those that do not exist. */
  readRows(ids: readonly string[]): Promise<Map<string, RowImage>>;
}

/** A collection that applies edits one row at a time. */
export interface SequentialCollection extends Collection {
  readonly maxConcurrentEdits: number;
  /** A service can store other values than it is sent, and can treat an insert as an upsert. */
  readonly isService?: boolean;
  /**
   * Applies `edit` and returns it as stored. Throws a `transient` error if the row is known to differ from `before`,
   * and a `constraint` error for a duplicate key. A retry of the edit has the same `idempotencyKey`.
   */
  applyEdit(edit: Edit, idempotencyKey: string): Promise<Edit>;
}

export interface EditTarget {
  readonly collection: SequentialCollection;
  /** Call it before each write. It throws a `SourceError` if the row lock is lost. */
  readonly waitForLock: () => Promise<void>;
}

export interface Receipt {
  readonly state: ReceiptState;
  readonly order?: number;
  readonly content?: string;
}

/** A collection that commits any number of edits together with a receipt. */
export interface AtomicCollection extends Collection {
  /**
   * Returns, for each of the new rows `images`, the existing row with which it would collide in the unique key
   * `columns`, with at least its id and those columns. Returns undefined if the store enforces no such key.
   */
  findCollidingRows(
    columns: readonly string[],
    images: readonly RowImage[],
  ): Promise<(RowImage | undefined)[] | undefined>;
  /** Returns the JSON text of the history record of each of `rowKeys`, in order. */
  readHistory(rowKeys: readonly string[]): Promise<(string | undefined)[]>;
  /**
   * With `content`, creates the step's receipt, and otherwise marks it undone. Returns the write's order. Throws a
   * `transient` error if a row, a history record or the receipt has changed since it was read.
   */
  commit(
    edits: readonly Edit[],
    updates: readonly HistoryUpdate[],
    attempt: AttemptContext,
    content?: string,
  ): Promise<number>;
}

export interface ReceiptStore {
  prepare(): Promise<void>;
  find(attempt: AttemptContext, deadline: number): Promise<Receipt | undefined>;
  /** Like `find`, but if there is no receipt it stores a tombstone, which prevents the write from committing later. */
  claim(attempt: AttemptContext, deadline: number): Promise<Receipt>;
  prune(sagas: readonly string[], pruneMode: PruneMode, deadline: number): Promise<void>;
  pruneRowHistory(minAgeMs: number, cursor: string | undefined, deadline: number): Promise<string | undefined>;
}

export interface SequentialStore {
  readonly receipts?: undefined;
  /** Sources with the same location share their row locks and row history. */
  readonly location: string;
  /** Whether the source applies an edit only once for each idempotency key. */
  readonly isIdempotent?: boolean;
  open(table: TableSchema, deadline: number, trace: AttemptContext['trace']): SequentialCollection;
}

export interface AtomicStore {
  readonly receipts: ReceiptStore;
  open(table: TableSchema, deadline: number): AtomicCollection;
}

export type Store = SequentialStore | AtomicStore;

export function createWriteConflictError(): SourceError {
  return new SourceError(
    'transient',
    "Concurrent writes to the step's rows conflicted with every attempt within timeoutMs.",
  );
}

export function createDuplicateKeyError(): SourceError {
  return Object.assign(new SourceError('constraint', 'The write would create a duplicate key.'), {
    isDuplicateKey: true,
  });
}

export function createReceiptsUnavailableError(sourceName: string, cause: string): FabricError {
  return new FabricError(
    'RECEIPTS_UNAVAILABLE',
    `Source "${sourceName}" cannot keep receipts in ${RECEIPTS_TABLE}. ${cause}`,
    {
      hint: 'With "receipts": false in the source\'s options, no receipts are needed, and a write in doubt becomes a gap.',
    },
  );
}

/** Returns the fields whose values differ between `left` and `right`. */
export function listDifferingFields(collection: Collection, left: RowImage, right: RowImage): string[] {
  return [...new Set([...left.keys(), ...right.keys()])].filter(
    (field) => !isFieldEqual(collection, field, left, right),
  );
}

export function isFieldEqual(collection: Collection, field: string, left: RowImage, right: RowImage): boolean {
  const [cell, otherCell] = [left.get(field), right.get(field)];
  return cell === otherCell || (collection.areCellsEquivalent?.(cell, otherCell, field) ?? false);
}

export function setCell(image: Map<string, string>, field: string, cell: string | undefined): void {
  if (cell === undefined) image.delete(field);
  else image.set(field, cell);
}

export function* splitIntoBatches<T>(items: readonly T[], size: number): Generator<T[]> {
  for (let start = 0; start < items.length; start += size) yield items.slice(start, start + size);
}
