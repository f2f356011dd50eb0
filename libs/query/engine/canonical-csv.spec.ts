import { createCanonicalCsvCheck } from './canonical-csv.ts';

const isCanonical = (types, csv) =>
  createCanonicalCsvCheck(types.map((type) => ({ type, precision: 4, scale: 2 })))(Buffer.from(`${csv}\n`));

it.each([
  ['int', ['0', '-7', '1999999999', ''], ['-0', '07', '1.0', '1e3', ' 1', '2147483648', '""']],
  ['decimal', ['0', '-0.05', '99.9'], ['100', '1.234', '-0.00', '.5', 'NaN']],
  ['double', ['1', '-2.5e-07'], ['1e999', 'Infinity']],
  ['Date', ['2024-02-29', '2023-12-31'], ['2023-02-29', '1900-02-29', '2024-04-31', '0044-03-15 BC', 'infinity']],
  ['DateTime', ['2024-01-01 23:59:59.5', '2024-01-01T00:00:00Z'], ['2024-01-01 00:00:00+02', '2024-01-01 24:00:00']],
])('accepts only the canonical formats of a %s', (type, canonicalTexts, otherTexts) => {
  expect([...canonicalTexts, ...otherTexts].filter((text) => isCanonical([type], text))).toEqual(canonicalTexts);
});

it('detects a non-canonical value after many rows, and after many NULLs', () => {
  expect(isCanonical(['int'], `${'1\n'.repeat(200)}x`)).toBe(false);
  expect(isCanonical([...Array(100).fill('string'), 'int'], `${','.repeat(100)}x`)).toBe(false);
});
