import { listParameterUses } from '#tsql';
import { bindSql, openEngine, parseCases } from '../../test/support/tsql.ts';

// The rows were worked out from SQL Server's reference, not run on it. `\n` stands for a line break.
const SCRIPTS = String.raw`
  DECLARE @id int = 2 SELECT name FROM staff WHERE id = @ID => ben
  DECLARE @a AS int, @b varchar(9); SELECT @a, @b => NULL|NULL
  DECLARE @a int; SET @a = @two; SET @a *= @a + 1; SET @a -= 1; SELECT @a => 5
  DECLARE @a int, @b int SELECT @a = 1, @b = 7 SELECT @a += @b SELECT @a => 8
  DECLARE @a int = 1; DECLARE @b int = @a; SET @a = 2; SELECT @a, @b => 2|1
  DECLARE @a varchar = 'abc', @b nvarchar(2) = N'abc', @c char(3) = 'a'; SELECT @a, @b, @c + '.' => a|ab|a  .
  DECLARE @a int = 2.9, @b decimal(3, 1) = 2.26, @c bit = 5; SELECT @a, @b, @c => 2|2.3|true
  DECLARE @three int = 3; SELECT 2.0 / @three, 2.0 / -@three => 0.666666666666|-0.666666666666
  DECLARE @n int = 2; SELECT 2.0 / (@n + 1), 2.0 / (5 - @n) => 0.666666666666|0.666666666666
  DECLARE @day date = '2020-02-29'; SET @day = DATEADD(day, 1, @day); SELECT id FROM staff WHERE joined < @day ORDER BY id => 1;2
  DECLARE @n int = 2; SELECT TOP (@n) id FROM staff WHERE id NOT IN (@n) ORDER BY id => 1;3
  DECLARE @top money = (SELECT MAX(pay) FROM staff); SELECT id FROM staff WHERE pay BETWEEN @top - 21 AND @top ORDER BY id => 1;2;3
  DECLARE @n int = (SELECT COUNT(*) FROM staff); WITH staff AS (SELECT @n AS n) SELECT n FROM staff => 5
  DECLARE @title varchar(20) = (SELECT title FROM films WHERE id = 1); SELECT IIF(@title = 'dinosaur', 1, 0) => 0
  DECLARE @n int = (SELECT COUNT(*) FROM sales); SELECT SUM(id * @n) + @n FROM staff GROUP BY id / 4 ORDER BY 1 => 28;40
  DECLARE @id int = 1; SELECT name FROM well_paid WHERE id = @id => Ana
  SET NOCOUNT ON; SET QUOTED_IDENTIFIER, ANSI_NULLS ON SET STATISTICS IO, TIME OFF SELECT 1; SET NOCOUNT OFF => 1
  SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED SET LOCK_TIMEOUT -1 SET LANGUAGE N'us_english' SET DATEFIRST 7 SELECT 1 => 1
  DECLARE @a int = 1\nGO\nDECLARE @a int = 2\nSELECT @a FROM staff WHERE id = 1\ngo -- done\nGO 1 => 2
  SELECT COUNT(*) FROM staff\nGO => 5
  SELECT 1 go => 1
  SELECT\ngo\n.id FROM staff\ngo\nWHERE id = 1 => 1
  SELECT 3 AS go ORDER BY\ngo => 3`;

const ERRORS = String.raw`
  SET @a = 1 SELECT 1 => Line 1, column 5: @a is not declared.
  DECLARE @a int, @A int SELECT 1 => Line 1, column 17: @A is declared twice.
  DECLARE @two int = 1 SELECT @two => Line 1, column 9: @two is both a variable and a parameter.
  DECLARE @t TABLE (id int) SELECT 1 => A table variable is not supported.
  DECLARE c CURSOR FOR SELECT 1 => A cursor is not supported.
  DECLARE @a int SELECT @a = id FROM staff SELECT @a => An assignment from rows is not supported.
  DECLARE @a int SELECT TOP 1 @a = id FROM staff ORDER BY id SELECT @a => An assignment from rows is not supported.
  DECLARE @a int SELECT DISTINCT TOP (1) @a += id FROM staff SELECT @a => An assignment from rows is not supported.
  DECLARE @a float = RAND() SELECT @a - @a => Line 1, column 20: NEWID() or RAND() in a variable
  DECLARE @a int = GETDATE() SELECT 1 => The types datetime and int are incompatible.
  DECLARE @a int = id SELECT @a FROM staff => There is no column "id".
  DECLARE @a int = 1 => Expected SELECT, but found the end of the statement.
  SET NOCOUNT, ANSI_NULLS OFF SELECT 1 => SET ANSI_NULLS OFF is not supported: every query runs with ANSI_NULLS ON.
  SET DATEFIRST 1 SELECT 1 => SET DATEFIRST 1 is not supported
  SET ROWCOUNT 5 SELECT 1 => SET ROWCOUNT 5 is not supported
  SET TRANSACTION ISOLATION LEVEL SNAPSHOT SELECT 1 => LEVEL SNAPSHOT is not supported
  SET IDENTITY_INSERT staff ON SELECT 1 => SET IDENTITY_INSERT is not supported.
  SELECT 1\nGO 2 => Line 2, column 4: A count after GO is not supported.
  SELECT 1\nGO\nSELECT 2 => Line 3, column 1: A second statement is not supported.
  SELECT 1 DECLARE @a int => A second statement is not supported.`;

let engine;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

const toScript = (line: string) => line.replaceAll('\\n', '\n');

it.each(parseCases(SCRIPTS))('runs %s', async (line, rows) => {
  expect(await engine.run(toScript(line), { two: 2 })).toBe(rows);
});

it.each(parseCases(ERRORS))('rejects %s', (line, message) => {
  expect(() => bindSql(toScript(line), { two: 2 })).toThrow(message);
});

it('binds a text variable as a literal, so that a LIKE with it can be pushed down', () => {
  const { root } = bindSql("DECLARE @part varchar(9) = 'n' SELECT id FROM staff WHERE name LIKE @part + '%'");

  expect(root).toMatchObject({ input: { condition: { kind: 'like', pattern: 'n%' } } });
});

it.each([
  ["DECLARE @a varchar(max) = 'x'", 'SET @a += @a'],
  ['DECLARE @a float = PI()', 'SET @a += @a'],
])('limits the size of a variable that doubles in each statement: %s', (declaration, assignment) => {
  expect(() => bindSql(`${declaration} ${`${assignment} `.repeat(60)} SELECT @a`)).toThrow('more than 100000 nodes');
});

it('does not list a variable as a parameter', () => {
  expect(listParameterUses('DECLARE @a int = @b, @c int SELECT @A, @c, @d').map(({ name }) => name)).toEqual([
    'b',
    'd',
  ]);
});
