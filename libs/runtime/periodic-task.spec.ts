import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { pino } from 'pino';
import { startPeriodicTask } from './periodic-task.ts';

const HOUR_MS = 3_600_000;

/** Starts a task whose iterations last until `endIteration` is called. */
function startControlledTask() {
  const iterations: PromiseWithResolvers<void>[] = [];
  const task = startPeriodicTask('Testing', HOUR_MS, pino({ enabled: false }), () => {
    iterations.push(Promise.withResolvers());
    return iterations.at(-1)!.promise;
  });
  async function endIteration(): Promise<void> {
    iterations.at(-1)!.resolve();
    await yieldToEventLoop();
  }
  return { task, iterations, endIteration };
}

it('starts one iteration when it is woken during its interval', async () => {
  const { task, iterations, endIteration } = startControlledTask();
  await endIteration();

  task.wake();
  await yieldToEventLoop();
  await endIteration();

  expect(iterations).toHaveLength(2);
  await task.stop();
});

it('starts one further iteration after an iteration during which it was woken twice', async () => {
  const { task, iterations, endIteration } = startControlledTask();

  task.wake();
  task.wake();
  expect(iterations).toHaveLength(1);
  await endIteration();
  await endIteration();

  expect(iterations).toHaveLength(2);
  await task.stop();
});
