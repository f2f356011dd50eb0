import { parseCases, openEngine } from '../../test/support/tsql.ts';
import { WINDOWS_ZONES } from './functions/windows-zones.ts';

// Model-written cases. The values were derived from SQL Server's reference, not run on it.
const VALUES = {
  arithmetic: String.raw`
    7/2, -7/2, 7%3, -7%3, 8/-2*2, 1+2&6, 5^1, ~5, 1<<4, -1>>28 => 3|-3|1|-1|-2|2|4|-6|16|15
    2.0/3, 1.0/3*3, 10/4.0, 1.5*1.25, 7.5%2, 0.1+0.2, 1e0/4 => 0.666666|0.999999|2.500000|1.875|1.5|0.3|0.25
    3000000000/7, '5'+1, '5'+'1', 'a'+NULL, NULL+1, 1+'', $10/3 => 428571428.571428|6|51|NULL|NULL|1|3.3333
    CAST(0.0000009 AS decimal(30,20))*CAST(1 AS decimal(30,20)), CAST(0.0000009 AS decimal(30,10))*CAST(1 AS decimal(30,10)) => 0.00000090000000000|0.000001
    CAST(9999999999999.99 AS decimal(15,2))*CAST(9999999999999.99 AS decimal(15,2)) => 99999999999999800000000000.0001
    CAST(1 AS decimal(38,10))/CAST(3 AS decimal(38,10)), CAST(1e30 AS decimal(38,0))*0+CAST(1.5 AS decimal(38,10)) => 0.333333|2
    CAST(-9999999999999.99 AS decimal(15,2))/CAST(0.03 AS decimal(3,2)), 0.12345678/0.5 => -333333333333333.000000|0.2469135600
    CAST('2020-01-31' AS datetime)+1.5, CAST(1 AS bit)&CAST(0 AS bit), -CAST(5 AS tinyint) => 2020-02-01 12:00:00|false|-5`,
  conversions: String.raw`
    CAST('Apr 1996 15' AS date), CAST('15 1996 apr' AS date), CAST('1996 15 APRIL' AS date), CAST('15Apr1996' AS date), CAST('15APR96' AS date), CAST('1996 apr' AS date), CAST('4/1996/15' AS datetime), CAST('Apr 15 1996 4:05PM' AS datetime) => 1996-04-15|1996-04-15|1996-04-15|1996-04-15|1996-04-15|1996-04-01|1996-04-15 00:00:00|1996-04-15 16:05:00
    TRY_CONVERT(date,'03/02/20',103), TRY_CONVERT(date,'03/02/2020',3), CONVERT(date,'03/02/20',3), TRY_CAST('13:00 AM' AS time), TRY_CAST('2020-01-01 10:00 +25:00' AS datetimeoffset), TRY_CAST('-' AS date) => NULL|NULL|2020-02-03|NULL|NULL|NULL
    CONVERT(datetime2,CAST('2020-01-01 10:00 +02:00' AS datetimeoffset),1), TRY_CAST('1e400' AS float), CAST('1e2' AS real), CAST(0x0100 AS bit) => 2020-01-01 08:00:00|NULL|100|true
    PARSE('12.00' AS int), PARSE('1,200-' AS int), PARSE('($5.25)' AS money), TRY_PARSE('-' AS int), TRY_PARSE('1.5' AS int), PARSE('Montag, 13. Dezember 2010' AS date USING 'de'), PARSE('3 févr. 2021 10:30' AS datetime2 USING 'fr-FR'), PARSE('1/2/20' AS date USING 'en-GB'), PARSE('2020-01-02T03:04:05' AS datetime2), TRY_PARSE(CAST(NULL AS varchar) AS int) => 12|-1200|-5.2500|NULL|NULL|2010-12-13|2021-02-03 10:30:00|2020-02-01|2020-01-02 03:04:05|NULL
    CAST(-2.9 AS int), CAST(2.9e0 AS int), CAST($2.5 AS int), CAST(2.555 AS decimal(5,2)), CAST(2.5 AS decimal), CAST(' 12 ' AS int) => -2|2|3|2.56|3|12
    TRY_CAST('1.5' AS int), TRY_CAST('1e3' AS decimal), TRY_CAST(300 AS tinyint), TRY_CONVERT(date,'2023-02-29'), TRY_CAST('x' AS uniqueidentifier) => NULL|NULL|NULL|NULL|NULL
    CAST('abcdef' AS varchar(3)), CAST('a' AS char(3))+'.', CAST(1234 AS varchar(2)), CAST(0.5 AS varchar), CAST('TRUE' AS bit), CAST(CAST(2 AS bit) AS varchar) => abc|a  .|*|0.5|true|1
    CAST(1234567e0 AS varchar), CAST(2.5e0 AS varchar), CONVERT(varchar,$1234567.891,1), CONVERT(varchar,$123,1), CAST('$1,200.5' AS money) => 1.23457e+006|2.5|1,234,567.89|123.00|1200.5000
    CONVERT(varchar,0x4869), CONVERT(varchar,0x4869,1), CONVERT(varchar,CAST(258 AS varbinary),2), CAST(0xFFFFFFFF AS int), CONVERT(varchar,CONVERT(varbinary,'0x41',1)), CAST(CAST(N'hé' AS varbinary) AS nvarchar) => Hi|0x4869|00000102|-1|A|hé
    CAST(d AS varchar), CONVERT(varchar,d,1), CONVERT(varchar,d,104), CONVERT(varchar,d,107), CONVERT(varchar,d,108), CONVERT(varchar,d,109), CONVERT(varchar,d,112), CONVERT(varchar,d,121), CONVERT(varchar,d,126) FROM (SELECT CAST('2021-03-04 15:06:07.5' AS datetime) d) x => Mar  4 2021  3:06PM|03/04/21|04.03.2021|Mar 04, 2021|15:06:07|Mar  4 2021  3:06:07:500PM|20210304|2021-03-04 15:06:07.500|2021-03-04T15:06:07.500
    CAST(CAST('2021-03-04' AS date) AS varchar), CAST(CAST('2021-03-04 1:02' AS datetime2) AS varchar), CAST(CAST('1:02:03.46 PM' AS time(1)) AS varchar) => 2021-03-04|2021-03-04 01:02:00.0000000|13:02:03.5
    CAST('3/4/49' AS date), CAST('3/4/50' AS date), CONVERT(date,'3.4.2021',104), CAST('Mar 4, 2021' AS date), CAST('4 March 2021' AS date), CAST('210304' AS date), CAST('' AS date) => 2049-03-04|1950-03-04|2021-04-03|2021-03-04|2021-03-04|2021-03-04|1900-01-01
    CAST('2021-03-04 23:59:59.999' AS datetime), CAST('2021-03-04 10:00:30' AS smalldatetime), CAST(1 AS datetime), CAST(CAST('1900-01-03 18:00' AS datetime) AS int) => 2021-03-05 00:00:00|2021-03-04 10:01:00|1900-01-02 00:00:00|3
    PARSE('1.234,5' AS decimal(6,1) USING 'de-DE'), TRY_PARSE('' AS int), PARSE('Monday, 13 December 2010' AS date), PARSE('2/1/2020' AS date USING 'en-GB') => 1234.5|NULL|2010-12-13|2020-01-02`,
  strings: String.raw`
    UPPER(N'Straße'), PATINDEX('%'+''+'%','ab'), STR(9.99,3,1), STR(1.5,8,NULL), PARSENAME('"a.b".c',2), PARSENAME('[a]]b].c',2), GREATEST('a' COLLATE Latin1_General_CI_AS,'B',NULL), LEAST('a','B' COLLATE Latin1_General_CI_AS) => STRAßE|1| 10|NULL|a.b|a]b|B|a
    N'Zoë''s', LEN(' a '), DATALENGTH(N'ab'), DATALENGTH('ab '), LEFT('abc',5), RIGHT('abc',0), REVERSE('abc'), UPPER('é') => Zoë's|2|4|3|abc||cba|É
    SUBSTRING('abcdef',0,3), SUBSTRING('abcdef',-5,2), SUBSTRING('abcdef',5,9), SUBSTRING('abc',NULL,1), SUBSTRING('abc',2), CAST(SUBSTRING(0x414243,2,1) AS varchar) => ab||ef|NULL|bc|B
    CHARINDEX('b','abab',3), CHARINDEX('','a'), CHARINDEX('z','a'), CHARINDEX('b','ab',-1), CHARINDEX('a',NULL), CHARINDEX('B','ab' COLLATE Latin1_General_CI_AS) => 4|0|0|2|NULL|2
    PATINDEX('%[0-9]%','ab12'), PATINDEX('a%','ab'), PATINDEX('b%','ab'), PATINDEX('%b','abab'), PATINDEX('%x%',NULL) => 3|1|0|4|NULL
    STUFF('abcdef',2,3,'X'), STUFF('abc',4,1,'X'), STUFF('abc',2,1,NULL), REPLACE('aXb','X',NULL), REPLACE('aXbx' COLLATE Latin1_General_CI_AS,'x','-'), TRANSLATE('a[b]','[]','()') => aXef|NULL|ac|NULL|a-b-|a(b)
    TRIM('  a '), TRIM('xy' FROM 'xayx'), TRIM(LEADING '0' FROM '010'), RTRIM('a..','.'), REPLICATE('ab',2), REPLICATE('a',-1), SPACE(2)+'.' => a|a|10|a|abab|NULL|  .
    CONCAT(NULL,1,2.50,'x'), CONCAT_WS('-','a',NULL,'b'), QUOTENAME('a]b'), QUOTENAME('a','"'), PARSENAME('a.b.c',2), STRING_ESCAPE('a/"','json') => 12.50x|a-b|[a]]b]|"a"|b|a\/\"
    ASCII('A'), ASCII(''), CHAR(128), CHAR(300), NCHAR(937), UNICODE(N'Ω'), SOUNDEX('Robert'), SOUNDEX('Pfister'), STR(123.45,6,1), STR(123.45,2,2), STR(2.5) => 65|NULL|€|NULL|Ω|937|R163|P236| 123.5|**|         3
    CONVERT(varchar(32),HASHBYTES('MD5','a'),2), '$1 \ ; --' + ' /* x' => 0CC175B9C0F1B6A831C399E269772661|$1 \ ; -- /* x`,
  dates: String.raw`
    DATEPART(tz,CAST('2024-01-01' AS datetime2) AT TIME ZONE z), DATEPART(tz,SYSDATETIMEOFFSET() AT TIME ZONE 'Central Standard Time (Mexico)') FROM (VALUES (1,'Nepal Standard Time'),(2,'America/Lima'),(3,NULL)) v(n,z) ORDER BY n => 345|-360;-300|-360;NULL|-360
    DATEADD(s,29,CAST('2024-01-02' AS smalldatetime)), DATEADD(s,30,CAST('2024-01-02' AS smalldatetime)), DATEADD(ms,600,CAST('2024-01-02' AS datetime2(0))), @@DATEFIRST => 2024-01-02 00:00:00|2024-01-02 00:01:00|2024-01-02 00:00:01|7
    GETDATE(), CURRENT_TIMESTAMP, CURRENT_DATE, SYSDATETIMEOFFSET() => 2025-05-06 07:08:09.12|2025-05-06 07:08:09.12|2025-05-06|2025-05-06 07:08:09.12
    DATEADD(yy,1,'2020-02-29'), DATEADD(d,1.9,CAST('2020-02-28' AS date)), DATEADD(q,-1,'2020-05-31'), DATEADD(mi,90,CAST('23:00' AS time)), DATEADD(s,1700000000,'1970-01-01') => 2021-02-28 00:00:00|2020-02-29|2020-02-29 00:00:00|00:30:00|2023-11-14 22:13:20
    DATEDIFF(wk,'2024-01-06','2024-01-07'), DATEDIFF(wk,'2024-01-07','2024-01-13'), DATEDIFF(hh,'1960-01-01 00:59','1960-01-01 01:00'), DATEDIFF(m,'2024-02-01','2024-01-31'), DATEDIFF(d,0,'1900-01-11'), DATEDIFF_BIG(ms,'2000-01-01','2001-01-01') => 1|0|1|-1|10|31622400000
    DATEPART(wk,'2022-01-01'), DATEPART(wk,'2022-01-02'), DATEPART(wk,'2023-01-07'), DATEPART(isowk,'2022-01-01'), DATEPART(dw,'2022-01-02'), DATEPART(ms,'10:00:01.25'), YEAR(0), DATENAME(dw,'2022-01-02'), DATENAME(m,'2022-01-02'), DATENAME(dy,'2022-02-02') => 1|2|1|52|1|250|1900|Sunday|January|33
    DATETRUNC(week,CAST('2024-01-10' AS date)), DATETRUNC(iso_week,CAST('2024-01-10' AS date)), DATETRUNC(q,'2024-05-10 10:00'), DATE_BUCKET(minute,15,CAST('2024-05-10 10:44' AS datetime2)), DATE_BUCKET(month,2,CAST('2024-03-10' AS date),CAST('2024-01-15' AS date)) => 2024-01-07|2024-01-08|2024-04-01 00:00:00|2024-05-10 10:30:00|2024-01-15
    EOMONTH('2024-03-31',-1), DATEFROMPARTS(2024,2,29), DATEFROMPARTS(NULL,1,1), DATETIME2FROMPARTS(2024,1,2,3,4,5,5,1), DATETIMEFROMPARTS(2024,1,2,3,4,5,0), TIMEFROMPARTS(1,2,3,50,2), SMALLDATETIMEFROMPARTS(2024,1,2,3,4) => 2024-02-29|2024-02-29|NULL|2024-01-02 03:04:05.5|2024-01-02 03:04:05|01:02:03.5|2024-01-02 03:04:00
    CAST(CAST('2024-07-01 12:00' AS datetime2(0)) AT TIME ZONE 'UTC' AT TIME ZONE 'Eastern Standard Time' AS varchar), DATEPART(tz,CAST('2022-10-30 02:30' AS datetime2) AT TIME ZONE 'Central European Standard Time') => 2024-07-01 08:00:00 -04:00|120
    SWITCHOFFSET(NULL,1), CAST(TRY_CAST('x' AS datetimeoffset) AS date), DATEDIFF(hh,'2024-01-01 10:00 +02:00','2024-01-01 10:00') => NULL|NULL|2
    DATEPART(hh,SWITCHOFFSET('2024-01-01 10:00 +02:00','-03:30')), TODATETIMEOFFSET('2024-01-01 10:00',60), DATETIMEOFFSETFROMPARTS(2024,1,1,10,0,0,0,2,0,0) => 4|2024-01-01 09:00:00|2024-01-01 08:00:00`,
  math: String.raw`
    GET_BIT(5,2), GET_BIT(0x0100,8), SET_BIT(1,2), SET_BIT(-1,31,0), CONVERT(varchar,SET_BIT(0x0100,0),2), BIT_COUNT(0x0F01), BIT_COUNT(CAST(-1 AS smallint)), IIF(ABS(CHECKSUM(NEWID()))%10<10,1,0) => true|true|5|2147483647|0101|5|16|1
    ROUND(2.5,0), ROUND(-2.55,1), ROUND(125,-1), ROUND(150.75,0,1), ROUND(2.5e0,0), ROUND(1.255,(SELECT 2)), CEILING(-1.5), FLOOR(-1.5), ABS(-1.50), SIGN(-3) => 3.0|-2.60|130|150.00|3|1.260|-1|-2|1.50|-1
    POWER(2,10), POWER(2,-1), POWER(2.0,0.5), POWER(1.5,2), SQRT(16), SQUARE(3), LOG(8,2), LOG10(100), EXP(0), DEGREES(1), ROUND(PI(),2), BIT_COUNT(7), IIF(RAND()<1,1,0) => 1024|0|1.4|2.3|4|9|3|2|1|57|3.14|3|1`,
  logic: String.raw`
    ISDATE('2024-02-29 10:00:00.123'), ISDATE('2024-02-29 10:00:00.1234'), ISDATE('29.02.2024'), ISDATE('02.29.2024'), ISNUMERIC(N'₩5'), CAST(N'₪5' AS money) => 1|0|0|1|1|5.0000
    ISNULL(CAST(NULL AS varchar(2)),'abc'), COALESCE(CAST(NULL AS varchar(2)),'abc'), ISNULL(CAST(NULL AS int),1.9), COALESCE(NULL,1,2.5), NULLIF(1,1), NULLIF(1,1.5), NULLIF('1',1) => ab|abc|1|1.0|NULL|1|NULL
    CHOOSE(2,'a','b'), CHOOSE(3,'a','b'), GREATEST(1,NULL,2.5), LEAST('b','a'), CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END, CASE WHEN 1=0 THEN 1/0 ELSE 1 END => b|NULL|2.5|a|b|1
    ISNUMERIC('1e5'), ISNUMERIC('$1,0'), ISNUMERIC('1x'), ISNUMERIC(''), ISNUMERIC(NULL), ISDATE('2024-02-30'), ISDATE('20240229'), ISDATE('') => 1|1|0|0|0|0|1|0`,
  formats: String.raw`
    FORMAT(1.5,'N'+CAST(3 AS varchar)), FORMAT(1234.5,CONCAT('N',1),'de') => 1.500|1.234,5
    FORMAT(1234567.891,'N2'), FORMAT(-1234.5,'C'), FORMAT(0.256,'P1'), FORMAT(42,'D5'), FORMAT(255,'X4'), FORMAT(2.5e0,'F0'), FORMAT(1234.5,'E2'), FORMAT(1234.5,'N','de-DE'), FORMAT(1.5,'D') => 1,234,567.89|($1,234.50)|25.6%|00042|00FF|3|1.23E+003|1.234,50|NULL
    FORMAT(123456789,'###-##-####'), FORMAT(0.5,'#.##'), FORMAT(5,'000.0#'), FORMAT(-1234,'#,##0;(#,##0)'), FORMAT(0,'0;-0;zero'), FORMAT(1500000,'0,,.0"M"'), FORMAT(-0.001,'0.00'), FORMAT(CAST(NULL AS int),'0') => 123-45-6789|.5|005.0|(1,234)|zero|1.5M|0.00|NULL
    FORMAT(d,'d'), FORMAT(d,'D'), FORMAT(d,'d','de-DE'), FORMAT(d,'ddd d MMM yy h:mm tt'), FORMAT(d,'MMMM','fr-FR'), FORMAT(d,'yyyy-MM-ddTHH:mm:ss.fff ''at'''), FORMAT(CAST(d AS time),'hh\:mm'), FORMAT(CAST(d AS time),'hh:mm') FROM (SELECT CAST('2021-03-04 15:06:07.5' AS datetime2) d) x => 3/4/2021|Thursday, March 4, 2021|04.03.2021|Thu 4 Mar 21 3:06 PM|mars|2021-03-04T15:06:07.500 at|15:06|NULL`,
  json: String.raw`
    JSON_VALUE(j,'$.a'), JSON_VALUE(j,'$.b[1]'), JSON_VALUE(j,'lax $.b'), JSON_VALUE(j,'$."c d"'), JSON_QUERY(j,'$.b'), JSON_QUERY(j,'$.a'), JSON_PATH_EXISTS(j,'$.z') FROM (VALUES ('{"a":12345678901234567890.10,"b":[1.0,true],"c d":"x 1"}')) v(j) => 12345678901234567890.10|true|NULL|x 1|[1.0,true]|NULL|0
    ISJSON('{}'), ISJSON('1'), ISJSON('1',SCALAR), ISJSON('[1,]'), ISJSON('{a}'), ISJSON(NULL) => 1|0|1|0|0|NULL
    JSON_MODIFY('{"a":1.10}','$.b','x'), JSON_MODIFY('{"a":1,"b":2}','$.a',NULL), JSON_MODIFY('{"a":[1]}','append $.a',2), JSON_MODIFY('{}','$.a.b',1), JSON_MODIFY('{"a":1}','$.a',JSON_QUERY('[2]')) => {"a":1.10,"b":"x"}|{"b":2}|{"a":[1,2]}|{}|{"a":[2]}
    JSON_OBJECT('a':1.50,'b':NULL,'c':JSON_ARRAY('x"',NULL,CAST(1 AS bit))), JSON_ARRAY(), JSON_ARRAY(NULL NULL ON NULL) => {"a":1.50,"b":null,"c":["x\"",true]}|[]|[null]`,
};

const CONDITIONS = String.raw`
  'abc' LIKE 'a_c' => 1
  'abc' LIKE 'A%' => 0
  'b1' LIKE '[a-c][^a-z]' => 1
  '-' LIKE '[a-]' => 1
  'b' LIKE '[z-a]' => 0
  '5%' LIKE '5[%]' => 1
  '5x' LIKE '5!%' ESCAPE '!' => 0
  '5%' LIKE '5!%' ESCAPE '!' => 1
  'a]' LIKE 'a[!]]' ESCAPE '!' => 1
  'b' LIKE '[a!-c]' ESCAPE '!' => 0
  '^' LIKE '[!^a]' ESCAPE '!' => 1
  '[a]' LIKE '![a]' ESCAPE '!' => 1
  'a' LIKE 'a!' ESCAPE '!' => 0
  '[]' LIKE '[[]]' => 1
  'a\b.' LIKE 'a\b.' => 1
  'ab' LIKE LOWER('A.') => 0
  123 LIKE '1%' => 1
  N'ÉCOLE' COLLATE Latin1_General_CI_AI LIKE 'ec%' => 1
  N'É' COLLATE Latin1_General_CI_AS = 'e' => 0
  'A ' COLLATE Latin1_General_CI_AS IN ('a', 'b') => 1
  'a ' = 'a' => 0
  '10' > 9 => 1
  1 NOT IN (2, NULL) => 0
  NULL IS NOT DISTINCT FROM NULL => 1
  2 !< 1 AND NOT 2 NOT BETWEEN 1 AND 3 => 1
  5 >= ALL (SELECT id FROM staff) => 1
  CAST('2024-01-01' AS date) < CAST('2024-01-01 00:01' AS datetime) => 1`;

const FAILURES = String.raw`
  1/0 => zero
  1.5/0 => zero
  1e0/0 => zero
  5%0 => zero
  2147483647+1 => Overflow
  CAST(256 AS tinyint) => out of range
  CAST(100 AS decimal(3,1)) => cast
  'a'+1 => Conversion failed
  CAST('2023-02-29' AS date) => Conversion failed
  CAST(123.45 AS varchar(3)) => overflow
  TRY_CAST(1/0 AS int) => zero
  SQRT(-1) => floating point
  LEFT('a',-1) => Invalid length
  DATEADD(year,9000,GETDATE()) => 9999
  DATEADD(day,1,d) FROM (VALUES (CAST('9999-12-31' AS date))) v(d) => 9999
  GETDATE() AT TIME ZONE z FROM (VALUES ('PST')) v(z) => neither a Windows name
  GET_BIT(1,32) => outside the bits
  * FROM OPENJSON('{"a":1}','strict $.a') => strict
  DATEDIFF(ms,'2000-01-01','2001-01-01') => out of range
  JSON_VALUE('{}','strict $.a') => strict
  SUM(a) FROM (VALUES (2147483647),(1)) v(a) => out of range
  (SELECT id FROM staff) => More than one row`;

let engine;
beforeAll(async () => (engine = await openEngine()));
afterAll(() => engine.close());

describe.each(Object.entries(VALUES))('%s', (_, table) => {
  it.each(parseCases(table))('%s', async (items, row) => expect(await engine.run(`SELECT ${items}`)).toBe(row));
});

it.each(parseCases(CONDITIONS))('%s is %s', async (condition, expectedBit) => {
  expect(await engine.run(`SELECT IIF(${condition}, 1, 0)`)).toBe(expectedBit);
});

it('converts to every Windows time zone', async () => {
  const zones = [...WINDOWS_ZONES.keys()];
  const sql = 'SELECT COUNT(GETDATE() AT TIME ZONE value) FROM OPENJSON(@zones)';
  expect(await engine.run(sql, { zones })).toBe(String(zones.length));
});

it.each(parseCases(FAILURES))('%s fails', async (items, message) => {
  await expect(engine.run(`SELECT ${items}`)).rejects.toThrow(message);
});
