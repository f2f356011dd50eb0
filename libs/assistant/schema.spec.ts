import { type PromptEntry, formatCatalog } from './catalog-prompt.ts';

const buildTable = (name: string, columns: string[]): PromptEntry => ({
  name,
  description: null,
  attributes: [],
  columns: columns.map((column) => ({ name: column, type: 'int' })),
});
const buildNumberedNames = (prefix: string, count: number) =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`);

it('limits the text for a large catalog, and includes the tables relevant to the request', () => {
  const entries = [
    ...buildNumberedNames('archive_', 5000).map((name) =>
      buildTable(name, ['id', 'total', ...buildNumberedNames('c', 18)]),
    ),
    buildTable('InvoiceLine', ['id', 'quantity']),
    buildTable('categories', ['id']),
  ];

  const text = formatCatalog(entries, 'the total of invoice lines by category');

  expect(text.length).toBeLessThan(28_100);
  expect(text.split('\n').slice(0, 2)).toEqual(['[InvoiceLine] ([id] int, [quantity] int)', '[categories] ([id] int)']);
  expect(text).toMatch(/\nAlso, with columns not shown: archive_\d+, .* and \d+ more$/);
});

it('includes the columns that the request names for a very wide table', () => {
  const text = formatCatalog(
    [buildTable('wide', [...buildNumberedNames('c', 1500), 'net_margin'])],
    'What is the margin?',
  );

  expect(text).toMatch(/^\[wide\] \(\[net_margin\] int, \[c0\] int, .* and \d+ more\)$/);
  expect(text.length).toBeLessThan(4100);
});
