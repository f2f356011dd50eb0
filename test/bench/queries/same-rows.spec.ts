import { expectSameRows } from './same-rows.ts';

const createComparison =
  (leftRows, rightRows, isOrdered = false) =>
  () =>
    expectSameRows(leftRows, rightRows, isOrdered, 'q');

it('accepts rows in a different order, and quotients with different scales', () => {
  expect(
    createComparison(
      [
        ['a', 25.516666],
        ['b', 2],
      ],
      [
        ['b', '2.00'],
        ['a', '25.52'],
      ],
    ),
  ).not.toThrow();
});

it.each([
  [[['a', 1.25]], [['a', '1.26']]],
  [[['a', 1]], [['a', '1.5']]],
  [[['a', 0]], [['a', null]]],
  [[['a', 0]], [['a', '']]],
  [[['a', 1]], [['A', 1]]],
  [[['a', 1]], []],
  [
    [[1], [2]],
    [[2], [1]],
  ],
])('throws for %j and %j', (leftRows, rightRows) => {
  expect(createComparison(leftRows, rightRows, true)).toThrow(/differs from/);
});
