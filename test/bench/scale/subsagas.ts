import assert from 'node:assert/strict';
import { measureDurationMs, measureMedian, type ScenarioContext } from './trial.ts';

const CALL = { operation: 'restcall', dataSource: 'service', actionUrl: '/do', actionBody: { $from: 'parameters.n' } };

/** Each shape has three steps, so that 2,000 subsagas fit the default KIWI_MAX_STEPS. */
const SHAPES = {
  'a chain of three steps': [
    { id: 'first', ...CALL },
    { id: 'second', ...CALL, dependsOn: ['first'] },
    { id: 'third', ...CALL, dependsOn: ['second'] },
  ],
  'a forEach of two items': [{ id: 'each', ...CALL, forEach: [1, 2] }],
};

/** The time for 2,000 subsagas should be at most 12 times that for 200. */
export async function measureSubsagas({ api }: ScenarioContext) {
  const lines = [];
  for (const [shape, childSteps] of Object.entries(SHAPES)) {
    const measureSaga = (itemCount: number) => {
      const loop = { forEach: [...Array(itemCount).keys()], concurrency: 50, parameters: { n: { $from: 'item' } } };
      const steps = [{ id: 'sub', operation: 'subsaga', ...loop, steps: childSteps }];
      return measureDurationMs(async () => assert.equal((await api.run({ steps })).success, true));
    };
    await measureSaga(2000);
    const smallMs = await measureMedian(5, () => measureSaga(200));
    const largeMs = await measureMedian(3, () => measureSaga(2000));
    lines.push(
      `200 subsagas with ${shape} take ${smallMs.toFixed(0)} ms, and 2,000 take ${largeMs.toFixed(0)} ms (${(largeMs / smallMs).toFixed(1)}×)`,
    );
  }
  return lines;
}
