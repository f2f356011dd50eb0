import assert from 'node:assert/strict';
import { measureSagas } from '../measure.ts';
import { WORKLOADS } from '../workloads.ts';
import { measureMedian, measureDurationMs, type ScenarioContext, queryRows } from './trial.ts';

const STORED_SAGA_COUNT = 1_000_000;

// Inserts copies of one real saga and its log, 1 ms apart and ending a day ago. Their sagaIds are hashes, so unordered.
const INSERT_SAGAS_SQL = `
  CREATE TEMP TABLE model AS SELECT * FROM kiwi_sagas WHERE status = 'succeeded' LIMIT 1;
  CREATE TEMP TABLE model_log AS SELECT * FROM kiwi_saga_log WHERE saga = (SELECT id FROM model);
  CREATE TEMP TABLE copies AS
    SELECT (lpad(to_hex(time), 12, '0') || left(md5(time::text), 20))::uuid AS id, to_timestamp(time / 1000.0) AS at
    FROM generate_series(1, ${STORED_SAGA_COUNT}) n, LATERAL (SELECT (extract(epoch FROM now() - interval '1 day') * 1000)::bigint - ${STORED_SAGA_COUNT} + n AS time) t;
  INSERT INTO kiwi_sagas (id, saga_id, created_at, ended_at, node, status, uses)
    SELECT copies.id, md5(copies.id::text), at, at, node, status, uses FROM copies, model;
  INSERT INTO kiwi_saga_log SELECT id, version, node, entry FROM copies, model_log ORDER BY id, version`;

export async function measureHistory({ environment, system, api }: ScenarioContext) {
  const rest3 = { workload: WORKLOADS[0]!, callerCount: 64 };
  const measureThroughput = async () => {
    await measureSagas(environment, system, rest3, 6);
    return measureMedian(3, async () => (await measureSagas(environment, system, rest3, 4)).perSecond);
  };
  const emptyRate = await measureThroughput();
  await api.run({ parameters: { item: 1 }, steps: WORKLOADS.find(({ name }) => name === 'rest3-fail')!.steps });
  for (const statement of [INSERT_SAGAS_SQL, 'VACUUM ANALYZE', 'CHECKPOINT'])
    await queryRows(environment.stateUrl, statement);
  const fullRate = await measureThroughput();

  const lines = [
    `rest3 does ${emptyRate.toFixed(0)}/s when new, and ${fullRate.toFixed(0)}/s with ${STORED_SAGA_COUNT} stored (${(fullRate / emptyRate).toFixed(2)}×)`,
  ];
  for (const [status, count] of Object.entries({ succeeded: 50, compensated: 1, needs_attention: 0 })) {
    const listSagas = async () =>
      assert.equal((await api.requestOk('GET', `/api/sagas?status=${status}`)).sagas.length, count);
    lines.push(
      `listing "${status}" takes ${(await measureMedian(9, () => measureDurationMs(listSagas))).toFixed(1)} ms`,
    );
  }
  return lines;
}
