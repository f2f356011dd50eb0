import assert from 'node:assert/strict';
import { computePercentile } from '../measure.ts';
import { measureDurationMs, queryRows, type ScenarioContext } from './trial.ts';

const ROW_COUNT = 100_000;
const WARM_UP_ROUND_COUNT = 500;
const ROUND_COUNT = 2000;
const CALL = { id: 'call', operation: 'restcall', dataSource: 'service', actionUrl: '/do' };
const LOOKUP = {
  id: 'lookup',
  operation: 'query',
  dependsOn: ['call'],
  sql: 'SELECT label, price FROM items WHERE id = @id',
  expectRows: 1,
};

/** Measures the latency that a lookup by key adds to a saga, in interleaved rounds. */
export async function measureQuerySteps({ environment, api }: ScenarioContext) {
  await queryRows(
    environment.shopUrl,
    `CREATE TABLE items (id int PRIMARY KEY, label text, price numeric(10, 2));
    INSERT INTO items SELECT n, md5(n::text), n / 100.0 FROM generate_series(1, ${ROW_COUNT}) n; ANALYZE items`,
  );
  await api.requestOk('POST', '/api/capabilities', { dataSourceName: 'shop', tableName: 'items' });
  const measureSaga = (steps: object[], id: number) =>
    measureDurationMs(async () => assert.equal((await api.run({ steps, parameters: { id } })).success, true));

  const rounds = [];
  for (let id = 1; id <= WARM_UP_ROUND_COUNT + ROUND_COUNT; id++)
    rounds.push([await measureSaga([CALL], id), await measureSaga([CALL, LOOKUP], id)]);

  const measuredRounds = rounds.slice(WARM_UP_ROUND_COUNT);
  const [withoutMs, withMs] = [0, 1].map((index) =>
    computePercentile(
      measuredRounds.map((round) => round[index]!),
      50,
    ),
  ) as [number, number];
  return [
    `a saga takes ${withoutMs.toFixed(2)} ms, and with a query by key ${withMs.toFixed(2)} ms (+${(withMs - withoutMs).toFixed(2)} ms)`,
  ];
}
