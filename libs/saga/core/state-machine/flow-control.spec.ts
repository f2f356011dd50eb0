import { buildHttpStep, claimStep, createMachine, runAttempt } from '../../../../test/support/saga-core.ts';
import {
  acquireLocks,
  buildSagaResult,
  cancelSaga,
  computeWakeSchedule,
  getLockUpdate,
  holdTask,
  recoverSaga,
  releaseHold,
  type SagaRequest,
  SagaStateMachine,
} from '../index.ts';

const getResult = ({ saga, state }: SagaStateMachine) => buildSagaResult(saga, state, 0);
const takeLockUpdate = (machine: SagaStateMachine) => getLockUpdate(machine.saga, machine.takeChanges());

function runSweep(machine: SagaStateMachine, now: number): void {
  machine.now = now;
  recoverSaga(
    machine,
    () => false,
    () => Infinity,
  );
}

describe('locks', () => {
  function createLockedMachine(settings: Partial<SagaRequest> = {}): SagaStateMachine {
    const { saga, state } = createMachine([buildHttpStep('charge', { compensation: 'none' })]);
    return new SagaStateMachine({ ...saga, request: { ...saga.request, ...settings }, lockNames: ['a', 'b'] }, state);
  }

  it('claims no step before the locks are acquired, and releases them when the saga ends', () => {
    const machine = createLockedMachine();
    expect(claimStep(machine, 0)).toBeUndefined();
    expect(computeWakeSchedule(machine)).toEqual({ isIdle: true, wakeAt: Infinity });
    expect(getResult(machine).waitingFor).toEqual({ kind: 'lock', name: 'a' });

    acquireLocks(machine);
    expect(takeLockUpdate(machine)).toEqual({ action: 'acquire' });
    expect(machine.takeReadyTasks()).toEqual([{ stepIndex: 0, phase: 'action', fencingToken: 0 }]);
    runAttempt(machine, 0, { kind: 'applied', output: {} });
    expect(takeLockUpdate(machine)).toEqual({ action: 'release' });
  });

  it('requests the locks of a delayed saga at its start, from which lockTimeoutMs counts', () => {
    const machine = createLockedMachine({ startAt: new Date(1000).toISOString(), lockTimeoutMs: 50 });
    acquireLocks(machine);
    expect(machine.takeChanges()).toEqual([]);

    runSweep(machine, 1000);
    expect(takeLockUpdate(machine)).toEqual({ action: 'request', names: ['a', 'b'] });
    expect(computeWakeSchedule(machine)).toEqual({ isIdle: true, wakeAt: 1050 });
    runSweep(machine, 1050);
    expect(takeLockUpdate(machine)).toEqual({ action: 'release' });
    expect(getResult(machine)).toMatchObject({ status: 'compensated', waitingFor: undefined });
  });

  it('ignores a grant that arrives after a cancel', () => {
    const machine = createLockedMachine();
    cancelSaga(machine, 'admin');
    expect(takeLockUpdate(machine)).toEqual({ action: 'release' });
    acquireLocks(machine);
    expect(machine.takeChanges()).toEqual([]);
  });
});

describe('holds', () => {
  const PAUSED = { kind: 'source', name: 'api' } as const;
  const FIRST_ACTION = { stepIndex: 0, phase: 'action', fencingToken: 0 } as const;

  it('leaves a saga idle, with no attempt used, until the hold is released', () => {
    const machine = createMachine([buildHttpStep('charge', { compensationUrl: '/refund' })]);
    holdTask(machine, FIRST_ACTION, PAUSED);
    runSweep(machine, 5000);
    expect(machine.takeReadyTasks()).toEqual([]);
    expect(computeWakeSchedule(machine)).toEqual({ isIdle: true, wakeAt: Infinity });
    expect(getResult(machine)).toMatchObject({ waitingFor: PAUSED, steps: [{ status: 'pending', attempts: 0 }] });

    expect(releaseHold(machine, FIRST_ACTION)).toBe(true);
    expect(machine.takeReadyTasks()).toEqual([FIRST_ACTION]);
    expect(computeWakeSchedule(machine).isIdle).toBe(false);
    expect(releaseHold(machine, FIRST_ACTION)).toBe(false);
  });

  it('does not count the held action of an aborted saga, and holds its undo', () => {
    const machine = createMachine(['ship', 'charge'].map((id) => buildHttpStep(id, { compensationUrl: '/undo' })));
    holdTask(machine, FIRST_ACTION, { kind: 'rate_limit', name: 'api' });
    runAttempt(machine, 1, { kind: 'applied', output: {} });
    cancelSaga(machine, 'admin');
    expect(computeWakeSchedule(machine).isIdle).toBe(false);
    expect(getResult(machine).waitingFor).toBeUndefined();

    holdTask(machine, { stepIndex: 1, phase: 'undo', fencingToken: 0 }, PAUSED);
    expect(computeWakeSchedule(machine).isIdle).toBe(true);
    expect(getResult(machine)).toMatchObject({ status: 'compensating', waitingFor: PAUSED });
    expect(releaseHold(machine, FIRST_ACTION)).toBe(false);
  });
});
