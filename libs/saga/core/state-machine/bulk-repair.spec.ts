import { buildHttpStep, createMachine, runAttempt } from '../../../../test/support/saga-core.ts';
import { decodeLogEntry, encodeLogEntry } from '../../store/log-codec.ts';
import { applyEntry, createInitialState } from '../model/apply.ts';
import { listMatchingGaps, repairMatchedGap } from './bulk-repair.ts';
import { SagaStateMachine } from './saga-state-machine.ts';

const REJECTION = { kind: 'failed', message: 'Declined.' } as const;
const buildRetry = (bulkOperationId: string) => ({ action: 'retry', by: 'operator', bulkOperationId }) as const;

function createPausedMachine() {
  const machine = createMachine([buildHttpStep('charge')]);
  machine.saga = { ...machine.saga, request: { ...machine.saga.request, onFailure: 'pause' } };
  runAttempt(machine, 0, REJECTION);
  return { machine, gap: listMatchingGaps(machine, { action: 'retry' })[0]! };
}

it('does not repeat the retry of an operation after a replay, although the gap has opened again', () => {
  const { machine, gap } = createPausedMachine();
  for (const bulkOperationId of ['first', 'second']) {
    repairMatchedGap(machine, gap, buildRetry(bulkOperationId));
    runAttempt(machine, 0, REJECTION);
  }
  const replayed = { saga: machine.saga, state: createInitialState(1) };
  applyEntry(replayed, decodeLogEntry(encodeLogEntry({ at: 0, changes: machine.takeChanges() })));
  const restartedMachine = new SagaStateMachine(replayed.saga, replayed.state);

  repairMatchedGap(restartedMachine, gap, buildRetry('first'));

  expect(restartedMachine.takeChanges()).toEqual([]);
  expect(restartedMachine.state.steps[0]).toMatchObject({ action: { attempts: 3 }, gap: { reason: 'step_failed' } });
});

it('rejects a gap whose reason has changed since it was matched', () => {
  const { machine, gap } = createPausedMachine();
  repairMatchedGap(machine, gap, buildRetry('first'));
  runAttempt(machine, 0, { kind: 'unknown', message: 'No response.' });

  expect(() => repairMatchedGap(machine, gap, { ...buildRetry('second'), action: 'accept' })).toThrow(
    'Step "charge" no longer has a gap with the reason "step_failed".',
  );
});
