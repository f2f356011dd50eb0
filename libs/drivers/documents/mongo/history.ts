import type { AnyBulkWriteOperation, ClientSession, Collection, Db } from 'mongodb';
import type { HistoryUpdate } from '#connector';
import { databaseClock } from '#runtime';
import { createWriteConflictError, splitIntoBatches } from '../store.ts';
import { EMPTY_HISTORY_TEXT } from '../../base/external-history.ts';
import { RECEIPTS_TABLE } from '../../base/receipts.ts';
import { MAJORITY_WRITE, PRIMARY_READ } from './server.ts';
import { type HistoryDocument, HISTORY_ID_PREFIX, HISTORY_ID_UPPER_BOUND } from './storage-format.ts';

const BATCH_SIZE = 1000;
const DUPLICATE_KEY = 11000;

export async function readHistory(
  db: Db,
  rowKeys: readonly string[],
  maxTimeMS: number,
): Promise<(string | undefined)[]> {
  const ids = rowKeys.map((rowKey) => HISTORY_ID_PREFIX + rowKey);
  const options = { ...PRIMARY_READ, maxTimeMS, batchSize: ids.length + 1 };
  const documents = await getCollection(db)
    .find({ _id: { $in: ids } }, options)
    .toArray();
  const historyById = new Map(documents.map(({ _id, history }) => [_id, history]));
  return ids.map((id) => historyById.get(id));
}

/** Throws a `transient` error if a record differs from `expected`. An empty record is stored as no document. */
export async function updateHistory(db: Db, updates: readonly HistoryUpdate[], session: ClientSession): Promise<void> {
  const changes = updates.filter(({ expected, next }) => expected !== EMPTY_HISTORY_TEXT || next !== expected);
  if (changes.length === 0) return;
  // The rows of one step often have equal records, and one operation for many is faster than an upsert for each.
  const operations = [...Map.groupBy(changes, ({ expected, next }) => expected + next).values()]
    .flatMap((group) => [...splitIntoBatches(group, BATCH_SIZE)])
    .flatMap(buildOperations)
    // The driver sends one command for each run of operations of the same type.
    .sort((left, right) => Object.keys(left)[0]!.localeCompare(Object.keys(right)[0]!));
  const result = await getCollection(db)
    .bulkWrite(operations, { session })
    .catch((error: { code?: number }) =>
      Promise.reject(error.code === DUPLICATE_KEY ? createWriteConflictError() : error),
    );
  if (result.insertedCount + result.matchedCount + result.deletedCount !== changes.length)
    throw createWriteConflictError();
}

/** All `updates` have the same `expected` and `next`. */
function buildOperations(updates: readonly HistoryUpdate[]): AnyBulkWriteOperation<HistoryDocument>[] {
  const { expected, next } = updates[0]!;
  const ids = updates.map(({ rowKey }) => HISTORY_ID_PREFIX + rowKey);
  const fields = { history: next, changedAt: new Date(databaseClock.now()) };
  if (expected === EMPTY_HISTORY_TEXT) return ids.map((_id) => ({ insertOne: { document: { _id, ...fields } } }));
  const filter = { _id: { $in: ids }, history: expected };
  return [
    next === EMPTY_HISTORY_TEXT ? { deleteMany: { filter } } : { updateMany: { filter, update: { $set: fields } } },
  ];
}

/** Has the contract of `Writer.pruneRowHistory`. */
export async function pruneHistory(
  db: Db,
  minAgeMs: number,
  cursor: string | undefined,
  maxTimeMS: number,
): Promise<string | undefined> {
  const collection = getCollection(db);
  const range = { $gt: cursor ?? HISTORY_ID_PREFIX, $lt: HISTORY_ID_UPPER_BOUND };
  const options = {
    ...PRIMARY_READ,
    maxTimeMS,
    projection: { _id: 1 },
    sort: { _id: 1 },
    skip: BATCH_SIZE - 1,
  } as const;
  const lastId = (await collection.findOne({ _id: range }, options))?._id;
  await collection.deleteMany(
    {
      _id: { ...range, ...(lastId && { $lte: lastId }) },
      changedAt: { $lt: new Date(databaseClock.now() - minAgeMs) },
    },
    { ...MAJORITY_WRITE, maxTimeMS },
  );
  return lastId;
}

function getCollection(db: Db): Collection<HistoryDocument> {
  return db.collection<HistoryDocument>(RECEIPTS_TABLE);
}
