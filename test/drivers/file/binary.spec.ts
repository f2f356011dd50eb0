import { readdir } from 'node:fs/promises';
import { crc32 } from 'node:zlib';
import snappy from 'snappyjs';
import {
  buildAvroFile,
  buildAvroRecordSchema,
  type Cell,
  buildParquet,
  buildEncryptedWorkbook,
  buildWorkbook,
  buildZip,
} from '../../support/file-builders.ts';
import { scanTable, useFiles } from './harness.ts';

const { readTable, readRows, getReadError, storeUpload, dataDir } = useFiles();

describe('a workbook', () => {
  const sales: Cell[][] = [
    ['id', 'amount'],
    [1, 2.5],
  ];

  it.concurrent('converts each cell type to its value', async () => {
    const cells: Record<string, Cell> = {
      day: [45_322, 'dd/mm/yyyy'],
      at: [45_322.572_916_666_66, 'yyyy-mm-dd h:mm'],
      time: [0.5, '[$-F400]h:mm AM/PM'],
      early: [59, 'd-mmm'],
      span: [1.5, '[h]:mm'],
      zip: [1220, '00000'],
      days: [3, '0 "days";[Red]0'],
      tenth: { xml: '><f>1/10</f><v>0.10000000000000001</v>' },
      paid: true,
      rich: { xml: ' t="inlineStr"><is><r><t> a_x000D_</t></r><r><t>b </t></r><rPh><t>guide</t></rPh></is>' },
      error: { xml: ' t="e"><v>#DIV/0!</v>' },
    };

    expect(await readRows('Excel', buildWorkbook({ Sheet1: [Object.keys(cells), Object.values(cells)] }))).toEqual([
      '2024-01-31|2024-01-31 13:45:00|12:00:00|1900-02-28|36:00:00|01220|3|0.1|true| a\rb |#DIV/0!',
    ]);
  });

  it.concurrent('supports the 1904 date system', async () => {
    const sheet: Cell[][] = [['day'], [[43_860, 'm/d/yy']]];

    expect(await readRows('Excel', buildWorkbook({ sheet }, { is1904: true }))).toEqual(['2024-01-31']);
  });

  it.concurrent('skips a title, margins and empty rows, and parses numbers stored as text', async () => {
    const sheet = [['Sales'], [], [null, 'id', 'amount'], [null, 1, 1.234], [], [null, '2', '(1,000.5)']];

    expect(await readTable('Excel', buildWorkbook({ sheet }))).toEqual({
      types: { id: 'long', amount: 'decimal' },
      rows: ['1|1.234', '2|-1000.500'],
    });
  });

  it.concurrent('requires headerRow when a data row with an extra cell is wider than the header', async () => {
    const sheet = [['name', 'city'], ['Ann', 'Paris'], [], ['Bob', 'Rome', 'moved'], ['Cy', 'Oslo']];

    expect(await getReadError('Excel', buildWorkbook({ sheet }))).toMatch(
      /^AMBIGUOUS_FILE: Sheet "sheet": .*"headerRow"/,
    );
    expect(await readRows('Excel', buildWorkbook({ sheet }), { options: { headerRow: 1 } })).toHaveLength(3);
  });

  it.concurrent('applies decimalSeparator to text cells but not to numeric cells', async () => {
    const sheet = [
      ['stored', 'typed'],
      [1.234, '1.234'],
    ];

    expect(await readRows('Excel', buildWorkbook({ sheet }), { options: { decimalSeparator: ',' } })).toEqual([
      '1.234|1234',
    ]);
  });

  it.concurrent('has one table per sheet, and requires the sheet option when the choice is ambiguous', async () => {
    const workbook = buildWorkbook({
      Notes: [['Read me']],
      Sales: sales,
      Empty: [],
      Staff: [
        ['name', 'age'],
        ['Ann', 30],
      ],
    });
    const tables = await (await storeUpload('Excel', workbook)).openSource().discoverTables();

    expect(tables.map(({ name }) => name)).toEqual(['Notes', 'Sales', 'Staff']);
    expect(await readRows('Excel', workbook, { sourceName: 'staff' })).toEqual(['Ann|30']);
    expect(await readRows('Excel', workbook, { options: { sheet: 'Sales' } })).toEqual(['1|2.5']);
    expect(await readRows('Excel', workbook, { columns: { amount: 'decimal' } })).toEqual(['2.5']);
    expect(await readRows('Excel', buildWorkbook({ Notes: [['Read me']], Sales: sales }))).toEqual(['1|2.5']);
    expect(
      await readRows('Excel', buildWorkbook({ About: [['Version', 2]], Sales: sales }), { columns: { id: 'int' } }),
    ).toEqual(['1']);
    expect(await getReadError('Excel', workbook)).toMatch(/^AMBIGUOUS_FILE: .*"Sales", "Staff".*"sheet"/);
    expect(await getReadError('Excel', workbook, { sourceName: 'Nope' })).toMatch(/^UNKNOWN_TABLE/);
  });

  it.concurrent("prefers the capability's sourceName to the source's sheet option", async () => {
    const connector = (
      await storeUpload('Excel', buildWorkbook({ Sales: sales, Staff: [['name'], ['Ann']] }))
    ).openSource({
      sheet: 'Sales',
    });
    const readSheetRows = async (sourceName?: string) =>
      scanTable(connector, (await connector.describeTable('table', 'Table', { sourceName }))!);

    expect([await readSheetRows('Staff'), await readSheetRows()]).toEqual([['Ann'], ['1|2.5']]);
  });

  it.concurrent('keeps 100,000 rows of accented text exact', async () => {
    const texts = Array.from({ length: 100_000 }, (_, rowIndex) => `Zoë Çelik ñ€🥝 ${rowIndex}`);

    const actualRows = await readRows('Excel', buildWorkbook({ sheet: [['text'], ...texts.map((text) => [text])] }));

    expect(actualRows.length).toBe(texts.length);
    expect(actualRows.filter((text, rowIndex) => text !== texts[rowIndex])).toEqual([]);
  });

  it.concurrent('is rejected with the cause when it is encrypted, corrupt or too large', async () => {
    const workbook = await buildWorkbook({ sales });

    expect(await getReadError('Excel', buildEncryptedWorkbook())).toMatch(
      /^UNREADABLE_FILE: .*protected by a password/,
    );
    expect(await getReadError('Excel', buildEncryptedWorkbook().subarray(0, 512))).toMatch(
      /^UNREADABLE_FILE: .*old \.xls/,
    );
    expect(await getReadError('Excel', workbook.subarray(0, -30))).toMatch(/^UNREADABLE_FILE: .*damaged/);
    expect(await getReadError('Excel', buildZip({ a: 'b' }))).toMatch(/^UNREADABLE_FILE: .*not an \.xlsx workbook/);
    expect(await getReadError('Excel', workbook, { maxUnpackedBytes: 500 })).toMatch(/^LIMIT_EXCEEDED: .*500 bytes/);
  });
});

describe('a Parquet file', () => {
  it.concurrent('is read without a converted copy, with each Parquet type mapped to a column type', async () => {
    const { directory, openSource } = await storeUpload(
      'Parquet',
      buildParquet(`SELECT 1::TINYINT AS a, 18446744073709551615::UBIGINT AS b, 1.50::DECIMAL(9,2) AS c,
        TIMESTAMPTZ '2024-01-01 10:00:00+02' AS d, {x: ['nan'::DOUBLE], y: 'NaN'} AS e, '007' AS f`),
    );
    const connector = openSource();
    const [table] = await connector.discoverTables();

    expect(table!.columns.map(({ type }) => type)).toEqual(['int', 'decimal', 'decimal', 'DateTime', 'Json', 'string']);
    expect(await scanTable(connector, table!)).toEqual([
      '1|18446744073709551615|1.50|2024-01-01 08:00:00|{"x":["NaN"],"y":"NaN"}|007',
    ]);
    expect((await readdir(directory, { recursive: true })).filter((name) => name.endsWith('.parquet'))).toEqual([]);
  });

  it.concurrent('accepts a declared type only if all values fit it', async () => {
    const file = buildParquet(
      `SELECT NULL AS v, 2.5::DOUBLE AS a, 7::BIGINT AS b, encode('hé') AS c, '2024-01-31' AS d`,
    );

    expect(await readRows('Parquet', file, { columns: { a: 'decimal', b: 'int', c: 'string', d: 'Date' } })).toEqual([
      '2.5|7|hé|2024-01-31',
    ]);
    expect(await getReadError('Parquet', file, { columns: { a: 'long' } })).toMatch(/Row 1 .* "2.5" in the column "a"/);
  });

  it.concurrent('is rejected with the row and column of a NaN, unless the column is declared as string', async () => {
    const file = buildParquet("SELECT unnest(['1.5', NULL, 'nan']::DOUBLE[]) AS a");

    expect(await getReadError('Parquet', file)).toMatch(/^VALUE_DOES_NOT_FIT: Row 3 .* "nan" in the column "a"/);
    expect(await readRows('Parquet', file, { columns: { a: 'string' } })).toEqual(['1.5', 'NULL', 'nan']);
  });

  it.concurrent('is rejected when it is corrupt, without exposing its storage path', async () => {
    const file = await buildParquet('SELECT md5(i::VARCHAR) AS a FROM range(1000) t(i)');

    for (const corruptContent of [file.subarray(0, -10), Buffer.from(file).fill(0xff, 5, 200), 'id,name\n1,Bob\n']) {
      const message = await getReadError('Parquet', corruptContent);
      expect(message).toMatch(/^UNREADABLE_FILE: "data" is damaged/);
      expect(message).not.toContain(dataDir);
    }
  });
});

describe('an Avro file', () => {
  const buildLogicalType = (type: string, logicalType: string, attributes = {}) => ({
    type,
    logicalType,
    ...attributes,
  });
  const compressWithChecksum = (data: Buffer, callback: (error: null, compressedData: Buffer) => void) => {
    const checksum = Buffer.alloc(4);
    checksum.writeUInt32BE(crc32(data));
    callback(null, Buffer.concat([snappy.compress(data), checksum]));
  };
  /**
   * Returns codec options that write a Zstandard frame (RFC 8878): `rleBlockCount` blocks that each repeat one byte 128
   * Ki times, then the data uncompressed.
   */
  const buildZstandardOptions = (rleBlockCount: number, window = '38') => {
    const compressBlock = (data: Buffer, callback: (error: null, compressedData: Buffer) => void) => {
      const lastBlockHeader = Buffer.alloc(3);
      lastBlockHeader.writeUIntLE((data.length << 3) | 1, 0, 3);
      callback(
        null,
        Buffer.concat([
          Buffer.from(`28b52ffd00${window}${'02001000'.repeat(rleBlockCount)}`, 'hex'),
          lastBlockHeader,
          data,
        ]),
      );
    };
    return { codec: 'zstandard', codecs: { zstandard: compressBlock } };
  };
  const manyRecords = Array.from({ length: 20_000 }, (_, id) => ({ id }));

  it.concurrent('converts logical and nested types to their values', async () => {
    const fields = {
      price: ['null', buildLogicalType('bytes', 'decimal', { precision: 9, scale: 2 })],
      day: buildLogicalType('int', 'date'),
      at: ['null', buildLogicalType('long', 'timestamp-micros')],
      time: buildLogicalType('int', 'time-millis'),
      raw: 'bytes',
      text: ['null', 'string'],
      inner: buildAvroRecordSchema('Inner', { raw: 'bytes', day: buildLogicalType('int', 'date') }),
    };
    const rawBytes = Buffer.from([0, 255]);
    const record = {
      price: Buffer.from([0xfb]),
      day: 19_753,
      at: -1,
      time: 1500,
      raw: rawBytes,
      text: '',
      inner: { raw: rawBytes, day: 0 },
    };

    expect(await readRows('Avro', buildAvroFile(fields, [record]))).toEqual([
      '-0.05|2024-01-31|1969-12-31 23:59:59.999999|00:00:01.5|\\x00\\xFF||{"raw":"AP8=","day":"1970-01-01"}',
    ]);
  });

  it.concurrent('reads the value of a union without its branch name, except for a record', async () => {
    const fields = {
      real: ['null', 'float', 'double'],
      integer: ['int', 'long'],
      mixed: ['long', 'double'],
      nested: { type: 'array', items: ['float', 'double', 'string'] },
      event: [buildAvroRecordSchema('Opened', { id: 'int' }), buildAvroRecordSchema('Closed', { id: 'int' })],
    };
    const records = [
      {
        real: { double: 1.5 },
        integer: { int: 1 },
        mixed: { long: 9_007_199_254_740 },
        nested: [{ float: 0.5 }, { string: 'a' }],
        event: { Opened: { id: 1 } },
      },
      { real: null, integer: { long: 2 }, mixed: { double: 0.25 }, nested: [], event: { Closed: { id: 1 } } },
    ];

    expect(await readTable('Avro', buildAvroFile(fields, records))).toEqual({
      types: { real: 'double', integer: 'long', mixed: 'decimal', nested: 'Json', event: 'Json' },
      rows: ['1.5|1|9007199254740.00|[0.5,"a"]|{"Opened":{"id":1}}', 'NULL|2|0.25|[]|{"Closed":{"id":1}}'],
    });
  });

  it.concurrent('keeps all 64 bits of a long', async () => {
    const maxLongBytes = Buffer.from('feffffffffffffffff01', 'hex');
    const file = await buildAvroFile({ id: 'long' }, [{ id: 0 }], {
      codecs: { null: (_: Buffer, callback: any) => callback(null, maxLongBytes) },
    });

    expect(await readRows('Avro', file)).toEqual(['9223372036854775807']);
  });

  it.concurrent.each([
    { codec: 'deflate' },
    { codec: 'snappy', codecs: { snappy: compressWithChecksum } },
    buildZstandardOptions(0),
  ])('is read completely with the codec $codec', async (options) => {
    const actualRows = await readRows(
      'Avro',
      buildAvroFile({ id: 'int' }, manyRecords, { ...options, blockSize: 1000 }),
    );

    expect([actualRows.length, actualRows.at(-1)]).toEqual([20_000, '19999']);
  });

  it.concurrent('is read under a Zstandard window of 256 MiB', async () => {
    expect(await readRows('Avro', buildAvroFile({ id: 'int' }, [{ id: 7 }], buildZstandardOptions(0, '90')))).toEqual([
      '7',
    ]);
  });

  it.concurrent('is rejected with the cause when it is corrupt, too large or uses an unsupported codec', async () => {
    const file = await buildAvroFile({ id: 'int' }, manyRecords, { blockSize: 1000 });
    const bzip2 = buildAvroFile({ id: 'int' }, manyRecords, {
      codec: 'bzip2',
      codecs: { bzip2: compressWithChecksum },
    });
    const eightGigabytes = buildAvroFile({ id: 'int' }, [{ id: 1 }], buildZstandardOptions(65_536));

    expect(await getReadError('Avro', file.subarray(0, -100))).toMatch(/^UNREADABLE_FILE: .*truncated/);
    expect(await getReadError('Avro', file, { maxUnpackedBytes: 2000 })).toMatch(/^LIMIT_EXCEEDED/);
    expect(await getReadError('Avro', eightGigabytes, { maxUnpackedBytes: 2000 })).toMatch(/^LIMIT_EXCEEDED/);
    expect(await getReadError('Avro', bzip2)).toMatch(/^UNSUPPORTED: .*"bzip2"/);
    expect(await getReadError('Avro', 'id,name\n1,Bob\n')).toMatch(/^UNREADABLE_FILE/);
  });
});
