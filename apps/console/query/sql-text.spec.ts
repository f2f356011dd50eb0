import { listSqlParameters } from './sql-text.ts';

it.each([
  ['SELECT @a, @b, @A', ['a', 'b']],
  ['DECLARE @a decimal(5, 2) = COALESCE(1, @b), @C int; SELECT @a, @c, @d', ['b', 'd']],
  ["DECLARE @a varchar(9) = 'x, @b' -- , @c\nDECLARE @set int = (SELECT @d) SELECT @b, @c, @set", ['d', 'b', 'c']],
])('lists the parameters of %s, and not its variables', (sql, expected) => {
  expect(listSqlParameters(sql, { sources: [], capabilities: [] })).toEqual(expected);
});
