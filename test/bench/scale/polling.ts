import { setTimeout as sleep } from 'node:timers/promises';
import { startService } from '../../support/service.ts';
import { measureDurationMs, measureMedian, queryRows, type ScenarioContext } from './trial.ts';

const SAGA_COUNT = 200;
const ROUND_COUNT = 3;
const ROUND_MS = 10_000;

/** Measures sagas that poll. Neither their logs nor the time to read one should grow with the number of polls. */
export async function measurePolling({ environment, api }: ScenarioContext) {
  const service = await startService();
  try {
    await api.addService('polled', service.url);
    const poll = { until: 'has(response.body.done)', intervalMs: 100, timeoutMs: 86_400_000 };
    const steps = [
      { id: 'track', operation: 'restcall', dataSource: 'polled', actionMethod: 'GET', actionUrl: '/track', poll },
    ];
    const sagaIds = await Promise.all(Array.from({ length: SAGA_COUNT }, () => api.submit({ steps })));
    const lines = [];
    for (let round = 0; round < ROUND_COUNT; round++) {
      await sleep(ROUND_MS);
      const [{ bytes }] = await queryRows(
        environment.stateUrl,
        'SELECT sum(length(entry)) AS bytes FROM kiwi_saga_log',
      );
      const readMs = await measureMedian(21, () => measureDurationMs(() => api.getSaga(sagaIds[0]!)));
      lines.push(
        `after ${service.calls.length} polls of ${SAGA_COUNT} sagas: ${Math.round(bytes / SAGA_COUNT)} bytes of log each, read in ${readMs.toFixed(1)} ms`,
      );
    }
    return lines;
  } finally {
    await service.close();
  }
}
