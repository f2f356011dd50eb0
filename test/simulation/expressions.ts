import assert from 'node:assert/strict';
import type { Json } from '#json';
import { createRuntimeResolver, getStep, type ReplayedSaga } from '../../libs/saga/core/index.ts';
import type { SeededRandom } from '../support/seeded-random.ts';

/** Rewrites `step` to use expressions. Some timers become `compute` or `fail` steps. */
export function addExpressions(random: SeededRandom, step: any): void {
  const dependencyId = random.pickItem<string | undefined>(step.dependsOn);
  if (step.forEach && random.nextBoolean(0.5))
    step.forEach = { $cel: '[1, 2, 3].map(x, x + (now - saga.createdAt).getMilliseconds() % 2)' };
  if (dependencyId && random.nextBoolean(0.3))
    step.when = `outcomes.${dependencyId} ${random.pickItem(['==', '!='])} "succeeded"`;
  const terms = [
    'now',
    ...(step.forEach ? ['item', 'index'] : []),
    ...step.dependsOn.flatMap((id: string) => [`outcomes.${id}`, `steps.?${id}.orValue(null)`]),
  ];
  const probe = { $cel: `[${terms.join(', ')}]` };
  if (step.operation === 'rawsql' || step.operation === 'restcall') {
    step.parameters = { ...step.parameters, probe };
  } else if (step.operation === 'wait' && step.timeoutMs !== undefined) {
    step.timeoutMs = { $cel: String(step.timeoutMs) };
  } else if (step.operation === 'wait' && step.durationMs !== undefined) {
    const { durationMs } = step;
    delete step.durationMs;
    const variants = [
      { durationMs: { $cel: String(durationMs) } },
      { until: { $cel: `now + duration("${durationMs}ms")` } },
      { operation: 'compute', value: probe },
      { operation: 'compute', value: { $cel: '1 / (int(now) - int(now))' } },
      { operation: 'fail', message: 'Simulated.' },
    ];
    Object.assign(step, random.pickItem(variants));
  }
}

/** Returns the milliseconds in a time field of a `wait` step. */
export function readWaitMs(field: unknown = 0): number {
  return Number(/\d+/.exec(JSON.stringify(field))![0]);
}

/** Asserts that a step's expression has one value in every attempt of its action and of its undo. */
export function checkStableExpression(
  { saga, state }: ReplayedSaga,
  stepIndex: number,
  values: Map<number, Json>,
): void {
  const probe = getStep(saga, stepIndex).parameters?.probe;
  if (!probe) return;
  const resolver = createRuntimeResolver(saga, state, stepIndex);
  const value = resolver.resolve(probe, '');
  assert.deepEqual(resolver.issues, []);
  assert.deepEqual(value, values.getOrInsert(stepIndex, value), `the expression of step ${stepIndex} has changed`);
}
