import assert from 'node:assert/strict';
import { toStoredSagaId } from '../../../libs/saga/store/saga-ids.ts';
import { BUCKET_MS } from '../../../libs/saga/store/saga-buckets.ts';
import { measureDurationMs, measureMedian, queryRows, type ScenarioContext } from './trial.ts';

const OWN_SAGA_COUNT = 5000;
const OTHER_SAGA_COUNT = 1_000_000;

/**
 * Inserts the summaries and index entries of `sagaCount` sagas of `team`, at 4,000 a second from `age` ago. Teams have
 * the same ids, names, labels and statuses, so only the team tells their sagas apart.
 */
function buildInsertSql(team: string, sagaCount: number, age: string): string {
  return `
    CREATE TEMP TABLE copies AS
      SELECT n, time, (lpad(to_hex(time), 12, '0') || left(md5(n::text), 20))::uuid AS id
      FROM generate_series(1, ${sagaCount}) n,
        LATERAL (SELECT (extract(epoch FROM now() - interval '${age}') * 1000)::bigint + n / 4 AS time) t;
    INSERT INTO kiwi_sagas (id, saga_id, team, name, created_at, ended_at, node, status, uses)
      SELECT id, 'order-' || n || '${toStoredSagaId('', team)}', '${team}', 'checkout', to_timestamp(time / 1000.0),
        to_timestamp(time / 1000.0), 0, CASE WHEN n % 50 = 0 THEN 'compensated' ELSE 'succeeded' END,
        '["table:${team}_orders", "table:customers"]'
      FROM copies;
    INSERT INTO kiwi_saga_labels (label, saga, team) SELECT 'kind:order', id, '${team}' FROM copies;
    INSERT INTO kiwi_saga_buckets
      SELECT DISTINCT unnest(ARRAY['table:${team}_orders', 'table:customers']), time / ${BUCKET_MS} * ${BUCKET_MS}, 0, '${team}' FROM copies`;
}

const EXPECTED_COUNT_BY_PATH = {
  sagas: 50,
  'sagas?status=compensated': 50,
  'sagas?status=succeeded,compensated': 50,
  'sagas?name=checkout': 50,
  'sagas?search=order-': 50,
  'sagas?search=order-4999': 1,
  'sagas?label=kind:order': 50,
  'sagas?table=own_orders': 50,
  'sagas?table=customers': 50,
  'sagas?table=other_orders': 0,
  'saga-counts?period=24h': undefined,
  gaps: undefined,
};

/** Lists one team's sagas before and after another team has stored a million newer ones. */
export async function measureTeamLists({ environment, api }: ScenarioContext) {
  const { key } = await api.requestOk('POST', '/api/keys', { name: 'own', scopes: ['saga', 'operate'], team: 'own' });
  const insertAndMeasure = async (insertSql: string) => {
    for (const statement of [insertSql, 'VACUUM ANALYZE']) await queryRows(environment.stateUrl, statement);
    const durations = [];
    for (const [path, expectedCount] of Object.entries(EXPECTED_COUNT_BY_PATH)) {
      const requestList = async () =>
        assert.equal((await api.withKey(key).requestOk('GET', `/api/${path}`)).sagas?.length, expectedCount, path);
      durations.push((await measureMedian(9, () => measureDurationMs(requestList))).toFixed(1));
    }
    return durations;
  };
  const baselineMs = await insertAndMeasure(buildInsertSql('own', OWN_SAGA_COUNT, '12 hours'));
  const sharedMs = await insertAndMeasure(buildInsertSql('other', OTHER_SAGA_COUNT, '6 hours'));
  return Object.keys(EXPECTED_COUNT_BY_PATH).map(
    (path, index) =>
      `${path} takes ${baselineMs[index]} ms, and ${sharedMs[index]} ms with ${OTHER_SAGA_COUNT} sagas of another team`,
  );
}
