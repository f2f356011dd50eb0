import assert from 'node:assert/strict';
import { computePercentile } from '../measure.ts';
import { type ScenarioContext, queryRows } from './trial.ts';

const ROW_COUNT = 100_000;

export async function measureLargeUndo({ environment, api }: ScenarioContext) {
  await queryRows(
    environment.shopUrl,
    `CREATE TABLE items (id int PRIMARY KEY, label text, price numeric(10, 2), changed timestamptz DEFAULT now());
    INSERT INTO items SELECT n, md5(n::text), n / 100.0 FROM generate_series(1, ${ROW_COUNT}) n; ANALYZE items`,
  );
  await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'shop', tableName: 'items' });
  const readTableDigest = () =>
    queryRows(environment.shopUrl, 'SELECT md5(string_agg(items::text, NULL ORDER BY id)) FROM items');
  const digestBefore = await readTableDigest();
  const steps = [
    {
      id: 'update',
      operation: 'update',
      table: 'items',
      setClauses: { label: 'sale', price: { $increment: -1 } },
      filter: { id: { $gt: 0 } },
      expectRows: ROW_COUNT,
    },
    { id: 'fail', operation: 'restcall', dataSource: 'service', actionUrl: '/reject', dependsOn: ['update'] },
  ];

  const results = [];
  for (let runIndex = 0; runIndex < 3; runIndex++) results.push(await api.run({ steps }));

  assert.ok(results.every(({ status, steps }) => status === 'compensated' && steps.length === 3));
  assert.deepEqual(await readTableDigest(), digestBefore);
  const [updateMs, undoMs] = [0, 2].map((index) =>
    computePercentile(
      results.map(({ steps }) => steps[index].durationMs),
      50,
    ),
  ) as [number, number];
  return [
    `updating ${ROW_COUNT} rows takes ${updateMs} ms, and undoing it ${undoMs} ms (${(undoMs / updateMs).toFixed(1)}×)`,
  ];
}
