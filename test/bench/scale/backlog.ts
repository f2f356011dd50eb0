import { setTimeout as sleep } from 'node:timers/promises';
import { runLoad } from '../load.ts';
import { checkEffects } from '../measure.ts';
import { readPeakMegabytes } from '../usage.ts';
import { WORKLOADS } from '../workloads.ts';
import { type ScenarioContext, queryRows } from './trial.ts';

const SAGA_COUNT = 100_000;
const TIMEOUT_MS = 600_000;

/** Measures how a backlog drains. The service is suspended during submission, so that every saga stays pending. */
export async function measureBacklog({ environment, system }: ScenarioContext) {
  const rest3 = WORKLOADS[0]!;
  const longTimeoutWorkload = { ...rest3, steps: rest3.steps.map((step) => ({ ...step, timeoutMs: TIMEOUT_MS })) };
  const endpoint = { ...system.endpoint, headers: { ...system.endpoint.headers, prefer: 'respond-async' } };
  const formatPeakMemory = () => readPeakMegabytes(system.processes.map(({ pid }) => pid)).toFixed(0);
  const effectsBefore = await environment.readEffectCounts();

  process.kill(environment.service.pid, 'SIGSTOP');
  const { seconds } = await runLoad(endpoint, {
    callerCount: 64,
    shouldContinue: (sentCount) => sentCount < SAGA_COUNT,
    buildBody: system.createBodyBuilder(longTimeoutWorkload),
    isExpectedResponse: (status) => status === 202,
  }).finally(() => process.kill(environment.service.pid, 'SIGCONT'));

  const peaks = [formatPeakMemory()];
  const startedAt = performance.now();
  for (
    let runningCount = SAGA_COUNT;
    runningCount > 0 && performance.now() - startedAt < TIMEOUT_MS;
    await sleep(500)
  ) {
    [{ count: runningCount }] = await queryRows(
      environment.stateUrl,
      `SELECT count(*)::int AS count FROM kiwi_sagas WHERE status = 'running'`,
    );
    while (peaks.length <= (4 * (SAGA_COUNT - runningCount)) / SAGA_COUNT) peaks.push(formatPeakMemory());
  }
  const drainSeconds = (performance.now() - startedAt) / 1000;
  checkEffects(
    rest3,
    { firstRequestNumber: 0, sagaCount: SAGA_COUNT },
    effectsBefore,
    await environment.readEffectCounts(),
  );
  return [
    `${SAGA_COUNT} sagas are accepted in ${seconds.toFixed(0)} s and drain in ${drainSeconds.toFixed(0)} s`,
    `peak memory with all waiting, and after each quarter has drained: ${peaks.join(', ')} MB`,
  ];
}
