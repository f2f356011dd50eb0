import { refreshSchema } from './schema-refresh.ts';

const buildSchema = (names: string[], key: string[] = []) => ({
  sourceName: 'stock',
  name: 'stock',
  columns: names.map((name) => ({ name, type: 'string' as const, isNullable: true })),
  key,
  isWritable: true,
});
const POSTGRES = { type: 'Rdbms', subType: 'PostgreSQL' } as const;

it('keeps a column that a sample of documents missed', () => {
  const storedSchema = { ...buildSchema(['id', 'rare']), hasAllColumns: true };

  const { columns } = refreshSchema(storedSchema, buildSchema(['id', 'added']), { type: 'NoSql', subType: 'MongoDB' });

  expect(columns.map(({ name }) => name)).toEqual(['id', 'rare', 'added']);
});

it('adds no column to a schema that does not record whether its columns were declared', () => {
  expect(refreshSchema(buildSchema(['id', 'dropped']), buildSchema(['id', 'ssn']), POSTGRES).columns).toMatchObject([
    { name: 'id' },
  ]);
});

it.each([
  [['id', 'code'], ['code']],
  [['id'], ['id']],
])('keeps a chosen key only while its columns exist: %j', (currentColumns, expectedKey) => {
  const storedSchema = buildSchema(['id', 'code'], ['code']);

  expect(refreshSchema(storedSchema, buildSchema(currentColumns, ['id']), POSTGRES).key).toEqual(expectedKey);
});
