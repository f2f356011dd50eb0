import assert from 'node:assert/strict';
import { measureMedian, measureDurationMs, type ScenarioContext } from './trial.ts';

const CALL_FIELDS = { operation: 'restcall', dataSource: 'service', actionUrl: '/do' };
const buildCallSteps = (length: number, getDependencies: (index: number) => string[]) =>
  Array.from({ length }, (_, index) => ({ id: `s${index}`, ...CALL_FIELDS, dependsOn: getDependencies(index) }));

const SHAPES = {
  chain: (length: number) => buildCallSteps(length, (index) => (index > 0 ? [`s${index - 1}`] : [])),
  'fan-out': (length: number) => buildCallSteps(length, () => []),
  // The loop itself counts as a step.
  forEach: (length: number) => [
    {
      id: 'each',
      ...CALL_FIELDS,
      forEach: [...Array(length - 1).keys()],
      concurrency: 50,
      actionBody: { $from: 'item' },
    },
  ],
};

export async function measureLargeSagas({ api }: ScenarioContext) {
  const lines = [];
  for (const [shape, buildSteps] of Object.entries(SHAPES)) {
    const measureSaga = (length: number) => {
      const steps = buildSteps(length);
      return measureDurationMs(async () => assert.equal((await api.run({ steps })).success, true));
    };
    await measureSaga(10_000);
    const [smallMs, largeMs] = [
      await measureMedian(5, () => measureSaga(1000)),
      await measureMedian(3, () => measureSaga(10_000)),
    ];
    lines.push(
      `a ${shape} of 1,000 takes ${smallMs.toFixed(0)} ms, and of 10,000 ${largeMs.toFixed(0)} ms (${(largeMs / smallMs).toFixed(1)}×)`,
    );
  }
  return lines;
}
