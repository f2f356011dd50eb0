import {
  toCatalogType,
  listReferencedColumns,
  splitConjuncts,
  toDuckDbType,
  collectRelationNodes,
  createRewriter,
  listScans,
  toSqlType,
} from '#tsql';
import { bindSql, openEngine } from '../../../test/support/tsql.ts';

it('gives each reference to a table its own scan and column ids', () => {
  const { root } = bindSql('WITH c AS (SELECT id FROM well_paid) SELECT (SELECT MAX(id) FROM sales) FROM c x, c y');
  const scans = listScans(root);
  const ids = scans.flatMap((scan) => [scan.id, ...scan.columns.map(({ column }) => column.id)]);

  expect(scans.map((scan) => scan.table)).toEqual(['staff', 'staff', 'sales']);
  expect(new Set(ids).size).toBe(ids.length);
});

it('binds a filter as comparisons of bare columns with typed literals', () => {
  const { root } = bindSql(
    "SELECT 1 FROM staff WHERE joined BETWEEN '20200101' AND @end AND active = 1 AND pay > -2 AND id = '3'",
    { end: '2021-02-03T04:05:06Z' },
  );
  const conjuncts = splitConjuncts(
    collectRelationNodes(root).relations.find((node) => node.kind === 'filter').condition,
  );
  const getColumnName = ({ id }) => listScans(root)[0].columns.find(({ column }) => column.id === id).source.name;

  expect(
    conjuncts.map(
      ({ operator, args: [column, constant] }) =>
        `${getColumnName(column)} ${operator} ${constant.type.kind} ${constant.value}`,
    ),
  ).toEqual([
    'joined >= datetime 2020-01-01 00:00:00',
    'joined <= datetime 2021-02-03 04:05:06',
    'active = bit 1',
    'pay > int -2',
    'id = int 3',
  ]);
});

it('emits a rewritten tree over the relations that the caller supplies', async () => {
  const query = bindSql('SELECT name FROM well_paid ORDER BY name');
  const referencedIds = new Set(
    collectRelationNodes(query.root)
      .expressions.flatMap(listReferencedColumns)
      .map(({ id }) => id),
  );
  const root = createRewriter({
    relation: (node) =>
      node.kind === 'scan'
        ? { ...node, columns: node.columns.filter(({ column }) => referencedIds.has(column.id)) }
        : node,
  }).relation(query.root);
  const engine = await openEngine();

  expect(await engine.formatRows({ ...query, root }, () => '(SELECT id, name, pay FROM staff WHERE id > 1)')).toBe(
    'Zoë;ben',
  );
  engine.close();
});

it.each([
  [{}, 'DECIMAL(38,10)'],
  [{ precision: 12, scale: 3 }, 'DECIMAL(12,3)'],
  [{ precision: 65, scale: 4 }, 'DECIMAL(38,4)'],
  [{ precision: 3, scale: -2 }, 'DECIMAL(5,0)'],
])('maps a catalog decimal of %j to %s', (size, type) =>
  expect(toDuckDbType(toSqlType({ type: 'decimal', ...size }))).toBe(type),
);

it('returns the catalog type of each result column', () => {
  const { columns } = bindSql("SELECT pay * 2, joined, JSON_QUERY('[]'), COUNT_BIG(*) OVER () FROM staff");

  expect(columns.map(({ column }) => toCatalogType(column.type))).toEqual([
    { type: 'decimal', precision: 12, scale: 2 },
    { type: 'DateTime' },
    { type: 'Json' },
    { type: 'long' },
  ]);
});
