import { parseCases, openEngine } from '../../test/support/tsql.ts';

// `sales.price` is a decimal with no declared size.
const CASES = String.raw`
  SELECT a * b, a * b * b + b, COALESCE(a * b, b), ABS(a) * ROUND(b, 1) FROM (SELECT price - 0.4999988 AS a, price AS b FROM sales WHERE id = 3) t => 0.00000060000000000000|0.50000030000000000000|0.00000060000000000000|0.00000060000000000000
  SELECT (price - 0.4999988) / (price * 6), -123456789012 / price, price / 3 FROM sales WHERE id = 3 => 0.00000040000000000000|-246913578024.00000000000000000000|0.1666666666
  SELECT SUM(price - 0.4999988) * AVG(price), IIF(MAX(price * price) < MAX(price), 1, 0) FROM sales WHERE id = 3 => 0.00000060000000000000|1
  SELECT CAST(CAST(123457.145637867 AS real) AS numeric(30, 20)), CAST(0.1e0 AS decimal(38, 25)) => 123457.14843750000000000000|0.1000000000000000055511151
  SELECT CAST(0.125e0 AS decimal(3, 2)), CAST(-123456789012345.125e0 AS decimal(20, 2)), TRY_CAST(1e30 AS decimal(20, 2)), CAST(1e23 AS decimal(38, 0)) => 0.13|-123456789012345.13|NULL|99999999999999991611392
  SELECT CAST('9999-12-31 23:59:59.999999' AS datetime2(4)), CAST(CAST('9999-12-31 23:59:59.9' AS datetime2) AS datetime2(0)), CAST(CAST('9999-12-31 23:59:59.9999' AS datetime2) AS datetime) => 9999-12-31 23:59:59.9999|9999-12-31 23:59:59|9999-12-31 23:59:59.997
  SELECT CAST('2024-12-31 23:59:59.999999' AS datetime2(4)), CAST(CAST(NULL AS varchar) AS datetime2(4)) => 2025-01-01 00:00:00|NULL
  SELECT CAST('2024-01-01 00:00 -9:30' AS datetimeoffset), DATEPART(tzoffset, SWITCHOFFSET('2024-01-01', '+5:45')) => 2024-01-01 09:30:00|345
  SELECT ISNUMERIC('++123'), ISNUMERIC('+-1'), ISNUMERIC('-$-1'), ISNUMERIC('1e999'), ISNUMERIC('-$1'), ISNUMERIC('$-1'), ISNUMERIC('+123') => 0|0|0|0|1|1|1
`;

let engine;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

it.each(parseCases(CASES))('%s', async (sql, rows) => {
  expect(await engine.run(sql)).toBe(rows);
});
