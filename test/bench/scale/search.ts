import assert from 'node:assert/strict';
import { BUCKET_MS } from '../../../libs/saga/store/saga-buckets.ts';
import { measureMedian, measureDurationMs, type ScenarioContext, queryRows } from './trial.ts';

const STORED_SAGA_COUNT = 1_000_000;
const SAGAS_PER_MS = 4;

// Inserts the summaries and index entries of sagas that were submitted a day ago, at 4,000 a second. Each value is in every
// saga (`common`), in the oldest tenth (`old`), or in one saga in 20,000 (`rare`).
const INSERT_SAGAS_SQL = `
  CREATE TEMP TABLE copies AS
    SELECT n, time, (lpad(to_hex(time), 12, '0') || left(md5(n::text), 20))::uuid AS id, array_remove(ARRAY[
      'common', CASE WHEN n <= ${STORED_SAGA_COUNT / 10} THEN 'old' END, CASE WHEN n % 20000 = 0 THEN 'rare' END], NULL) AS names
    FROM generate_series(1, ${STORED_SAGA_COUNT}) n,
      LATERAL (SELECT (extract(epoch FROM now() - interval '1 day') * 1000)::bigint + n / ${SAGAS_PER_MS} AS time) t;
  INSERT INTO kiwi_sagas (id, saga_id, created_at, ended_at, node, status, uses)
    SELECT id, id, to_timestamp(time / 1000.0), to_timestamp(time / 1000.0), 0,
      CASE WHEN n % 100000 = 1 THEN 'compensated' ELSE 'succeeded' END,
      to_jsonb(ARRAY(SELECT 'table:' || unnest(names))) || '"source:shop"'
    FROM copies;
  INSERT INTO kiwi_saga_labels SELECT 'kind:' || unnest(names), id FROM copies;
  INSERT INTO kiwi_saga_labels SELECT 'orderId:' || n, id FROM copies WHERE n % 10 = 0;
  INSERT INTO kiwi_saga_buckets SELECT DISTINCT 'table:' || unnest(names), time / ${BUCKET_MS} * ${BUCKET_MS}, 0 FROM copies`;

const EXPECTED_COUNT_BY_QUERY = {
  'label=kind:common': 50,
  'label=kind:old': 50,
  'label=kind:rare': 50,
  'label=orderId:500000': 1,
  'label=kind:missing': 0,
  'table=common': 50,
  'table=old': 50,
  'table=rare': 50,
  'table=missing': 0,
  'label=kind:common&label=kind:rare': 50,
  'table=common&label=orderId:500000': 1,
  'table=common&status=compensated,needs_attention': 10,
  'label=kind:common&status=compensated': 10,
  'table=rare&status=succeeded': 50,
};

export async function measureSearch({ environment, api }: ScenarioContext) {
  for (const statement of [INSERT_SAGAS_SQL, 'VACUUM ANALYZE']) await queryRows(environment.stateUrl, statement);
  const lines = [];
  for (const [query, expectedCount] of Object.entries(EXPECTED_COUNT_BY_QUERY)) {
    const listSagas = async () =>
      assert.equal((await api.requestOk('GET', `/api/sagas?${query}`)).sagas.length, expectedCount, query);
    const firstMs = await measureDurationMs(listSagas);
    const medianMs = await measureMedian(9, () => measureDurationMs(listSagas));
    lines.push(
      `${query} among ${STORED_SAGA_COUNT} takes ${medianMs.toFixed(1)} ms, and ${firstMs.toFixed(1)} ms at first`,
    );
  }
  return lines;
}
