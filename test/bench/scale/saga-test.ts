import assert from 'node:assert/strict';
import { chainSteps } from '../../support/steps.ts';
import { queryRows, type ScenarioContext } from './trial.ts';

const ROW_COUNT = 1_000_000;
const STEP_COUNT = 10;
const TABLES = ['customers_1m', 'products_1m', 'invoices_1m'];

export async function measureSagaTest({ environment, api }: ScenarioContext) {
  for (const table of TABLES) {
    await queryRows(
      environment.shopUrl,
      `CREATE TABLE ${table} (id int, label text, amount numeric(10, 2), changed timestamptz DEFAULT now());
      INSERT INTO ${table} SELECT n, md5(n::text), n / 100.0 FROM generate_series(1, ${ROW_COUNT}) n;
      ALTER TABLE ${table} ADD PRIMARY KEY (id)`,
    );
    await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'shop', tableName: table });
  }
  const { options } = await api.requestOk('GET', '/api/datasources/shop');
  await api.requestOk('PUT', '/api/datasources/shop', { options: { ...options, allowTests: true } });
  const steps = Array.from({ length: STEP_COUNT }, (_, index) => ({
    id: `step${index}`,
    operation: 'update',
    table: TABLES[index % TABLES.length],
    setClauses: { amount: { $increment: 1 } },
    filter: { id: 1 + index * 99_999 },
    // The last compensation is wrong, so that the time includes finding the row.
    compensationSql: index === STEP_COUNT - 1 ? 'SELECT 1' : undefined,
  }));

  const startedAt = performance.now();
  const { runs } = await api.requestOk('POST', '/api/saga-tests', { saga: { steps: chainSteps(...steps) } });
  const seconds = (performance.now() - startedAt) / 1000;

  assert.deepEqual(
    runs.map(({ passed, differences }: any) => [passed, differences.map(({ key }: any) => key)]),
    [...steps.map(() => [true, []]), [false, [steps.at(-1)!.filter]]],
  );
  return [
    `testing ${STEP_COUNT} steps on ${TABLES.length} tables of ${ROW_COUNT} rows each takes ${seconds.toFixed(1)} s`,
  ];
}
