import type { Binary, ClientSession, Collection, Db } from 'mongodb';
import type { AttemptContext, PruneMode } from '#connector';
import { createReceiptsUnavailableError, createWriteConflictError, type Receipt, type ReceiptStore } from '../store.ts';
import { PREPARE_TIMEOUT_MS } from '../../base/deadline.ts';
import { SourceError } from '../../base/errors.ts';
import { RECEIPTS_TABLE, TOMBSTONE_STATE } from '../../base/receipts.ts';
import { pruneHistory } from './history.ts';
import { MAJORITY_WRITE, type MongoServer, PRIMARY_READ } from './server.ts';
import { getReceiptId, type ReceiptDocument } from './storage-format.ts';

/** A document holds at most 16 MiB. */
const PART_BYTES = 8 * 1024 * 1024;
const NAMESPACE_EXISTS = '48';

export class MongoReceipts implements ReceiptStore {
  private isReady = false;

  constructor(
    private readonly sourceName: string,
    private readonly server: MongoServer,
  ) {}

  async prepare(): Promise<void> {
    if (this.isReady) return;
    const deadline = performance.now() + PREPARE_TIMEOUT_MS;
    const helloReply = await this.server.runOperation(deadline, (db) => db.command({ hello: 1 }));
    if (helloReply.setName === undefined && helloReply.msg !== 'isdbgrid') {
      throw createReceiptsUnavailableError(this.sourceName, 'The server is standalone, so it has no transactions.');
    }
    try {
      await this.server.runOperation(deadline, (db) => db.createCollection(RECEIPTS_TABLE, MAJORITY_WRITE));
    } catch (error) {
      if (!(error instanceof SourceError) || error.kind !== 'rejected') throw error;
      if (error.code !== NAMESPACE_EXISTS) throw createReceiptsUnavailableError(this.sourceName, error.message);
    }
    this.isReady = true;
  }

  /**
   * A receipt can be visible before a majority has it. `claim` waits for the majority, so the result survives a
   * failover.
   */
  async find(attempt: AttemptContext, deadline: number): Promise<Receipt | undefined> {
    const document = await this.server.runOperation(deadline, (db, maxTimeMS) =>
      getReceiptCollection(db).findOne(
        { _id: getReceiptId(attempt) },
        { ...PRIMARY_READ, projection: { _id: 1 }, maxTimeMS },
      ),
    );
    return document ? this.claim(attempt, deadline) : undefined;
  }

  /** The upsert blocks until any open transaction that inserted the same `_id` ends. */
  claim(attempt: AttemptContext, deadline: number): Promise<Receipt> {
    return this.server.runOperation(deadline, async (db, maxTimeMS) => {
      const options = { ...MAJORITY_WRITE, maxTimeMS, upsert: true, returnDocument: 'after' } as const;
      const insertTombstone = { $setOnInsert: { state: TOMBSTONE_STATE } } as const;
      return assembleReceipt(
        db,
        (await getReceiptCollection(db).findOneAndUpdate({ _id: getReceiptId(attempt) }, insertTombstone, options))!,
      );
    });
  }

  async prune(sagas: readonly string[], pruneMode: PruneMode, deadline: number): Promise<void> {
    if (sagas.length === 0) return;
    // "0" follows "/".
    const sagaFilter = { $or: sagas.map((saga) => ({ _id: { $gte: `${saga}/`, $lt: `${saga}0` } })) };
    await this.server.runOperation(deadline, async (db, maxTimeMS) => {
      const options = { ...MAJORITY_WRITE, maxTimeMS };
      if (pruneMode === 'remove') return getReceiptCollection(db).deleteMany(sagaFilter, options);
      const replaceWithTombstone = {
        $set: { state: TOMBSTONE_STATE },
        $unset: { order: '', parts: '', content: '' },
      } as const;
      return getReceiptCollection(db).updateMany(sagaFilter, replaceWithTombstone, options);
    });
  }

  pruneRowHistory(minAgeMs: number, cursor: string | undefined, deadline: number): Promise<string | undefined> {
    return this.server.runOperation(deadline, (db, maxTimeMS) => pruneHistory(db, minAgeMs, cursor, maxTimeMS));
  }
}

export async function insertReceipt(
  db: Db,
  attempt: AttemptContext,
  session: ClientSession,
  order: number,
  text: string,
): Promise<void> {
  const bytes = Buffer.from(text);
  const parts = Math.ceil(bytes.length / PART_BYTES);
  for (let part = 0; part < parts; part++) {
    const content = bytes.subarray(part * PART_BYTES, (part + 1) * PART_BYTES);
    const head =
      part === 0
        ? ({ _id: getReceiptId(attempt), state: 'applied', order, parts } as const)
        : { _id: `${getReceiptId(attempt)}/${part}` };
    await getReceiptCollection(db)
      .insertOne({ ...head, content }, { session })
      .catch((error: { code?: number }) => Promise.reject(error.code === 11000 ? createWriteConflictError() : error));
  }
}

export async function markUndone(db: Db, attempt: AttemptContext, session: ClientSession): Promise<void> {
  const appliedReceiptFilter = { _id: getReceiptId(attempt), state: 'applied' } as const;
  const { matchedCount } = await getReceiptCollection(db).updateOne(
    appliedReceiptFilter,
    { $set: { state: 'undone' } },
    { session },
  );
  if (matchedCount === 0) throw createWriteConflictError();
}

async function assembleReceipt(db: Db, { _id, state, order, parts = 0, content }: ReceiptDocument): Promise<Receipt> {
  const chunks = [content];
  for (let part = 1; part < parts; part++) {
    chunks.push((await getReceiptCollection(db).findOne({ _id: `${_id}/${part}` }, PRIMARY_READ))?.content);
  }
  if (chunks.includes(undefined)) return { state: TOMBSTONE_STATE };
  return { state: state!, order, content: Buffer.concat(chunks.map((chunk) => (chunk as Binary).value())).toString() };
}

function getReceiptCollection(db: Db): Collection<ReceiptDocument> {
  return db.collection<ReceiptDocument>(RECEIPTS_TABLE);
}
