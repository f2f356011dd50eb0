import { APPLIED_OUTCOME, matchConflict } from '../../drivers/postgres/target.ts';
import { createTableFixture, STOCK } from '../fixtures.ts';
import type { TestEnvironment } from '../adapter.ts';
import { DECREMENT } from './writes.ts';

export function defineUndoCases({ open }: TestEnvironment) {
  it('reverts an increment and keeps the changes of other clients', async () => {
    const db = await open(STOCK);
    const step = await db.update(db.table, DECREMENT, { sku: { $in: ['a', 'b'] } });
    await db.sourceFixture.updateRow('stock', 1, { quantity: 5, note: 'theirs' });

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);

    expect(await db.readQuantities()).toEqual([8, 20]);
    expect((await db.delete(db.table, { id: 1 })).output.rows).toMatchObject([{ note: 'theirs' }]);
  });

  it('reports a conflict when another client changed only the letter case, unless forced', async () => {
    const db = await open(STOCK);
    await db.sourceFixture.updateRow('stock', 1, { note: 'w' });
    const dumpBefore = await db.dump();
    const step = await db.update(db.table, { note: 'ours' }, { quantity: { $gt: 0 } });
    await db.sourceFixture.updateRow('stock', 2, { note: 'Ours' });
    const rowsAfterConcurrentWrite = await db.dump();

    expect(await step.undo()).toMatchObject({
      ...matchConflict(/Another transaction has since changed/),
      details: {
        rows: [{ key: { id: 2 }, before: { note: 'x' }, written: { note: 'ours' }, current: { note: 'Ours' } }],
      },
    });
    expect(await db.dump()).toEqual(rowsAfterConcurrentWrite);

    expect(await step.undo({ force: true })).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(dumpBefore);
  });

  it('keeps all rows of an insert when another client has changed one, unless forced', async () => {
    const db = await open(STOCK);
    const dumpBefore = await db.dump();
    const step = await db.insert(db.table, [
      { id: 3, sku: 'c' },
      { id: 4, sku: 'd' },
    ]);
    await db.sourceFixture.updateRow('stock', 4, { note: 'theirs' });
    const rowsAfterConcurrentWrite = await db.dump();

    expect(await step.undo()).toMatchObject(matchConflict(/Another transaction has since changed/));
    expect(await db.dump()).toEqual(rowsAfterConcurrentWrite);

    expect(await step.undo({ force: true })).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(dumpBefore);
  });

  it('reports a conflict when an updated row was deleted, but not when an inserted row was', async () => {
    const db = await open(STOCK);
    const insertOutcome = await db.insert(db.table, { id: 3, sku: 'c', quantity: 5 });
    const updateOutcome = await db.update(db.table, DECREMENT, { id: 3 });
    await db.sourceFixture.deleteRow('stock', 3);

    expect(await updateOutcome.undo()).toMatchObject({
      ...matchConflict(/since deleted/),
      details: { rows: [{ current: null }] },
    });
    expect(await insertOutcome.undo({ isOutOfOrder: true })).toMatchObject(matchConflict(/later step/));
    expect(await insertOutcome.undo()).toEqual(APPLIED_OUTCOME);
  });

  it('restores no row of a delete when one of the keys is in use again', async () => {
    const db = await open(STOCK);
    const step = await db.delete(db.table, { id: { $gt: 0 } });
    await db.sourceFixture.insertRow('stock', { id: 2, sku: 'theirs', quantity: 1 });

    const outcome = await step.undo();

    expect(outcome.kind).toBe('conflict');
    expect(outcome.details.rows).toContainEqual(expect.objectContaining({ before: STOCK.rows[1] }));
    expect(await db.readQuantities()).toEqual([1]);
  });

  it('lists as many rows in a conflict as fit in 2 MiB, and counts all', async () => {
    const db = await open(createTableFixture('grid', { note: 'Json' }));
    const allRowsFilter = { id: { $gte: 0 } };
    await db.insert(
      db.table,
      Array.from({ length: 110 }, (_, id) => ({ id, note: ['x'] })),
    );
    const step = await db.update(db.table, { note: ['y'.repeat(20_000)] }, allRowsFilter);
    await db.delete(db.table, allRowsFilter);

    const { details } = await step.undo();

    expect([details.rowCount, details.rows.length]).toEqual([110, 104]);
  });

  it('undoes many rows, step by step', async () => {
    const db = await open(createTableFixture('grid', { quantity: 'int' }));
    const insertOutcome = await db.insert(
      db.table,
      Array.from({ length: 40 }, (_, id) => ({ id, quantity: id })),
    );
    const dumpBefore = await db.dump();
    const allRowsFilter = { id: { $gte: 0 } };

    const steps = [
      await db.update(db.table, { quantity: { $increment: 1 } }, allRowsFilter),
      await db.update(db.table, { quantity: 0 }, allRowsFilter),
      await db.delete(db.table, allRowsFilter),
    ];
    expect(steps.map(({ output }) => output.rowCount)).toEqual([40, 40, 40]);
    for (const step of steps.reverse()) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(dumpBefore);

    expect(await insertOutcome.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual([]);
  });

  it('orders the writes to one row as they commit', async () => {
    const db = await open(STOCK);

    const steps = await Promise.all([1, 2, 3, 4, 5, 6].map((n) => db.update(db.table, { quantity: n }, { id: 1 })));

    for (const step of steps.sort((a, b) => b.order - a.order)) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([10, 20]);
  });
}
