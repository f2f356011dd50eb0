import { setTimeout as sleep } from 'node:timers/promises';
import { APPLIED_OUTCOME, createStepRunner, matchFailure } from '../../drivers/postgres/target.ts';
import type { TestEnvironment } from '../adapter.ts';
import { STOCK } from '../fixtures.ts';

const NEW_ROW = { id: 3, sku: 'c', quantity: 1 };
const INCREMENT = { quantity: { $increment: 1 } };

/** Defines the upsert tests for a source with transactions. */
export function defineUpsertCases({ open, connect }: TestEnvironment) {
  /** Saga A runs on one connector, and saga B on another, as on a second node. */
  async function openSagas() {
    const db = await open(STOCK);
    const secondConnector = await connect(db.sourceFixture);
    return { db, secondConnector, sagaB: createStepRunner(secondConnector), initialRows: await db.dump() };
  }

  it('inserts the missing rows, updates the others, outputs all in payload order, and undoes both', async () => {
    const { db, initialRows } = await openSagas();

    const step = await db.upsert(db.table, [
      { id: 2, quantity: 21 },
      NEW_ROW,
      { id: 1, sku: 'z', note: 'y' },
      { id: 4, quantity: 4 },
    ]);

    expect(step.output).toEqual({
      rowCount: 4,
      rows: [
        { id: 2, sku: 'b', quantity: 21, note: 'x' },
        { id: 3, sku: 'c', quantity: 1, note: null },
        { id: 1, sku: 'z', quantity: 10, note: 'y' },
        { id: 4, sku: null, quantity: 4, note: null },
      ],
    });
    expect(await db.readQuantities()).toEqual([10, 21, 1, 4]);
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(initialRows);
  });

  it('applies setClauses only to existing rows, and undoes an increment as a difference', async () => {
    const { db, sagaB } = await openSagas();
    const step = await db.upsert(db.table, [{ id: 1, quantity: 7 }, { id: 2, quantity: 7 }, NEW_ROW], INCREMENT);
    expect(await db.readQuantities()).toEqual([11, 21, 1]);
    await sagaB.update(db.table, { quantity: { $increment: 5 } }, { id: 1 });

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([15, 20]);
  });

  it('restores only the columns that it set in each row', async () => {
    const { db, sagaB } = await openSagas();
    const step = await db.upsert(db.table, [
      { id: 1, quantity: 11 },
      { id: 2, note: 'y' },
    ]);
    await sagaB.update(db.table, { quantity: 99 }, { id: 2 });

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([10, 99]);
  });

  it('outputs an existing row in which it sets nothing, and leaves that row to later writes', async () => {
    const { db, sagaB } = await openSagas();
    const step = await db.upsert(db.table, [{ id: 1, quantity: 7 }, NEW_ROW], {});
    expect(step.output.rows[0]).toEqual({ id: 1, sku: 'a', quantity: 10, note: null });
    await sagaB.delete(db.table, { id: 1 });

    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([20]);
  });

  it('does nothing for an empty payload', async () => {
    const { db, initialRows } = await openSagas();
    const step = await db.upsert(db.table, []);

    expect(step.output).toEqual({ rowCount: 0, rows: [] });
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(initialRows);
  });

  it('writes without saving undo data if the undo is waived', async () => {
    const { db } = await openSagas();
    const step = await db.upsert(db.table, [NEW_ROW, { id: 1 }], INCREMENT, { undoable: false });

    expect(step.output.rows.map(({ quantity }: any) => quantity)).toEqual([1, 11]);
    expect(await step.undo()).toMatchObject({ kind: 'failed' });
    expect(await db.readQuantities()).toEqual([11, 20, 1]);
  });

  it.each([1, 3])('fails with no effect if two payload rows have the key %i', async (id) => {
    const { db, initialRows } = await openSagas();

    const step = await db.upsert(db.table, [{ id: 2 }, { id }, { id }], INCREMENT);

    expect(step).toMatchObject(matchFailure(/same row|duplicate|unique/i));
    expect(await db.dump()).toEqual(initialRows);
  });

  it('fails with no effect if no unique constraint covers conflictColumns', async () => {
    const { db, initialRows } = await openSagas();

    expect(await db.upsert(db.table, NEW_ROW, undefined, { conflictColumns: ['sku'] })).toMatchObject({
      kind: 'failed',
      message: '"stock" has no unique constraint on (sku), so the upsert would not be atomic.',
    });
    expect(await db.dump()).toEqual(initialRows);
  });

  it('rolls back its inserts if an update fails', async () => {
    const { db, initialRows } = await openSagas();

    expect((await db.upsert(db.table, [NEW_ROW, { id: 1 }], { sku: { $increment: 1 } })).kind).toBe('failed');
    expect(await db.dump()).toEqual(initialRows);
  });

  it('counts inserted and updated rows together towards the undo limit', async () => {
    const db = await open(STOCK, { maxUndoRows: 1 });

    expect(await db.upsert(db.table, [NEW_ROW, { id: 1 }], INCREMENT)).toMatchObject(matchFailure(/more than 1 rows/));
  });

  it('makes one row from 50 concurrent upserts of one key, and loses no increment', async () => {
    const { db, secondConnector, initialRows } = await openSagas();
    const sagas = Array.from({ length: 50 }, (_, index) =>
      createStepRunner(index % 2 ? secondConnector : db.connector),
    );

    const steps = await Promise.all(sagas.map((saga) => saga.upsert(db.table, NEW_ROW, INCREMENT)));

    expect(steps.filter(({ kind }) => kind !== 'applied')).toEqual([]);
    expect(await db.readQuantities()).toEqual([10, 20, 50]);
    const getQuantity = (step: any): number => step.output.rows[0].quantity;
    for (const step of steps.sort((left, right) => getQuantity(right) - getQuantity(left)))
      expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(initialRows);
  });

  it.each([
    ['sets an equal value in', undefined, true],
    ['increments', INCREMENT, true],
    ['sets nothing in', {}, true],
    ['without an undo sets nothing in', {}, false],
  ])('keeps an inserted row that a later upsert %s', async (_description, set, undoable) => {
    const { db, sagaB, initialRows } = await openSagas();
    const stepA = await db.upsert(db.table, [NEW_ROW, { id: 1, quantity: 11 }]);
    const stepB = await sagaB.upsert(db.table, NEW_ROW, set, { undoable });
    const writtenRows = await db.dump();

    expect(await stepA.undo()).toMatchObject({ kind: 'conflict', details: { rows: [{ key: { id: 3 } }] } });
    expect(await db.dump()).toEqual(writtenRows);

    if (undoable) expect(await stepB.undo()).toEqual(APPLIED_OUTCOME);
    expect(await stepA.undo({ force: !undoable })).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(initialRows);
  });

  it('keeps its inserted rows too if another saga has set a column of an updated row', async () => {
    const { db, sagaB } = await openSagas();
    const stepA = await db.upsert(db.table, [NEW_ROW, { id: 1, quantity: 11 }]);
    const stepB = await sagaB.update(db.table, { quantity: 11 }, { id: 1 });

    expect(await stepA.undo()).toMatchObject({ kind: 'conflict', conflictingSagas: [stepB.key.saga] });
    expect(await db.readQuantities()).toEqual([11, 20, 1]);
  });

  it("undoes a mixed upsert after the same saga's later write to its inserted row", async () => {
    const { db, initialRows } = await openSagas();
    const first = await db.upsert(db.table, [NEW_ROW, { id: 1, quantity: 11 }]);
    const second = await db.upsert(db.table, NEW_ROW, INCREMENT);

    expect([await second.undo(), await first.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.dump()).toEqual(initialRows);
  });

  it('updates the rows that another program inserts concurrently, and keeps them in its undo', async () => {
    const { db } = await openSagas();
    const ids = Array.from({ length: 20 }, (_, index) => index + 3);
    const expectedQuantities = [10, 20];

    for (const id of ids) {
      const pendingStep = db.upsert(db.table, { id, quantity: 1 }, INCREMENT);
      await sleep(id / 2);
      // The other program's insert fails, or on Redis overwrites the hash, if the upsert has inserted the row first.
      const isInserted = await db.sourceFixture.insertRow('stock', { id, quantity: 7 }).then(
        () => true,
        () => false,
      );
      const step = await pendingStep;
      const hasUpdated = step.output.rows[0].quantity === 8;
      expect((await step.undo()).kind).toBe(isInserted && !hasUpdated ? 'conflict' : 'applied');
      if (isInserted) expectedQuantities.push(7);
    }

    expect(await db.readQuantities()).toEqual(expectedQuantities);
  });

  it('returns the first outcome to a repeat, and undoes once', async () => {
    const { db, initialRows } = await openSagas();
    const command = await db.commands.upsert(db.table, [NEW_ROW, { id: 1 }], INCREMENT);
    const step = await db.run(command);

    expect((await db.run(command, step.key)).output).toEqual(step.output);
    expect(await db.writer.resolveInDoubtWrite(step.key)).toMatchObject({ kind: 'applied', output: step.output });
    expect(await db.readQuantities()).toEqual([11, 20, 1]);
    expect([await step.undo(), await step.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.dump()).toEqual(initialRows);
  });
}
