import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { claimStep, createMachine } from '../../../test/support/saga-core.ts';
import type { SagaLogRepository, StoredSaga } from '../store/saga-log.repository.ts';
import { SagaInstance } from './saga-instance.ts';

it('splits slow transitions over several commits, and keeps their order', async () => {
  const stepIndexes = [0, 1, 2, 3];
  const { saga, state } = createMachine(stepIndexes.map((value) => ({ id: `s${value}`, operation: 'compute', value })));
  const events: (number | 'commit')[] = [];
  const sagaLogs = {
    appendEntry: () => {
      events.push('commit');
      return yieldToEventLoop(true);
    },
  } as unknown as SagaLogRepository;
  const observer = { onTasksReady() {}, onSagaInactive() {}, onStoreError() {} };
  const instance = new SagaInstance({ saga, state, version: 0, logLength: 0 } as StoredSaga, sagaLogs, observer);

  const results = await Promise.all(
    stepIndexes.map((stepIndex) =>
      instance.applyTransition((machine) => {
        // Blocks the thread for 30 ms.
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 30);
        events.push(stepIndex);
        claimStep(machine, stepIndex);
        return stepIndex;
      }),
    ),
  );

  expect(events).toEqual([0, 'commit', 1, 'commit', 2, 'commit', 3, 'commit']);
  expect([results, instance.state.status]).toEqual([stepIndexes, 'succeeded']);
});
