import { suggestClosestName, FabricError } from '#errors';
import type { Json } from '#json';
import { maskCallbackTokens } from '../model/callbacks.ts';
import {
  getDeadline,
  getLockDeadline,
  type PlannedSaga,
  getStartTime,
  hasDelayedStart,
  getStep,
} from '../model/saga.ts';
import { isTaskTerminal, isSagaInactive, hasBlockingGap, type Task } from '../model/state.ts';
import { flattenSteps } from '../model/step-tree.ts';
import { getOperation, getSignalName } from '../operations/operations.ts';
import { setAction } from './action.ts';
import { listSuspendedTasks } from './extended-retries.ts';
import { getNextJobTimeout } from './jobs.ts';
import { enforceLockTimeout } from './locks.ts';
import { expirePoll } from './polls.ts';
import type { SagaStateMachine } from './saga-state-machine.ts';
import { advanceSaga, getEffectiveDeadline, enforceDeadline, listRootTasks } from './transitions.ts';

/** Tells the recovery sweeper when to inspect a saga. */
export interface WakeSchedule {
  /** No task is running or queued, so nothing can be lost with a node or a job. */
  readonly isIdle: boolean;
  /** The next time at which the saga changes without outside input, or Infinity. */
  readonly wakeAt: number;
}

export function computeInitialWakeSchedule(saga: PlannedSaga): WakeSchedule {
  if (hasDelayedStart(saga)) return { isIdle: true, wakeAt: getStartTime(saga) };
  return saga.lockNames ? computeLockWaitSchedule(saga) : { isIdle: false, wakeAt: getDeadline(saga) };
}

function computeLockWaitSchedule(saga: PlannedSaga): WakeSchedule {
  return { isIdle: true, wakeAt: Math.min(getDeadline(saga), getLockDeadline(saga)) };
}

export function computeWakeSchedule(machine: SagaStateMachine): WakeSchedule {
  const { saga, state, isAwaitingStart } = machine;
  if (machine.isAwaitingLocks) return computeLockWaitSchedule(saga);
  const isRunning = state.status === 'running';
  const suspendedTasks = machine.retryingSteps.size === 0 ? [] : listSuspendedTasks(machine);
  const unfinishedTaskCount =
    (isRunning ? machine.activeActionCount : machine.inFlightActionCount) + machine.inFlightUndoCount;
  const awaitingJobCount = machine.awaitingJobSteps?.size ?? 0;
  const joblessTaskCount =
    suspendedTasks.length + awaitingJobCount + machine.heldInFlightCount + (isRunning ? machine.heldActionCount : 0);
  let isIdle =
    isSagaInactive(state.status) || (isRunning && isAwaitingStart) || unfinishedTaskCount === joblessTaskCount;
  if (machine.conflictRetryCount > 0) isIdle = false;
  let wakeAt = isRunning && isAwaitingStart ? getStartTime(saga) : getEffectiveDeadline(machine);
  if (awaitingJobCount > 0) wakeAt = Math.min(wakeAt, getNextJobTimeout(machine));
  for (const { task } of suspendedTasks) wakeAt = Math.min(wakeAt, task.notBefore!);
  for (const stepIndex of machine.waitingSteps)
    wakeAt = Math.min(wakeAt, state.steps[stepIndex]!.action.waitEndsAt ?? Infinity);
  for (const delivery of state.webhookDeliveries) {
    // The retries of a delivery can span a day, so the saga is idle between them.
    if (delivery.status === 'pending' && delivery.retryBudgetUsed) wakeAt = Math.min(wakeAt, delivery.notBefore!);
    else if (!isTaskTerminal(delivery)) isIdle = false;
  }
  return { isIdle, wakeAt };
}

/** Processes the delayed start, the lock timeout, the deadline and the waits that are due at `machine.now`. */
export function processTimers(machine: SagaStateMachine): void {
  if (machine.state.status !== 'running') return enforceDeadline(machine);
  if (machine.isAwaitingStart && machine.now >= getStartTime(machine.saga)) {
    machine.recordChange({ kind: 'start' });
    for (const task of listRootTasks(machine.saga)) machine.markTaskReady(task);
  } else {
    // A saga that starts now has yet to request its locks, which may be free.
    enforceLockTimeout(machine);
  }
  enforceDeadline(machine);
  for (const stepIndex of machine.waitingSteps) {
    const { action } = machine.state.steps[stepIndex]!;
    if (machine.now < (action.waitEndsAt ?? Infinity)) continue;
    const waitingStep = getStep(machine.saga, stepIndex);
    const operation = getOperation(waitingStep);
    const poll = operation.getPollPolicy?.(waitingStep);
    endWait(machine, stepIndex, poll ? expirePoll(poll, action) : operation.expireWait!(waitingStep));
  }
  advanceSaga(machine);
}

/**
 * Returns the indexes of the steps that wait, or will wait, for the signal `name`. A subsaga that has not started
 * appears once for each such step in it. Throws if there are none.
 */
export function listStepsAwaitingSignal({ saga }: SagaStateMachine, name: string): number[] {
  const stepIndexes = saga.plan.flatMap(({ item, children }, stepIndex) =>
    item || children
      ? []
      : flattenSteps([getStep(saga, stepIndex)]).flatMap((step) => (getSignalName(step) === name ? [stepIndex] : [])),
  );
  if (stepIndexes.length > 0) return stepIndexes;
  const signalNames = flattenSteps(saga.request.steps).map(getSignalName);
  throw new FabricError('NOT_FOUND', `No step of the saga waits for a signal "${name}".`, {
    hint: suggestClosestName(
      name,
      signalNames.filter((signal) => signal !== undefined),
    ),
  });
}

/**
 * Stores the first signal of each `name` for the steps that wait for it, now or later. Throws if no step can receive
 * it.
 */
export function deliverSignal(machine: SagaStateMachine, name: string, body: Json, principalName: string): void {
  const { state } = machine;
  const stepIndexes = listStepsAwaitingSignal(machine, name);
  if (state.signals.has(name)) return;
  processTimers(machine);
  // A wait that failed after the pivot can be retried.
  const canReceiveSignal = (stepIndex: number): boolean =>
    !isTaskTerminal(state.steps[stepIndex]!.action) || hasBlockingGap(state.steps[stepIndex]!);
  if (!stepIndexes.some(canReceiveSignal) || (state.abortReason !== undefined && !canResume(machine))) {
    throw new FabricError('SIGNAL_TOO_LATE', `The saga no longer waits for the signal "${name}".`, {
      hint: state.abortReason,
    });
  }
  if (machine.saga.callbacks) body = maskCallbackTokens(body, machine.saga.callbacks);
  machine.recordChange({ kind: 'signal', name, body, by: principalName });
  for (const stepIndex of stepIndexes) {
    if (machine.waitingSteps.has(stepIndex)) endWait(machine, stepIndex, { status: 'succeeded', output: { body } });
  }
  advanceSaga(machine);
}

/** Whether the pivot may still succeed, which would revoke the abort. */
function canResume({ saga, state }: SagaStateMachine): boolean {
  const action = state.steps[saga.plan.findIndex(({ pivot }) => pivot)]?.action;
  return action?.status === 'running' || action?.inDoubtState !== undefined;
}

function endWait(
  machine: SagaStateMachine,
  stepIndex: number,
  result: Pick<Task, 'status' | 'output' | 'error'>,
): void {
  const { action } = machine.state.steps[stepIndex]!;
  setAction(machine, stepIndex, { ...action, ...result, waitEndsAt: undefined, endedAt: machine.now });
}
