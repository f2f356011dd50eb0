import { bindSql, parseCases, openEngine } from '../../test/support/tsql.ts';

// Model-written cases. The rows were worked out from SQL Server's reference, not run on it.
const QUERIES = String.raw`
  SELECT who = S.NAME, 'x' = 1 FROM dbo.Staff s (NOLOCK) /* a /* b */ */ WHERE active = 1 AND joined > '2020-01-01'; => Zoë|1
  SELECT id FROM staff ORDER BY pay, id DESC => 5;4;3;2;1
  SELECT -id AS id FROM staff WHERE id < 3 ORDER BY id => -2;-1
  SELECT id AS c1, name AS c2, 0 AS c10, 0 AS c11, 0 AS c9, 0 AS c12, 0 AS c13, 0 AS c14 FROM staff WHERE id < 3 ORDER BY pay => 2|ben|0|0|0|0|0|0;1|Ana|0|0|0|0|0|0
  SELECT name FROM staff ORDER BY name COLLATE Latin1_General_CI_AS => Ana;ben;Dev;Eli;Zoë
  SELECT DISTINCT TOP 2 pay FROM staff ORDER BY 1 DESC => 90.50;70.00
  SELECT COUNT(*) FROM (SELECT TOP 2 WITH TIES id FROM staff ORDER BY pay DESC) x => 3
  SELECT TOP (21) PERCENT id FROM staff ORDER BY id => 1;2
  SELECT TOP (SELECT COUNT(*) - 3 FROM sales) id FROM staff ORDER BY id DESC => 5
  SELECT id FROM staff ORDER BY id OFFSET (@two - 1) * @two ROWS FETCH FIRST @two ROWS ONLY => 3;4
  SELECT id FROM staff ORDER BY id OFFSET (SELECT 3) ROWS FETCH NEXT 1 ROW ONLY => 4
  SELECT id FROM staff WHERE id IN (@ids, 5) AND id NOT IN (@none) AND name <> @Quote ORDER BY id => 1;3;5
  SELECT @quote, LEN(@nul), @rate * 2 => '; DROP TABLE staff; --|3|0.50
  SELECT s.id, x.id FROM staff s FULL JOIN sales x ON x.seller = s.id WHERE s.id IS NULL OR s.id = 3 ORDER BY 1 => NULL|4;3|NULL
  SELECT COUNT(*) FROM staff a LEFT JOIN staff b JOIN sales x ON x.seller = b.id ON b.id = a.boss, (VALUES (1), (2)) v(n) => 14
  SELECT id, (SELECT SUM(units) FROM sales WHERE seller = s.id) FROM staff s WHERE EXISTS (SELECT * FROM sales WHERE seller = s.id) ORDER BY id => 1|7;2|4
  SELECT id FROM staff WHERE id NOT IN (SELECT boss FROM staff) =>
  SELECT s.id, x.units FROM staff s CROSS APPLY (SELECT TOP (s.id) units FROM sales ORDER BY id) x WHERE s.id < 3 ORDER BY 1, 2 => 1|2;2|2;2|5
  SELECT (SELECT MAX(v) FROM (VALUES (id), (units)) t(v)), d FROM sales CROSS APPLY (SELECT units * 2 AS d) x WHERE id = 2 => 5|10
  SELECT 1 UNION SELECT 2.5 UNION ALL SELECT NULL EXCEPT SELECT 1 INTERSECT SELECT 1 ORDER BY 1 => NULL;2.5
  SELECT ((SELECT 1) + 1), ((SELECT 3) UNION (SELECT 3)) => 2|3
  SELECT AVG(pay), AVG(id), SUM(pay), COUNT(pay), MIN(name), AVG(DISTINCT pay), VARP(id) FROM staff => 67.687500|3|270.75|4|Ana|66.916666|2
  SELECT AVG(units), AVG(price), SUM(units), COUNT(*) FROM sales WHERE id > 9 => NULL|NULL|NULL|0
  SELECT SUM(units * price), MAX(price * price), MIN(price / units) FROM sales => 133.9800000000|400.00000000000000000000|0.1250000000
  SELECT YEAR(joined) % 2, COUNT(*) FROM staff GROUP BY YEAR(joined) HAVING MAX(id) < 3 ORDER BY YEAR(joined) => 1|1;0|1
  SELECT COUNT(*) FROM staff GROUP BY team COLLATE Latin1_General_CI_AS ORDER BY 1 => 1;2;2
  SELECT year, GROUPING(year), SUM(units) FROM sales GROUP BY ROLLUP (year) ORDER BY 2, 1 => 2023|0|6;2024|0|9;NULL|1|15
  SELECT APPROX_PERCENTILE_CONT(0.25) WITHIN GROUP (ORDER BY id), APPROX_PERCENTILE_DISC(0.25) WITHIN GROUP (ORDER BY id DESC) FROM sales => 1.75|4
  SELECT COUNT(*) FROM staff WHERE id > 9 GROUP BY ROLLUP (team) =>
  SELECT IIF(x = 'A' COLLATE Latin1_General_BIN, 1, 0), IIF(ISNULL(CAST(NULL AS varchar), x) = 'A', 1, 0) FROM (SELECT 'a' COLLATE Latin1_General_CI_AS x) t => 0|1
  SELECT DISTINCT GROUPING_ID(year, seller) FROM sales GROUP BY year, seller WITH CUBE ORDER BY 1 => 0;1;2;3
  SELECT COUNT(*) FROM (SELECT 1 n FROM sales GROUP BY GROUPING SETS ((year, seller), (year), ())) x => 7
  SELECT seller, (SELECT name FROM staff WHERE id = seller) FROM sales GROUP BY seller ORDER BY 1 => 1|Ana;2|ben;9|NULL
  SELECT STRING_AGG(id, CHAR(45)) WITHIN GROUP (ORDER BY pay, id), JSON_ARRAYAGG(boss ORDER BY id) FROM staff => 5-4-2-3-1|[1,1,3,4]
  SELECT year, 100 * SUM(units) / SUM(SUM(units)) OVER (), RANK() OVER (ORDER BY SUM(units) DESC) FROM sales GROUP BY year ORDER BY year => 2023|40|2;2024|60|1
  SELECT SUM(units) OVER (ORDER BY units), AVG(units) OVER (w ROWS 1 PRECEDING), LAG(units, 1, 0) OVER w, NTILE(3) OVER w FROM sales WINDOW w AS (ORDER BY id) ORDER BY id => 2|2|0|1;15|3|2|1;10|4|5|2;10|4|4|3
  SELECT TOP 1 LAST_VALUE(pay) IGNORE NULLS OVER (ORDER BY id), PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY id) OVER (), PERCENTILE_DISC(0.4) WITHIN GROUP (ORDER BY id DESC) OVER (), COUNT(*) OVER (PARTITION BY team) FROM staff ORDER BY id DESC => 40.25|3|4|1
  SELECT MAX(n) FROM (SELECT ROW_NUMBER() OVER (ORDER BY (SELECT NULL)) n FROM staff) x => 5
  SELECT * FROM (SELECT seller, year, units FROM sales) s PIVOT (AVG(units) FOR year IN ([2023], [2024])) p ORDER BY seller => 1|2|5;2|NULL|4;9|4|NULL
  SELECT * FROM (SELECT name, id, boss FROM staff WHERE id < 3) s UNPIVOT (v FOR k IN (id, boss)) u ORDER BY name, k => Ana|1|id;ben|1|boss;ben|2|id
  WITH a AS (SELECT id FROM staff), b(n) AS (SELECT x.id FROM a x JOIN a y ON x.id = y.id + 4) SELECT n FROM b => 5
  WITH t AS (SELECT id, 0 depth, CAST(name AS varchar(99)) path FROM staff WHERE boss IS NULL UNION ALL SELECT s.id, depth + 1, path + '/' + name FROM staff s JOIN t ON s.boss = t.id) SELECT depth, path FROM t WHERE id = 5 => 3|Ana/Zoë/Dev/Eli
  WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 100) SELECT MAX(i) FROM n => 100
  WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 150) SELECT MAX(i) FROM n OPTION (RECOMPILE, MAXRECURSION 0) => 150
  WITH d AS (SELECT @day x UNION ALL SELECT DATEADD(day, 1, x) FROM d WHERE x < '2020-03-02') SELECT COUNT(*), MAX(x) FROM d => 3|2020-03-02 00:00:00
  SELECT id FROM staff WHERE joined BETWEEN {d '2020-01-01'} AND {ts '2020-02-29 23:59:59'} => 2
  SELECT team, STUFF((SELECT ', ' + name FROM staff WHERE team = t.team ORDER BY id DESC FOR XML PATH('')), 1, 2, '') FROM staff t GROUP BY team ORDER BY team => NULL|NULL;Ops|ben, Ana;Web|Zoë;web|Dev
  SELECT (SELECT 'a&', id AS [text()] FROM staff WHERE id < 3 ORDER BY id FOR XML PATH('')), (SELECT TOP 2 '<' + name FROM staff ORDER BY pay DESC, id FOR XML PATH(''), TYPE).value('(./text())[1]', 'NVARCHAR(MAX)') => a&amp;1a&amp;2|<Ana<ben
  SELECT list FROM staff s CROSS APPLY (SELECT DISTINCT CONCAT(year, ' ') FROM sales WHERE seller = s.id ORDER BY 1 FOR XML PATH('')) x(list) WHERE id IN (1, 3) ORDER BY id => 2023 2024 ;NULL
  SELECT id, team AS [job.team], pay AS [job.pay], active FROM staff WHERE id > 3 ORDER BY id DESC FOR JSON PATH => [{"id":5,"active":true},{"id":4,"job":{"team":"web","pay":40.25}}]
  SELECT joined, 'a/b' AS [x/y], (SELECT units FROM sales WHERE seller = s.id ORDER BY id FOR JSON PATH) AS sold FROM staff s WHERE id IN (1, 5) ORDER BY id FOR JSON PATH, ROOT('all') => {"all":[{"joined":"2019-03-31T08:15:00","x\/y":"a\/b","sold":[{"units":2},{"units":5}]},{"x\/y":"a\/b"}]}
  SELECT (SELECT s.id, s.team FOR JSON PATH, INCLUDE_NULL_VALUES, WITHOUT_ARRAY_WRAPPER), (SELECT id FROM sales WHERE id > 9 FOR JSON PATH, ROOT) FROM staff s WHERE id = 5 => {"id":5,"team":null}|NULL
  SELECT name, SUM(units) FROM top_sellers GROUP BY name ORDER BY name => Ana|7;ben|4
  SELECT value, ordinal FROM STRING_SPLIT('a,,b', ',', 1) ORDER BY 2 => a|1;|2;b|3
  SELECT id, value FROM staff OUTER APPLY STRING_SPLIT(team, 'e') WHERE id > 3 ORDER BY 1, 2 => 4|b;4|w;5|NULL
  SELECT * FROM OPENJSON('{"a":1.50,"b":"x","c":[1],"d":null,"e":true}') ORDER BY [key] => a|1.50|2;b|x|1;c|[1]|4;d|NULL|0;e|true|3
  SELECT * FROM OPENJSON('{"r":[{"id":1,"o":{"p":2.5}},{"id":"2"}]}', '$.r') WITH (id int, p decimal(3,1) '$.o.p', o nvarchar(max) AS JSON) ORDER BY id => 1|2.5|{"p":2.5};2|NULL|NULL
  SELECT SUM(CAST(value AS int)) FROM OPENJSON(@ids) => 4
  SELECT value FROM GENERATE_SERIES(3, 1) UNION ALL SELECT value FROM GENERATE_SERIES(0.0, 0.5, 0.4) ORDER BY 1 => 0.0;0.4;1.0;2.0;3.0`;

const PARAMETERS = {
  two: 2,
  ids: [1, 3],
  none: [],
  quote: "'; DROP TABLE staff; --",
  nul: 'a\0b',
  rate: 0.25,
  day: '2020-02-29',
};

let engine;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

it.each(parseCases(QUERIES))('%s', async (sql, rows) => expect(await engine.run(sql, PARAMETERS)).toBe(rows));

it('stops a recursive CTE after 100 iterations', async () => {
  const infiniteRecursion = 'WITH n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT COUNT(*) FROM n';
  await expect(engine.run(infiniteRecursion)).rejects.toThrow('maximum recursion 100');
});

it('folds a LIKE pattern concatenated from constants, so that it can be pushed down', () => {
  const { root } = bindSql("SELECT id FROM staff WHERE name LIKE '%' + @part + '%'", { part: 'n' });
  expect(root.input.condition).toMatchObject({ kind: 'like', pattern: '%n%' });
});

it('gives every result column a unique name', () => {
  const { columns } = bindSql('SELECT ID, id, 1, 2 AS id_2, 3 AS [a"b] FROM staff');
  expect(columns.map(({ name }) => name)).toEqual(['ID', 'id_3', 'column3', 'id_2', 'a"b']);
});
