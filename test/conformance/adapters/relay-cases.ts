import { startRelay } from '../../drivers/postgres/relay.ts';
import { APPLIED_OUTCOME, createStepRunner } from '../../drivers/postgres/target.ts';
import { DECREMENT } from '../cases/writes.ts';
import { STOCK } from '../fixtures.ts';
import type { SourceFixture, TestEnvironment } from '../adapter.ts';

/**
 * Defines tests for a store with its own wire protocol. `requests.commit` matches the request that commits a write with
 * receipts, and `requests.directWrite` a write without.
 */
export function defineRelayCases(
  { open, connect, closeAfterTest }: TestEnvironment<SourceFixture & { url: string }>,
  requests: { commit: RegExp; directWrite: RegExp },
) {
  it('resolves a lost commit response with receipts, and reports unknown without them', async () => {
    const db = await open(STOCK);
    const relay = closeAfterTest(await startRelay(db.sourceFixture.url));
    const connectThroughRelay = async (useReceipts: boolean) =>
      createStepRunner(
        await connect({ source: { connectionStringTemplate: relay.url } }, { options: { receipts: useReceipts } }),
      );

    relay.dropReplyTo(requests.commit, 'reset');
    expect(await (await connectThroughRelay(true)).update(db.table, DECREMENT, { id: 1 })).toMatchObject(
      APPLIED_OUTCOME,
    );
    expect(await db.readQuantities()).toEqual([7, 20]);

    relay.dropReplyTo(requests.directWrite, 'reset');
    expect(await (await connectThroughRelay(false)).update(db.table, DECREMENT, { id: 1 })).toMatchObject({
      kind: 'unknown',
      output: { rows: [{ key: { id: 1 }, before: { quantity: 7 }, written: { quantity: 4 } }] },
    });
    expect(await db.readQuantities()).toEqual([4, 20]);
  });

  it('completes in-flight steps when the connector is closed', async () => {
    const db = await open(STOCK);
    const command = await db.commands.update(db.table, DECREMENT, { id: 1 });

    const steps = Promise.all([db.run(command), db.run(command)]);
    await db.connector.close();

    expect(await db.readQuantities()).toEqual([4, 20]);
    expect(await steps).toMatchObject([APPLIED_OUTCOME, APPLIED_OUTCOME]);
  });

  it.each([true, false])('loses no increment when nodes race for a row, with receipts: %s', async (useReceipts) => {
    const db = await open(STOCK);
    const nodes = [
      createStepRunner(await connect(db.sourceFixture, { options: { receipts: useReceipts } })),
      createStepRunner(await connect(db.sourceFixture, { options: { receipts: useReceipts } })),
    ];
    const decrementClauses = { quantity: { $increment: -1 } };

    const steps = await Promise.all(
      Array.from({ length: 24 }, (_, n) =>
        nodes[n % 2]!.update(db.table, decrementClauses, { id: 2, quantity: { $gte: 1 } }),
      ),
    );

    const appliedSteps = steps.filter(({ kind }) => kind === 'applied');
    expect([appliedSteps.length, await db.readQuantities()]).toEqual([20, [10, 0]]);
    await Promise.all(appliedSteps.slice(0, 8).map((step) => step.undo()));
    expect(await db.readQuantities()).toEqual([10, 8]);
  });
}
