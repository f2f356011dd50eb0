import type { Predicate } from '#connector';
import { ExactNumber } from '#json';
import { addCollations } from '../collations.ts';
import type { TableColumn } from '../multi-statement/dialect.ts';
import { resolveName } from '../names.ts';
import { buildTableSelect } from '../select.ts';
import { parseSqlServerConfig } from './config.ts';
import { sqlServerScanDialect } from './scans.ts';
import { sqlServerStatements } from './statements.ts';
import { parseNativeType } from './types.ts';
import { buildTimeCondition } from './time-conditions.ts';
import { sqlServerUserSql } from './user-sql.ts';
import { decodeValue, encodeValue, buildImageLiteral } from './values.ts';

const parseTemplate = (connectionStringTemplate: string) =>
  parseSqlServerConfig({ name: 'shop', connectionStringTemplate, username: 'kiwi', password: 'secret', options: {} });
const createColumn = (nativeType: string, name = 'c') => ({
  name,
  isNullable: true,
  ...parseNativeType(nativeType).schemaColumn,
});

describe('a connection string', () => {
  it.each([
    ['sqlserver://DB.example/Shop', { port: 1433, encrypt: true, trustServerCertificate: false }],
    ['Server=tcp:db.example,14330;Initial Catalog=shop;Encrypt=Strict', { port: 14330, encrypt: 'strict' }],
    ['Server=db.example\\EXPRESS;Database=shop;Trust Server Certificate=yes', { instanceName: 'EXPRESS' }],
    ['Server=db;Database=shop;Integrated Security=False;Trusted_Connection=no', { database: 'shop' }],
  ])('is parsed, and verifies TLS by default: %s', (template, options) => {
    expect(parseTemplate(template).client.options).toMatchObject(options);
  });

  it.each([
    ['Server=db,http;Database=shop', /port outside/],
    ['Server=db;Database=shop;Encrypt=flase', /neither true nor false/],
    ['Server=db;Database=shop;Integrated Security=true', /Windows authentication/],
    ['Server=db;Database=shop;Colour=red', /unknown setting/],
    ['mssql://db', /names no database/],
  ])('is rejected: %s', (template, message) => {
    expect(() => parseTemplate(template)).toThrow(message);
  });
});

describe('a value', () => {
  const buildLiteral = (nativeType: string, value: any) => {
    const column = { name: 'c', ...parseNativeType(nativeType) };
    return buildImageLiteral(encodeValue(value, column), column);
  };

  it.each([
    ['bigint', new ExactNumber('9223372036854775807'), '9223372036854775807'],
    ['decimal(30,8)', 1e-8, '0.00000001'],
    ['real', 0.1, '0.10000000149011612e0'],
    ['varchar(9)', "it's", "'it''s'"],
    ['varchar(9)', 'Zoë', "N'Zoë'"],
    ['nvarchar(9)', 'a\\\n', 'CONVERT(nvarchar(max), 0x61005c000a00)'],
    ['varbinary(9)', '', '0x'],
    ['datetimeoffset(7)', '2024-11-03 01:30-05:00', "CONVERT(datetimeoffset(7), N'2024-11-03T01:30:00-05:00')"],
  ])('of %s is written exactly: %j', (nativeType, value, sql) => {
    expect(buildLiteral(nativeType, value)).toBe(sql);
  });

  it.each([
    ['int', '1 OR 1=1'],
    ['datetime', '03/04/2024'],
    ['uniqueidentifier', '6f9619ff-8b86-d011-b42d-00c04fc964ff-and-more'],
  ])('that the server would misinterpret as %s is rejected', (nativeType, value) => {
    expect(() => buildLiteral(nativeType, value)).toThrow(/must be a/);
  });

  it.each([
    [
      'decimal(38,10)',
      '1234567890123456789012345678.0123456789',
      new ExactNumber('1234567890123456789012345678.0123456789'),
    ],
    ['real', '1.0000000149011612e-001', 0.1],
    ['datetime2(7)', '2024-03-10 02:30:00.0000001', '2024-03-10T02:30:00.0000001'],
    ['datetimeoffset(7)', '2024-12-31 23:30:10.1234567 -05:30', '2025-01-01T05:00:10.1234567Z'],
    ['datetimeoffset(0)', '2024-07-01 12:00:00 +00:00', '2024-07-01T12:00:00Z'],
  ])("of %s is read from the server's text: %s", (nativeType, image, value) => {
    expect(decodeValue(image, parseNativeType(nativeType).codec)).toEqual(value);
  });
});

it("compares a time with a bound that the column's precision would round", () => {
  const column = { name: 'at', sql: '[at]', ...parseNativeType('smalldatetime') } as TableColumn;

  expect(buildTimeCondition(column, { column: 'at', operator: 'lt', value: '2024-05-01T12:00:20' })).toBe(
    "[at] < CONVERT(datetime2(7), SWITCHOFFSET(CONVERT(datetimeoffset, N'2024-05-01T12:00:20'), '+00:00'))",
  );
});

describe('raw SQL', () => {
  it('treats undeclared variables as parameters', () => {
    const text = `DECLARE @a decimal(9, 2) = round(1, @b), @C int SELECT @A, @c, @d, @@ROWCOUNT, '@e', [x]]@f] -- @g`;

    expect(sqlServerUserSql.listSqlParameters(text)).toEqual(['b', 'd']);
  });

  it('binds its values outside the SQL text', () => {
    const parameters = { note: "*/ '", n: new ExactNumber('9007199254740993'), price: 0.25 };

    expect(sqlServerUserSql.buildStatements('SELECT @note, @n, @price', parameters)[0]!.sql).toBe(
      "DECLARE @kiwi_sql nvarchar(max) = N'SELECT @note, @n, @price', @kiwi_0 nvarchar(4000) = N'*/ ''', " +
        '@kiwi_1 bigint = 9007199254740993, @kiwi_2 decimal(3,2) = 0.25; ' +
        "EXEC sp_executesql @kiwi_sql, N'@note nvarchar(4000), @n bigint, @price decimal(3,2)', @kiwi_0, @kiwi_1, @kiwi_2",
    );
  });

  it.each([
    ['UPDATE t SET a = ISNULL(@none, a)', "N'UPDATE t SET a = ISNULL(NULL, a)';"],
    ["SELECT isnull( (@none) , a), 'ISNULL(@none, a)'", "N'SELECT isnull( (NULL) , a), ''ISNULL(@none, a)''';"],
    ['SELECT ISNULL(a, @none)', "N'SELECT ISNULL(a, @none)', @kiwi_0 nvarchar(max) = NULL;"],
    ['SET @none = 1 SELECT ISNULL(@none, a)', "ISNULL(@none, a)', @kiwi_0 nvarchar(max) = NULL;"],
    ['DELETE t WHERE a NOT IN (@list)', "N'DELETE t WHERE a NOT IN ( N''x''''y'', 2 )';"],
    ['DELETE t WHERE [a IN (] IN (@empty)', '[a IN (]  IN (SELECT CONVERT(nvarchar(1), NULL) WHERE 1 = 0)'],
  ])('keeps the meaning of null and array parameters in %s', (text, expectedSql) => {
    const parameters = { none: null, list: ["x'y", 2], empty: [] };

    expect(sqlServerUserSql.buildStatements(text, parameters)[0]!.sql).toContain(expectedSql);
  });

  it.each([
    ['DELETE FROM t COMMIT', true],
    ['BEGIN /* a */ TRAN DELETE FROM t', true],
    ['USE master', true],
    ["BEGIN UPDATE t SET [commit] = 'rollback' OPTION (USE HINT ('x')) END", false],
  ])('may not control the transaction: %s', (text, isRejected) => {
    expect(sqlServerUserSql.validateSql(text, true) !== undefined).toBe(isRejected);
  });
});

it('enables IDENTITY_INSERT only for the statement that restores an identity value', () => {
  const buildInsert = (isCounter: boolean) =>
    sqlServerStatements.buildInsert({
      table: { sql: 't' },
      columns: [{ sql: 'id', isAutoIncrement: isCounter } as TableColumn],
      tuples: ['(7)'],
    } as any);

  expect(buildInsert(false)).toBe('INSERT INTO t (id) VALUES (7)');
  expect(buildInsert(true)).toMatch(
    /N'SET IDENTITY_INSERT t ON; INSERT INTO t \(id\) VALUES \(7\)'; EXEC sp_executesql/,
  );
});

it('finds a table by a name in brackets', () => {
  const table = { schema: 'dbo', name: 'Order Details', sql: '"dbo"."Order Details"', isVisible: true };

  expect(resolveName([table], '[dbo].[order details]', ({ sql }) => sql)).toBe(table);
});

describe('a scan', () => {
  const buildScanSql = (nativeType: string, predicate?: object, isOrdered = false) => {
    const column = createColumn(nativeType);
    const paging = { order: isOrdered ? [{ column, descending: true }] : [], offset: 2, limit: 3 };
    const filters = predicate ? [{ column, ...predicate } as Predicate] : [];
    return buildTableSelect(
      { table: { sourceName: 't' }, columns: [], filters, paging } as any,
      sqlServerScanDialect,
    ).sql.slice(16);
  };
  const createComparison = (operator: string, value: string) => ({ kind: 'compare', operator, value });
  const PAGING_SQL = 'OFFSET 2 ROWS FETCH NEXT 3 ROWS ONLY';

  it('filters text by its index, and then by an exact comparison that ignores collation and padding', () => {
    expect(buildScanSql('char(10)', createComparison('=', 'AB'))).toBe(
      `WHERE ("c" = 'AB' AND (RTRIM(CONVERT(nvarchar(max), "c")) + N'.') COLLATE Latin1_General_100_BIN2 = N'AB.') ` +
        `ORDER BY (SELECT NULL) ${PAGING_SQL}`,
    );
  });

  it('filters collated text by its index, and then by the characters that the server reports as equal', async () => {
    const executedSql: string[] = [];
    const queryRows = async (sql) => {
      executedSql.push(sql);
      if (sql.includes('sys.columns')) return [['dbo', 't', 'c', 'varchar', 'Latin1_General_CI_AS']];
      return Array.from(sql.matchAll(/\((\d+), N'(?:[A-Z]|a )', N'[a-z]'\)/g), ([, index]) => [index]);
    };
    const table = { sourceName: '"dbo"."t"', columns: [createColumn('varchar(9)')] } as any;

    const column = (await addCollations({ queryRows } as any, sqlServerScanDialect.collations, [table]))[0]!
      .columns[0]!;

    expect(executedSql[1]).toContain(
      'left_text COLLATE Latin1_General_CI_AS = right_text COLLATE Latin1_General_CI_AS',
    );
    expect(column.collation).toMatchObject({ ignoresCase: true, ignoresAccents: false, ignoresTrailingSpaces: true });
    expect(
      buildScanSql('varchar(9)', { ...createComparison('=', 'a_ '), column, collation: column.collation }),
    ).toContain(
      `WHERE ("c" = 'a_ ' AND (RTRIM(CONVERT(nvarchar(max), "c")) COLLATE Latin1_General_100_BIN2 LIKE N'[Aa][_]'))`,
    );
  });

  it('treats brackets in a LIKE pattern as literal characters', () => {
    expect(buildScanSql('ntext', { kind: 'like', pattern: '[a]\\%\\\\%' })).toContain("LIKE N'[[]a][%]\\%'");
  });

  it('pushes down paging ordered by a numeric column', () => {
    expect(buildScanSql('int', createComparison('>', '1.5'), true)).toBe(
      `WHERE "c" > 1.5 ORDER BY t."c" DESC ${PAGING_SQL}`,
    );
  });

  it.each([
    ['nvarchar(9)', createComparison('<', 'b'), false],
    ['nvarchar(9)', { kind: 'like', pattern: 'b_b' }, false],
    ['nvarchar(9)', undefined, true],
    ['uniqueidentifier', undefined, true],
    ['decimal(38,0)', createComparison('>', '0.5'), false],
  ])("is not pushed down when the server's semantics differ for %s: %j", (nativeType, predicate, isOrdered) => {
    expect(buildScanSql(nativeType, predicate, isOrdered)).toBe('');
  });
});
