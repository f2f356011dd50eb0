import { APPLIED_OUTCOME, matchFailure, createAttemptContext } from '../../drivers/postgres/target.ts';
import { STOCK } from '../fixtures.ts';
import type { TestEnvironment } from '../adapter.ts';
import { DECREMENT } from './writes.ts';

export function defineReceiptCases({ open, connect, isSupported, itIfSupported }: TestEnvironment) {
  itIfSupported('receipts')('returns the first outcome for concurrent duplicate attempts from two nodes', async () => {
    const db = await open(STOCK);
    const writers = [db.writer, (await connect(db.sourceFixture)).writer!];
    const runOnAllWriters = <T>(operation: (writer: typeof db.writer) => Promise<T>) =>
      Promise.all([...writers, ...writers].map(operation));
    const dumpBefore = await db.dump();

    for (const command of [
      await db.commands.update(db.table, DECREMENT, { sku: 'a' }),
      await db.commands.insert(db.table, { id: 3, sku: 'c' }),
      await db.commands.delete(db.table, { id: 1 }),
    ]) {
      const key = createAttemptContext();
      const outcomes = await runOnAllWriters((writer) => writer.write(command, key));
      expect(outcomes).toEqual(outcomes.map(() => ({ ...outcomes[0], kind: 'applied' })));
      expect(await db.writer.resolveInDoubtWrite(key)).toEqual(outcomes[0]);
      if (command.kind === 'update') expect(await db.readQuantities()).toEqual([7, 20]);

      expect(await runOnAllWriters((writer) => writer.undo({ force: false }, key))).toEqual(
        outcomes.map(() => APPLIED_OUTCOME),
      );
      await db.writer.write(command, key);
      expect(await db.dump()).toEqual(dumpBefore);
    }
  });

  itIfSupported('receipts')('rejects a write whose undo ran first', async () => {
    const db = await open(STOCK);
    const key = createAttemptContext();

    await db.writer.undo({ force: false }, key);

    expect(await db.run(await db.commands.delete(db.table, { id: 1 }), key)).toMatchObject(
      matchFailure(/a tombstone now prevents it from committing/),
    );
    expect(await db.readQuantities()).toEqual([10, 20]);
  });

  itIfSupported('receipts')('prunes a receipt entirely, or to a tombstone that rejects a late write', async () => {
    const db = await open(STOCK);
    const command = await db.commands.update(db.table, DECREMENT, { sku: 'b' });
    const [removedKey, tombstonedKey, retainedKey] = [
      createAttemptContext(),
      createAttemptContext(),
      createAttemptContext(),
    ];
    for (const key of [removedKey, tombstonedKey, retainedKey]) await db.writer.write(command, key);

    await db.writer.pruneReceipts!([removedKey.saga, createAttemptContext().saga], 'remove');
    await db.writer.pruneReceipts!([tombstonedKey.saga], 'tombstone');

    expect(await db.writer.write(command, tombstonedKey)).toMatchObject({ kind: 'failed' });
    expect(await db.writer.resolveInDoubtWrite(removedKey)).toMatchObject(matchFailure(/never happened/));
    expect(await db.writer.undo({ force: false }, retainedKey)).toEqual(APPLIED_OUTCOME);
    expect(await db.readQuantities()).toEqual([10, 14]);
  });

  itIfSupported('receipts')('hides the receipts table from discovery', async () => {
    const db = await open(STOCK);
    await db.update(db.table, DECREMENT, { id: 1 });

    expect((await db.connector.discoverTables()).map(({ name }) => name)).toEqual(['stock']);
    expect(await db.connector.describeTable('kiwi_saga_receipts', 'Table')).toBeUndefined();
  });

  if (isSupported('receipts')) return;
  it('gets the commit order from nextOrder, and writes nothing if nextOrder fails', async () => {
    const db = await open(STOCK);
    const command = await db.commands.update(db.table, DECREMENT, { id: 1 });
    const runWithOrder = (nextOrder: () => Promise<number>) =>
      db.run(command, { ...createAttemptContext(), allocateCommitOrder: nextOrder });

    expect(await runWithOrder(() => Promise.reject(new Error('Unavailable.')))).toMatchObject({ kind: 'not_applied' });
    expect(await runWithOrder(async () => 41)).toMatchObject({ kind: 'applied', order: 41 });
    expect(await db.readQuantities()).toEqual([7, 20]);
  });

  it('reports an in-doubt write as unknown, and fails an undo that has no saved rows', async () => {
    const db = await open(STOCK);
    const { key } = await db.update(db.table, DECREMENT, { id: 1 });

    expect(await db.writer.resolveInDoubtWrite(key)).toMatchObject({ kind: 'unknown' });
    expect(await db.writer.undo({ force: true }, key)).toMatchObject(matchFailure(/Nothing was saved/));
    expect(await db.readQuantities()).toEqual([7, 20]);
  });
}
