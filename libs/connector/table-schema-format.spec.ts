import { type Column, COLUMN_TYPES, type TableSchema } from './table-schema-format.ts';

// The expected values are JSON text, so that an automated rename of a property cannot update them.

it('keeps the stored keys of a table schema', () => {
  const schema: Required<TableSchema> = {
    sourceName: 'public.stock',
    name: 'stock',
    columns: [],
    key: ['sku'],
    uniqueKeys: [['sku']],
    isWritable: true,
    options: {},
    parameters: [{ name: 'since', isRequired: true }],
    workbook: { sheet: 'A', sheets: ['A'] },
    definition: {},
  };

  expect(schema).toEqual(
    JSON.parse(`{
      "sourceName": "public.stock", "name": "stock", "columns": [], "key": ["sku"], "isWritable": true, "options": {},
      "parameters": [{ "name": "since", "isRequired": true }], "workbook": { "sheet": "A", "sheets": ["A"] },
      "uniqueKeys": [["sku"]], "definition": {}
    }`),
  );
});

it('keeps the stored keys of a column and its collation', () => {
  const column: Required<Column> = {
    name: 'sku',
    type: 'string',
    isNullable: false,
    precision: 10,
    scale: 2,
    nativeType: 'text',
    isGenerated: false,
    collation: {
      ignoresCase: true,
      ignoresAccents: false,
      ignoresTrailingSpaces: true,
      folding: { caseRanges: '0-7f', accentRanges: '', substitutions: ['øo'], contractions: ['ch'] },
    },
  };

  expect(column).toEqual(
    JSON.parse(`{
      "name": "sku", "type": "string", "isNullable": false, "precision": 10, "scale": 2, "nativeType": "text",
      "isGenerated": false,
      "collation": {
        "ignoresCase": true, "ignoresAccents": false, "ignoresTrailingSpaces": true,
        "folding": { "caseRanges": "0-7f", "accentRanges": "", "substitutions": ["øo"], "contractions": ["ch"] }
      }
    }`),
  );
});

it('keeps the stored names of the column types', () => {
  expect(COLUMN_TYPES.join(' ')).toBe('string int long float double decimal bool DateTime Guid Date Time Json Binary');
});
