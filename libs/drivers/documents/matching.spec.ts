import type { Condition } from '#connector';
import { createMatcher, toPredicates } from './matching.ts';

const columns = [{ name: 'opens', type: 'Time', isNullable: true }] as const;
const table = { sourceName: 'shops', name: 'shops', columns, key: [], isWritable: true };

it.each<[Condition['operator'], string[]]>([
  ['eq', ['09:30', '09:30:00.000']],
  ['ne', ['09:29:59.9', '09:30:00.5']],
  ['lt', ['09:29:59.9']],
  ['gt', ['09:30:00.5']],
])('compares times with the operator %s regardless of their text format', (operator, expected) => {
  const matches = createMatcher(toPredicates(table, [{ column: 'opens', operator, value: '09:30:00' }]));

  expect(['09:29:59.9', '09:30', '09:30:00.000', '09:30:00.5'].filter((time) => matches(() => time))).toEqual(expected);
});
