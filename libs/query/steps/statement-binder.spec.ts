import { Settings } from '#runtime';
import type { QueryNamespace } from '../namespace.ts';
import { StatementCache } from '../statement-cache.ts';
import { StatementBinder } from './statement-binder.ts';

const columns = [
  { name: 'id', type: 'int' },
  { name: 'token', type: 'Guid' },
  { name: 'due', type: 'Date' },
  { name: 'placed_at', type: 'DateTime' },
  { name: 'note', type: 'string' },
];
const namespace = {
  tables: [{ name: 'Orders', kind: 'Table', schema: { columns } }],
  virtualTables: [{ name: 'Recent', sql: 'SELECT id FROM orders' }],
} as unknown as QueryNamespace;
const settings = new Settings({});
const createBinder = () => new StatementBinder(namespace, settings, new StatementCache(settings));

it('lists the first use of each parameter, and ignores text, comments and system functions', () => {
  expect(createBinder().listParameters("SELECT @a, '@b', @@DATEFIRST -- @c\n, @d, @a")).toEqual([
    { name: 'a', position: { line: 1, column: 8 } },
    { name: 'd', position: { line: 2, column: 3 } },
  ]);
});

it('lists a virtual table and the tables that it reads', () => {
  expect(createBinder().describeQuery('SELECT id AS n FROM recent')).toEqual({
    columnNames: ['n'],
    tableNames: ['Orders', 'Recent'],
  });
});

it.each([
  'SELECT id FROM orders WHERE token = @a AND due < @b AND note LIKE @c AND id IN (@d)',
  'SELECT TOP (@a) id FROM orders WHERE due = @b AND token = @c',
  'SELECT id FROM orders WHERE due = @a ORDER BY id OFFSET @b ROWS FETCH NEXT @c ROWS ONLY',
  'SELECT FORMAT(due, @a) AS id FROM orders',
  'SELECT JSON_VALUE(note, @a) AS id FROM orders',
  'SELECT placed_at AT TIME ZONE @a AS id FROM orders',
  'SELECT SUM(id * @a) + COALESCE(@b, @c) AS id FROM orders WHERE DATEADD(day, @d, due) > @e',
  'SELECT id FROM orders JOIN OPENJSON(@a) AS list ON list.value = note',
])('binds with unknown parameter values: %s', (sql) => {
  expect(createBinder().describeQuery(sql)).toEqual({ columnNames: ['id'], tableNames: ['Orders'] });
});

it.each([
  ['SELECT TOP (@a) id FROM orders', { a: -1 }, 'Line 1, column 13: A TOP, OFFSET or FETCH row count'],
  ['SELECT TOP (@a) nope FROM orders', {}, 'Line 1, column 17: '],
  ['SELECT id, COUNT(*) FROM orders WHERE due = @a', {}, 'Line 1, column 8: '],
])('rejects %s with %j', (sql, knownParameters, message) => {
  expect(() => createBinder().describeQuery(sql, knownParameters)).toThrow(message);
});
