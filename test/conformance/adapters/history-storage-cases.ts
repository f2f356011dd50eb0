import { jest } from '@jest/globals';
import { databaseClock } from '#runtime';
import { APPLIED_OUTCOME, createAttemptContext } from '../../drivers/postgres/target.ts';
import { waitUntil } from '../../support/wait-until.ts';
import { createTableFixture, STOCK } from '../fixtures.ts';
import type { SourceFixture, TestEnvironment } from '../adapter.ts';

/**
 * Defines tests for a store that keeps row history with its receipts. `listRecords` returns the text of each history
 * record.
 */
export function defineHistoryStorageCases<P extends SourceFixture>(
  { open }: TestEnvironment<P>,
  listRecords: (sourceFixture: P) => Promise<string[]>,
) {
  it('stores one history record of bounded size for a hot row', async () => {
    const db = await open(STOCK);
    const command = await db.commands.update(db.table, { quantity: { $increment: 1 }, note: 'sold' }, { id: 1 });
    await db.run(command, createAttemptContext());
    const [firstRecord] = await listRecords(db.sourceFixture);

    for (let count = 0; count < 30; count++) await db.run(command, createAttemptContext());

    // The count of increments gains a digit.
    expect((await listRecords(db.sourceFixture)).map(({ length }) => length)).toEqual([firstRecord!.length + 1]);
  });

  it.each([31, -31])('keeps a new history record when the system clock jumps by %d days', async (skewDays) => {
    const db = await open(STOCK);
    const command = await db.commands.update(db.table, { note: 'sold' }, { id: 1 });
    const now = Date.now();
    databaseClock.synchronize(now, performance.now(), performance.now());
    const [writeTime, pruneTime] = [now, now + skewDays * 86_400_000].sort((a, b) => a - b);
    using systemClock = jest.spyOn(Date, 'now').mockReturnValue(writeTime!);
    await db.run(command, createAttemptContext());

    systemClock.mockReturnValue(pruneTime!);
    await db.writer.pruneRowHistory!(600_000);

    expect(await listRecords(db.sourceFixture)).toHaveLength(1);
  });

  it('prunes history records in batches once they are older than minAgeMs', async () => {
    const db = await open(createTableFixture('grid', { quantity: 'int' }));
    const step = await db.insert(
      db.table,
      Array.from({ length: 1500 }, (_, id) => ({ id })),
    );
    const countAfterPruning = async (minAgeMs: number) => {
      let cursor: string | undefined;
      do cursor = await db.writer.pruneRowHistory!(minAgeMs, cursor);
      while (cursor !== undefined);
      return (await listRecords(db.sourceFixture)).length;
    };

    expect(await countAfterPruning(600_000)).toBe(1500);
    await waitUntil(async () => expect(await countAfterPruning(0)).toBe(0));

    expect([await step.undo(), await db.dump()]).toEqual([APPLIED_OUTCOME, []]);
  });
}
