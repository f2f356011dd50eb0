import { text } from 'node:stream/consumers';
import * as fc from 'fast-check';
import { ExactNumber } from '#json';
import { toCsv, escapeFormulas } from './csv.ts';

const formatRows = ([names, ...rows]: any[][]) =>
  toCsv({
    columns: names!.map((name) => ({ name, type: 'string' })),
    rows: rows.map((row) => Object.fromEntries(names!.map((name, index) => [name, row[index]]))),
  });

it.each([
  ['=1+1', "'=1+1"],
  ['+44 20', "'+44 20"],
  ['-1+1', "'-1+1"],
  ['@SUM(A1)', "'@SUM(A1)"],
  ['\t=1', "'\t=1"],
  ['\r=1', `"'\r=1"`],
  ['=A("b",1)', `"'=A(""b"",1)"`],
  ['＝1+1', "'＝1+1"],
  ['a=1', 'a=1'],
  [-1.5e-30, '-1.5e-30'],
  [new ExactNumber('-9223372036854775807'), '-9223372036854775807'],
  [{ a: [1] }, '"{""a"":[1]}"'],
  ['', '""'],
  [null, ''],
])('writes %j as %j', (value, cell) => {
  expect(formatRows([['a'], [value]])).toBe(`a\n${cell}\n`);
});

it('quotes a cell with a tab, but not one with a comma, when the delimiter is a tab', () => {
  const columns = ['a', 'b'].map((name) => ({ name, type: 'string' as const }));

  expect(toCsv({ columns, rows: [{ a: 'x,y', b: 'x\t=1' }] }, '\t')).toBe('a\tb\nx,y\t"x\t=1"\n');
});

it('escapes formulas in a stream as toCsv does, for any chunk size', async () => {
  const cell = fc.string({ unit: fc.constantFrom(...'=+-@\t\r\n",1.é€＝\ufeff'), maxLength: 5 });
  const quoteCell = (value: string) => (/^$|[",\r\n]/.test(value) ? `"${value.replaceAll('"', '""')}"` : value);

  await fc.assert(
    fc.property(fc.array(fc.tuple(cell, cell)), fc.integer({ min: 1, max: 30 }), async (rows, chunkSize) => {
      const lines = [['=a', 'b'], ...rows];
      const rawCsv = Buffer.from(lines.map((line) => `${line.map(quoteCell).join()}\n`).join(''));
      async function* generateChunks() {
        for (let offset = 0; offset < rawCsv.length; offset += chunkSize)
          yield rawCsv.subarray(offset, offset + chunkSize);
      }

      expect(await text(escapeFormulas(generateChunks()))).toBe(formatRows(lines));
    }),
    { seed: 1, numRuns: 300 },
  );
});
