import { Decimal128, Timestamp } from 'mongodb';
import { APPLIED_OUTCOME, matchConflict, matchFailure, createStepRunner } from '../../drivers/postgres/target.ts';
import { createTableFixture, STOCK } from '../fixtures.ts';
import type { TestEnvironment } from '../adapter.ts';
import type { MongoFixture } from './mongo.ts';

/** Defines the undo tests for MongoDB, with and without transactions. */
export function defineMongoUndoCases({ open, load, connect }: TestEnvironment<MongoFixture>) {
  it('undoes an increment that shifted the values of a unique index', async () => {
    const rows = Array.from({ length: 40 }, (_, id) => ({ id, quantity: id + 2 }));
    const db = await open(createTableFixture('positions', { quantity: 'int' }, rows));
    await db.sourceFixture.db.collection('positions').createIndex({ quantity: 1 }, { unique: true });

    const step = await db.update(db.table, { quantity: { $increment: -1 } }, { id: { $gte: 0 } });

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual(rows.map(({ quantity }) => quantity));
  });

  it('restores a document that predates the validator, and does not bypass it for a new value', async () => {
    const db = await open(STOCK);
    await db.sourceFixture.db.command({ collMod: 'stock', validator: { quantity: { $gte: 15 } } });
    const initialRows = await db.dump();

    expect(await (await db.delete(db.table, { id: 1 })).undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(initialRows);

    const step = await db.update(db.table, { quantity: { $increment: 10 } }, { id: 2 });
    await db.sourceFixture.updateRow('stock', 2, { quantity: 16 });
    expect(await step.undo()).toMatchObject(matchConflict(/validation/));
  });

  it('fails before it deletes a document whose empty timestamp the server would replace', async () => {
    const db = await open(STOCK);
    await db.sourceFixture.updateRow('stock', 1, { seen: new Timestamp({ t: 0, i: 0 }) as any });
    const initialRows = await db.dump();

    expect(await db.delete(db.table, { id: 1 })).toMatchObject(matchFailure(/"seen" holds Timestamp\(0, 0\)/));
    expect(await db.dump()).toEqual(initialRows);
  });

  it('fails before an insert evicts a document of a capped collection', async () => {
    const sourceFixture = await load([]);
    const events = await sourceFixture.db.createCollection('events', { capped: true, size: 4096, max: 1 });
    await events.insertOne({ sequence: 1 });

    const outcome = await createStepRunner(await connect(sourceFixture)).insert('events', { sequence: 2 });

    expect(outcome).toMatchObject(matchFailure(/capped collection evicts/));
    expect(await events.distinct('sequence')).toEqual([1]);
  });

  it('undoes writes whose numbers a migration has since converted to another BSON type', async () => {
    const db = await open(STOCK);
    const steps = [
      await db.update(db.table, { quantity: 9 }, { id: 1 }),
      await db.insert(db.table, { id: 3, quantity: 9 }),
    ];
    await db.sourceFixture.db
      .collection('stock')
      .updateMany({ quantity: 9 }, { $set: { quantity: new Decimal128('9.0000') } });

    for (const step of steps) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([10, 20]);
  });
}
