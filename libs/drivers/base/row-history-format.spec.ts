import { computeRowKey } from './external-history.ts';
import { buildHistoryPatch } from './row-history.ts';
import { getWriteId } from './row-history-format.ts';

it('keeps the stored keys and values of a history record', () => {
  const writeId = getWriteId({ saga: 'a', step: 2 });
  const insertPatch = buildHistoryPatch({ kind: 'insert' }, writeId, true);
  const updatePatch = buildHistoryPatch({ kind: 'update', set: ['name', 'n'], incremented: ['n'] }, writeId, true);

  expect(JSON.stringify([insertPatch, updatePatch])).toBe('[{"row":"a:2"},{"=name":"a:2","+n":1}]');
});

it("keeps the key under which Kiwi Fabric's own database stores a record", () => {
  expect(computeRowKey('sqlite:///shop.db', '7')).toBe('a98c0628-6bca-2703-14bc-52773a4c9c73');
});
