import { stripVTControlCharacters } from 'node:util';
import { ExactNumber } from '#client';
import { formatTable } from './table.ts';

const renderLines = (headings: string[], rows: any[][], maxWidth = 80) =>
  formatTable({ headings, rows }, maxWidth).lines.map((line) => stripVTControlCharacters(line));

it('aligns numbers, wide characters and NULL', () => {
  const rows = [
    ['東京', 12.5, true],
    ['Zoë', 4.25, { a: 1 }],
    [null, null, ''],
  ];

  expect(renderLines(['city', 'n', 'x'], rows)).toEqual([
    'city      n  x',
    '東京  12.50  true',
    'Zoë    4.25  {"a":1}',
    'NULL   NULL',
  ]);
});

it('truncates text to fit, but never a number', () => {
  const digits = '1'.repeat(38);

  expect(renderLines(['n', 'text'], [[new ExactNumber(digits), 'x'.repeat(100)]])[1]).toBe(
    `${digits}  ${'x'.repeat(39)}…`,
  );
  expect(formatTable({ headings: ['n', 'text'], rows: [[new ExactNumber(digits), 'x'.repeat(100)]] }, 60).fits).toBe(
    false,
  );
});

it('shows control characters as escapes', () => {
  expect(renderLines(['\u001b[2J'], [['a\r\n\u009b\u202e\u0007']])).toEqual([
    '\\u001b[2J',
    'a\\r\\n\\u009b\\u202e\\u0007',
  ]);
});
