import { setTimeout as sleep } from 'node:timers/promises';
import { runLoad } from '../load.ts';
import { computePercentile } from '../measure.ts';
import { readPeakMegabytes } from '../usage.ts';
import { measureDurationMs, queryRows, type ScenarioContext } from './trial.ts';

const SAGA_COUNT = 100_000;
const QUARTERS = 4;
const HANDOVER_COUNT = 1000;

/** Measures the memory of sagas that wait for one lock, and then how fast the lock passes from one to the next. */
export async function measureLockWaiters({ environment, system, api }: ScenarioContext) {
  const endpoint = { ...system.endpoint, headers: { ...system.endpoint.headers, prefer: 'respond-async' } };
  const locks = ['contended'];
  const holderId = await api.submit({ locks, steps: [{ id: 'wait', operation: 'wait', signal: 'go' }] });
  const body = JSON.stringify({ locks, steps: [{ id: 'compute', operation: 'compute', value: 1 }] });
  const peaks = [];
  for (let quarter = 0; quarter < QUARTERS; quarter++) {
    await runLoad(endpoint, {
      callerCount: 64,
      shouldContinue: (sentCount) => sentCount < SAGA_COUNT / QUARTERS,
      buildBody: () => body,
      isExpectedResponse: (status) => status === 202,
    });
    peaks.push(readPeakMegabytes(system.processes.map(({ pid }) => pid)).toFixed(0));
  }
  const listMs = await measureDurationMs(() => api.requestOk('GET', '/api/locks'));

  await api.requestOk('POST', `/api/sagas/${holderId}/signals/go`);
  const sql = `SELECT ended_at FROM kiwi_sagas WHERE status = 'succeeded' ORDER BY ended_at LIMIT ${HANDOVER_COUNT + 1}`;
  let rows;
  do {
    await sleep(2000);
    rows = await queryRows(environment.stateUrl, sql);
  } while (rows.length <= HANDOVER_COUNT);
  const endTimes = rows.map((row) => row.ended_at.getTime());
  const intervals = endTimes.slice(1).map((time, index) => time - endTimes[index]);
  return [
    `peak memory after each quarter of ${SAGA_COUNT} waiters: ${peaks.join(', ')} MB; listing the lock took ${listMs.toFixed(0)} ms`,
    `from the end of one saga to the end of the next one's step: median ${computePercentile(intervals, 50)} ms, p99 ${computePercentile(intervals, 99)} ms`,
  ];
}
