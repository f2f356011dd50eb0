import { CsvTable } from './csv-table.ts';

it('distinguishes NULL from empty text, and a comma or line break in a value from a delimiter', () => {
  const table = new CsvTable(Buffer.from('"a,\n",1,\n"",,"x""y"\n,1,ë\n"""",2,😀\n'), 3);

  expect([0, 1, 2].map((columnIndex) => table.readColumn(columnIndex))).toEqual([
    ['a,\n', '', null, '"'],
    ['1', null, '1', '2'],
    [null, 'x"y', 'ë', '😀'],
  ]);
});

it('reads an empty line as a row of NULL, and no text as no rows', () => {
  expect(['\n\n', ''].map((csv) => new CsvTable(Buffer.from(csv), 1).readColumn(0))).toEqual([[null, null], []]);
});
