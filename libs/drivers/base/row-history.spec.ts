import {
  applyHistoryPatch,
  buildHistoryPatch,
  EMPTY_HISTORY,
  findDeletingSaga,
  findLaterWrites,
  getWriteId,
  revertHistoryPatch,
  type RowWrite,
} from './row-history.ts';

const SET: RowWrite = { kind: 'update', set: ['n'] };
const INCREMENT: RowWrite = { kind: 'update', set: ['n'], incremented: ['n'] };
const INSERT: RowWrite = { kind: 'insert' };
const DELETE: RowWrite = { kind: 'delete' };

function createRow() {
  let history = EMPTY_HISTORY;
  let step = 0;
  return {
    getHistory: () => history,
    applyWrite(saga: string, write: RowWrite) {
      const previous = history;
      const patch = buildHistoryPatch(write, getWriteId({ saga, step: step++ }), true);
      history = applyHistoryPatch(history, patch);
      return {
        findLaterWrites: () => findLaterWrites(write, saga, history, previous),
        findDeletingSaga: () => findDeletingSaga(saga, history, previous),
        undo: () => (history = revertHistoryPatch(history, previous, patch)),
      };
    },
  };
}

it.each([
  ['set', 'set', SET, SET, ['b']],
  ['set', 'increment', SET, INCREMENT, []],
  ['increment', 'set', INCREMENT, SET, ['b']],
  ['increment', 'delete', INCREMENT, DELETE, ['b']],
  ['insert', 'set', INSERT, SET, ['b']],
  ['insert', 'increment', INSERT, INCREMENT, []],
  ['delete', 'insert', DELETE, INSERT, ['b']],
])('blocks the undo of a %s until a later %s is undone', (_first, _second, firstWrite, secondWrite, sagas) => {
  const row = createRow();
  const [first, second] = [row.applyWrite('a', firstWrite), row.applyWrite('b', secondWrite)];

  expect(first.findLaterWrites()).toEqual({ sagas });
  expect(second.findLaterWrites()).toBeUndefined();
  second.undo();
  expect(first.findLaterWrites()).toBeUndefined();
  first.undo();
  expect(row.getHistory()).toEqual({});
});

it('ignores other increments, other columns, earlier writes and writes of the same saga', () => {
  const row = createRow();
  row.applyWrite('earlier', SET);
  const increment = row.applyWrite('a', INCREMENT);
  row.applyWrite('b', INCREMENT);
  row.applyWrite('b', { kind: 'update', set: ['other'] });
  expect(increment.findLaterWrites()).toBeUndefined();

  row.applyWrite('a', SET);
  expect(increment.findLaterWrites()).toBeUndefined();
});

it('names the saga that deleted an inserted row', () => {
  const row = createRow();
  const insert = row.applyWrite('a', INSERT);
  expect(insert.findDeletingSaga()).toBeUndefined();

  row.applyWrite('b', DELETE);
  expect(insert.findDeletingSaga()).toBe('b');
});
