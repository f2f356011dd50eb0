import { APPLIED_OUTCOME, createAttemptContext, createStepRunner } from '../../drivers/postgres/target.ts';
import { STOCK } from '../fixtures.ts';
import type { ConnectorSettings, TestEnvironment } from '../adapter.ts';

const ROW = { id: 2 };
const buildIncrement = (amount: number) => ({ quantity: { $increment: amount } });
const matchConflictWith = (step: any) => ({ kind: 'conflict', conflictingSagas: [step.key.saga] });

/**
 * Defines tests in which several sagas write one row and the first is then undone. `settings` apply to every connector.
 */
export function defineConcurrentSagaCases({ open, connect }: TestEnvironment, settings?: ConnectorSettings) {
  /** Sagas A and C run on one connector, and saga B on another, as on a second node. */
  async function openSagas() {
    const db = await open(STOCK, settings);
    return {
      db,
      sagaA: db,
      sagaB: createStepRunner(await connect(db.sourceFixture, settings)),
      sagaC: createStepRunner(db.connector),
    };
  }

  it('keeps an equal value that another saga has set, until the undo is forced', async () => {
    const { db, sagaA, sagaB } = await openSagas();
    const initialRows = await db.dump();
    const stepA = await sagaA.update(db.table, { note: 'paid' }, ROW);
    const stepB = await sagaB.update(db.table, { note: 'paid' }, ROW);
    const paidRows = await db.dump();

    expect(await stepA.undo()).toMatchObject({
      ...matchConflictWith(stepB),
      details: { rows: [{ key: ROW, before: { note: 'x' }, current: { note: 'paid' } }] },
    });
    expect(await db.dump()).toEqual(paidRows);

    expect(await stepA.undo({ force: true })).toEqual(APPLIED_OUTCOME);
    expect(await db.dump()).toEqual(initialRows);
  });

  it('keeps a value that one saga has released and another has taken again', async () => {
    const { db, sagaA, sagaB, sagaC } = await openSagas();
    const stepA = await sagaA.update(db.table, { note: 'held' }, { ...ROW, note: 'x' });
    await sagaB.update(db.table, { note: 'x' }, ROW);
    const stepC = await sagaC.update(db.table, { note: 'held' }, { ...ROW, note: 'x' });
    const reservedRows = await db.dump();

    expect(await stepA.undo()).toMatchObject(matchConflictWith(stepC));
    expect(await db.dump()).toEqual(reservedRows);
  });

  it.each([true, false])('does not subtract an increment from a value set since, with undo: %s', async (isUndoable) => {
    const { db, sagaA, sagaB } = await openSagas();
    const stepA = await sagaA.update(db.table, buildIncrement(5), { id: 1 });
    const stepB = await sagaB.update(db.table, { quantity: 0 }, { id: 1 }, { undoable: isUndoable });

    expect(await stepA.undo()).toMatchObject(matchConflictWith(stepB));
    expect(await db.readQuantities()).toEqual([0, 20]);
  });

  it('does not revert a set under later increments whose sum is zero', async () => {
    const { db, sagaA, sagaB, sagaC } = await openSagas();
    const stepA = await sagaA.update(db.table, { quantity: 5 }, ROW);
    const laterSteps = [
      await sagaB.update(db.table, buildIncrement(1), ROW),
      await sagaC.update(db.table, buildIncrement(-1), ROW),
    ];

    expect(await stepA.undo()).toMatchObject({ kind: 'conflict' });

    for (const step of [...laterSteps, stepA]) expect(await step.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([10, 20]);
  });

  it('undoes increments in any order, and ignores writes to other columns and rows', async () => {
    const { db, sagaA, sagaB, sagaC } = await openSagas();
    const stepA = await sagaA.update(db.table, buildIncrement(5), ROW);
    const stepB = await sagaB.update(db.table, buildIncrement(2), ROW);
    await sagaC.update(db.table, { ...buildIncrement(1), note: 'other' }, ROW);
    await sagaC.update(db.table, { quantity: 0 }, { id: 1 });

    expect([await stepA.undo(), await stepB.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.readQuantities()).toEqual([0, 21]);
  });

  it('undoes an insert only after the unfinished saga that deleted the row is undone', async () => {
    const { db, sagaA, sagaB } = await openSagas();
    const initialRows = await db.dump();
    const stepA = await sagaA.insert(db.table, { id: 3, sku: 'c', quantity: 1 });
    const stepB = await sagaB.delete(db.table, { id: 3 });
    const isSagaUnfinished = async (saga: string) => saga === stepB.key.saga;

    expect(await stepA.undo({ isSagaUnfinished })).toMatchObject(matchConflictWith(stepB));

    expect([await stepB.undo(), await stepA.undo({ isSagaUnfinished })]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.dump()).toEqual(initialRows);
  });

  it('undoes an insert whose row a finished saga has deleted', async () => {
    const { db, sagaA, sagaB } = await openSagas();
    const stepA = await sagaA.insert(db.table, { id: 3, sku: 'c', quantity: 1 });
    await sagaB.delete(db.table, { id: 3 });

    expect(await stepA.undo({ isSagaUnfinished: async () => false })).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([10, 20]);
  });

  it('keeps an inserted row to which another saga has written an equal value', async () => {
    const { db, sagaA, sagaB } = await openSagas();
    const stepA = await sagaA.insert(db.table, { id: 3, sku: 'c', quantity: 1 });
    const stepB = await sagaB.update(db.table, { quantity: 1 }, { id: 3 });

    expect(await stepA.undo()).toMatchObject(matchConflictWith(stepB));
    expect(await db.readQuantities()).toEqual([10, 20, 1]);
  });

  it('does not resurrect a row that another saga has inserted and deleted again', async () => {
    const { db, sagaA, sagaB } = await openSagas();
    // The discovered table has the store's own key too, such as MongoDB's `_id`.
    const { sourceName, options } = db.table;
    const discoveredTable = await db.connector.describeTable(sourceName, 'Table', {
      options,
      columns: db.table.columns,
    });
    const table = discoveredTable!.key.length > 0 ? discoveredTable! : db.table;
    const stepA = await sagaA.delete(table, ROW);
    await sagaB.insert(table, stepA.output.rows[0]);
    const stepB = await sagaB.delete(db.table, ROW);

    expect(await stepA.undo()).toMatchObject(matchConflictWith(stepB));
    expect(await db.readQuantities()).toEqual([10]);
  });

  it('names the saga that blocks an undo, and succeeds once that saga is undone', async () => {
    const { db, sagaA, sagaB } = await openSagas();
    const initialRows = await db.dump();
    const stepA = await sagaA.update(db.table, { note: 'b' }, ROW);
    const stepB = await sagaB.update(db.table, { note: 'c' }, ROW);

    expect(await stepA.undo()).toMatchObject(matchConflictWith(stepB));

    expect([await stepB.undo(), await stepA.undo()]).toEqual([APPLIED_OUTCOME, APPLIED_OUTCOME]);
    expect(await db.dump()).toEqual(initialRows);
  });

  it('is not blocked by a write that failed', async () => {
    const { db, sagaA, sagaB } = await openSagas();
    const stepA = await sagaA.insert(db.table, { id: 3, sku: 'c', quantity: 1 });

    expect(await sagaB.insert(db.table, { id: 3, sku: 'c', quantity: 1 })).toMatchObject({ kind: 'failed' });

    expect(await stepA.undo()).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([10, 20]);
  });

  it("still detects a write after its saga's receipts are pruned", async () => {
    const { db, sagaA, sagaB } = await openSagas();
    const stepA = await sagaA.update(db.table, { note: 'paid' }, ROW);
    const stepB = await sagaB.update(db.table, { note: 'paid' }, ROW);

    await db.writer.pruneReceipts?.([stepB.key.saga], 'remove');
    await db.writer.pruneRowHistory?.(60_000);

    expect(await stepA.undo()).toMatchObject(matchConflictWith(stepB));
  });

  it('loses no increment when two nodes write and undo one row concurrently', async () => {
    const { db, sagaA, sagaB } = await openSagas();
    const command = await db.commands.update(db.table, buildIncrement(-1), ROW);

    const steps = await Promise.all(
      Array.from({ length: 12 }, (_, index) => (index % 2 ? sagaA : sagaB).run(command, createAttemptContext(30_000))),
    );
    expect(await db.readQuantities()).toEqual([10, 8]);

    await Promise.all(steps.slice(0, 6).map((step) => step.undo()));
    expect(await db.readQuantities()).toEqual([10, 14]);
  });
}
