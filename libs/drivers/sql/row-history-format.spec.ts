import {
  buildRowIdScope,
  computeRowId,
  formatHistoryRecord,
  HISTORY_STATE,
  HISTORY_STEP,
  parseHistoryRecord,
} from './row-history-format.ts';

it('keeps the stored id of a row', () => {
  expect(computeRowId(buildRowIdScope('public.stock', ['id']), ['7'])).toBe('000060d9-9e5f-4bed-8adf-f6731ebd8c80');
});

it('keeps the step, the state and the content of a history record', () => {
  expect([HISTORY_STEP, HISTORY_STATE]).toEqual([-1, 'history']);
  expect(formatHistoryRecord({ '+n': 1 })).toBe('{"current":{"+n":1}}');
  expect(parseHistoryRecord('{"current":{"+n":1}}')).toEqual({ '+n': 1 });
});
