import { readdir } from 'node:fs/promises';
import { TableCache } from '../../../libs/drivers/file/table-cache.ts';
import { buildParquet, buildZip } from '../../support/file-builders.ts';
import { scanTable, useFiles } from './harness.ts';

const { readTable, readRows, getReadError, storeUpload, uploadDirectory } = useFiles();
const buildTsv = (...values: string[]) => `id\tv\n${values.map((value, index) => `${index}\t${value}\n`).join('')}`;

describe('a CSV file', () => {
  const canonicalCsv = 'id,name,amount,day\n1,Zoë €,1234.50,2024-01-31\n2,Bob,-7.25,2024-02-03\n';
  const semicolons = canonicalCsv.replaceAll(',', ';');
  const expectedTable = {
    types: { id: 'long', name: 'string', amount: 'decimal', day: 'Date' },
    rows: ['1|Zoë €|1234.50|2024-01-31', '2|Bob|-7.25|2024-02-03'],
  };

  it.concurrent.each<[string, string | Buffer, object?]>([
    ['nothing unusual', canonicalCsv],
    ['semicolons and decimal commas', semicolons.replace('1234.50', '1.234,50').replace('7.25', '7,25')],
    ['tabs', canonicalCsv.replaceAll(',', '\t')],
    ['a byte-order mark and CRLF', `\ufeff${canonicalCsv.replaceAll('\n', '\r\n')}`],
    ['two kinds of line end', canonicalCsv.replace('31\n', '31\r\n')],
    ['UTF-16', Buffer.from(`\ufeff${canonicalCsv}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\ufeff${canonicalCsv}`, 'utf16le').swap16()],
    ['Windows-1252', Buffer.from(canonicalCsv.replace('€', '\x80'), 'latin1'), { encoding: 'windows-1252' }],
    ['a title and export details', `"Säles,\nall"\nExported,2024-05-01\n\n${canonicalCsv}`],
    ['a title with a comma, right above the header', `Sales, by region\n${canonicalCsv}`],
    ['a line that names the separator', `sep=;\n${semicolons}`],
    ['empty rows', `\n${canonicalCsv.replace('31\n', '31\n\n  \n,,,\n')},,,\n\n`],
    ['a space after each separator', canonicalCsv.replaceAll(',', ', ').replace('Bob', '"Bob"')],
    ['spaces around names and numbers', canonicalCsv.replace('name', ' name ').replace('-7.25', ' -7.25 ')],
    ['an empty column at the end', canonicalCsv.replaceAll('\n', ',\n')],
    ['accounting number formats', canonicalCsv.replace('1234.50', '"1,234.50"').replace('-7.25', '(7.25)')],
    ['the day first', canonicalCsv.replace(/(\d{4})-(\d\d)-(\d\d)/g, '$3/$2/$1')],
    ['the month first', canonicalCsv.replace(/(\d{4})-(\d\d)-(\d\d)/g, '$2/$3/$1')],
    ['named months', canonicalCsv.replace('2024-01-31', '31 Jan 2024').replace('2024-02-03', '3 February 2024')],
    ['two-digit years', canonicalCsv.replace(/20(\d\d)-(\d\d)-(\d\d)/g, '$3.$2.$1'), { dateFormat: 'DD.MM.YY' }],
    [
      'units and notes',
      `${canonicalCsv.replace('day\n', 'day\n,,EUR,\n')}Total,,1227.25,\nDraft\n`,
      { skipAfterHeader: 1, skipAtEnd: 2 },
    ],
    ['group names', `Who,,What,\n${canonicalCsv}`, { headerRow: 2 }],
  ])('with %s is read as the same table', async (_, content, options = {}) => {
    expect(await readTable('Csv', content, { options })).toEqual(expectedTable);
  });

  it.concurrent.each<[string | Buffer, RegExp]>([
    [buildTsv('01/02/2024', '03/04/2024'), /^AMBIGUOUS_FILE: "01\/02\/2024", in row 1 of the column "v".*"dateFormat"/],
    [buildTsv('12', '1,234'), /^AMBIGUOUS_FILE: "1,234", in row 2.*"decimalSeparator"/],
    ['id;v\n1;1.234\n', /^AMBIGUOUS_FILE: "1.234".*"decimalSeparator"/],
    ['a,b;c\n1,2;3\n', /^AMBIGUOUS_FILE: .*"delimiter"/],
    ['amount\n1,5\n2,5\n', /^AMBIGUOUS_FILE: This may be one column.*"delimiter"/],
    ['1,Bob\n2,Ann\n', /^AMBIGUOUS_FILE: .*row 1 is "1, Bob".*"headerRow"/],
    ['Report,Sales\n\nid,amount\n1,2\n', /^AMBIGUOUS_FILE: .*"headerRow"/],
    [`Who,,What,\n${canonicalCsv}`, /^AMBIGUOUS_FILE: .*"headerRow"/],
    [canonicalCsv.replace('day\n', 'day\n,,EUR,\n'), /^AMBIGUOUS_FILE: .*"EUR".*"skipAfterHeader"/],
    [`${canonicalCsv}Total,,1227.25,\n`, /^AMBIGUOUS_FILE: .*totals.*"skipAtEnd"/],
    [`${canonicalCsv}Source: the shop,,,\n`, /^AMBIGUOUS_FILE: .*a note.*"skipAtEnd"/],
    [`${canonicalCsv}Total,,1227.25,\nSource: the shop,,,\n`, /^AMBIGUOUS_FILE: .*a note.*"skipAtEnd"/],
    [Buffer.from(canonicalCsv, 'latin1'), /^AMBIGUOUS_FILE: .*UTF-8.*"encoding"/],
    [Buffer.from('id,name\n1,Bob\n', 'utf16le'), /^AMBIGUOUS_FILE: .*"encoding"/],
    [`${canonicalCsv}3,Smith, Ann,1,2024-01-01\n`, /^UNREADABLE_FILE: Row 4 has 5 field/],
    [canonicalCsv.slice(0, -15), /^UNREADABLE_FILE: Row 3 has 3 field/],
    [`${canonicalCsv}3,"Ann,1,2024-01-01\n`, /^UNREADABLE_FILE: A quote that opens near row 4/],
    ['id,name\n1,"Ann\n2,"Cy"\n', /^UNREADABLE_FILE: A quote that opens near row 2/],
    ['[{"a":1,"b":2}]', /^UNREADABLE_FILE: "data" is JSON/],
    ['', /^UNREADABLE_FILE: "data" is empty/],
  ])('is rejected with the cause (%#)', async (content, message) => {
    expect(await getReadError('Csv', content)).toMatch(message);
  });

  it('infers column types from all rows', async () => {
    const { types, rows } = await readTable('Csv', `zip,size\n${'10001,1\n'.repeat(60_000)}01220,1.6\n`);

    expect(types).toEqual({ zip: 'string', size: 'decimal' });
    expect([rows[0], rows[60_000]]).toEqual(['10001|1.0', '01220|1.6']);
  });

  it('infers an ambiguous number or date format from the other columns', async () => {
    const text = 'a;b;c;d\n1.234;2,5;01/02/2024;13/02/2024\n';

    expect(await readRows('Csv', text)).toEqual(['1234|2.5|2024-02-01|2024-02-13']);
  });

  it('preserves text exactly, and makes column names unique', async () => {
    const { types, rows } = await readTable('Csv', 'a,A,,"x ""y"""\n" b ","1\r\n2",z,"it\'s ""so"""\n');

    expect(Object.keys(types)).toEqual(['a', 'A_2', 'column3', 'x "y"']);
    expect(rows).toEqual([' b |1\r\n2|z|it\'s "so"']);
  });

  it('is ambiguous where a title with a comma is as wide as the header', async () => {
    expect(await getReadError('Csv', 'Customers, by city\nname,city\nAda,Rome\n')).toMatch(
      /^AMBIGUOUS_FILE: .*"headerRow"/,
    );
  });

  it('keeps the spaces of its text below a title with a comma', async () => {
    expect(await readRows('Csv', 'Sales, by region\n\nid,code,amount\n1, a,2\n')).toEqual(['1| a|2']);
  });

  it('may have no header, or no rows', async () => {
    expect(await readTable('Csv', '1,2\n3,4\n')).toEqual({
      types: { column1: 'long', column2: 'long' },
      rows: ['1|2', '3|4'],
    });
    expect(await readTable('Csv', 'a,b\n', { columns: { a: 'int', b: 'decimal' } })).toMatchObject({ rows: [] });
  });

  it('is rejected when its content is a zip archive or a Parquet file', async () => {
    expect(await getReadError('Csv', buildZip({ a: 'b' }))).toMatch(/is a zip archive/);
    expect(await getReadError('Csv', buildParquet('SELECT 1'))).toMatch(/is a Parquet file/);
  });
});

describe('a column of text', () => {
  const stripRowIds = (rows: string[]) => rows.map((row) => row.replace(/^\d+\|/, ''));

  it.concurrent.each<[string[], string, string[]?]>([
    [['9223372036854775807', '-1'], 'long'],
    [['9223372036854775808', '1'], 'decimal'],
    [['0.12345678901234567890123'], 'decimal'],
    [['1'.repeat(39)], 'string'],
    [['1.5e-7', '2'], 'double', ['1.5e-07', '2.0']],
    [['0.30000000000000004', '0.000000123456789'], 'double', ['0.30000000000000004', '1.23456789e-07']],
    [['9999999.9999999999', '1.0000000001'], 'decimal'],
    [['1.5', 'Infinity'], 'string'],
    [['1e999'], 'string'],
    [['+4930123', '+4940456'], 'string'],
    [['555 123 456'], 'string'],
    [['1 234,5', '−2', '3-'], 'decimal', ['1234.5', '-2.0', '-3.0']],
    [['TRUE', 'false', ''], 'bool', ['true', 'false', 'NULL']],
    [
      ['2024-01-01T10:00+02:00', '2024-01-01 10:00:00.25 UTC'],
      'DateTime',
      ['2024-01-01 08:00:00', '2024-01-01 10:00:00.25'],
    ],
    [['1/13/2024 1:05 PM', '1/2/2024'], 'DateTime', ['2024-01-13 13:05:00', '2024-01-02 00:00:00']],
    [['2024-02-30', '2024-02-01'], 'string'],
    [['9:05', '23:59:59.5'], 'Time', ['09:05:00', '23:59:59.5']],
  ])('%j is inferred to be %s', async (values, type, expected = values) => {
    const { types, rows } = await readTable('Tsv', buildTsv(...values));

    expect([types.v, stripRowIds(rows)]).toEqual([type, expected]);
  });

  it.concurrent.each<[string, string[], string[]]>([
    ['int', ['007', '12.0', '1.2e3', '+5', ''], ['7', '12', '1200', '5', 'NULL']],
    ['decimal', ['1.5e-3', '10'], ['0.0015', '10.0000']],
    ['string', ['01/02/2024', '1,234'], ['01/02/2024', '1,234']],
    ['bool', ['Yes', '0'], ['true', 'false']],
    ['Date', ['20240131'], ['2024-01-31']],
    ['Guid', ['0198C7A1-0000-7000-8000-00000000000A'], ['0198c7a1-0000-7000-8000-00000000000a']],
    ['Binary', ['aGk='], ['hi']],
  ])('declared %s reads %j', async (type, values, expected) => {
    expect(await readRows('Tsv', buildTsv(...values), { columns: { v: type } })).toEqual(expected);
  });

  it.concurrent.each([
    ['int', '1', '1.6'],
    ['int', '1', '15e-1'],
    ['int', '1', '2147483648'],
    ['long', '1,000.0', 'many'],
    ['decimal', '1', 'Infinity'],
    ['decimal', '1', `0.${'1'.repeat(40)}`],
    ['float', '1', '1e39'],
    ['Date', '2024-01-01', '2024-01-01 10:00'],
    ['DateTime', '13/01/2024', '01/13/2024'],
    ['Json', '{}', '{'],
  ])(
    'declared %s accepts %s, and rejects %s instead of rounding it or reading NULL',
    async (type, validValue, invalidValue) => {
      expect(await getReadError('Tsv', buildTsv(validValue, invalidValue), { columns: { v: type } })).toContain(
        `Row 2 of "data" has "${invalidValue}" in the column "v"`,
      );
    },
  );

  it('matches a declared name that differs in case or spacing', async () => {
    const { types } = await readTable('Csv', 'Product ID,AMOUNT\n1,2\n', {
      columns: { productId: 'int', amount: 'decimal' },
    });

    expect(types).toEqual({ productId: 'int', amount: 'decimal' });
    expect(await getReadError('Csv', 'a,b\n1,2\n', { columns: { c: 'int' } })).toMatch(/^UNKNOWN_COLUMN/);
  });
});

describe('a JSON file', () => {
  const firstRow = '{"id":12345678901234567890,"zip":"10001","price":0.10,"day":"2024-01-31","tags":["a",1e400]}';
  const secondRow = '{"zip":"","id":2,"tags":"none","__proto__":true}';
  const expectedTable = {
    types: { id: 'decimal', zip: 'string', price: 'decimal', day: 'Date', tags: 'Json', ['__proto__']: 'bool' },
    rows: ['12345678901234567890|10001|0.1|2024-01-31|["a",1e400]|NULL', '2||NULL|NULL|"none"|true'],
  };

  it.concurrent.each<[string, string | Buffer, object?]>([
    ['an array', `[${firstRow},\n${secondRow}]`],
    ['lines', `${firstRow}\r\n\r\n${secondRow}\r\n`],
    ['an array under a key', `{"count":2,"result":{"data":[${firstRow},${secondRow}]}}`],
    ['one of two arrays', `{"links":[{}],"data":[${firstRow},${secondRow}]}`, { rowsPath: 'data' }],
    ['UTF-16', Buffer.from(`\ufeff[${firstRow},${secondRow}]`, 'utf16le')],
  ])('as %s is read as the same table', async (_, content, options = {}) => {
    expect(await readTable('Json', content, { options })).toEqual(expectedTable);
  });

  it.concurrent('has one column for keys that differ only in case, unless a row has both', async () => {
    const table = await readTable('Json', '[{"id":1,"a":"x","A":"y"},{"ID":2.5,"A":"z"},{"Id":null}]');

    expect(table).toEqual({
      types: { id: 'decimal', a: 'string', A_2: 'string' },
      rows: ['1.0|x|y', '2.5|NULL|z', 'NULL|NULL|NULL'],
    });
  });

  it.concurrent('with no rows is an empty table of its declared columns, unless rowsPath does not exist', async () => {
    const columns = { id: 'long', price: 'decimal' };
    const buildReadArguments = (rowsPath: string) =>
      ['Json', '{"data":[]}', { columns, options: { rowsPath } }] as const;

    expect(await readTable('Json', '[]', { columns })).toEqual({ types: columns, rows: [] });
    expect(await readRows(...buildReadArguments('data'))).toEqual([]);
    expect(await getReadError(...buildReadArguments('dtaa'))).toMatch(/^UNREADABLE_FILE: .*no array of rows at "dtaa"/);
  });

  it('of one line is one row', async () => {
    expect(await readRows('Json', '{"id":1,"items":[{"a":2}]}', { name: 'order.jsonl' })).toEqual(['1|[{"a":2}]']);
  });

  it.concurrent.each([
    [`{"a":[${firstRow}],"b":[${secondRow}]}`, /^AMBIGUOUS_FILE: .*"a" or "b".*"rowsPath"/],
    ['{"data":[],"page":1}', /^AMBIGUOUS_FILE: .*"data".*"rowsPath"/],
    [`[${firstRow},${secondRow}`, /^UNREADABLE_FILE: .*not valid JSON.*truncated/],
    [`${firstRow}\n${secondRow.slice(0, 5)}`, /^UNREADABLE_FILE: .*not valid JSON.*truncated/],
    ['id,name\n1,Bob\n', /^UNREADABLE_FILE: .*not valid JSON after byte 0/],
    ['[]', /^UNREADABLE_FILE: .*no rows/],
  ])('is rejected with the cause (%#)', async (content, message) => {
    expect(await getReadError('Json', content)).toMatch(message);
  });
});

it.concurrent('accepts only standard JSON in a Json column', async () => {
  const settings = { columns: { v: 'Json' } };
  const parquetFile = buildParquet(`SELECT CAST('[NaN]' AS JSON) AS v`);

  expect(await readRows('Tsv', 'id\tv\n1\t["NaN\\"inf,]",null]\n', settings)).toEqual(['["NaN\\"inf,]",null]']);
  expect(await getReadError('Tsv', 'id\tv\n1\t[1]\n2\t[-Infinity]\n', settings)).toMatch(/^VALUE_DOES_NOT_FIT: Row 2/);
  expect(await getReadError('Parquet', parquetFile)).toMatch(/^VALUE_DOES_NOT_FIT: Row 1/);
});
it('keeps the JSON Pointer of an error that the converter child process raises', async () => {
  const columns = { id: 'int', missing: 'int' };

  await expect(readTable('Csv', 'id,name\n1,Bob\n', { columns })).rejects.toMatchObject({
    code: 'UNKNOWN_COLUMN',
    issues: [{ pointer: '/columns/1/name' }],
  });
});

it('aborts a conversion after conversionTimeoutMs, and removes its output', async () => {
  const { directory, openSource } = await storeUpload('Csv', `id\n${'1\n'.repeat(100_000)}`, {
    conversionTimeoutMs: 1,
  });

  await expect(openSource().discoverTables()).rejects.toThrow('longer than the limit of 1 ms');
  expect(await readdir(directory)).toEqual(['content']);
});

it('converts a table once when several sources first use it concurrently', async () => {
  const { directory, openSource } = await storeUpload('Csv', 'id,name\n1,Bob\n');
  const discoverAndScan = async () => {
    const connector = openSource();
    return scanTable(connector, (await connector.discoverTables())[0]!);
  };

  expect(await Promise.all([discoverAndScan(), discoverAndScan(), discoverAndScan()])).toEqual([
    ['1|Bob'],
    ['1|Bob'],
    ['1|Bob'],
  ]);
  await discoverAndScan();

  expect((await readdir(directory, { recursive: true })).filter((name) => name.endsWith('.parquet'))).toHaveLength(2);
  expect(await readdir(uploadDirectory.pending)).toEqual([]);
});

it('converts no further part of a table for an aborted query, and does not fail a concurrent query', async () => {
  const limits = { uploadDirectory, maxUnpackedBytes: 1000, conversionTimeoutMs: 60_000 };
  const file = { name: 'part', format: 'Csv' } as const;
  const [tableDirectory, ...partDirectories] = await Promise.all(
    [0, 1, 2, 3].map(async (id) => (await storeUpload('Csv', `id\n${id}\n`)).directory),
  );
  const parts = partDirectories.map((directory) => ({ cache: new TableCache(limits, directory, file), partition: [] }));
  const table = new TableCache(limits, tableDirectory!, file, parts);
  const abortedSignal = AbortSignal.abort(new Error('ended'));

  await expect(table.getTypedTable({}, undefined, abortedSignal)).rejects.toThrow('ended');
  expect((await Promise.all(partDirectories.map((directory) => readdir(directory)))).flat()).toEqual([
    'content',
    'content',
    'content',
  ]);
  expect(
    await Promise.allSettled([table.getTypedTable({}, undefined, abortedSignal), table.getTypedTable({})]),
  ).toMatchObject([{ status: 'rejected' }, { value: { rowCount: 3 } }]);
});
