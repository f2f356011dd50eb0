import { type AnyBulkWriteOperation, BSON, type ClientSession, type Db, type Document, ObjectId } from 'mongodb';
import {
  type AttemptContext,
  type Column,
  type HistoryUpdate,
  isEquality,
  isUniqueKey,
  type Predicate,
  type TableSchema,
} from '#connector';
import type { Json } from '#json';
import { listColumnTests } from '../matching.ts';
import { filterIds, listFilterColumns } from '../scan.ts';
import {
  type AtomicCollection,
  createWriteConflictError,
  listDifferingFields,
  type SequentialCollection,
  splitIntoBatches,
} from '../store.ts';
import type { Edit, RowImage } from '../change-format.ts';
import { assertNotPathColumn } from '../values.ts';
import { getRemainingMs } from '../../base/deadline.ts';
import { createStepFailure, SourceError } from '../../base/errors.ts';
import { decodeBsonCell, encodeBsonCell, getBsonType, toDocument, toRowImage, toWritableValue } from './cells.ts';
import { combineFilters } from './filters.ts';
import { readHistory, updateHistory } from './history.ts';
import { buildProjection, type FindQuery, readBatches, toMongoFilters } from './reader.ts';
import { insertReceipt, markUndone } from './receipts.ts';
import { MAJORITY_WRITE, type MongoServer, PRIMARY_READ } from './server.ts';
import { ID_INDEX, listUniqueIndexes, type UniqueIndex } from './unique-indexes.ts';
import { DESERIALIZE_OPTIONS, getColumnValue, OBJECT_ID, toBson } from './values.ts';

const ID: Column = { name: '_id', type: 'Json', isNullable: false };
const IDS_PER_CALL = 1000;
const VALIDATION_FAILED = '121';
const UNAUTHORIZED_CODE = '13';
const TYPE_NAMES = new Map(Object.entries(BSON.BSONType).map(([name, number]) => [number as number, name]));

/** A MongoDB collection. A row's id is the cell of its `_id`, regardless of the key that the capability declares. */
export class MongoCollection implements SequentialCollection, AtomicCollection {
  readonly maxConcurrentEdits = 32;

  constructor(
    private readonly server: MongoServer,
    private readonly table: TableSchema,
    private readonly deadline: number,
  ) {}

  getValue(image: RowImage, column: Column): Json {
    return getColumnValue(
      (field) => (image.has(field) ? decodeBsonCell(image.get(field)!, DESERIALIZE_OPTIONS) : undefined),
      column,
    );
  }

  getFieldName(_image: RowImage, column: Column): string {
    assertNotPathColumn(column);
    return column.name;
  }

  encodeCell(value: Json, column: Column, previousCell?: string): string | undefined {
    if (value === null && column.name === ID.name) return undefined;
    const storedType = previousCell === undefined ? undefined : TYPE_NAMES.get(getBsonType(previousCell));
    try {
      return encodeBsonCell(
        toBson(value, column, storedType === undefined || storedType === 'null' ? column.nativeType : storedType),
      );
    } catch (error) {
      throw createStepFailure(`The value of "${column.name}" cannot be stored: ${(error as Error).message}`);
    }
  }

  /** The server puts `_id` first. */
  completeInsert(image: RowImage): RowImage {
    return new Map([[ID.name, encodeBsonCell(new ObjectId())], ...image]);
  }

  getRowId(image: RowImage): string | undefined {
    return image.get(ID.name);
  }

  getRowAddress(id: string): string {
    return `${this.table.sourceName}/${id}`;
  }

  findUndoBlocker({ before, after }: Edit): string | undefined {
    const isCapped = 'isCapped' in this.table && this.table.isCapped;
    return isCapped && !(before && after)
      ? 'an insert into a capped collection evicts its oldest documents'
      : undefined;
  }

  findCandidateIds(filters: readonly Predicate[]): AsyncIterable<string[]> {
    const query = {
      filter: combineFilters(toMongoFilters(filters)),
      projection: buildProjection([ID, ...listFilterColumns(filters)]),
    };
    // The collection's default collation allows its indexes to be used, and an equality under it matches a superset of
    // the rows.
    return filterIds(
      filters,
      this.findRows(listColumnTests(filters).every(isEquality) ? { ...query, collation: undefined } : query),
    );
  }

  /** Uses the collection's default collation, because no other can use the `_id` index for text. */
  async readRows(ids: readonly string[], session?: ClientSession): Promise<Map<string, RowImage>> {
    const images = new Map<string, RowImage>();
    for await (const batch of this.findRows({ filter: buildIdsFilter(ids), collation: undefined, session })) {
      for (const { id, image } of batch) images.set(id, image);
    }
    return images;
  }

  /** Sends one query for each row, because only the server can compare values as the index does. */
  async findCollidingRows(
    columns: readonly string[],
    images: readonly RowImage[],
  ): Promise<(RowImage | undefined)[] | undefined> {
    const index = await this.findUniqueIndex(columns);
    if (!index) return undefined;
    const projection = Object.fromEntries(columns.map((name) => [name, 1]));
    const findRow = async (image: RowImage): Promise<RowImage | undefined> => {
      const filter = Object.fromEntries(columns.map((name) => [name, { $in: listBsonVariants(image.get(name)!) }]));
      const batches = await Array.fromAsync(
        this.findRows({ filter, projection, collation: index.collation, limit: 1 }),
      );
      return batches.flat()[0]?.image;
    };
    const rows: (RowImage | undefined)[] = [];
    for (const batch of splitIntoBatches(images, this.maxConcurrentEdits))
      rows.push(...(await Promise.all(batch.map(findRow))));
    return rows;
  }

  async applyEdit(edit: Edit): Promise<Edit> {
    const operations = [buildConditionalOperation(edit)];
    await retryWithoutValidation([edit], (options) =>
      this.server.runOperation(
        this.deadline,
        (db, maxTimeMS) => this.runBulkWrite(db, operations, 1, { ...MAJORITY_WRITE, ...options, maxTimeMS }),
        true,
      ),
    );
    return edit;
  }

  readHistory(rowKeys: readonly string[]): Promise<(string | undefined)[]> {
    return this.server.runOperation(this.deadline, (db, maxTimeMS) => readHistory(db, rowKeys, maxTimeMS));
  }

  commit(
    edits: readonly Edit[],
    updates: readonly HistoryUpdate[],
    attempt: AttemptContext,
    content?: string,
  ): Promise<number> {
    return retryWithoutValidation(edits, (options) => this.runTransaction(edits, updates, attempt, content, options));
  }

  private async findUniqueIndex(columns: readonly string[]): Promise<UniqueIndex | undefined> {
    if (isUniqueKey([ID_INDEX.columns], columns)) return ID_INDEX;
    const indexes = await this.server.runOperation(this.deadline, (db, maxTimeMS) =>
      listUniqueIndexes(db, this.table.sourceName, maxTimeMS),
    );
    return indexes.find((index) => isUniqueKey([index.columns], columns));
  }

  private async runTransaction(
    edits: readonly Edit[],
    updates: readonly HistoryUpdate[],
    attempt: AttemptContext,
    content: string | undefined,
    options: Document,
  ): Promise<number> {
    const { server, deadline } = this;
    const operations = buildTransactionOperations(edits);
    const session = server.client.startSession();
    try {
      session.startTransaction({ ...MAJORITY_WRITE, maxCommitTimeMS: Math.max(getRemainingMs(deadline), 1) });
      await this.assertUnchanged(edits, session);
      const order = await server.runOperation(deadline, async (db, maxTimeMS) => {
        if (edits.length > 0) await this.runBulkWrite(db, operations, edits.length, { ...options, session, maxTimeMS });
        await updateHistory(db, updates, session);
        const commitOrder = getCommitOrder(session);
        await (content === undefined
          ? markUndone(db, attempt, session)
          : insertReceipt(db, attempt, session, commitOrder, content));
        return commitOrder;
      });
      await server.runOperation(deadline, () => session.commitTransaction(), true);
      return order;
    } finally {
      // Aborts a transaction that is still open. It is not awaited, because the server may be unavailable.
      void session.endSession().catch(() => undefined);
    }
  }

  /**
   * A document that changes after the transaction has read it causes a write conflict, so the writes need no
   * conditions.
   */
  private async assertUnchanged(edits: readonly Edit[], session: ClientSession): Promise<void> {
    for (const batch of splitIntoBatches(
      edits.filter(({ before }) => before),
      IDS_PER_CALL,
    )) {
      const currentRows = await this.readRows(
        batch.map(({ id }) => id!),
        session,
      );
      const isSame = ({ id, before }: Edit): boolean =>
        currentRows.has(id!) && listDifferingFields(this, before!, currentRows.get(id!)!).length === 0;
      if (!batch.every(isSame)) throw createWriteConflictError();
    }
  }

  private async runBulkWrite(
    db: Db,
    operations: AnyBulkWriteOperation[],
    expectedCount: number,
    options: Document,
  ): Promise<void> {
    const result = await db.collection(this.table.sourceName).bulkWrite(operations, options);
    if (result.insertedCount + result.matchedCount + result.deletedCount !== expectedCount)
      throw createWriteConflictError();
  }

  private async *findRows(
    query: FindQuery,
  ): AsyncGenerator<{ id: string; image: RowImage; row: (column: Column) => Json }[]> {
    // A read in a transaction inherits the transaction's read preference and read concern.
    const options = { ...query, ...(!query.session && PRIMARY_READ), raw: true };
    for await (const documents of readBatches(this.server, this.table, options, { deadline: this.deadline })) {
      yield documents
        .map((bytes) => toRowImage(bytes as Uint8Array))
        .map((image) => ({ id: this.getRowId(image)!, image, row: (column) => this.getValue(image, column) }));
    }
  }
}

/** An undo restores documents that predate the collection's validator, if the user may bypass validation. */
async function retryWithoutValidation<T>(edits: readonly Edit[], write: (options: Document) => Promise<T>): Promise<T> {
  const hasCode = (error: unknown, code: string): boolean => error instanceof SourceError && error.code === code;
  try {
    return await write({});
  } catch (error) {
    if (!hasCode(error, VALIDATION_FAILED) || !edits.every(({ isOriginal }) => isOriginal)) throw error;
    return write({ bypassDocumentValidation: true }).catch((retryError: unknown) => {
      throw hasCode(retryError, UNAUTHORIZED_CODE) ? error : retryError;
    });
  }
}

/** Lists the values to look `cell` up by. A step writes an ObjectId as text, so either type may be stored. */
function listBsonVariants(cell: string): unknown[] {
  const value = toWritableValue(cell);
  if (value instanceof ObjectId) return [value, value.toHexString()];
  return typeof value === 'string' && OBJECT_ID.test(value) ? [value, new ObjectId(value)] : [value];
}

function buildIdFilter(id: string): Document {
  return { _id: toWritableValue(id) };
}

function buildIdsFilter(ids: readonly string[]): Document {
  return { _id: { $in: ids.map(toWritableValue) } };
}

/** Builds unconditional operations. Throws a step failure for a document that an undo could not write back. */
function buildTransactionOperations(edits: readonly Edit[]): AnyBulkWriteOperation[] {
  const operations: AnyBulkWriteOperation[] = [];
  const deletedIds: string[] = [];
  for (const { id, before, after } of edits) {
    if (before) toDocument(before);
    if (!after) deletedIds.push(id!);
    else if (!before) operations.push({ insertOne: { document: toDocument(after) } });
    else operations.push({ replaceOne: { filter: buildIdFilter(id!), replacement: toDocument(after) } });
  }
  const deletes = [...splitIntoBatches(deletedIds, IDS_PER_CALL)].map((ids) => ({
    deleteMany: { filter: buildIdsFilter(ids) },
  }));
  return [...deletes, ...operations];
}

/**
 * Builds an operation that matches only if the whole document equals `before`. To use the `_id` index it runs under the
 * collection's default collation, which may treat different strings as equal, so it also compares hashes.
 */
function buildConditionalOperation({ id, before, after }: Edit): AnyBulkWriteOperation {
  if (!before) return { insertOne: { document: toDocument(after!) } };
  const withHash = (document: string): unknown[] => [document, { $toHashedIndexKey: document }];
  const vars = { before: { $literal: toDocument(before) } };
  const filter = {
    ...buildIdFilter(id!),
    $expr: { $let: { vars, in: { $eq: [withHash('$$ROOT'), withHash('$$before')] } } },
  };
  return after ? { replaceOne: { filter, replacement: toDocument(after) } } : { deleteOne: { filter } };
}

/**
 * Returns the cluster's logical time while the transaction holds its documents. Every later commit has a greater time.
 */
function getCommitOrder({ clusterTime }: ClientSession): number {
  const { t = 0, i = 0 } = clusterTime?.clusterTime ?? {};
  return t * 2 ** 20 + Math.min(i, 2 ** 20 - 1);
}
