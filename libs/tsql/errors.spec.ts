import * as fc from 'fast-check';
import { emitQuery, SqlError } from '#tsql';
import { bindSql, parseCases, openEngine, getScanTableName } from '../../test/support/tsql.ts';

const ERROR_CASES = String.raw`
  SELECT id, FROM staff => SQL_SYNTAX 1:12 => [FROM]
  SELECT 'a => SQL_SYNTAX 1:8 => End it with '
  SELECT id FROM staff LIMIT 5 => SQL_SYNTAX 1:22 => TOP
  SELECT id::text FROM staff => SQL_SYNTAX 1:10 => CAST
  SELECT nmae FROM staff => UNKNOWN_COLUMN 1:8 => "name"
  SELECT * FROM staf => UNKNOWN_TABLE 1:15 => "staff"
  SELECT * FROM staff s, (SELECT s.id) x => UNKNOWN_TABLE 1:32 => APPLY
  SELECT @constructor => UNKNOWN_PARAMETER 1:8 => parameters
  SELECT id FROM staff, sales => INVALID_QUERY 1:8 => staff.id
  SELECT team, name FROM staff GROUP BY team => INVALID_QUERY 1:14 => GROUP BY
  SELECT team FROM staff GROUP BY 1 => INVALID_QUERY 1:33 => Repeat
  SELECT id FROM staff WHERE SUM(id) > 1 => INVALID_QUERY 1:28 => HAVING
  SELECT id FROM staff WHERE active => INVALID_QUERY 1:28 => = 1
  SELECT RANK() OVER () FROM staff => INVALID_QUERY 1:8 => ORDER BY
  SELECT CAST(joined AS date) + 1 FROM staff => INVALID_QUERY 1:29 => CAST
  SELECT TOP (-1) id FROM staff => INVALID_QUERY 1:13 => 0 or more
  SELECT 1 UNION SELECT 1, 2 => INVALID_QUERY 1:10 => same number
  WITH n(i) AS (SELECT 1 UNION ALL SELECT MAX(i) FROM n) SELECT * FROM n => INVALID_QUERY 1:34 => result of the CTE
  SELECT DATEADD(mnth, 1, 0) => INVALID_QUERY 1:8 => "month"
  SELECT LENGTH('a') => UNSUPPORTED 1:8 => docs/tsql.md
  SELECT CHECKSUM(id) FROM staff => UNSUPPORTED 1:8 => HASHBYTES
  SELECT * FROM read_csv('a.csv') => UNSUPPORTED 1:15 => OPENJSON
  SELECT id FROM staff FOR XML PATH => UNSUPPORTED 1:22 => FOR JSON PATH
  SELECT id FROM staff FOR XML PATH('') => UNSUPPORTED 1:1 => [text()]
  SELECT (SELECT 'a' FOR XML PATH(''), TYPE).value('/a', 'varchar(9)') => UNSUPPORTED 1:69 => .value('.'
  SELECT 1 FOR JSON PATH => INVALID_QUERY 1:1 => AS
  SELECT id AS a, name AS [a.b] FROM staff FOR JSON PATH => INVALID_QUERY 1:1 => Rename
  SELECT id INTO copy FROM staff => UNSUPPORTED 1:11 => only read
  DELETE FROM staff => UNSUPPORTED 1:1 => one SELECT
  SELECT 1; DROP TABLE staff => UNSUPPORTED 1:11 => one SELECT
  SELECT * FROM chicken => DEPENDENCY_CYCLE 2:6 => Remove`;

function getCompileError(sql, parameters?) {
  try {
    emitQuery(bindSql(sql, parameters), getScanTableName);
  } catch (error) {
    if (error instanceof SqlError) return error;
    throw error;
  }
}

const joinRepeatedItems = (count, formatItem, separator) =>
  Array.from({ length: count }, (_, index) => formatItem(index)).join(separator);
const nestText = (count, before, innermostText, after) => before.repeat(count) + innermostText + after.repeat(count);

it.each(parseCases(ERROR_CASES) as string[][])('rejects %s', (sql, expectedCodeAndPosition, hint) => {
  const error = getCompileError(sql)!;
  expect(`${error.code} ${error.position.line}:${error.position.column}`).toBe(expectedCodeAndPosition);
  expect(error.hint).toContain(hint);
});

it('names the virtual table that contains the error', () => {
  expect(getCompileError('SELECT * FROM chicken')!.message).toMatch(
    /^Line 2, column 6 of virtual table "egg": .* chicken → egg → chicken/,
  );
});

it.each([
  ['text', `SELECT '${'a'.repeat(1_000_000)}'`],
  ['parentheses', `SELECT ${nestText(50_000, '(', '1', ')')}`],
  ['subqueries', `SELECT ${nestText(5000, '(SELECT ', '1', ')')}`],
  ['JSON nesting', `SELECT 1 AS [${'a.'.repeat(50_000)}a] FOR JSON PATH`],
  ['signs', `SELECT ${'- '.repeat(50_000)}1`],
  ['NOT', `SELECT 1 WHERE ${'NOT '.repeat(50_000)}1=1`],
  ['+', `SELECT ${joinRepeatedItems(50_000, () => '1', '+')}`],
  ['joins', `SELECT 1 FROM ${joinRepeatedItems(5000, (n) => `staff s${n}`, ' CROSS JOIN ')}`],
  ['mixed set operators', `SELECT 1 ${'UNION SELECT 1 EXCEPT SELECT 2 '.repeat(5000)}`],
  ['AND', `SELECT 1 WHERE ${joinRepeatedItems(50_000, () => '1=1', ' AND ')}`],
  ['IN', `SELECT 1 WHERE 1 IN (${joinRepeatedItems(150_000, () => '1', ',')})`],
  ['CUBE', `SELECT 1 FROM staff GROUP BY CUBE (${joinRepeatedItems(30, () => 'id', ',')})`],
  [
    'chained CTEs',
    `WITH c0 AS (SELECT 1 a), ${joinRepeatedItems(5000, (n) => `c${n + 1} AS (SELECT a FROM c${n})`, ',')} SELECT * FROM c5000`,
  ],
  [
    'doubling CTEs',
    `WITH c0 AS (SELECT 1 a), ${joinRepeatedItems(25, (n) => `c${n + 1} AS (SELECT x.a FROM c${n} x, c${n} y)`, ',')} SELECT * FROM c25`,
  ],
  ['doubling operands', `SELECT ${nestText(40, 'IIF(', '1', ' BETWEEN 1 AND 2, 1, 0)')}`],
])('rejects a statement that exceeds a limit through %s', (_, sql) =>
  expect(getCompileError(sql)!.code).toBe('LIMIT_EXCEEDED'),
);

describe('within the limits', () => {
  let engine;
  beforeAll(async () => (engine = await openEngine()));
  afterAll(() => engine.close());

  it.each([
    ['OR', `SELECT COUNT(*) FROM staff WHERE ${joinRepeatedItems(1500, (n) => `id = ${n + 3}`, ' OR ')}`, '3'],
    ['IN', `SELECT COUNT(*) FROM staff WHERE id IN (${joinRepeatedItems(10_000, (n) => n + 3, ',')})`, '3'],
    ['UNION ALL', `SELECT COUNT(*) FROM (${joinRepeatedItems(1100, (n) => `SELECT ${n} a`, ' UNION ALL ')}) x`, '1100'],
    ['+', `SELECT ${joinRepeatedItems(150, () => 'pay', '+')} FROM staff WHERE id = 2`, '10500.00'],
    ['calls', `SELECT ${nestText(25, 'STUFF(', 'name', ", 1, 1, 'x')")} FROM staff WHERE id = 1`, 'xna'],
    [
      'CTEs',
      `WITH c0 AS (SELECT 1 a), ${joinRepeatedItems(30, (n) => `c${n + 1} AS (SELECT a + 1 a FROM c${n})`, ',')} SELECT * FROM c30`,
      '31',
    ],
  ])('runs a long chain of %s', async (_, sql, rows) => expect(await engine.run(sql)).toBe(rows));

  it('emits a nested operand only once', () => {
    const sql = `SELECT ${nestText(20, 'NULLIF(CAST(LEFT(', 'name', ', 9) AS int), 0)')} FROM staff`;
    expect(emitQuery(bindSql(sql), getScanTableName).length).toBeLessThan(20_000);
  });
});

it('compiles every mutated statement or throws a SqlError with a hint', async () => {
  const seeds = [
    "WITH c ( a ) AS ( SELECT 1 UNION ALL SELECT a + 1 FROM c WHERE a < 3 ) SELECT TOP 2 PERCENT a , CASE a WHEN 1 THEN 'x' END FROM c ORDER BY 1",
    "SELECT team , SUM ( pay ) / 2.5 , LAG ( team , 1 ) OVER ( ORDER BY team ) FROM staff s LEFT JOIN sales x ON s.id = seller WHERE name LIKE 'a' GROUP BY ROLLUP ( team )",
    "SELECT * FROM ( SELECT year , units FROM sales ) s PIVOT ( SUM ( units ) FOR year IN ( [1] ) ) p CROSS APPLY OPENJSON ( '[]' , '$' ) j",
    "SELECT CONVERT ( varchar ( 9 ) , joined , 1 ) , DATEADD ( day , - 1 , joined ) , FORMAT ( pay , 'N' ) , ROUND ( pay , 1 ) FROM staff WHERE id IN ( @p , 2 )",
  ].map((sql) => sql.split(' '));
  const token = fc.oneof(
    { weight: 9, arbitrary: fc.constantFrom(...seeds.flat(), '', 'NULL', '0x', '$1e9', '1e999') },
    { weight: 1, arbitrary: fc.string() },
  );
  const edits = fc.array(fc.tuple(fc.nat(), token), { minLength: 1, maxLength: 2 });
  await fc.assert(
    fc.property(fc.constantFrom(...seeds), edits, (seed, changes) => {
      const tokens = changes.reduce(
        (editedTokens, [index, text]) => editedTokens.with(index % editedTokens.length, text),
        seed,
      );
      expect(getCompileError(tokens.join(' '), { p: [1, null] })?.hint).not.toBe('');
    }),
    { seed: 5, numRuns: 2000 },
  );
});
