import assert from 'node:assert/strict';
import { readPeakMegabytes } from '../usage.ts';
import { type ScenarioContext } from './trial.ts';

const CONCURRENT_STEP_COUNT = 5000;

export async function measureSlowSteps({ environment, system, api }: ScenarioContext) {
  await api.requestOk('PUT', '/api/datasources/service', { options: { concurrency: CONCURRENT_STEP_COUNT } });
  // Each saga has 50 chains of five steps, so that a chain stays active while the other chains start.
  const buildStep = (index: number) => ({
    id: `s${index}`,
    operation: 'restcall',
    dataSource: 'service',
    actionUrl: '/slow',
    dependsOn: index % 5 ? [`s${index - 1}`] : [],
  });
  const steps = Array.from({ length: 50 * 5 }, (_, index) => buildStep(index));

  const runAllSagas = () => Promise.all(Array.from({ length: CONCURRENT_STEP_COUNT / 50 }, () => api.run({ steps })));

  // Warm-up: before JIT compilation, the node cannot start that many calls within a second.
  await runAllSagas();
  const startedAt = performance.now();
  const results = await runAllSagas();
  const seconds = (performance.now() - startedAt) / 1000;

  assert.ok(results.every(({ success }) => success));
  const peakCallCount = await (await fetch(`${environment.serviceUrl}/peak`)).text();
  const megabytes = readPeakMegabytes(system.processes.map(({ pid }) => pid));
  return [
    `${CONCURRENT_STEP_COUNT} chains of five 1 s steps take ${seconds.toFixed(1)} s, with ${peakCallCount} calls at once and ${megabytes.toFixed(0)} MB`,
  ];
}
