import assert from 'node:assert/strict';
import { queryRows } from '../scale/trial.ts';
import type { Environment } from './environment.ts';

/** A `forEach` has at most KIWI_MAX_STEPS items, so a larger load is split over concurrent sagas. */
const ROWS_PER_SAGA = 3000;

export async function runManyUndos({ api, cluster, post }: Environment, scale: number) {
  const url = await cluster.postgres.createDatabase();
  await queryRows(url, 'CREATE TABLE items (id serial PRIMARY KEY, position int)');
  await api.addDatabase('shop', url);
  const forEach = [...Array(ROWS_PER_SAGA).keys()];
  const steps = [
    { id: 'insert', operation: 'insert', table: 'items', forEach, payload: { position: { $from: 'item' } } },
    { id: 'fail', operation: 'restcall', actionUrl: `${cluster.service.url}/status/402`, dependsOn: ['insert'] },
  ];

  const results = await Promise.all(
    Array.from({ length: scale }, async () => JSON.parse((await post('/api/sagas', JSON.stringify({ steps }))).text)),
  );

  for (const { status } of results) assert.equal(status, 'compensated');
  assert.deepEqual(await queryRows(url, 'SELECT FROM items'), []);
  const insertMs = Math.max(...results.map((result) => result.steps[0].durationMs));
  const undoMs = Math.max(...results.map(({ durationMs }) => durationMs)) - insertMs;
  return `${scale} × ${ROWS_PER_SAGA} single-row inserts take ${insertMs} ms, and their undo ${undoMs} ms (${(undoMs / insertMs).toFixed(1)}×)`;
}
