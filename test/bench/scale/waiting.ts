import { setTimeout as sleep } from 'node:timers/promises';
import { runLoad } from '../load.ts';
import { readPeakMegabytes } from '../usage.ts';
import { type ScenarioContext, queryRows } from './trial.ts';

const SAGA_COUNT = 100_000;
const QUARTERS = 4;
const IDLE_MS = 15_000;

/** Measures sagas that wait for a signal. The sweeper should not read them, and the node's memory should not grow. */
export async function measureWaitingSagas({ environment, system, api }: ScenarioContext) {
  const endpoint = { ...system.endpoint, headers: { ...system.endpoint.headers, prefer: 'respond-async' } };
  const steps = [{ id: 'approval', operation: 'wait', signal: 'go', timeoutMs: 86_400_000 }];
  const queryNumber = async (text: string) =>
    Number((await queryRows(environment.stateUrl, `SELECT (${text}) AS value`))[0].value);
  const peaks = [];
  for (let quarter = 0; quarter < QUARTERS; quarter++) {
    const buildBody = () => JSON.stringify({ steps });
    await runLoad(endpoint, {
      callerCount: 64,
      shouldContinue: (sentCount) => sentCount < SAGA_COUNT / QUARTERS,
      buildBody,
      isExpectedResponse: (status) => status === 202,
    });
    while ((await queryNumber('SELECT count(*) FROM kiwi_sagas WHERE NOT is_dormant')) > 0) await sleep(200);
    peaks.push(readPeakMegabytes(system.processes.map(({ pid }) => pid)).toFixed(0));
  }

  // A sweep that reads a saga changes its `due_at`.
  const countSweptSagas = () => queryNumber('SELECT count(*) FROM kiwi_sagas WHERE due_at <> wake_at');
  await sleep(IDLE_MS);
  const sweptCount = await countSweptSagas();
  const [{ saga_id: sagaId }] = await queryRows(
    environment.stateUrl,
    'SELECT saga_id FROM kiwi_sagas ORDER BY id LIMIT 1',
  );
  const startedAt = performance.now();
  const { status } = await api.requestOk('POST', `/api/sagas/${sagaId}/signals/go`);
  return [
    `peak memory after each quarter of ${SAGA_COUNT} waiting sagas: ${peaks.join(', ')} MB`,
    `${sweptCount} of them were looked at in ${IDLE_MS / 1000} s; a signal left the oldest ${status} in ${(performance.now() - startedAt).toFixed(0)} ms`,
  ];
}
