import type { Column, ColumnType } from '#connector';
import { type JsonObject, parseJsonNumber } from '#json';
import { generateThingsRows } from '../support/random-query.ts';
import type { Sample } from './adapter.ts';

/** A table that any source can store. The key is `id`, and a value that a row omits is NULL. */
export interface TableFixture {
  readonly name: string;
  readonly columns: readonly Pick<Column, 'name' | 'type' | 'precision' | 'scale'>[];
  readonly rows: readonly JsonObject[];
}

export const TEXT = `Zoë's "𝄞" \\ %_ ?; -- @x\n`;

export function createTableFixture(
  name: string,
  types: Record<string, string>,
  rows: readonly any[] = [],
): TableFixture {
  const columns = Object.entries({ id: 'int', ...types }).map(([column, type]) => ({
    name: column,
    type: type as ColumnType,
  }));
  return { name, columns, rows };
}

export const STOCK = createTableFixture('stock', { sku: 'string', quantity: 'int', note: 'string' }, [
  { id: 1, sku: 'a', quantity: 10 },
  { id: 2, sku: 'b', quantity: 20, note: 'x' },
]);

/** A table that takes minutes to read. */
export const SLOW_VIEW = createTableFixture('slow', {});

/** Returns a row with `values` in the columns `c0`, `c1`… */
export const buildRow = (values: readonly unknown[]) =>
  Object.fromEntries(values.map((value, index) => [`c${index}`, value]));

/** Returns the table `kinds`, with a column `c0`, `c1`… for each of `samples`. */
export function createTypesFixture(samples: readonly Sample[], rows: readonly any[] = []) {
  return createTableFixture('kinds', buildRow(samples.map(([type]) => type)) as Record<string, string>, rows);
}

/** Returns the table `things`, which the random queries read. */
export function createThingsFixture(rows: readonly any[]) {
  const numbers = { n: 'int', big: 'long', price: 'decimal', ratio: 'double' };
  const texts = { name: 'string', loose: 'string', code: 'string', mood: 'string' };
  return createTableFixture('things', { ...numbers, ...texts, day: 'Date', seen: 'DateTime', flag: 'bool' }, rows);
}

export async function generateThingsFixture(seed: number) {
  const parseLiteral = (name: string, literal: string) =>
    name === 'flag' ? literal === "'1'" : literal.startsWith("'") ? literal.slice(1, -1) : parseJsonNumber(literal);
  const rows = (await generateThingsRows(seed)).map((row) =>
    Object.entries(row).flatMap(([name, literal]) => (literal === 'NULL' ? [] : [[name, parseLiteral(name, literal)]])),
  );
  return createThingsFixture(rows.map(Object.fromEntries));
}

/** The samples for a source whose columns are declared in the capability. */
export const SAMPLES: readonly Sample[] = [
  ['int', -2147483648],
  ['long', parseJsonNumber('9223372036854775807')],
  ['decimal', parseJsonNumber('123456789012345678901234.0123456789')],
  ['double', 0.1 + 0.2],
  ['bool', false],
  ['string', TEXT],
  ['string', ''],
  ['string', '007'],
  ['string', 'a\0b  '],
  ['DateTime', '2024-11-03T06:30:00.123Z'],
  ['Guid', '0e2a3d8c-5b1f-4c6e-9a7d-1f2e3d4c5b6a'],
  ['Time', '23:59:59.999999'],
  ['Json', { a: [1, null, parseJsonNumber('9007199254740993')], $b: 'text' }],
  ['Binary', 'AP8n'],
];
