import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Cell, buildWorkbook } from '../../support/file-builders.ts';
import { scanTable, useFiles } from './harness.ts';

const { readTable, readRows, getReadError, storeUpload } = useFiles();

/** The values of a column, its expected type, and the expected values if they differ from the input. */
type ColumnCase = [values: string[], type: string, expected?: string[]];

/** Reads the cases as the columns of one TSV file, and again after its converted copies are deleted. */
async function expectColumns(...cases: ColumnCase[]) {
  const rowCount = Math.max(...cases.map(([values]) => values.length));
  const buildRows = (getCell: (columnCase: ColumnCase, rowIndex: number) => string, delimiter: string) =>
    Array.from({ length: rowCount }, (_, rowIndex) =>
      [rowIndex, ...cases.map((columnCase) => getCell(columnCase, rowIndex))].join(delimiter),
    );
  const header = ['id', ...cases.map((_, index) => `column_${index}`)].join('\t');
  const lines = buildRows(([values], rowIndex) => values[rowIndex] ?? '', '\t');
  const expectedRows = buildRows(([values, , expected = values], rowIndex) => expected[rowIndex] ?? 'NULL', '|');
  const { directory, openSource } = await storeUpload('Tsv', [header, ...lines].join('\n'));

  const table = (await openSource().discoverTables())[0]!;

  expect(table.columns.slice(1).map(({ type }, index) => [cases[index]![0], type])).toEqual(
    cases.map(([values, type]) => [values, type]),
  );
  expect(await scanTable(openSource(), table)).toEqual(expectedRows);
  for (const name of await readdir(directory))
    if (name !== 'content') await rm(join(directory, name), { recursive: true });
  expect(await scanTable(openSource(), table)).toEqual(expectedRows);
}

describe('a missing-value marker', () => {
  it.concurrent('is NULL among numbers, dates, times and booleans, and text among text', async () => {
    const markers = ['#N/A', 'N/A', 'NA', 'NULL', '\\N', 'NaN', '-', '#DIV/0!', '#WERT!', 'None', ' n/a '];

    await expectColumns(
      [['89.99', ...markers, '15000.25'], 'decimal', ['89.99', ...markers.map(() => 'NULL'), '15000.25']],
      [['NaT', '2024-01-31'], 'Date', ['NULL', '2024-01-31']],
      [['09:05:00', 'NULL'], 'Time'],
      [['true', 'NA'], 'bool', ['true', 'NULL']],
      [['NA', 'DE'], 'string'],
      [['NA', '-'], 'string'],
      [['01220', 'NA'], 'string'],
    );
  });

  it.concurrent('is detected after 1,000 rows of numbers', async () => {
    const table = await readTable('Csv', `a,b,c\n${'1,NA,2\n'.repeat(1000)}NA,2.5,$3\n`);

    expect(table.types).toEqual({ a: 'long', b: 'decimal', c: 'long' });
    expect([table.rows[0], table.rows[1000]]).toEqual(['1|NULL|2', 'NULL|2.5|3']);
  });

  it.concurrent('is NULL in JSON and in a workbook', async () => {
    const sheet: Cell[][] = [
      ['id', 'amount'],
      [1, 89.99],
      [2, { xml: ' t="e"><v>#N/A</v>' }],
    ];

    expect(await readRows('Json', '[{"id":1,"amount":89.99},{"id":2,"amount":"N/A"}]')).toEqual(['1|89.99', '2|NULL']);
    expect(await readRows('Excel', buildWorkbook({ sheet }))).toEqual(['1|89.99', '2|NULL']);
  });
});

describe('numbers with a unit', () => {
  it.concurrent('are numbers if the column has one unit', async () => {
    await expectColumns(
      [
        ['$89.99', '$1,500.25', '($20.00)', '-$1', '$ (2.00)', ' $ -   ', '7', 'N/A'],
        'decimal',
        ['89.99', '1500.25', '-20.00', '-1.00', '-2.00', '0.00', '7.00', 'NULL'],
      ],
      [['9%', '15%', '-0.5 %', '1200%', '0'], 'decimal', ['0.090', '0.150', '-0.005', '12.000', '0.000']],
      [['1.234,50\u00a0€', '-3,00 €'], 'decimal', ['1234.50', '-3.00']],
      [['EUR 12', 'EUR 3'], 'long', ['12', '3']],
      [['₹1,23,456', '₹12'], 'long', ['123456', '12']],
      [['12.5 kg', '3 kg'], 'decimal', ['12.5', '3.0']],
      [['１２．５', '3'], 'decimal', ['12.5', '3.0']],
      [['$5', '€5'], 'string'],
      [['9%', '15'], 'string'],
      [['1 kg', '500 g'], 'string'],
      [['1 GB', '8 Gb'], 'string'],
      [['5 m', '2 M'], 'string'],
      [['5 mL', '2 ML'], 'string'],
      [['5 mL', '2 ml'], 'long', ['5', '2']],
      [['5 kg', '2 KG'], 'long', ['5', '2']],
      [['CAD100', 'CAD200'], 'string'],
    );
  });

  it.concurrent('need decimalSeparator only where the unit does not imply it', async () => {
    expect(await readRows('Csv', 'price,weight\n"$1,500",1.250 kg\n$20,2 kg\n')).toEqual(['1500|1.250', '20|2.000']);
    expect(await getReadError('Csv', 'id,price\n1,1.500 €\n')).toMatch(
      /^AMBIGUOUS_FILE: "1.500 €".*"decimalSeparator"/,
    );
  });
});

describe('codes that look like numbers', () => {
  it.concurrent('stay text, while similar numbers do not', async () => {
    await expectColumns(
      [['101', '101,102,205'], 'string'],
      [['10.100.200.250', '192.168.100.200'], 'string'],
      [['12E3', '4512'], 'string'],
      [['(030)', '(40)'], 'string'],
      [['(1)', '(2)'], 'string'],
      [['1.1', '1.10'], 'string'],
      [['3.9', '3.10', '3.11'], 'string'],
      [['1e-999', '1.5'], 'string'],
      [['101', '101,102'], 'string'],
      [['101', '1,102,205'], 'long', ['101', '1102205']],
      [['+1.5', '-2', '+10'], 'decimal', ['1.5', '-2.0', '10.0']],
      [['+1 555 123 456', '+44'], 'string'],
      [['120,000,000'], 'long', ['120000000']],
      [['4.10', '12.5', '12.50'], 'decimal', ['4.10', '12.50', '12.50']],
      [['9007199254740993', '1.5e3'], 'decimal', ['9007199254740993', '1500']],
    );
  });

  it.concurrent('stay text in the text cells of a workbook', async () => {
    const sheet = [
      ['version', 'section', 'mixed', 'price'],
      ['1.1', '2.20', 1.1, '12.50'],
      ['1.10', '3.5', '1.10', '3.25'],
    ];

    expect(await readTable('Excel', buildWorkbook({ sheet }))).toEqual({
      types: { version: 'string', section: 'string', mixed: 'string', price: 'decimal' },
      rows: ['1.1|2.20|1.1|12.50', '1.10|3.5|1.10|3.25'],
    });
  });
});

it.concurrent('requires dateFormat when dates have a two-digit year', async () => {
  expect(await getReadError('Csv', 'id,day\n1,1/31/24\n')).toMatch(/^AMBIGUOUS_FILE: "1\/31\/24".*"dateFormat"/);
  expect(await readRows('Csv', 'a,b\n1/31/69,40.50.60\n1/1/68,\n', { options: { dateFormat: 'MM/dd/yy' } })).toEqual([
    '1969-01-31|40.50.60',
    '2068-01-01|NULL',
  ]);
});

describe('the decimal separator of a column', () => {
  const csvWithOneList = 'id,options,weight\n1,"2,3",1.250\n2,4,2.500\n';

  it.concurrent.each([
    ['Csv', csvWithOneList],
    ['Tsv', 'id\toptions\tweight\n1\t2,3\t1.250\n2\t4\t2.500\n'],
  ] as const)('is not set by one cell of another column in %s', async (format, content) => {
    expect(await readRows(format, content)).toEqual(['1|2,3|1.250', '2|4|2.500']);
  });

  it.concurrent('is ambiguous where several cells may be lists or decimals', async () => {
    const content = csvWithOneList.replace(',4,', ',"4,5",');

    expect(await getReadError('Csv', content)).toMatch(
      /^AMBIGUOUS_FILE: "2,3".*a decimal or a list.*"decimalSeparator"/,
    );
    expect(await readRows('Csv', content, { options: { decimalSeparator: ',' } })).toEqual([
      '1|2.3|1250',
      '2|4.5|2500',
    ]);
    expect(await getReadError('Csv', 'a;b\n2,3;1.250\n4;2.500\n')).toMatch(/^AMBIGUOUS_FILE: "1.250"/);
  });

  it.concurrent('is set by a column of decimals, even one that the table omits', async () => {
    const content = 'price,quantity\n"12,50",1.250\n"3,75",2.500\n';

    expect(await readRows('Csv', content, { columns: { quantity: 'decimal' } })).toEqual(['1250', '2500']);
  });
});
