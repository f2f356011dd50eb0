import { jest } from '@jest/globals';
import { HEAP_BUDGET_BYTES } from '#runtime/memory';
import { SagaMemory } from './saga-memory.ts';

it('evicts idle sagas before it makes a saga wait', async () => {
  const memory = new SagaMemory(() => memory.release('idle'));
  const waitingIds: string[] = [];
  memory.tryReserve('idle', HEAP_BUDGET_BYTES);

  await memory.reserve('first', HEAP_BUDGET_BYTES, () => waitingIds.push('first'));
  const secondReservation = memory.reserve('second', HEAP_BUDGET_BYTES, () => waitingIds.push('second'));
  memory.release('first');
  await secondReservation;

  expect([waitingIds, memory.has('second'), memory.reservedBytes]).toEqual([['second'], true, HEAP_BUDGET_BYTES]);
});

it('lets one saga at a time grow while the budget is exceeded', async () => {
  const memory = new SagaMemory(() => {});
  const ids = ['first', 'second', 'third'];
  for (const id of ids) memory.resize(id, 3 * HEAP_BUDGET_BYTES);
  expect(ids.map((id) => memory.tryGrow(id))).toEqual([true, false, false]);
  const [secondWait, thirdWait] = [memory.waitForGrowth('second'), memory.waitForGrowth('third')];

  memory.release('first');
  await secondWait;
  expect([memory.tryGrow('third'), memory.tryGrow('second')]).toEqual([false, true]);

  memory.release('second');
  await thirdWait;
  expect([memory.tryGrow('third'), memory.hasWaiters]).toEqual([true, false]);
});

it('passes an expired overdraft only to the largest saga once the other sagas hold too much memory', () => {
  jest.useFakeTimers();
  using _timers = { [Symbol.dispose]: () => void jest.useRealTimers() };
  const memory = new SagaMemory(() => {});
  memory.resize('first', 3 * HEAP_BUDGET_BYTES);
  memory.resize('second', 3 * HEAP_BUDGET_BYTES);
  expect(memory.tryGrow('first')).toBe(true);
  memory.resize('first', 5 * HEAP_BUDGET_BYTES);
  void memory.waitForGrowth('second');

  jest.runOnlyPendingTimers();
  expect([memory.tryGrow('second'), memory.tryGrow('first')]).toEqual([false, true]);

  memory.release('first');
  expect(memory.tryGrow('second')).toBe(true);
});
