import { APPLIED_OUTCOME, matchConflict, buildSqlCommand, createStepRunner } from '../drivers/postgres/target.ts';
import type { SqlSuite } from './sql-adapter.ts';
import { readQuantities, STOCK_SQL } from './writes.ts';

/** Defines tests that undo a write after another saga's raw SQL or procedure wrote the same row. */
export function defineUserSqlUndoCases({ adapter, createDatabase, itIfSupported }: SqlSuite) {
  it('keeps an equal value that raw SQL has set by key, until that step is compensated', async () => {
    const db = await createDatabase(STOCK_SQL);
    const step = await db.update('stock', { quantity: 5 }, { sku: 'a' });
    const rawSqlStep = await createStepRunner(db.connector).sql('UPDATE stock SET quantity = 5 WHERE sku = @sku', {
      sku: 'a',
    });

    expect(await step.undo()).toMatchObject({
      ...matchConflict(/Another saga/),
      conflictingSagas: [rawSqlStep.key.saga],
    });

    await rawSqlStep.undo({ command: buildSqlCommand("UPDATE stock SET quantity = 5 WHERE sku = 'a'") });
    expect(await step.undo()).toEqual(APPLIED_OUTCOME);
  });

  it.each([
    ['UPDATE stock SET quantity = 0 WHERE sku IN (@skus)', 'conflict', [0, 20]],
    ['UPDATE stock SET quantity = quantity - 3 WHERE sku IN (@skus)', 'applied', [7, 20]],
    ['UPDATE stock SET quantity = 0 WHERE sku IN (@skus) AND quantity > 99', 'applied', [10, 20]],
  ])('undoes an increment or reports a conflict after %s', async (text, kind, expected) => {
    const db = await createDatabase(STOCK_SQL);
    const step = await db.update('stock', { quantity: { $increment: 5 } }, { sku: 'a' });
    await createStepRunner(db.connector).sql(text, { skus: ['a', 'z'] });

    expect(await step.undo()).toMatchObject({ kind });

    expect(await readQuantities(db)).toEqual(expected);
  });

  it('waits for an unfinished saga whose raw SQL deleted an inserted row', async () => {
    const db = await createDatabase(STOCK_SQL);
    const step = await db.insert('stock', { sku: 'c', quantity: 1 });
    await createStepRunner(db.connector).sql("DELETE FROM stock WHERE sku = 'c'");

    expect(await step.undo({ isSagaUnfinished: async () => true })).toMatchObject(matchConflict(/Another saga/));
  });

  itIfSupported('procedures')('keeps a value that a procedure has set by key', async () => {
    const resetProcedureSql = adapter.sql.procedure!.replace('quantity = quantity - ', 'quantity = ');
    const db = await createDatabase(`${STOCK_SQL}; ${resetProcedureSql}`);
    const step = await db.update('stock', { quantity: { $increment: 5 } }, { sku: 'a' });
    await createStepRunner(db.connector).call('take', { item: 'a', amount: 7 });

    expect(await step.undo()).toMatchObject(matchConflict(/Another saga/));
  });
}
