import { ExactNumber } from '#json';
import { APPLIED_OUTCOME, matchFailure, createAttemptContext } from '../../drivers/postgres/target.ts';
import type { Api } from '../../support/api.ts';
import { createTableFixture, createTypesFixture, buildRow, STOCK } from '../fixtures.ts';
import type { TestEnvironment } from '../adapter.ts';
import { registerFixture } from '../register.ts';

export const DECREMENT = { quantity: { $increment: -3 } };

export function defineWriteCases(environment: TestEnvironment, getApi: () => Promise<Api>) {
  const { adapter, open, isSupported, itIfSupported, connect } = environment;
  const writtenRow = buildRow(adapter.samples.map(([, value]) => value));

  it('round-trips each value, and matches the row by those values', async () => {
    const db = await open(createTypesFixture(adapter.samples));
    const expectedRow = { id: 1, ...buildRow(adapter.samples.map(([, value, expected]) => expected ?? value)) };

    expect(await db.insert(db.table, { id: 1, ...writtenRow })).toMatchObject({
      ...APPLIED_OUTCOME,
      output: { rows: [expectedRow] },
    });

    expect((await db.delete(db.table, writtenRow)).output).toEqual({ rowCount: 1, rows: [expectedRow] });
  });

  it('restores identical values after an update and after a delete', async () => {
    const db = await open(
      createTypesFixture(adapter.samples, [{ id: 1, ...writtenRow }, { id: 2 }, { id: 3, ...writtenRow }]),
    );
    const dumpBefore = await db.dump();

    for (const id of [1, { $gte: 1 }]) {
      for (const runWrite of [
        () => db.update(db.table, buildRow(adapter.samples.map(() => null)), { id }),
        () => db.delete(db.table, { id }),
      ]) {
        const step = await runWrite();
        expect(await db.dump()).not.toEqual(dumpBefore);
        expect(await step.undo()).toEqual(APPLIED_OUTCOME);
        expect(await db.dump()).toEqual(dumpBefore);
      }
    }
  });

  it('does not write the row of an adjacent key beyond 2^53', async () => {
    const [neighbour, id] = ['9007199254740992', '9007199254740993'].map((digits) => new ExactNumber(digits));
    const rows = [neighbour, id].map((key) => ({ id: key, quantity: 0 }));
    const db = await open(createTableFixture('pair', { id: 'long', quantity: 'int' }, rows));

    const step = await db.update(db.table, { quantity: 1 }, { id });
    expect(await db.readQuantities()).toEqual([0, 1]);
    await db.update(db.table, { quantity: 1 }, { id: neighbour });
    await step.undo();

    expect(await db.readQuantities()).toEqual([1, 0]);
  });

  it('filters by each operator, and keeps text as text', async () => {
    const db = await open(STOCK);
    const findMatchingSkus = async (filter: object) => {
      const step = await db.update(db.table, { quantity: { $increment: 0 } }, filter, { expectRows: { min: 0 } });
      return step.output.rows.map(({ sku }: any) => sku).sort();
    };

    expect(await findMatchingSkus({ note: null })).toEqual(['a']);
    expect(await findMatchingSkus({ note: { $ne: null } })).toEqual(['b']);
    expect(await findMatchingSkus({ note: { $ne: 'y' } })).toEqual(['b']);
    expect(await findMatchingSkus({ note: { $in: ['x', null] } })).toEqual(['a', 'b']);
    expect(await findMatchingSkus({ id: { $in: [2, 3] }, quantity: { $lte: 20 } })).toEqual(['b']);
    expect(await findMatchingSkus({ id: 1, quantity: { $gt: 10 } })).toEqual([]);
    expect(await findMatchingSkus({ id: { $in: [] } })).toEqual([]);
    for (const sku of [0, "' OR ''='", '*', '.*', '$sku']) expect(await findMatchingSkus({ sku })).toEqual([]);
  });

  it('changes nothing when a write exceeds a limit or one of its rows is rejected', async () => {
    const db = await open(STOCK, { maxUndoRows: 1 });
    const defaultLimitConnector = await connect(db.sourceFixture);
    const dumpBefore = await db.dump();
    const allRowsFilter = { quantity: { $gt: 0 } };
    const rows = [3, 1, 4].map((id) => ({ id, sku: 'c' }));

    expect(await db.update(db.table, DECREMENT, allRowsFilter)).toMatchObject(matchFailure(/more than 1 rows/));
    expect(await db.delete(db.table, { id: 3 })).toMatchObject(matchFailure(/matched 0 rows/));
    expect(await db.delete(db.table, allRowsFilter, { undoable: false, expectRows: { min: 1, max: 1 } })).toMatchObject(
      matchFailure(/matched 2 rows/),
    );
    expect(
      await defaultLimitConnector.writer!.write(await db.commands.insert(db.table, rows), createAttemptContext()),
    ).toMatchObject(matchFailure(/duplicate|unique|409/i));

    expect(await db.dump()).toEqual(dumpBefore);
  });

  itIfSupported('outages')('returns not_applied during an outage, and applies the retry afterwards', async () => {
    const db = await open(STOCK);
    const command = await db.commands.update(db.table, DECREMENT, { id: 1 });
    const connector = await connect(db.sourceFixture);
    const key = createAttemptContext();

    const restoreSource = await db.sourceFixture.makeUnreachable();
    const outcome = await connector.writer!.write(command, key);
    const testErrorCode = await connector.testConnection().catch((error) => error.code);
    await restoreSource();

    expect([outcome.kind, testErrorCode]).toEqual(['not_applied', 'SOURCE_UNAVAILABLE']);
    expect((await db.run(command, key)).output.rows).toMatchObject([{ quantity: 7 }]);
    await connector.testConnection();
  });

  it('runs and undoes concurrent sagas, with the guarantee that their plan reports', async () => {
    const { expandTableNames, sourceFixture } = await registerFixture(environment, await getApi(), STOCK);
    const table = expandTableNames('#stock');
    const updateStep = {
      id: 'take',
      table,
      operation: 'update',
      setClauses: { quantity: { $increment: -1 } },
      filter: { id: 2 },
    };
    const failingStep = { id: 'decline', table, operation: 'delete', filter: { sku: 'none' }, dependsOn: ['take'] };

    const { run, requestOk } = await getApi();
    const results = await Promise.all(
      Array.from({ length: 20 }, (_, n) => run({ steps: n % 2 ? [updateStep, failingStep] : [updateStep] })),
    );

    expect(results.map(({ status }) => status)).toEqual(results.map((_, n) => (n % 2 ? 'compensated' : 'succeeded')));
    expect(await sourceFixture.readNumbers('stock', 'quantity')).toEqual([10, 10]);
    expect((await requestOk('POST', '/api/sagas/plan', { steps: [updateStep] })).steps).toMatchObject([
      { guarantee: isSupported('receipts') ? 'exactly_once' : 'at_most_once', compensation: 'automatic' },
    ]);
  });
}
