import { listSqlParameters, splitStatements } from './lexer.ts';

it.each([
  ['a=@a AND b<@b AND c>@größe_2 OR @a::int', ['a', 'b', 'größe_2']],
  [`'@a''@b' "@c""@d" E'\\'@e' '\\' @f`, ['f']],
  [`date'\\' @a`, ['a']],
  ['-- @a\n/* @b /* @c */ @d */ @e', ['e']],
  ['$$ @a $$ $x$ $$ @b $X$ $x$ a$b$ @c', ['c']],
  ['a @> b, a <@ b, a<@ARRAY[1], a@@to_tsquery(@q), @ -5, a^@b, @-@p', ['q']],
  ['a@>@b, a<@@c, a@@@d', ['b', 'c', 'd']],
  ["@a 'never closed @b", ['a']],
])('finds the parameters of %s', (sql, names) => {
  expect(listSqlParameters(sql)).toEqual(names);
});

it.each([
  [`SELECT ';'; ; -- ;\n /* x */ COMMIT; -- end`, ['select', 'commit']],
  ['CREATE RULE r AS ON INSERT TO t DO (NOTIFY a; NOTIFY b); END', ['create', 'end']],
  ['CREATE PROCEDURE p() BEGIN ATOMIC SELECT CASE WHEN a THEN 1 END; SELECT 2; END; CALL p()', ['create', 'call']],
])('splits %s', (sql, keywords) => {
  expect(splitStatements(sql).map(({ leadingTokens }) => leadingTokens[0])).toEqual(keywords);
});
